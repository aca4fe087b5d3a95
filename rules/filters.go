package rules

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/retry/retry/attempt"
	"github.com/retry/retry/internal/argument"
	"github.com/retry/retry/internal/ruletree"
)

// ErrorIn matches errors that are, by [errors.Is], one of targets.
// It panics if there is no target, or a nil one.
func ErrorIn(targets ...error) Rule {
	argument.Given("rules.ErrorIn", "targets", len(targets) > 0)
	targets = slices.Clone(targets)
	quoted := make([]string, len(targets))
	for i, target := range targets {
		argument.Given("rules.ErrorIn", "each of targets", target != nil)
		quoted[i] = fmt.Sprintf("%q", target)
	}
	text := strings.Join(quoted, ", ")
	if len(targets) > 1 {
		text = "any of [" + text + "]"
	}
	return fromTree(ruletree.Errors("on "+text, func(err error) bool {
		return slices.ContainsFunc(targets, func(target error) bool { return errors.Is(err, target) })
	}, targets...))
}

// ErrorAs matches errors in which [errors.As] finds a T that meets every
// condition in where. It panics unless T is an error or an interface.
func ErrorAs[T any](where ...func(T) bool) Rule {
	typ := reflect.TypeFor[T]()
	if typ.Kind() != reflect.Interface && !typ.Implements(reflect.TypeFor[error]()) {
		panic("rules.ErrorAs: T is " + typ.String() + ", and must be an error or an interface")
	}
	where = slices.Clone(where)
	for _, meets := range where {
		argument.Given("rules.ErrorAs", "each of where", meets != nil)
	}
	text := "on " + typ.String()
	if len(where) > 0 {
		text = "on some " + typ.String()
	}
	return fromTree(ruletree.Errors(text, func(err error) bool {
		var found T
		return errors.As(err, &found) && !slices.ContainsFunc(where, func(meets func(T) bool) bool { return !meets(found) })
	}))
}

// If matches errors for which match returns true.
func If(match func(error) bool) Rule {
	argument.Given("rules.If", "match", match != nil)
	return fromTree(ruletree.Errors("on chosen errors", match))
}

// Func matches failures for which match returns true, and is called name in
// the rule's String. It counts as a filter, whatever match looks at. match
// must be pure and safe for concurrent use.
func Func(name string, match func(attempt.Failure) bool) Rule {
	argument.Given("rules.Func", "match", match != nil)
	return fromTree(ruletree.Func("if "+name, match))
}
