package feign_test

import (
	"io"
	"net/http"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/retry/retry/feign"
)

func TestEachOfManySlowFailuresIsDrainedForItsOwnTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		// The first response's body ends after the time that the request names.
		base := roundTripper(func(req *http.Request) (*http.Response, error) {
			takes, _ := time.ParseDuration(req.Header.Get("Takes"))
			if req.Header.Del("Takes"); takes == 0 {
				return &http.Response{StatusCode: http.StatusOK}, nil
			}
			body, writer := io.Pipe()
			time.AfterFunc(takes, func() { _ = writer.Close() })
			return &http.Response{StatusCode: http.StatusServiceUnavailable, Body: body}, nil
		})
		transport := &feign.Transport{Policy: thrice, Base: base, DisableProtection: true}
		var calls sync.WaitGroup
		for i := range 40 {
			takes := []time.Duration{time.Hour, 50 * time.Millisecond, 350 * time.Millisecond}[i%3]
			calls.Go(func() {
				began := time.Now()
				got, err := try(&http.Client{Transport: transport}, request(t, "GET", "http://127.0.0.1", nil, "Takes", takes.String()))
				assert.NoError(t, err)
				assert.Equal(t, http.StatusOK, got.status)
				if takes == time.Hour {
					assert.InDelta(t, 450, time.Since(began).Milliseconds(), 50)
				} else {
					assert.Equal(t, takes, time.Since(began))
				}
			})
			time.Sleep(30 * time.Millisecond)
		}
		calls.Wait()
	})
}
