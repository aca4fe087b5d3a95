// Package argument panics on senseless constants, in one voice.
package argument

import (
	"cmp"
	"fmt"
)

// AtLeast panics unless fn's argument called name is least or more. NaN is not.
func AtLeast[T cmp.Ordered](fn, name string, value, least T) {
	if cmp.Less(value, least) {
		panic(fmt.Sprintf("%s: %s is %v, and must be at least %v", fn, name, value, least))
	}
}

// AtMost panics unless fn's argument called name is most or less.
func AtMost[T cmp.Ordered](fn, name string, value, most T) {
	if cmp.Less(most, value) {
		panic(fmt.Sprintf("%s: %s is %v, and must be at most %v", fn, name, value, most))
	}
}

// Given panics unless fn's argument called name was given.
func Given(fn, name string, given bool) {
	if !given {
		panic(fmt.Sprintf("%s: %s must not be nil or empty", fn, name))
	}
}
