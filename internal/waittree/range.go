package waittree

import (
	"time"

	"github.com/retry/retry/attempt"
	"github.com/retry/retry/internal/durations"
)

// Range holds the waits that a backoff can give.
type Range struct {
	Least, Most time.Duration
	ceiling     time.Duration
}

// Range returns b's least wait after lo and its greatest after hi, for any
// error. It calls no function of the user's: possible says whether a matcher
// may match, and whether it may miss.
func (b Backoff) Range(lo, hi *attempt.Failure, possible func(attempt.Matcher) (match, miss bool)) Range {
	n := b.node
	switch {
	case n == nil:
		return Range{}
	case n.delay != nil && n.needs&Custom != 0:
		return Range{0, n.ceiling, n.ceiling}
	case n.delay != nil:
		return Range{n.leaf(lo), n.leaf(hi), n.ceiling}
	}
	left := n.left.Range(lo, hi, possible)
	if n.adjust != nil {
		ceiling := min(left.ceiling, n.ceiling)
		return Range{n.adjust(left.Least, ceiling, lo.Rand), n.adjust(left.Most, ceiling, hi.Rand), ceiling}
	}
	right := n.right.Range(lo, hi, possible)
	if n.matcher == nil {
		add := durations.Add
		return Range{add(left.Least, right.Least), add(left.Most, right.Most), add(left.ceiling, right.ceiling)}
	}
	switch match, miss := possible(n.matcher); {
	case !miss:
		return left
	case !match:
		return right
	}
	return Range{min(left.Least, right.Least), max(left.Most, right.Most), max(left.ceiling, right.ceiling)}
}
