package exchange

import (
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/retry/retry/internal/driver"
	"github.com/retry/retry/internal/textmark"
)

// ErrUnsafe is in every error that [Unsafe] and [NotResent] return.
var ErrUnsafe = errors.New(textmark.Unsafe)

// Unsafe marks the failure of a request that may have been applied, so that no
// policy sends it again, and adds why.
func Unsafe(err error, why string) error {
	explained := fmt.Errorf("%w (%w: %s)", err, ErrUnsafe, why) // textmark looks for this very form
	return &unsafeError{driver.Mark(explained, driver.Marks{Unsafe: true}), err}
}

type unsafeError struct {
	error
	unmarked error
}

func (e *unsafeError) Unwrap() error { return e.error }

// Timeout is for url.Error and the like, which ask only the error that is directly inside them.
func (e *unsafeError) Timeout() bool { return IsTimeout(e.unmarked) }

// MayBeApplied is the reason to give for a request that is neither [Repeatable] nor [Untouched].
func MayBeApplied(req *http.Request) string {
	return "the " + req.Method + " may have been applied, and has no " + KeyHeader
}

// NotResent explains a failure that only its own call must not repeat. It is not
// permanent: a caller that makes the request anew, body and all, may try again.
func NotResent(err error, why string) error { return fmt.Errorf("%w (%w, as %s)", err, ErrUnsafe, why) }

// Auxiliary takes the mark of [Unsafe] off the error of a request that was made
// on behalf of another, say to fetch a token. That this one may have been
// applied says nothing about the other.
func Auxiliary(err error) error {
	var unsafe *unsafeError
	if !errors.As(err, &unsafe) {
		return err
	}
	return &auxiliaryError{whole: err, unsafe: unsafe}
}

type auxiliaryError struct {
	whole  error
	unsafe *unsafeError
}

func (e *auxiliaryError) Error() string {
	return strings.Replace(e.whole.Error(), e.unsafe.Error(), e.unsafe.unmarked.Error(), 1)
}

// Unwrap skips the mark, and with it whatever wraps the mark. Is and As still find those.
func (e *auxiliaryError) Unwrap() error { return e.unsafe.unmarked }

func (e *auxiliaryError) Is(target error) bool {
	return target != ErrUnsafe && errors.Is(e.whole, target)
}

func (e *auxiliaryError) As(target any) bool {
	_, wantsMark := target.(**unsafeError)
	return !wantsMark && errors.As(e.whole, target)
}
