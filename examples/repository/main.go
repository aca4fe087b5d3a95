// Repository retries the methods of a whole interface, through the decorator
// that retrygen wrote in store_retry.go.
package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/retry/retry"
	"github.com/retry/retry/rules"
)

var (
	errBusy    = errors.New("the database is busy") // nothing was written
	errTimeout = errors.New("no answer")            // a write may have been applied
)

func main() {
	ctx, database := context.Background(), &flakyStore{balances: map[string]int{}}

	store := NewRetryingStore(database, retry.Default(), StorePolicies{
		// A deposit is not safe to repeat, unless the error proves that it failed.
		Deposit: retry.Default().Only(rules.ErrorIn(errBusy)),
	})

	database.faults = []error{errBusy, errTimeout}
	fmt.Println("deposit:", store.Deposit(ctx, "ada", 500))

	database.faults = []error{errBusy, errTimeout}
	fmt.Println(store.Balance(ctx, "ada"))
}

// flakyStore fails with each of its faults in turn, and then works.
type flakyStore struct {
	balances map[string]int
	faults   []error
}

func (s *flakyStore) fault() (err error) {
	if len(s.faults) > 0 {
		err, s.faults = s.faults[0], s.faults[1:]
	}
	return err
}

func (s *flakyStore) Balance(_ context.Context, account string) (int, error) {
	return s.balances[account], s.fault()
}

func (s *flakyStore) Deposit(_ context.Context, account string, cents int) error {
	err := s.fault()
	if !errors.Is(err, errBusy) {
		s.balances[account] += cents
	}
	return err
}

func (s *flakyStore) List(_ context.Context, after string) (accounts []string, next string, err error) {
	accounts = slices.DeleteFunc(slices.Sorted(maps.Keys(s.balances)), func(account string) bool { return account <= after })
	return accounts, "", s.fault()
}

func (s *flakyStore) Close() error { return nil }
