package rules_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"net"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/retry/retry/attempt"
	_ "github.com/retry/retry/internal/proptest"
	"github.com/retry/retry/retrytest"
	"github.com/retry/retry/rules"
)

func TestOperatorsAreBooleanAlgebra(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		f := retrytest.Failures().Draw(t, "failure")
		stack := rapid.SliceOfN(retrytest.Rules(), 2, 12).Draw(t, "operands")
		rule, model := stack[0], stack[0].Matches(f)
		for _, next := range stack[1:] {
			switch rapid.IntRange(0, 3).Draw(t, "operator") {
			case 0:
				rule, model = rule.And(next), model && next.Matches(f)
			case 1:
				rule, model = next.Or(rule), model || next.Matches(f)
			case 2:
				rule, model = rules.Not(rule).Or(next), !model || next.Matches(f)
			case 3:
				rule, model = rules.Not(next.And(rule)), !model || !next.Matches(f)
			}
			require.Equal(t, model, rule.Matches(f), "%v", rule)
		}
	})
}

func TestLeaves(t *testing.T) {
	pathErr := fmt.Errorf("opening: %w", &fs.PathError{Op: "open", Err: io.EOF})
	opens := func(e *fs.PathError) bool { return e.Op == "open" }
	closes := func(e *fs.PathError) bool { return e.Op == "close" }
	for _, c := range []struct {
		rule rules.Rule
		f    attempt.Failure
		want bool
	}{
		{rules.MaxAttempts(3), attempt.Failure{Number: 2}, true},
		{rules.MaxAttempts(3), attempt.Failure{Number: 3}, false},
		{rules.MaxTimeElapsed(time.Minute), attempt.Failure{Elapsed: 59 * time.Second, Delay: time.Second}, true},
		{rules.MaxTimeElapsed(time.Minute), attempt.Failure{Elapsed: 59 * time.Second, Delay: time.Second + 1}, false},
		{rules.MaxTimeElapsed(time.Minute), attempt.Failure{Elapsed: time.Second, Delay: math.MaxInt64}, false},
		{rules.ErrorIn(io.ErrClosedPipe, io.EOF), attempt.Failure{Err: pathErr}, true},
		{rules.ErrorIn(io.ErrClosedPipe), attempt.Failure{Err: pathErr}, false},
		{rules.ErrorAs[*fs.PathError](), attempt.Failure{Err: pathErr}, true},
		{rules.ErrorAs[*fs.PathError](), attempt.Failure{Err: io.EOF}, false},
		{rules.ErrorAs(opens), attempt.Failure{Err: pathErr}, true},
		{rules.ErrorAs(opens, closes), attempt.Failure{Err: pathErr}, false},
		{rules.ErrorAs[interface{ Timeout() bool }](), attempt.Failure{Err: context.DeadlineExceeded}, true},
		{rules.If(func(err error) bool { return errors.Is(err, io.EOF) }), attempt.Failure{Err: io.EOF}, true},
		{rules.Func("even", func(f attempt.Failure) bool { return f.Number%2 == 0 }), attempt.Failure{Number: 3}, false},
		{rules.Always(), attempt.Failure{}, true},
		{rules.Never(), attempt.Failure{}, false},
		{rules.Rule{}.Or(rules.Always()).Described("renamed"), attempt.Failure{}, true},
	} {
		assert.Equal(t, c.want, c.rule.Matches(c.f), "%v on %+v", c.rule, c.f)
	}
}

func TestErrorInKeepsItsOwnTargets(t *testing.T) {
	targets := []error{io.EOF}
	rule := rules.ErrorIn(targets...)
	targets[0] = io.ErrClosedPipe
	assert.True(t, rule.Matches(attempt.Failure{Err: io.EOF}))
}

func TestStringShowsTheGrouping(t *testing.T) {
	eof, three := rules.ErrorIn(io.EOF), rules.MaxAttempts(3)
	for want, rule := range map[string]rules.Rule{
		`up to 3 attempts and within 1m30s and on "EOF"`:     three.And(rules.MaxTimeElapsed(90 * time.Second)).And(eof),
		`(on "EOF" or on net.Error) and up to 3 attempts`:    eof.Or(rules.ErrorAs[net.Error]()).And(three),
		`not (on "EOF" and always) or never`:                 rules.Not(eof.And(rules.Always())).Or(rules.Never()),
		`1 attempt and on short reads`:                       rules.MaxAttempts(1).And(eof.Or(eof).Described("on short reads")),
		`on any of ["EOF", "unexpected EOF"] or if it rains`: rules.ErrorIn(io.EOF, io.ErrUnexpectedEOF).Or(rules.Func("it rains", rules.Never().Matches)),
	} {
		assert.Equal(t, want, rule.String())
	}
}

func TestSenselessArgumentsPanicWhereTheyAreGiven(t *testing.T) {
	for want, build := range map[string]func(){
		"rules.MaxAttempts: n is 0, and must be at least 1":                      func() { rules.MaxAttempts(0) },
		"rules.MaxTimeElapsed: d is -1s, and must be at least 1ns":               func() { rules.MaxTimeElapsed(-time.Second) },
		"rules.ErrorIn: targets must not be nil or empty":                        func() { rules.ErrorIn() },
		"rules.ErrorIn: each of targets must not be nil or empty":                func() { rules.ErrorIn(io.EOF, nil) },
		"rules.ErrorAs: T is fs.PathError, and must be an error or an interface": func() { rules.ErrorAs[fs.PathError]() },
		"rules.If: match must not be nil or empty":                               func() { rules.If(nil) },
	} {
		assert.PanicsWithValue(t, want, build)
	}
}

func ExampleRule_Or() {
	errThrottled, errBusy := errors.New("throttled"), errors.New("busy")
	rule := rules.ErrorIn(errThrottled).And(rules.MaxAttempts(10)).
		Or(rules.ErrorIn(errBusy).And(rules.MaxAttempts(3)))

	fmt.Println(rule)
	fmt.Println(rule.Matches(attempt.Failure{Number: 5, Err: errThrottled}))
	fmt.Println(rule.Matches(attempt.Failure{Number: 5, Err: errBusy}))
	// Output:
	// (on "throttled" and up to 10 attempts) or (on "busy" and up to 3 attempts)
	// true
	// false
}
