package ruletree

import (
	"time"

	"github.com/retry/retry/attempt"
	"github.com/retry/retry/internal/durations"
)

// A Setting is what a rule reads besides the failure. Its zero value serves.
type Setting struct {
	// Default is applied as by [Rule.Defaulting], unless it is the zero Rule.
	Default Rule
	// Extension is added to each [ExtensibleElapsed].
	Extension time.Duration
	// Counters are those of the rule, and Reached those that this failure has
	// brought to their limit. With no Counters, the attempt's number is the count.
	Counters *Counters
	Reached  CounterSet
}

// A Result is what a rule says of a failure, as a set of the bits below.
type Result uint8

const (
	matches Result = 1 << iota
	matchesLifted
	named       // matches, by way of a filter that names the error
	namedLifted // the same with every limit lifted

	both      = matches | matchesLifted
	bothNamed = named | namedLifted
)

// Matches reports whether the rule allows a retry.
func (r Result) Matches() bool { return r&matches != 0 }

// Lifted reports whether the rule would allow a retry with every limit lifted.
func (r Result) Lifted() bool { return r&matchesLifted != 0 }

// Eval applies r to f. It asks each filter at most once.
func (r Rule) Eval(f *attempt.Failure, s Setting) Result {
	if s.Default.node == nil {
		return r.root().eval(f, &s, both)
	}
	return r.root().eval(f, &s, both|bothNamed).orDefault(s.Default.node, f, &s)
}

// eval may leave out the bits that are not wanted.
func (n *node) eval(f *attempt.Failure, s *Setting, wanted Result) Result {
	switch n.kind {
	case kindAttempts:
		return limit(f.Number < n.attempts)
	case kindAttemptsOn:
		if s.Counters == nil {
			return limit(f.Number < n.attempts || !n.filter.eval(f, s, both).Matches())
		}
		return limit(!s.Counters.contains(s.Reached, n))
	case kindElapsed:
		allowed := n.elapsed
		if n.extensible {
			allowed = durations.Add(allowed, s.Extension)
		}
		return limit(f.Elapsed <= allowed && f.Delay <= allowed-f.Elapsed)
	case kindNot:
		return both &^ n.left.eval(f, s, both)
	case kindAnd:
		if n.right.kind == kindDefault {
			return n.left.eval(f, s, both|bothNamed).orDefault(n.right.filter, f, s)
		}
		left := n.left.eval(f, s, wanted)
		if left == 0 {
			return 0
		}
		return left.and(n.right.eval(f, s, wanted))
	case kindOr:
		left := n.left.eval(f, s, wanted)
		if left&wanted == wanted {
			return left
		}
		return left | n.right.eval(f, s, wanted)
	case kindDefault:
		return n.filter.eval(f, s, wanted)
	case kindErrors:
		return (both | bothNamed).when(n.matchErr(f.Err))
	case kindFunc:
		return both.when(n.match(*f))
	default:
		return both.when(n.kind == kindAlways)
	}
}

func limit(within bool) Result { return matchesLifted | matches.when(within) }

func (r Result) when(condition bool) Result {
	if condition {
		return r
	}
	return 0
}

func (r Result) and(other Result) Result {
	matched := r & other & both
	return matched | (r|other)&(matched<<2)
}

// orDefault keeps the matches of r that name the error, and the rest if filter
// matches too.
func (r Result) orDefault(filter *node, f *attempt.Failure, s *Setting) Result {
	onlyNamed := r&bothNamed | r>>2
	if onlyNamed == r {
		return r
	}
	return onlyNamed | r.and(filter.eval(f, s, both|bothNamed))
}
