// Package ruletree is what a rules.Rule is made of. Keeping rules as trees
// lets a policy tell limits from filters, and so say why it stopped, swap its
// schedule and preview its waits.
package ruletree

import (
	"time"

	"github.com/retry/retry/attempt"
)

// Rule is an immutable Boolean expression. Its zero value is Never.
type Rule struct{ node *node }

type kind uint8

const (
	kindNever kind = iota
	kindAlways
	kindAttempts
	kindAttemptsOn
	kindElapsed
	kindErrors  // a filter that names errors
	kindFunc    // a filter that may read all of a failure
	kindDefault // a filter that does not apply where its left sibling names the error
	kindNot
	kindAnd
	kindOr
)

// kinds is a set of kinds.
type kinds uint16

const (
	limitKinds  kinds = 1<<kindAttempts | 1<<kindAttemptsOn | 1<<kindElapsed
	filterKinds kinds = 1<<kindNever | 1<<kindAlways | 1<<kindErrors | 1<<kindFunc | 1<<kindDefault
)

type node struct {
	kind        kind
	below       kinds // all kinds under this node
	left, right *node
	filter      *node // of kindAttemptsOn and kindDefault
	attempts    int
	elapsed     time.Duration
	extensible  bool // whether Setting.Extension adds to elapsed
	matchErr    func(error) bool
	match       func(attempt.Failure) bool
	targets     []error
	text        string
}

var (
	never  = &node{kind: kindNever, text: "never"}
	always = &node{kind: kindAlways, text: "always"}
)

func (r Rule) root() *node {
	if r.node == nil {
		return never
	}
	return r.node
}

func (n *node) kinds() kinds { return n.below | 1<<n.kind }

func (n *node) has(set kinds) bool { return n.kinds()&set != 0 }

// Always matches every failure.
func Always() Rule { return Rule{always} }

// Attempts is the limit of n attempts.
func Attempts(n int) Rule { return Rule{&node{kind: kindAttempts, attempts: n}} }

// AttemptsOn is the limit of n failures that filter matches.
func AttemptsOn(filter Rule, n int) Rule {
	return Rule{&node{kind: kindAttemptsOn, attempts: n, filter: filter.root(), below: filter.root().kinds()}}
}

// Elapsed is the limit of d between the first attempt's start and the last's.
func Elapsed(d time.Duration) Rule { return Rule{&node{kind: kindElapsed, elapsed: d}} }

// ExtensibleElapsed is like [Elapsed], but grows by [Setting].Extension.
func ExtensibleElapsed(d time.Duration) Rule {
	return Rule{&node{kind: kindElapsed, elapsed: d, extensible: true}}
}

// Errors is a filter that names errors, of which targets are examples.
func Errors(text string, match func(error) bool, targets ...error) Rule {
	return Rule{&node{kind: kindErrors, text: text, matchErr: match, targets: targets}}
}

// Func is a filter that may read all of a failure.
func Func(text string, match func(attempt.Failure) bool) Rule {
	return Rule{&node{kind: kindFunc, text: text, match: match}}
}

// Not matches where r does not.
func (r Rule) Not() Rule { return Rule{negate(r.root())} }

// And matches where both match.
func (r Rule) And(other Rule) Rule { return Rule{join(kindAnd, r.root(), other.root())} }

// Or matches where either matches.
func (r Rule) Or(other Rule) Rule { return Rule{join(kindOr, r.root(), other.root())} }

func negate(n *node) *node {
	if n == nil {
		return nil
	}
	return &node{kind: kindNot, left: n, below: n.kinds()}
}

// join leaves out an operand that is nil.
func join(op kind, left, right *node) *node {
	switch {
	case left == nil:
		return right
	case right == nil:
		return left
	}
	return &node{kind: op, left: left, right: right, below: left.kinds() | right.kinds()}
}
