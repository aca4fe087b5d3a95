package main

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"regexp"
	"slices"
	"strconv"
)

// An input makes a descriptor that the command inherits read the same in every
// attempt.
type input interface {
	// begin prepares for an attempt. If the input breaks during it, begin's
	// caller gets one error on broke.
	begin(broke chan<- error) error
	// end follows the attempt. An error says why no other could get the same input.
	end() error
}

// descriptorPath matches what a shell puts in the place of <(command).
var descriptorPath = regexp.MustCompile(`/(?:dev|proc/self)/fd/(\d+)`)

// openInputs returns the inputs for standard input, unless it is a terminal or
// another device, and for each pipe that args name.
func openInputs(args []string) []input {
	var inputs []input
	switch info, err := os.Stdin.Stat(); {
	case err != nil:
	case info.Mode()&(fs.ModeNamedPipe|fs.ModeSocket) != 0:
		inputs = append(inputs, openStream(os.Stdin.Fd()))
	case info.Mode().IsRegular():
		inputs = append(inputs, &fileInput{file: os.Stdin})
	}

	var named []uintptr
	for _, arg := range args {
		for _, match := range descriptorPath.FindAllStringSubmatch(arg, -1) {
			n, err := strconv.ParseUint(match[1], 10, 31)
			if fd := uintptr(n); err == nil && fd > 2 && !slices.Contains(named, fd) && isInheritedPipe(fd) {
				named, inputs = append(named, fd), append(inputs, openStream(fd))
			}
		}
	}
	return inputs
}

// A fileInput is rewound to where the first attempt began.
type fileInput struct {
	file    *os.File
	start   int64
	started bool
	seekErr error
}

func (in *fileInput) begin(chan<- error) error {
	if in.started {
		_, err := in.file.Seek(in.start, io.SeekStart)
		return err
	}
	in.started = true
	in.start, in.seekErr = in.file.Seek(0, io.SeekCurrent)
	return nil
}

func (in *fileInput) end() error { return in.seekErr }

var errOneShot = errors.New("its input cannot be read twice; redirect that from a file, or from " + os.DevNull)

// A oneShotInput is a stream that cannot be read without taking from it. The
// command gets the stream itself, and no retry unless there was nothing to read.
type oneShotInput struct {
	fd    uintptr
	empty bool
}

func (in *oneShotInput) begin(chan<- error) error {
	in.empty = isAtEOF(in.fd)
	return nil
}

func (in *oneShotInput) end() error {
	if in.empty {
		return nil
	}
	return errOneShot
}
