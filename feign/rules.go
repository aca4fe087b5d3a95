package feign

import (
	"errors"
	"fmt"
	"slices"

	"github.com/retry/retry/internal/argument"
	"github.com/retry/retry/internal/exchange"
	"github.com/retry/retry/internal/opaque"
	"github.com/retry/retry/rules"
)

// StatusIn matches a [*StatusError] with one of codes. It panics if there is
// none, or one that is not from 400 to 599.
func StatusIn(codes ...int) rules.Rule {
	argument.Given("feign.StatusIn", "codes", len(codes) > 0)
	for _, code := range codes {
		argument.AtLeast("feign.StatusIn", "one of codes", code, 400)
		argument.AtMost("feign.StatusIn", "one of codes", code, 599)
	}
	codes = slices.Clone(codes)
	return rules.ErrorAs(func(e *StatusError) bool { return slices.Contains(codes, e.StatusCode) }).
		Described(fmt.Sprintf("on status %v", codes))
}

// Transient matches failures that may pass by themselves: connection failures,
// timeouts, the statuses 408, 429, 500, 502, 503, 504 and 520 to 524, and
// [ErrInProgress]. It does not match certificate failures, unknown hosts or
// malformed requests.
func Transient() rules.Rule {
	return rules.If(isTransient).Described("on transient HTTP failures")
}

// transientFilter applies where a policy names no errors.
var transientFilter = opaque.Reveal(Transient())

func isTransient(err error) bool {
	if status, ok := err.(*StatusError); ok { //nolint:errorlint // the usual case, without the cost of errors.As
		return exchange.IsTransientStatus(status.StatusCode)
	}
	var status *StatusError
	if errors.As(err, &status) {
		return exchange.IsTransientStatus(status.StatusCode) || errors.Is(err, ErrInProgress)
	}
	return exchange.IsTransientError(err) || errors.As(err, new(*failoverError))
}
