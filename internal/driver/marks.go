package driver

import (
	"time"

	"github.com/retry/retry/internal/durations"
	"github.com/retry/retry/internal/health"
	"github.com/retry/retry/internal/textmark"
)

// Marks are what an error tells every policy that it passes through.
type Marks struct {
	// Permanent stops every policy, and is an answer from the dependency.
	Permanent bool
	// Unsafe stops every policy, as the attempt may have been applied. The
	// filters still say whether it counts against a dependency.
	Unsafe bool
	// Timeout says that the attempt ran out of time. An error's Timeout method
	// says the same.
	Timeout bool
	// Hint is the least wait before a retry.
	Hint time.Duration

	held   bool // an inner call sent nothing
	noTime bool // an inner call gave up early, as its deadline left no time to wait
}

// Stops reports whether no policy may retry the error.
func (m Marks) Stops() bool { return m.Permanent || m.Unsafe }

// Mark adds m to err, and changes neither its text nor its chain. Nil stays nil.
func Mark(err error, m Marks) error {
	if err == nil {
		return nil
	}
	return &marked{err, m}
}

// ServerHint marks err with a wait that a server asked for. A server can be
// wrong by years, so any wait above a day counts as a day.
func ServerHint(err error, d time.Duration) error {
	return Mark(err, Marks{Hint: min(d, durations.Day)})
}

type marked struct {
	err error
	Marks
}

func (m *marked) Error() string { return m.err.Error() }
func (m *marked) Unwrap() error { return m.err }

// MarksOf returns all the marks in err's tree. It walks the tree itself, since
// errors.As allocates.
func MarksOf(err error) (m Marks) {
	m.collect(err)
	return m
}

func (m *Marks) collect(err error) {
	for {
		if e, ok := err.(interface{ Timeout() bool }); ok && e.Timeout() {
			m.Timeout = true
		}
		switch e := err.(type) { //nolint:errorlint // this is the walk
		case *marked:
			*m = Marks{m.Permanent || e.Permanent, m.Unsafe || e.Unsafe, m.Timeout || e.Timeout, max(m.Hint, e.Hint), m.held, m.noTime || e.noTime}
			err = e.err
		case interface{ Unwrap() error }:
			err = e.Unwrap()
		case interface{ Unwrap() []error }:
			for _, branch := range e.Unwrap() {
				m.collect(branch)
			}
			return
		default:
			m.held = m.held || err == health.ErrHeld //nolint:errorlint // this is the walk
			m.Unsafe = m.Unsafe || textmark.IsUnsafeTimeout(err)
			return
		}
	}
}

// Pending returns err as the result of a poll that must be repeated, though the
// dependency answered. It binds only the call whose attempt returns it.
func Pending(err error) error { return &pending{err} }

type pending struct{ error }
