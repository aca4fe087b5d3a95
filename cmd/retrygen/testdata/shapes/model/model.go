package model

import "context"

type ID string

type Lister[T any] interface {
	List(ctx context.Context, after ID) ([]T, ID, error)
}

type Sealed interface {
	Get(context.Context) error
	seal()
}

type secret struct{}

type Secretive interface {
	Get(context.Context) (map[string][]secret, error)
}
