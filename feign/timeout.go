package feign

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"reflect"
	"time"

	"github.com/retry/retry/internal/exchange"
)

// A scope is an attempt's context. It ends with the attempt or, if a response
// outlives that, when the response's body is closed.
type scope struct {
	ctx    context.Context
	cancel context.CancelFunc // nil if there is nothing to end
	idle   *idleTimer         // nil but for a stream under the default timeout
	kept   bool
}

// open takes what the policy made for the attempt, and adds a declarative
// client's timeout if the policy says nothing of one.
func (s *scope) open(ctx context.Context, cancel context.CancelFunc, c *call) {
	s.ctx = ctx
	switch m := c.method; {
	case c.policy.AttemptTimeout > 0:
		s.cancel = cancel
	case m == nil || c.policy.TimeoutGiven || m.config.attemptTimeout == 0:
	case m.result.streams():
		s.idle = startIdleTimer(ctx, m.config.attemptTimeout)
		s.ctx, s.cancel = s.idle.ctx, s.idle.stop
	default:
		s.ctx, s.cancel = c.policy.WithTimeout(ctx, m.config.attemptTimeout)
	}
}

func (s *scope) alsoCancel(inner context.CancelFunc) {
	if outer := s.cancel; outer != nil {
		s.cancel = func() { inner(); outer() }
	} else {
		s.cancel = inner
	}
}

// keepFor makes the scope last until resp's body is closed.
func (s *scope) keepFor(resp *http.Response) {
	s.kept = true
	if s.idle != nil && exchange.IsReadable(resp) {
		s.idle.timer.Stop()
		resp.Body = &idleBody{resp.Body, s.idle}
	}
	if s.cancel != nil {
		exchange.CancelOnClose(resp, s.cancel)
	}
}

func (s *scope) endUnlessKept() {
	if !s.kept && s.cancel != nil {
		s.cancel()
	}
}

// explain returns err, or the idle timeout that caused it.
func (s *scope) explain(err error) error {
	if s.idle == nil {
		return err
	}
	return s.idle.explain(err)
}

// isDerived reports whether ctx is another context than parent. It compares only
// pointers, since == panics on some other types.
func isDerived(ctx, parent context.Context) bool {
	return reflect.TypeOf(ctx) != reflect.TypeOf(parent) || reflect.TypeOf(ctx).Kind() == reflect.Pointer && ctx != parent
}

// An idleTimer ends a context once the server has kept the client waiting for
// too long at a stretch. It runs in real time, like the network.
type idleTimer struct {
	ctx    context.Context
	cancel context.CancelCauseFunc
	limit  time.Duration
	timer  *time.Timer
}

func startIdleTimer(ctx context.Context, limit time.Duration) *idleTimer {
	t := &idleTimer{limit: limit}
	t.ctx, t.cancel = context.WithCancelCause(ctx)
	t.timer = time.AfterFunc(limit, func() { t.cancel(idleError{t}) })
	return t
}

func (t *idleTimer) stop() {
	t.timer.Stop()
	t.cancel(nil)
}

// explain is needed because HTTP/2 reports any cause as context.Canceled.
func (t *idleTimer) explain(err error) error {
	idle := idleError{t}
	if context.Cause(t.ctx) != idle { //nolint:errorlint // only this very timer counts
		return err
	}
	if failed, ok := err.(*url.Error); ok { //nolint:errorlint // the client's own wrapper
		return &url.Error{Op: failed.Op, URL: failed.URL, Err: idle}
	}
	return idle
}

type idleError struct{ timer *idleTimer }

func (e idleError) Error() string {
	return fmt.Sprintf("the server sent nothing for %v; feign.WithAttemptTimeout sets that limit", e.timer.limit)
}
func (idleError) Unwrap() error { return context.DeadlineExceeded }
func (idleError) Timeout() bool { return true }

// An idleBody runs its timer only during a Read, so a slow reader is not cut off.
type idleBody struct {
	io.ReadCloser
	idle *idleTimer
}

func (b *idleBody) Read(p []byte) (int, error) {
	b.idle.timer.Reset(b.idle.limit)
	n, err := b.ReadCloser.Read(p)
	b.idle.timer.Stop()
	if err != nil && err != io.EOF { //nolint:errorlint // a reader ends with io.EOF itself
		err = b.idle.explain(err)
	}
	return n, err
}
