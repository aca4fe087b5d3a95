package camunda_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry"
	"github.com/retry/retry/camunda"
)

// lockedOut runs a worker for an hour, during part of which the engine answers 401.
func lockedOut(t *testing.T, from, until time.Duration, login camunda.Option) (refused int, err error) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		began := time.Now()
		ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
		defer cancel()
		err = subscribed(nowhere, failing().handle, login, stub(func(*http.Request) (*http.Response, error) {
			if now := time.Since(began); now < from || now >= until {
				return idle(0, time.Second)
			}
			refused++
			return respond(http.StatusUnauthorized, "")
		}).option()).Run(ctx)
	})
	return refused, err
}

func TestABriefLockOutIsWaitedOut(t *testing.T) {
	password := camunda.WithBasicAuth("bob", "right")
	_, err := lockedOut(t, 0, 9*time.Second, password)
	assert.NoError(t, err, "at the start")
	_, err = lockedOut(t, time.Minute, 3*time.Minute, password)
	assert.NoError(t, err, "later")
	_, err = lockedOut(t, time.Minute, time.Hour, camunda.WithTokenSource(func(context.Context) (string, error) { return "stale", nil }))
	assert.NoError(t, err, "a source may yet bring a better token")
}

func TestWrongCredentialsAreTriedTooFewTimesToLockTheUser(t *testing.T) {
	for _, c := range []struct {
		from  time.Duration
		login camunda.Option
		tries int
	}{{0, camunda.WithBearerToken("wrong"), 1}, {0, camunda.WithBasicAuth("bob", "wrong"), 3}, {time.Minute, camunda.WithBasicAuth("bob", "revoked"), 6}} {
		refused, err := lockedOut(t, c.from, time.Hour, c.login)
		assert.ErrorContains(t, err, "did not accept the credentials")
		assert.Equal(t, c.tries, refused)
	}
}

func TestTokensAreRefreshedAndAFailingSourceLosesNoResult(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		engine, began := newVirtualEngine(0), time.Now()
		engine.add("t", 1)
		token := func() string { return fmt.Sprint("token-", int(time.Since(began).Seconds())/5) }
		source := func(context.Context) (string, error) {
			switch token() {
			case "token-1":
				return "", retry.Permanent(errors.New("the issuer is down"))
			case "token-2":
				panic("the issuer is odd")
			}
			return token() + "\n", nil
		}
		worker := subscribed(nowhere, taking(7*time.Second), camunda.WithTokenSource(source), stub(func(r *http.Request) (*http.Response, error) {
			assert.Equal(t, "Bearer "+token(), r.Header.Get("Authorization"))
			return engine.RoundTrip(r)
		}).option())
		stop := run(t, worker)
		time.Sleep(9 * time.Second)
		assert.EqualError(t, worker.Status().Err, "getting a token: the issuer is down")
		time.Sleep(10 * time.Second)
		assert.True(t, engine.task("0").completed)
		assert.Equal(t, began, engine.task("0").fetched)
		require.NoError(t, stop())
	})
}
