package ruletree

import (
	"fmt"
	"math"
	"slices"

	"github.com/retry/retry/attempt"
)

const maxCounters = 16

// Counters are the [AttemptsOn] limits of a rule, in the order written.
type Counters struct{ nodes []*node }

// Counts holds one call's count for each of its rule's Counters.
type Counts [maxCounters]uint32

// A CounterSet has a bit for each of a rule's Counters.
type CounterSet uint16

// AllCounters is the set of all.
const AllCounters CounterSet = math.MaxUint16

// Counters returns r's, or nil if it has none. It panics if it has too many.
func (r Rule) Counters() *Counters {
	nodes := r.root().appendCounters(nil)
	if len(nodes) > maxCounters {
		panic(fmt.Sprintf("retry: the policy holds %d of rules.MaxAttemptsOn, and the most is %d", len(nodes), maxCounters))
	}
	if nodes == nil {
		return nil
	}
	return &Counters{nodes}
}

func (n *node) appendCounters(nodes []*node) []*node {
	switch {
	case n == nil || !n.has(1<<kindAttemptsOn) || slices.Contains(nodes, n):
		return nodes
	case n.kind == kindAttemptsOn:
		return append(nodes, n)
	}
	return n.right.appendCounters(n.left.appendCounters(nodes))
}

// Matching returns the counters whose filter matches f.
func (c *Counters) Matching(f *attempt.Failure) (set CounterSet) {
	for i, n := range c.nodes {
		if n.filter.eval(f, &Setting{}, both).Matches() {
			set |= 1 << i
		}
	}
	return set
}

// Add adds one to each count in set, and returns those that are then at their limit.
func (c *Counters) Add(counts *Counts, set CounterSet) (reached CounterSet) {
	for i, n := range c.nodes {
		if set&(1<<i) == 0 {
			continue
		}
		if counts[i] < math.MaxUint32 {
			counts[i]++
		}
		if int64(counts[i]) >= int64(n.attempts) {
			reached |= 1 << i
		}
	}
	return reached
}

func (c *Counters) contains(set CounterSet, n *node) bool {
	return set&(1<<slices.Index(c.nodes, n)) != 0
}
