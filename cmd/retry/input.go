package main

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
)

// An input gives every attempt the same standard input. A terminal is passed
// through, and a file is rewound. A pipe is read only as far as attempts ask,
// as it may never end, and what was read is kept in a temporary file.
type input struct {
	source *os.File
	rewind bool
	start  int64

	spool    *os.File
	spooled  int64
	spoolErr error // the spool lacks a part, so no further attempt may run
	chunks   chan []byte
	readErr  error // set before chunks is closed
}

func openInput(source *os.File) (*input, error) {
	info, err := source.Stat()
	if err != nil {
		return nil, err
	}
	in := &input{source: source, rewind: info.Mode().IsRegular()}
	switch {
	case in.rewind:
		in.start, err = source.Seek(0, io.SeekCurrent)
	case info.Mode()&fs.ModeCharDevice == 0:
		if in.spool, err = os.CreateTemp("", "retry-input-"); err != nil {
			return nil, fmt.Errorf("keeping standard input for later attempts: %w", err)
		}
		_ = os.Remove(in.spool.Name()) // Windows refuses until it is closed
		in.chunks = make(chan []byte)
		go in.read()
	}
	return in, err
}

func (in *input) close() {
	if in.spool != nil {
		_ = in.spool.Close()
		_ = os.Remove(in.spool.Name())
	}
}

func (in *input) read() {
	defer close(in.chunks)
	for buf := make([]byte, 64<<10); ; {
		n, err := in.source.Read(buf)
		if n > 0 {
			in.chunks <- bytes.Clone(buf[:n])
		}
		if err != nil {
			in.readErr = err
			return
		}
	}
}

// A feed is the standard input of one attempt.
type feed struct {
	file   *os.File
	failed chan error // the input cannot be given whole
	close  func()
}

func (in *input) open() (feed, error) {
	if in.spool == nil {
		var err error
		if in.rewind {
			_, err = in.source.Seek(in.start, io.SeekStart)
		}
		return feed{file: in.source, close: func() {}}, err
	}
	if in.spoolErr != nil {
		return feed{}, fmt.Errorf("standard input: %w", in.spoolErr)
	}
	r, w, err := os.Pipe()
	if err != nil {
		return feed{}, err
	}
	stop, stopped, failed := make(chan struct{}), make(chan struct{}), make(chan error, 1)
	go func() {
		defer close(stopped)
		if err := in.pump(w, stop); errors.Is(err, io.EOF) {
			_ = w.Close()
		} else if err != nil {
			failed <- fmt.Errorf("standard input: %w", err)
		}
	}()
	return feed{file: r, failed: failed, close: func() {
		close(stop)
		_, _ = r.Close(), w.Close()
		<-stopped
	}}, nil
}

// pump copies the input to w until stop is closed, and returns io.EOF at its
// end. Since the attempt holds w's other end open, writing fails only after it.
func (in *input) pump(w io.Writer, stop <-chan struct{}) error {
	if _, err := io.Copy(w, io.NewSectionReader(in.spool, 0, in.spooled)); err != nil {
		return err
	}
	for {
		select {
		case <-stop:
			return nil
		case chunk, more := <-in.chunks:
			if !more {
				return in.readErr
			}
			if _, in.spoolErr = in.spool.WriteAt(chunk, in.spooled); in.spoolErr != nil {
				return in.spoolErr
			}
			in.spooled += int64(len(chunk))
			if _, err := w.Write(chunk); err != nil {
				return err
			}
		}
	}
}
