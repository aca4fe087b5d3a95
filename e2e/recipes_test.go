package e2e

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry"
	"github.com/retry/retry/attempt"
	"github.com/retry/retry/backoff"
	"github.com/retry/retry/feign"
	"github.com/retry/retry/hedge"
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

// sendAll returns one error for each item, nil if it succeeded. send must do the
// same for the batch that it is given.
func sendAll[T any](ctx context.Context, policy *retry.Policy, items []T, send func(context.Context, []T) []error) []error {
	errs, settled := make([]error, len(items)), make([]bool, len(items))
	err := policy.Do(ctx, func(ctx context.Context) error {
		var batch []T
		var places []int
		for i, item := range items {
			if !settled[i] {
				batch, places = append(batch, item), append(places, i)
			}
		}
		var again []error
		for i, err := range send(ctx, batch) {
			retried := err != nil && !retry.IsPermanent(err) && policy.Rule().Matches(attempt.Failure{Number: 1, Err: err})
			errs[places[i]], settled[places[i]] = err, !retried
			if retried {
				again = append(again, err)
			}
		}
		return errors.Join(again...)
	})
	for i := range items {
		if !settled[i] && errs[i] == nil { // it was never sent
			errs[i] = err
		}
	}
	return errs
}

func Example_batch() {
	errBusy, errInvalid, errUnknown := errors.New("busy"), errors.New("invalid"), errors.New("no answer")
	policy := retry.Default().Only(rules.ErrorIn(errBusy, errInvalid)).WithClock(retrytest.NewClock())
	replies := map[string][]error{
		"a": {nil}, "b": {errBusy, nil}, "c": {retry.Permanent(errInvalid)}, "d": {errBusy, errBusy, errBusy}, "e": {errUnknown},
	}
	send := func(_ context.Context, batch []string) (errs []error) {
		fmt.Println("sending", batch)
		for _, item := range batch {
			errs, replies[item] = append(errs, replies[item][0]), replies[item][1:]
		}
		return errs
	}
	ctx, cancel := context.WithCancel(context.Background())
	fmt.Println(sendAll(ctx, policy, []string{"a", "b", "c", "d", "e"}, send))
	cancel()
	fmt.Println(errors.Is(sendAll(ctx, policy, []string{"f"}, send)[0], context.Canceled))
	// Output:
	// sending [a b c d e]
	// sending [b d]
	// sending [d]
	// [<nil> <nil> invalid busy no answer]
	// true
}

// orElse returns fallback if the policy gives up. A rejected error and the
// caller's own cancellation remain errors.
func orElse[T any](ctx context.Context, policy *retry.Policy, op func(context.Context) (T, error), fallback T) (T, error) {
	value, err := retry.DoValue(ctx, policy, op)
	var gaveUp *retry.Error
	if errors.As(err, &gaveUp) && ctx.Err() == nil {
		return fallback, nil
	}
	return value, err
}

func Example_fallback() {
	policy := retry.Default().WithClock(retrytest.NewClock())
	ctx, cancel := context.WithCancel(context.Background())
	failing := func(err error) func(context.Context) (string, error) {
		return func(context.Context) (string, error) { return "", err }
	}
	fmt.Println(orElse(ctx, policy, failing(errors.New("down")), "bestsellers"))
	_, err := orElse(ctx, policy, failing(retry.Permanent(errors.New("no such user"))), "bestsellers")
	fmt.Println(err)
	cancel()
	_, err = orElse(ctx, policy, failing(errors.New("down")), "bestsellers")
	fmt.Println(errors.Is(err, context.Canceled))
	// Output:
	// bestsellers <nil>
	// no such user
	// true
}

var payments = &http.Client{Transport: &feign.Transport{}}

func charge(ctx context.Context, address, orderID string, cents int) (*http.Response, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, address, strings.NewReader(strconv.Itoa(cents)))
	if err != nil {
		return nil, err
	}
	req.Header.Set("Idempotency-Key", "charge-"+orderID)
	return payments.Do(req)
}

var errKeyReused = errors.New("the key was used for another amount")

// record charges once for each key, and returns the same receipt every time.
// The column key is UNIQUE, so a duplicate waits for the first to commit.
func record(ctx context.Context, db *pgxpool.Pool, key string, cents int) (receipt int, err error) {
	var charged int
	err = db.QueryRow(ctx, `
		INSERT INTO charge (key, cents) VALUES ($1, $2)
		ON CONFLICT (key) DO UPDATE SET key = charge.key
		RETURNING receipt, cents`, key, cents).Scan(&receipt, &charged)
	if err == nil && charged != cents {
		return 0, errKeyReused // answer 422
	}
	return receipt, err
}

func TestRecipeIdempotencyKeys(t *testing.T) {
	ctx := t.Context()
	db, err := pgxpool.New(ctx, pgtest.DSN(t))
	require.NoError(t, err)
	defer db.Close()
	_, err = db.Exec(ctx, "CREATE TABLE charge (receipt serial, key text UNIQUE, cents int)")
	require.NoError(t, err)

	var requests atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var cents int
		_, err := fmt.Fscan(r.Body, &cents)
		assert.NoError(t, err)
		receipt, err := record(r.Context(), db, r.Header.Get("Idempotency-Key"), cents)
		switch {
		case requests.Add(1) == 1:
			panic(http.ErrAbortHandler) // the charge is made, and its answer is lost
		case errors.Is(err, errKeyReused):
			w.WriteHeader(http.StatusUnprocessableEntity)
		case assert.NoError(t, err):
			fmt.Fprint(w, receipt)
		}
	}))
	defer server.Close()
	answer := func(orderID string, cents int) string {
		resp, err := charge(ctx, server.URL, orderID, cents)
		if !assert.NoError(t, err) {
			return ""
		}
		defer resp.Body.Close()
		body, err := io.ReadAll(resp.Body)
		assert.NoError(t, err)
		return fmt.Sprintf("%d %s", resp.StatusCode, body)
	}

	assert.Equal(t, "200 1", answer("17", 500))
	assert.EqualValues(t, 2, requests.Load())
	assert.Equal(t, "200 1", answer("17", 500), "as when a task runs again")
	assert.Equal(t, "422 ", answer("17", 900))
	var duplicates sync.WaitGroup
	answers := make([]string, 8)
	for i := range answers {
		duplicates.Go(func() { answers[i] = answer("18", 20) })
	}
	duplicates.Wait()
	assert.Len(t, slices.Compact(answers), 1)

	var total int
	require.NoError(t, db.QueryRow(ctx, "SELECT sum(cents) FROM charge").Scan(&total))
	assert.Equal(t, 520, total)
}

func Example_fromFailsafe() {
	ctx, failures := context.Background(), 1
	quote := func(context.Context) (float64, error) {
		if failures--; failures >= 0 {
			return 0, errors.New("busy")
		}
		return 1.08, nil
	}

	quotes := retry.NewDependency("quotes", retry.MaxInFlight(50))
	policy := retry.New(rules.MaxAttempts(4), backoff.Exponential(100*time.Millisecond, 2*time.Second).Jitter(0.25)).
		WithAttemptTimeout(time.Second).
		WithDependency(quotes)
	h := hedge.New()

	price, err := retry.DoValue(ctx, policy, hedge.Wrap(h, quote))
	fmt.Println(price, err, quotes.Status().Health)
	// Output: 1.08 <nil> healthy
}
