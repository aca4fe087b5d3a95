package feign

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/retry/retry/internal/exchange"
)

// A download is the body of a GET that asks for the rest of itself when it
// breaks. Each break that follows some progress is the first failure of a new
// call, so the policy decides whether to go on, and when.
type download struct {
	method *method
	req    *http.Request // its context ends on Close
	cancel context.CancelFunc

	// These say which bytes are being read.
	path, encoding       string
	validator, validates string // a value, and the header that it came in
	size                 int64  // or -1

	offset int64
	broken error // what ended the latest body
	err    error // what ended the download

	mu     sync.Mutex // for Close, which may interrupt a Read
	body   io.ReadCloser
	reader io.Reader
}

// resumable returns the body of c's response, as a download if it can be resumed.
func (c *call) resumable() io.ReadCloser {
	resp := c.resp
	validates, validator := strongValidator(resp.Header)
	// A range of what net/http decompressed would count the compressed bytes.
	if c.req.Method != http.MethodGet || resp.StatusCode != http.StatusOK || validator == "" || resp.Uncompressed {
		return resp.Body
	}
	ctx, cancel := context.WithCancel(c.req.Context())
	return &download{
		method: c.method, req: c.req.WithContext(ctx), cancel: cancel,
		path: finalPath(resp), encoding: resp.Header.Get("Content-Encoding"),
		validator: validator, validates: validates, size: resp.ContentLength,
		body: resp.Body, reader: resp.Body,
	}
}

// strongValidator returns the header that changes whenever the body does, and
// its value, if there is one (RFC 9110, sections 8.8.2.2 and 13.1.5).
func strongValidator(header http.Header) (name, value string) {
	if tag := header.Get("Etag"); strings.HasPrefix(tag, "W/") {
		return "", ""
	} else if tag != "" {
		return "Etag", tag
	}
	// A file may change again within the second that its date names.
	modified, modifiedErr := http.ParseTime(header.Get("Last-Modified"))
	sent, sentErr := http.ParseTime(header.Get("Date"))
	if modifiedErr != nil || sentErr != nil || sent.Sub(modified) < time.Minute {
		return "", ""
	}
	return "Last-Modified", header.Get("Last-Modified")
}

// finalPath tells apart the files to which a redirect may lead, as their validators need not.
func finalPath(resp *http.Response) string {
	if resp.Request == nil || resp.Request.Response == nil {
		return ""
	}
	return resp.Request.URL.Path
}

func (d *download) Read(p []byte) (int, error) {
	for d.err == nil {
		if d.broken != nil {
			d.err = d.resume()
			continue
		}
		n, err := d.reader.Read(p)
		d.offset += int64(n)
		switch {
		case err == nil:
			return n, nil
		case d.offset == d.size, err == io.EOF && d.size < 0:
			d.err = io.EOF
		case d.req.Context().Err() != nil:
			d.err = err
		case err == io.EOF: // of a range that was shorter than the rest
			d.broken = io.ErrUnexpectedEOF
		default:
			d.broken = err
		}
		if n > 0 {
			return n, nil
		}
	}
	return 0, d.err
}

func (d *download) resume() error {
	_ = d.replace(http.NoBody).Close()
	req := d.req.Clone(d.req.Context())
	req.Header.Set("Range", "bytes="+strconv.FormatInt(d.offset, 10)+"-")
	req.Header.Set("If-Range", d.validator)
	c := d.method.newCall(req, target{})
	c.download = d
	if err := c.run(); err != nil {
		c.discard()
		if errors.Is(err, io.EOF) { // from a lost connection; the caller must not take it for the end of the file
			err = fmt.Errorf("%w: %s", io.ErrUnexpectedEOF, err.Error())
		}
		return fmt.Errorf("the download broke after %d bytes: %w", d.offset, err)
	}
	d.replace(c.resp.Body)
	d.broken = nil
	if err := d.req.Context().Err(); err != nil { // Close may have come before the new body did
		_ = d.replace(http.NoBody).Close()
		return err
	}
	return nil
}

// replace returns the body that Close would have closed.
func (d *download) replace(body io.ReadCloser) (old io.ReadCloser) {
	d.mu.Lock()
	defer d.mu.Unlock()
	old, d.body = d.body, body
	return old
}

func (d *download) Close() error {
	d.cancel()
	return d.replace(http.NoBody).Close()
}

var errChanged = &exchange.UnusableError{Err: errors.New("the file has changed at the server, so the download must start again")}

// join checks that resp continues the same file, and goes on reading from it. A
// response with no new byte is a failure, so a stuck download reaches the policy's limit.
func (d *download) join(resp *http.Response) error {
	start, size := int64(0), resp.ContentLength // a server that has no ranges sends everything
	if resp.StatusCode != http.StatusOK {
		var ok bool
		if start, size, ok = contentRange(resp.Header.Get("Content-Range")); !ok || start > d.offset {
			return &exchange.UnusableError{Err: errors.New("the server sent another range than the one that was asked for")}
		}
	}
	// Not every server heeds If-Range, but a 206 must repeat its ETag. It may leave out its date.
	validator := resp.Header.Get(d.validates)
	sameValidator := validator == d.validator || validator == "" && d.validates == "Last-Modified" && resp.StatusCode == http.StatusPartialContent
	if !sameValidator || size >= 0 && d.size >= 0 && size != d.size ||
		finalPath(resp) != d.path || resp.Header.Get("Content-Encoding") != d.encoding {
		return errChanged
	}
	d.size = max(d.size, size)

	reader := bufio.NewReaderSize(resp.Body, 0) // larger reads bypass it
	_, err := io.CopyN(io.Discard, reader, d.offset-start)
	if err == nil && d.offset != d.size {
		_, err = reader.Peek(1)
	}
	if err == io.EOF { //nolint:errorlint // a reader ends with io.EOF itself
		return io.ErrUnexpectedEOF
	}
	d.reader = reader
	return err
}

// contentRange reads "bytes 100-199/500". The size is -1 for a star.
func contentRange(value string) (start, size int64, ok bool) {
	span, isBytes := strings.CutPrefix(strings.ToLower(value), "bytes ")
	first, _, _ := strings.Cut(span, "-")
	_, whole, _ := strings.Cut(span, "/")
	start, startErr := strconv.ParseInt(strings.TrimSpace(first), 10, 64)
	if whole == "*" {
		whole = "-1"
	}
	size, sizeErr := strconv.ParseInt(whole, 10, 64)
	return start, size, isBytes && startErr == nil && sizeErr == nil
}
