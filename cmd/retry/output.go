package main

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"runtime"
)

// maxHeldForPipe bounds what is held back from a pipe, whose reader may be
// waiting for the start of an output that has no end.
const maxHeldForPipe = 1 << 30

var (
	errTooMuchOutput = errors.New("it is over 1 GiB")
	errNoReader      = errors.New("nothing reads its output")
)

// An output holds back what an attempt writes to standard output, until it is
// known whether that attempt is the last.
type output struct {
	stdout *os.File
	limit  int64 // the most to hold; 0 to hold nothing

	// The rest is about the current attempt.
	reader, writer *os.File      // the pipe that stands in for stdout, if any
	copied         chan struct{} // closed when reader is no longer being read
	open           bool          // a process left behind can still write to the pipe
	held           spool
	holdErr        error // why the output has gone to stdout after all
	writeErr       error
}

// newOutput holds nothing back from a terminal or another device, nor where
// stderr is the same file: all would end up there anyway, but out of order.
func newOutput(stdout, stderr *os.File, stream bool) *output {
	o := &output{stdout: stdout}
	outInfo, err := stdout.Stat()
	errInfo, _ := stderr.Stat()
	switch {
	case stream || err != nil || outInfo.Mode()&fs.ModeDevice != 0:
	case runtime.GOOS != "windows" && os.SameFile(outInfo, errInfo): // on Windows all pipes look alike
	case outInfo.Mode().IsRegular():
		o.limit = math.MaxInt64
	default:
		o.limit = maxHeldForPipe
	}
	return o
}

// begin returns the standard output for an attempt.
func (o *output) begin(surelyLast bool) (_ *os.File, err error) {
	*o = output{stdout: o.stdout, limit: o.limit}
	if o.limit == 0 || surelyLast {
		return o.stdout, nil
	}
	if o.reader, o.writer, err = os.Pipe(); err != nil {
		return nil, err
	}
	o.copied = make(chan struct{})
	go func() {
		defer close(o.copied)
		if _, _ = io.Copy(o, o.reader); o.writeErr != nil {
			_ = o.reader.Close() // so that the command's writes fail too
		}
	}()
	return o.writer, nil
}

// Write holds p. Once it cannot, it passes everything on to stdout.
func (o *output) Write(p []byte) (int, error) {
	if o.holdErr == nil {
		if o.holdErr = o.hold(p); o.holdErr == nil {
			return len(p), nil
		}
		o.flush(o.stdout)
	}
	if o.writeErr == nil {
		_, o.writeErr = o.stdout.Write(p)
	}
	if o.writeErr != nil {
		return 0, o.writeErr
	}
	return len(p), nil
}

func (o *output) hold(p []byte) error {
	switch {
	case hasNoReader(o.stdout.Fd()):
		return errNoReader
	case o.held.size()+int64(len(p)) > o.limit:
		return errTooMuchOutput
	}
	return o.held.append(p)
}

// end follows the attempt. An error says why no other may follow.
func (o *output) end() error {
	if o.reader != nil {
		_ = o.writer.Close()
		o.open = finishCopy(o, o.reader, o.copied)
	}
	switch {
	case (o.reader == nil || o.holdErr != nil) && hasNoReader(o.stdout.Fd()):
		return errNoReader
	case o.holdErr != nil:
		return fmt.Errorf("its output could not be held back: %w", o.holdErr)
	}
	return nil
}

// release sends the attempt's output to w, and also whatever the processes that
// it left behind go on to write.
func (o *output) release(w *os.File) error {
	if o.reader == nil {
		return nil
	}
	defer o.reader.Close()
	if o.flush(w); o.writeErr == nil && o.open {
		copyDetached(w, o.reader)
	}
	return o.writeErr
}

func (o *output) flush(w io.Writer) {
	if o.writeErr == nil {
		_, o.writeErr = io.Copy(w, o.held.reader())
	}
	o.held.clear()
}
