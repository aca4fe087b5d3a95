package feign

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"mime/multipart"
	"net/textproto"
	"slices"
	"strings"

	"github.com/retry/retry/internal/exchange"
)

// Multipart is a body of type multipart/form-data. No part is copied: the body
// can always be sent again if each part can, and otherwise streams.
type Multipart []Part

// Part is a field or a file in a [Multipart].
type Part struct {
	Name string
	// Filename is empty for a field.
	Filename string
	// ContentType defaults to application/octet-stream for a file.
	ContentType string
	// Content is read as [New] describes for a body.
	Content io.Reader
}

// Field returns a part that holds text.
func Field(name, value string) Part { return Part{Name: name, Content: strings.NewReader(value)} }

// File returns a part that holds a file.
func File(name, filename string, content io.Reader) Part {
	return Part{Name: name, Filename: filename, Content: content}
}

func (m Multipart) content() (content, error) {
	var (
		framing bytes.Buffer
		pieces  []content
		errs    []error
	)
	w := multipart.NewWriter(&framing)
	takeFraming := func() content { return stringContent("", string(framing.Next(framing.Len()))) }
	for i, part := range m {
		if err := part.check(); err != nil {
			errs = append(errs, fmt.Errorf("part %d (%q) %w", i+1, part.Name, err))
		}
		_, _ = w.CreatePart(part.header()) // a Buffer takes every write
		pieces = append(pieces, takeFraming(), readerContent(part.Content))
	}
	_ = w.Close()
	whole := concatenate(append(pieces, takeFraming()))
	if len(errs) > 0 {
		whole.close()
		return content{}, errors.Join(errs...)
	}
	whole.mediaType = w.FormDataContentType()
	return whole, nil
}

func (p Part) check() error {
	switch {
	case p.Name == "":
		return errors.New("has no name")
	case p.Content == nil:
		return errors.New("has no content")
	case !exchange.IsFieldValue(p.Name + p.Filename + p.ContentType):
		return errors.New("has a control character in its name, file name or type")
	}
	return nil
}

var quoted = strings.NewReplacer(`\`, `\\`, `"`, `\"`)

func (p Part) header() textproto.MIMEHeader {
	disposition := `form-data; name="` + quoted.Replace(p.Name) + `"`
	if p.Filename != "" {
		disposition = multipart.FileContentDisposition(p.Name, p.Filename)
		p.ContentType = cmp.Or(p.ContentType, binaryType)
	}
	h := textproto.MIMEHeader{"Content-Disposition": {disposition}}
	if p.ContentType != "" {
		h.Set("Content-Type", p.ContentType)
	}
	return h
}

func concatenate(pieces []content) content {
	whole := content{open: func() io.Reader {
		readers := make([]io.Reader, len(pieces))
		for i, piece := range pieces {
			if readers[i] = piece.stream; piece.stream == nil {
				readers[i] = piece.open()
			}
		}
		return io.MultiReader(readers...)
	}}
	if slices.ContainsFunc(pieces, func(piece content) bool { return piece.stream != nil }) {
		return content{stream: &joinedStream{whole.open(), pieces}}
	}
	for _, piece := range pieces {
		whole.size += piece.size
	}
	return whole
}

type joinedStream struct {
	io.Reader
	pieces []content
}

func (s *joinedStream) Close() error {
	for _, piece := range s.pieces {
		piece.close()
	}
	return nil
}
