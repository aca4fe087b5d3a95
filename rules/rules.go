// Package rules says which failures are retried, and for how long.
//
// A rule is a limit ([MaxAttempts], [MaxAttemptsOn], [MaxTimeElapsed]), a filter
// (all the others), or a combination. A call that a limit ends is exhausted. One
// that would end even with all limits lifted is rejected.
//
// # Laws
//
// [Rule.And], [Rule.Or] and [Not] are plain Boolean algebra, with [Always] as
// true and [Never] as false. So And and Or commute, associate and distribute,
// and De Morgan's laws hold. Neither a call's attempts nor its outcome depend
// on the order of operands. A chain reads from left to right: a.Or(b).And(c)
// is (a or b) and c.
package rules

import (
	"github.com/retry/retry/attempt"
	"github.com/retry/retry/internal/opaque"
	"github.com/retry/retry/internal/ruletree"
)

// A Rule matches the failures that may be retried. It is immutable, and safe
// for concurrent use. The zero Rule is [Never].
type Rule struct{ hidden }

type hidden = opaque.Value[ruletree.Rule]

// Always matches every failure.
func Always() Rule { return fromTree(ruletree.Always()) }

// Never matches no failure.
func Never() Rule { return Rule{} }

// Not matches where r does not.
func Not(r Rule) Rule { return fromTree(r.tree().Not()) }

// And matches where both r and other match.
func (r Rule) And(other Rule) Rule { return fromTree(r.tree().And(other.tree())) }

// Or matches where r or other matches.
func (r Rule) Or(other Rule) Rule { return fromTree(r.tree().Or(other.tree())) }

// Matches reports whether r allows a retry after f. [MaxAttemptsOn] takes all
// the failures before f to have been like it.
func (r Rule) Matches(f attempt.Failure) bool {
	return r.tree().Eval(&f, ruletree.Setting{}).Matches()
}

// Described returns the same rule with text, such as "on deadlocks", as its
// String.
func (r Rule) Described(text string) Rule {
	if text == "" {
		return r
	}
	return fromTree(r.tree().Described(text))
}

// String returns r in words, such as `up to 3 attempts and on "EOF"`.
func (r Rule) String() string { return r.tree().String() }

func (r Rule) tree() ruletree.Rule { return opaque.Reveal(r) }

func fromTree(tree ruletree.Rule) Rule { return Rule{opaque.Hide(tree)} }
