package main

import (
	"context"
	"io"
)

//go:generate go tool retrygen -type Store

// Store keeps accounts.
type Store interface {
	io.Closer
	Balance(ctx context.Context, account string) (int, error)
	Deposit(ctx context.Context, account string, cents int) error
	List(ctx context.Context, after string) (accounts []string, next string, err error)
}
