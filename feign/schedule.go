package feign

import (
	"time"

	"github.com/retry/retry"
	"github.com/retry/retry/attempt"
	"github.com/retry/retry/rules"
)

// A schedule is a policy made ready for HTTP.
type schedule struct {
	// given is the user's policy. It makes the context of each attempt.
	given *retry.Policy
	// loop runs the attempts. It has no attempt timeout, as an attempt lasts
	// until its response is closed.
	loop *retry.Policy
}

var defaultSchedule = newSchedule(retry.Default())

func newSchedule(policy *retry.Policy) *schedule {
	inTime := rules.Func("the request can wait", func(f attempt.Failure) bool {
		e, urgent := f.Err.(*urgentError) //nolint:errorlint // one that is deeper belongs to another call
		return !urgent || f.Delay < e.patience
	})
	return &schedule{
		given: policy,
		loop:  policy.WithDefaultFilter(Transient()).Only(inTime).WithAttemptTimeout(0),
	}
}

// withDefaultTimeout returns s with d as its attempt timeout, unless it has one.
func (s *schedule) withDefaultTimeout(d time.Duration) *schedule {
	if s.given.AttemptTimeout() > 0 {
		return s
	}
	return &schedule{given: s.given.WithAttemptTimeout(d), loop: s.loop}
}

// retries reports whether the policy would follow a first failure with err.
func (s *schedule) retries(err error) bool {
	return s.loop.Rule().Matches(attempt.Failure{Number: 1, Err: err})
}

// urgentError is a failure that is retried only if the wait is shorter than
// patience. Unlike retry.Permanent, it does not bind outer policies, which may
// be able to wait for longer.
type urgentError struct {
	error
	patience time.Duration
}

func (e *urgentError) Unwrap() error { return e.error }

// final marks err as one that this call does not retry.
func final(err error) error { return &urgentError{error: err} }
