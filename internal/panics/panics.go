// Package panics turns a panic in a user's code, or its call to
// [runtime.Goexit], into an error.
package panics

import "runtime/debug"

// NewError makes a *retry.PanicError. Package retry sets it, since it declares
// that type and imports this package.
var NewError func(value any, stack []byte) error

// Guard runs f, and then calls done exactly once: with f's error, or with a
// *retry.PanicError if f panicked or called Goexit. After a Goexit the goroutine
// still ends once done returns, so done must hand the result on by itself.
func Guard(f func() error, done func(error)) {
	var err error
	returned := false
	defer func() {
		if !returned {
			value := recover()
			if value == nil {
				value = "runtime.Goexit was called"
			}
			err = NewError(value, debug.Stack())
		}
		done(err)
	}()
	err, returned = f(), true
}

// Catch returns f's error, or its panic as a *retry.PanicError. A Goexit passes
// through.
func Catch(f func() error) (err error) {
	Guard(f, func(result error) { err = result })
	return err
}
