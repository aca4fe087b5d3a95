package tasks

import "context"

type currentKey struct{}

// current is what a handler can learn about its own attempt.
type current struct {
	id      int64
	key     string
	attempt int
}

// ID returns the ID of the task whose handler was given ctx, or else 0. It is
// the same in every attempt.
func ID(ctx context.Context) int64 { return currentIn(ctx).id }

// Key returns the key of the task whose handler was given ctx. It is empty
// outside a handler, for a request without a key, and for a periodic task.
func Key(ctx context.Context) string {
	if key := currentIn(ctx).key; key != tickKey {
		return key
	}
	return ""
}

// Attempt returns the number of the attempt whose handler was given ctx,
// counting from 1, or else 0.
func Attempt(ctx context.Context) int { return currentIn(ctx).attempt }

func currentIn(ctx context.Context) current {
	c, _ := ctx.Value(currentKey{}).(current)
	return c
}
