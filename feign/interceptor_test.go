package feign_test

import (
	"errors"
	"io"
	"net/http"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry/feign"
)

func TestBeforeAttemptGetsAFreshCloneAndThePreviousFailure(t *testing.T) {
	s := serve(t, http1, unavailable, reply(502, ""), ok)
	client := s.through(&feign.Transport{Policy: thrice, BeforeAttempt: func(req *http.Request, prev error) error {
		status := &feign.StatusError{}
		errors.As(prev, &status)
		req.Header.Add("After", strconv.Itoa(status.StatusCode))
		req.URL.RawQuery += "signed"
		return nil
	}})
	req := request(t, "GET", s.URL, nil)
	do(t, client, req)
	assert.Equal(t, []string{"0", "503", "502"}, s.headers("After"))
	assert.Equal(t, "signed", s.requests()[2].URL.RawQuery)
	assert.Empty(t, req.Header)
	assert.Empty(t, req.URL.RawQuery)
}

func TestBeforeAttemptCanSignAStream(t *testing.T) {
	s, body := serve(t, http1, unavailable, ok), streamOf("text")
	client := s.through(&feign.Transport{Policy: thrice, BeforeAttempt: func(req *http.Request, _ error) error {
		defer req.Body.Close()
		text, err := io.ReadAll(req.Body)
		req.Header.Set("Signature", string(text))
		req.Body = io.NopCloser(strings.NewReader(string(text)))
		return err
	}})
	do(t, client, request(t, "PUT", s.URL, body))
	assert.Equal(t, []string{"text", "text"}, s.headers("Signature"))
	assert.Equal(t, "text", s.requests()[1].body)
	assertClosedOnce(t, body)
}

func TestBeforeAttemptsErrorIsAFailureWithNothingSent(t *testing.T) {
	s, denied := serve(t, http1, ok), errors.New("denied")
	errs := []error{io.ErrUnexpectedEOF, nil, denied}
	client := s.through(&feign.Transport{Policy: thrice, BeforeAttempt: func(*http.Request, error) (err error) {
		err, errs = errs[0], errs[1:]
		return err
	}})
	assert.Equal(t, 200, do(t, client, request(t, "POST", s.URL, strings.NewReader("pay"))).status)
	_, err := try(client, request(t, "POST", s.URL, nil))
	assert.ErrorIs(t, err, denied)
	require.Equal(t, 1, s.count())
	assert.Equal(t, "pay", s.requests()[0].body)
}

func TestBeforeAttemptCannotChangeAKey(t *testing.T) {
	for own, want := range map[string]string{"": "1", "mine": "mine"} {
		s, calls := serve(t, http1, unavailable), 0
		client := s.through(&feign.Transport{Policy: thrice, BeforeAttempt: func(req *http.Request, _ error) error {
			calls++
			req.Header.Set("Idempotency-Key", strconv.Itoa(calls))
			return nil
		}})
		do(t, client, request(t, "POST", s.URL, nil, "Idempotency-Key", own))
		assert.Equal(t, []string{want, want, want}, s.headers("Idempotency-Key"))
	}
}

func TestWhatBeforeAttemptAddsStaysInItsOrigin(t *testing.T) {
	var home *server
	away := serve(t, http1, unavailable, reply(302, "", "Location", "/still-away"), func(w http.ResponseWriter, r *http.Request) {
		http.Redirect(w, r, home.URL+"/chosen-by-a-stranger", http.StatusFound)
	})
	home = serve(t, http1, reply(302, "", "Location", "/still-home"), reply(302, "", "Location", away.URL), ok)
	client := home.through(&feign.Transport{Policy: thrice, BeforeAttempt: func(req *http.Request, _ error) error {
		req.Header.Set("X-Token", "SECRET")
		req.URL.RawQuery = "signature=SECRET"
		return nil
	}})
	assert.Equal(t, 200, do(t, client, request(t, "GET", home.URL, nil)).status)
	assert.Equal(t, []string{"SECRET", "SECRET", ""}, home.headers("X-Token"))
	assert.Equal(t, []string{"", "", ""}, away.headers("X-Token"))
	assert.NotContains(t, strings.Join(away.headers("Referer"), " "), "SECRET")
}
