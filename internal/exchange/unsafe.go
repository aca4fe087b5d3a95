package exchange

import (
	"errors"
	"fmt"
	"net/http"

	"github.com/retry/retry"
	"github.com/retry/retry/internal/textmark"
)

// ErrUnsafe is in every error that [Unsafe] returns.
var ErrUnsafe = errors.New(textmark.Unsafe)

// Unsafe marks the failure of a request that no policy may send again, and adds why.
func Unsafe(err error, why string) error {
	return retry.Permanent(fmt.Errorf("%w (%w: %s)", err, ErrUnsafe, why)) // textmark looks for this very form
}

// MayBeApplied is the reason to give for a request that is neither [Repeatable] nor [Untouched].
func MayBeApplied(req *http.Request) string {
	return "the " + req.Method + " may have been applied, and has no " + KeyHeader
}
