// Package logattrs lets a driver say which work an attempt belongs to, such as a
// task, in the records that listeners.Log writes.
package logattrs

import (
	"context"
	"log/slog"
)

// Key is the context key of a [Source]. A driver with a context type of its own
// can answer it there, with no allocation.
type Key struct{}

// A Source names a piece of work. It is asked only when a record is written.
type Source interface{ LogAttrs() []slog.Attr }

// From returns the attributes of ctx's Source, if it has one.
func From(ctx context.Context) []slog.Attr {
	if source, ok := ctx.Value(Key{}).(Source); ok {
		return source.LogAttrs()
	}
	return nil
}
