package ruletree

import (
	"math"
	"time"
)

// HasLimit reports whether r holds a limit anywhere.
func (r Rule) HasLimit() bool { return r.root().has(limitKinds) }

// ReadsTime reports whether r may look at the elapsed time.
func (r Rule) ReadsTime() bool { return r.root().has(1<<kindElapsed | 1<<kindFunc) }

// HasFunc reports whether r holds a filter that may read all of a failure.
func (r Rule) HasFunc() bool { return r.root().has(1 << kindFunc) }

// CallsUser reports whether r may pass a failure to a function of the user's.
// A filter with targets only compares errors.
func (r Rule) CallsUser() bool { return r.root().callsUser() }

func (n *node) callsUser() bool {
	return n != nil && (n.kind == kindFunc || n.kind == kindErrors && n.targets == nil ||
		n.left.callsUser() || n.right.callsUser() || n.filter.callsUser())
}

// IsCountdown reports whether r is a number of attempts and, independent of
// it, filters that look at the error alone.
func (r Rule) IsCountdown() bool {
	_, bounded := r.MaxAttempts()
	return bounded && !r.ReadsTime() && !r.root().has(1<<kindAttemptsOn) && r.root().limitsAreConjuncts()
}

func (n *node) limitsAreConjuncts() bool {
	if n.kind == kindAnd {
		return n.left.limitsAreConjuncts() && n.right.limitsAreConjuncts()
	}
	return n.below&limitKinds == 0
}

// Targets returns the error values that r mentions.
func (r Rule) Targets() []error { return r.root().appendTargets(nil) }

func (n *node) appendTargets(errs []error) []error {
	if n == nil {
		return errs
	}
	return n.filter.appendTargets(n.right.appendTargets(n.left.appendTargets(append(errs, n.targets...))))
}

// The two ends of the scale on which reach measures.
const (
	nowhere = -1
	endless = math.MaxInt64
)

// reach returns how far n, or its negation, can go on matching when every
// filter answers as suits it best. limit measures a single limit.
func (n *node) reach(negated bool, limit func(n *node, negated bool) int64) int64 {
	switch n.kind {
	case kindAttempts, kindElapsed:
		return limit(n, negated)
	case kindNot:
		return n.left.reach(!negated, limit)
	case kindAnd, kindOr:
		left, right := n.left.reach(negated, limit), n.right.reach(negated, limit)
		if (n.kind == kindAnd) != negated {
			return min(left, right)
		}
		return max(left, right)
	case kindAlways, kindNever:
		return reachIf((n.kind == kindAlways) != negated)
	default:
		return endless
	}
}

func reachIf(matches bool) int64 {
	if matches {
		return endless
	}
	return nowhere
}

// MaxAttempts returns the most attempts that r allows, whatever the errors.
func (r Rule) MaxAttempts() (n int, bounded bool) {
	retries := r.root().reach(false, func(n *node, negated bool) int64 {
		if n.kind == kindAttempts && !negated {
			return int64(n.attempts) - 1
		}
		return endless
	})
	if retries == endless {
		return 0, false
	}
	return int(max(retries, 0)) + 1, true
}

// Bounded reports whether r stops matching once attempts and time run on.
func (r Rule) Bounded() bool {
	return r.root().reach(false, func(_ *node, negated bool) int64 { return reachIf(negated) }) == nowhere
}

// Horizon returns the latest start at which r can allow the attempt that
// follows the given one. It is negative if r allows none.
func (r Rule) Horizon(number int) time.Duration {
	return time.Duration(r.root().reach(false, func(n *node, negated bool) int64 {
		switch {
		case n.kind == kindAttempts:
			return reachIf((number < n.attempts) != negated)
		case negated:
			return endless
		}
		return int64(n.elapsed)
	}))
}

// CountsAllow reports whether r can allow the attempt that follows the given one
// if every [AttemptsOn] has counted every failure.
func (r Rule) CountsAllow(number int) bool {
	return Rule{r.root().countingAll()}.Horizon(number) >= 0
}

func (n *node) countingAll() *node {
	switch {
	case n.kind == kindAttemptsOn:
		return Attempts(n.attempts).node
	case !n.has(1 << kindAttemptsOn):
		return n
	case n.kind == kindNot:
		return negate(n.left.countingAll())
	}
	return join(n.kind, n.left.countingAll(), n.right.countingAll())
}

// CanMatch reports whether r matches some failure of the given attempt whose
// elapsed time is from earliest to latest.
func (r Rule) CanMatch(number int, earliest, latest time.Duration) bool {
	return r.root().reach(false, func(n *node, negated bool) int64 {
		switch {
		case n.kind == kindAttempts:
			return reachIf((number < n.attempts) != negated)
		case negated:
			return reachIf(latest > n.elapsed)
		}
		return reachIf(earliest <= n.elapsed)
	}) != nowhere
}
