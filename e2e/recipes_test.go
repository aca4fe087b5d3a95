package e2e

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/sony/gobreaker/v2"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry"
	"github.com/retry/retry/backoff"
	"github.com/retry/retry/internal/pgtest"
	"github.com/retry/retry/listeners"
	"github.com/retry/retry/retrytest"
	"github.com/retry/retry/rules"
)

var onConflict = retry.New(
	rules.MaxAttempts(10).And(rules.ErrorAs(func(e *pgconn.PgError) bool {
		return e.Code == "40001" || e.Code == "40P01" // serialization failure, deadlock
	})),
	backoff.Exponential(10*time.Millisecond, time.Second).FullJitter(),
)

func inTransaction(ctx context.Context, pool *pgxpool.Pool, work func(pgx.Tx) error) error {
	return onConflict.Do(ctx, func(ctx context.Context) error {
		return pgx.BeginTxFunc(ctx, pool, pgx.TxOptions{IsoLevel: pgx.Serializable}, work)
	})
}

func TestRecipeTransactionConflict(t *testing.T) {
	ctx := t.Context()
	pool, err := pgxpool.New(ctx, pgtest.DSN(t))
	require.NoError(t, err)
	defer pool.Close()
	_, err = pool.Exec(ctx, "CREATE TABLE account AS SELECT 0 AS balance")
	require.NoError(t, err)

	// The first run reads, and is then overtaken by another deposit.
	var overtake sync.Once
	var balance, runs int
	require.NoError(t, inTransaction(ctx, pool, func(tx pgx.Tx) (err error) {
		runs++
		require.NoError(t, tx.QueryRow(ctx, "SELECT balance FROM account").Scan(&balance))
		overtake.Do(func() { _, err = pool.Exec(ctx, "UPDATE account SET balance = balance + 5") })
		require.NoError(t, err)
		return tx.QueryRow(ctx, "UPDATE account SET balance = $1 RETURNING balance", balance+10).Scan(&balance)
	}))
	assert.Equal(t, 2, runs)
	assert.Equal(t, 15, balance)
}

func TestRecipeWaitingForStartUp(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	ctx, address := t.Context(), listener.Addr().String()
	require.NoError(t, listener.Close())

	startUp := retry.New(
		rules.MaxTimeElapsed(2*time.Minute),
		backoff.Exponential(50*time.Millisecond, 2*time.Second).EqualJitter(),
	).WithAttemptTimeout(5 * time.Second)

	startUp = startUp.WithListener(listeners.OnRetry(func(_ context.Context, e listeners.Event) {
		if e.Number == 2 {
			listener, err = net.Listen("tcp", address)
			require.NoError(t, err)
		}
	}))
	conn, err := retry.DoValue(ctx, startUp, func(ctx context.Context) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "tcp", address)
	})
	require.NoError(t, err)
	assert.NoError(t, errors.Join(conn.Close(), listener.Close()))
}

func Example_reconnect() {
	errDropped, errRevoked := errors.New("connection dropped"), errors.New("credentials revoked")

	reconnect := retry.New(rules.Always(), backoff.Exponential(time.Second, time.Minute).Jitter(0.2)).
		ResetAfter(30 * time.Second).
		StopOn(rules.ErrorIn(errRevoked))

	refused, served := retrytest.Reply{Err: errDropped}, retrytest.Reply{Err: errDropped, Took: time.Hour}
	trace := retrytest.Run(reconnect, retrytest.Play(refused, refused, served, refused, retrytest.Reply{Err: errRevoked}))
	for _, wait := range trace.Delays {
		fmt.Print(wait.Round(time.Second), " ")
	}
	fmt.Println(trace.Err)
	// Output: 1s 2s 1s 2s credentials revoked
}

func Example_circuitBreaker() {
	ctx, calls := context.Background(), 0
	quote := func(context.Context) (float64, error) { calls++; return 0, errors.New("down") }

	breaker := gobreaker.NewCircuitBreaker[float64](gobreaker.Settings{Name: "quotes"})
	policy := retry.Default().StopOn(rules.ErrorIn(gobreaker.ErrOpenState, gobreaker.ErrTooManyRequests))
	guarded := func(ctx context.Context) (float64, error) {
		return breaker.Execute(func() (float64, error) { return quote(ctx) })
	}

	for range 3 {
		_, err := retry.DoValue(ctx, policy.WithClock(retrytest.NewClock()), guarded)
		fmt.Println(calls, err)
	}
	// Output:
	// 3 retry: gave up after 3 attempts: down
	// 6 retry: gave up after 3 attempts: down
	// 6 circuit breaker is open
}
