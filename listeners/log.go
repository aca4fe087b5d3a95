package listeners

import (
	"context"
	"errors"
	"log/slog"

	"github.com/retry/retry/attempt"
	"github.com/retry/retry/internal/argument"
	"github.com/retry/retry/internal/errtext"
	"github.com/retry/retry/internal/health"
	"github.com/retry/retry/internal/logattrs"
)

// A LogOption adjusts [Log]. The failure that an option's matcher sees has no
// PrevDelay and no Rand.
type LogOption func(*logger)

// LogIf logs only the failures that matcher matches. Any rules.Rule is one.
func LogIf(matcher attempt.Matcher) LogOption {
	argument.Given("listeners.LogIf", "matcher", matcher != nil)
	return func(l *logger) { l.only = matcher }
}

// DetailIf adds the attribute "detail", with the error's chain and any stack,
// to the failures that matcher matches.
func DetailIf(matcher attempt.Matcher) LogOption {
	argument.Given("listeners.DetailIf", "matcher", matcher != nil)
	return func(l *logger) { l.detailed = matcher }
}

// Log returns a listener that writes a record for each event but a first-try
// success: a warning for a retry, an error for giving up, and information for a
// late success or a cancellation. The attributes are policy, attempt, outcome,
// elapsed, delay and error, where they apply. URLs in an error's text lose
// their user info, query and fragment, which often hold secrets.
//
// A change in a dependency's health gets one record, with the attributes
// dependency, health and was. Held attempts are logged at the debug level, so
// that an outage does not flood the log, unless they end a call that had a real
// failure.
func Log(to *slog.Logger, options ...LogOption) Listener {
	argument.Given("listeners.Log", "the logger", to != nil)
	l := &logger{to: to}
	for _, option := range options {
		option(l)
	}
	return l.listen
}

type logger struct {
	to             *slog.Logger
	only, detailed attempt.Matcher
}

func (l *logger) listen(ctx context.Context, e Event) {
	if e.Change != nil {
		l.change(ctx, e.Change)
	}
	if e.Outcome == attempt.Succeeded && e.Number == 1 {
		return
	}
	level, message := headline(e)
	f := attempt.Failure{Number: e.Number, Err: e.Err, Elapsed: e.Elapsed, Delay: e.Delay}
	if !l.to.Enabled(ctx, level) || e.Err != nil && l.only != nil && !l.only.Matches(f) {
		return
	}

	attrs := make([]slog.Attr, 0, 7)
	if e.Policy != "" {
		attrs = append(attrs, slog.String("policy", e.Policy))
	}
	attrs = append(attrs, slog.Int("attempt", e.Number), slog.String("outcome", e.Outcome.String()), slog.Duration("elapsed", e.Elapsed))
	if e.Outcome == attempt.Retrying {
		attrs = append(attrs, slog.Duration("delay", e.Delay))
	}
	if e.Err != nil {
		attrs = append(attrs, slog.String("error", errtext.Message(e.Err)))
		if l.detailed != nil && l.detailed.Matches(f) {
			attrs = append(attrs, slog.String("detail", errtext.Details(e.Err)))
		}
	}
	l.to.LogAttrs(ctx, level, message, append(attrs, logattrs.From(ctx)...)...)
}

func (l *logger) change(ctx context.Context, c *Change) {
	level := slog.LevelError
	if c.To == attempt.Healthy {
		level = slog.LevelInfo
	}
	l.to.LogAttrs(ctx, level, "dependency is "+c.To.String(),
		slog.String("dependency", c.Dependency), slog.String("health", c.To.String()), slog.String("was", c.From.String()))
}

func headline(e Event) (slog.Level, string) {
	if e.Held && (e.Outcome == attempt.Retrying || errors.Is(e.Err, health.ErrHeld)) {
		return slog.LevelDebug, "attempt held"
	}
	switch e.Outcome {
	case attempt.Succeeded:
		return slog.LevelInfo, "succeeded after retrying"
	case attempt.Retrying:
		return slog.LevelWarn, "attempt failed, retrying"
	case attempt.Canceled:
		return slog.LevelInfo, "canceled"
	default:
		return slog.LevelError, "gave up"
	}
}
