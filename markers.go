package retry

import (
	"time"

	"github.com/retry/retry/internal/textmark"
)

// Permanent marks err as one that no policy retries. The mark stays on it, so
// outer policies stop too, and changes neither its text nor what [errors.Is]
// and [errors.As] find. Permanent(nil) is nil.
func Permanent(err error) error {
	if err == nil {
		return nil
	}
	return &marked{err: err, permanent: true}
}

// After marks err with a hint, such as a server's Retry-After: if err is
// retried, the wait is at least d, plus 0 to 20% of jitter. Rules see that wait,
// and caps on the backoff do not shorten it. Like [Permanent], it leaves err
// otherwise as it is, and After(nil, d) is nil.
func After(err error, d time.Duration) error {
	if err == nil {
		return nil
	}
	return &marked{err: err, hint: d}
}

// IsPermanent reports whether err, or any error in it, is marked [Permanent].
func IsPermanent(err error) bool {
	permanent, _ := markers(err)
	return permanent
}

// Hint returns the longest hint that [After] put on err or any error in it, or 0.
func Hint(err error) time.Duration {
	_, hint := markers(err)
	return hint
}

type marked struct {
	err       error
	hint      time.Duration
	permanent bool
}

func (m *marked) Error() string { return m.err.Error() }
func (m *marked) Unwrap() error { return m.err }

// markers finds both marks in one walk, since errors.As allocates.
func markers(err error) (permanent bool, hint time.Duration) {
	for {
		switch e := err.(type) { //nolint:errorlint // this is the walk
		case *marked:
			permanent, hint, err = permanent || e.permanent, max(hint, e.hint), e.err
		case interface{ Unwrap() error }:
			err = e.Unwrap()
		case interface{ Unwrap() []error }:
			for _, branch := range e.Unwrap() {
				p, h := markers(branch)
				permanent, hint = permanent || p, max(hint, h)
			}
			return permanent, hint
		default:
			return permanent || textmark.IsUnsafeTimeout(err), hint
		}
	}
}
