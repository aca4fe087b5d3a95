package main

import (
	"bytes"
	"io"
	"os"
)

// spoolMemory is the most that a spool keeps in memory.
const spoolMemory = 1 << 20

// A spool stores a stream: its start in memory, and the rest in a temporary
// file. The zero value is empty.
type spool struct {
	head     []byte
	tail     *os.File
	tailSize int64
}

// append stores all of p, or none of it.
func (s *spool) append(p []byte) (err error) {
	if s.tail == nil {
		if len(s.head)+len(p) <= spoolMemory {
			s.head = append(s.head, p...)
			return nil
		}
		if s.tail, err = os.CreateTemp("", "retry-"); err != nil {
			return err
		}
		_ = os.Remove(s.tail.Name()) // Windows refuses until it is closed
	}
	if _, err = s.tail.WriteAt(p, s.tailSize); err == nil {
		s.tailSize += int64(len(p))
	}
	return err
}

func (s *spool) size() int64 { return int64(len(s.head)) + s.tailSize }

// reader reads what is stored now.
func (s *spool) reader() io.Reader {
	return io.MultiReader(bytes.NewReader(s.head), io.NewSectionReader(s.tail, 0, s.tailSize))
}

func (s *spool) clear() {
	if s.tail != nil {
		_ = s.tail.Close()
		_ = os.Remove(s.tail.Name())
	}
	*s = spool{}
}
