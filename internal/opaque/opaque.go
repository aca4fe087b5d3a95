// Package opaque lets a public type hold an internal one that every package of
// this project can reach, and no user can. The public type embeds a [Value]
// under an unexported alias.
package opaque

// A Value hides a T.
type Value[T any] struct{ hidden T }

// Hide returns a Value that holds v.
func Hide[T any](v T) Value[T] { return Value[T]{v} }

// Reveal returns what holder, a Value or a type that embeds one, hides.
func Reveal[T any](holder interface{ reveal() T }) T { return holder.reveal() }

func (v Value[T]) reveal() T { return v.hidden }

// Set makes holder, a pointer to a type that embeds a Value, hide v.
func Set[T any](holder interface{ set(T) }, v T) { holder.set(v) }

func (v *Value[T]) set(hidden T) { v.hidden = hidden }
