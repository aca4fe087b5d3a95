package feign_test

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry/attempt"
	"github.com/retry/retry/feign"
)

func transient(err error) bool {
	return feign.Transient().Matches(attempt.Failure{Number: 1, Err: err})
}

func TestTransientStatuses(t *testing.T) {
	for status := 300; status < 600; status++ {
		want := slices.Contains([]int{408, 429, 500, 502, 503, 504, 520, 521, 522, 523, 524}, status)
		assert.Equal(t, want, transient(&feign.StatusError{StatusCode: status}), "status %d", status)
	}
}

// These errors come from net/http itself, so a Go release that rewords one fails here.
func TestConnectionFailuresAreTransient(t *testing.T) {
	onEachProtocol(t, func(t *testing.T, p protocol) {
		var latest atomic.Pointer[server]
		dropAll := func(http.ResponseWriter, *http.Request) { latest.Load().CloseClientConnections() }
		for name, handler := range map[string]http.HandlerFunc{
			"aborted":             hangUp,
			"aborted in the body": begin(200, "start", hangUp),
			"dropped":             dropAll,
			"dropped after GOAWAY": func(w http.ResponseWriter, r *http.Request) {
				w.Header().Set("Connection", "close")
				begin(200, "start", dropAll)(w, r)
			},
		} {
			s := serve(t, p, handler)
			latest.Store(s)
			_, err := try(s.Client(), request(t, "POST", s.URL, nil))
			require.Error(t, err, name)
			assert.True(t, transient(err), "%s: %v", name, err)
		}
	})
}

func TestResponseCutOffAtAnyByteIsTransient(t *testing.T) {
	const whole = "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\nTrailer: Sum\r\n\r\n5\r\nhello\r\n0\r\nSum: 1\r\n\r\n"
	for size := range len(whole) {
		s := serve(t, http1, raw(whole[:size]))
		_, err := try(s.Client(), request(t, "GET", s.URL, nil))
		require.Error(t, err, "%q", whole[:size])
		assert.True(t, transient(err), "%q: %v", whole[:size], err)
	}
}

func TestTimeoutsAreTransient(t *testing.T) {
	s := serve(t, http1, stall)
	for _, client := range []*http.Client{
		{Timeout: time.Millisecond},
		{Transport: &http.Transport{ResponseHeaderTimeout: time.Millisecond}},
	} {
		_, err := try(client, request(t, "GET", s.URL, nil))
		assert.True(t, transient(err), "%v", err)
	}
}

func TestDialFailures(t *testing.T) {
	for cause, want := range map[error]bool{
		syscall.ECONNREFUSED:   true,
		syscall.EHOSTUNREACH:   true,
		os.ErrDeadlineExceeded: true,
		&net.DNSError{Err: "server misbehaving", IsTemporary: true}: true,
		&net.DNSError{Err: "no such host", IsNotFound: true}:        false,
		&net.AddrError{Err: "invalid port"}:                         false,
		context.Canceled:                                            false,
	} {
		base := dialing(t, cause)
		_, err := try(&http.Client{Transport: base}, request(t, "GET", "http://127.0.0.1:1", nil))
		require.ErrorIs(t, err, cause)
		assert.Equal(t, want, transient(err), "%v", err)
	}
}

func TestCertificateFailuresAreNotTransient(t *testing.T) {
	s := serve(t, http2, ok)
	trusting := s.Client().Transport.(*http.Transport).TLSClientConfig.RootCAs
	for name, config := range map[string]*tls.Config{
		"unknown authority": {},
		"wrong name":        {RootCAs: trusting, ServerName: "other.invalid"},
		"expired":           {RootCAs: trusting, Time: func() time.Time { return time.Now().AddDate(200, 0, 0) }},
		"refused by server": {RootCAs: trusting, MinVersion: tls.VersionTLS10, MaxVersion: tls.VersionTLS10},
	} {
		_, err := try(&http.Client{Transport: &http.Transport{TLSClientConfig: config}}, request(t, "GET", s.URL, nil))
		require.Error(t, err, name)
		assert.False(t, transient(err), "%s: %v", name, err)
	}
}

func TestMalformedRequestsAreNotTransient(t *testing.T) {
	onEachProtocol(t, func(t *testing.T, p protocol) {
		s := serve(t, p, ok)
		tooLong := request(t, "PUT", s.URL, strings.NewReader("12345"))
		tooLong.ContentLength = 3
		for _, req := range []*http.Request{
			request(t, "GET", "ftp://127.0.0.1", nil),
			request(t, "GET", "http:///no-host", nil),
			request(t, "GET", s.URL, nil, "Name", "two\nlines"),
			tooLong,
		} {
			if _, err := try(s.Client(), req); req != tooLong || err != nil { // the server may answer the first 3 bytes
				require.Error(t, err)
				assert.False(t, transient(err), "%v", err)
			}
		}
	})
	assert.False(t, transient(errors.New("anything else")))
	assert.False(t, transient(io.ErrShortWrite))
}

func TestRulesDescribeThemselves(t *testing.T) {
	assert.Equal(t, "on status [409 423] or on transient HTTP failures", feign.StatusIn(409, 423).Or(feign.Transient()).String())
}

func TestStatusInRefusesWhatIsNeverAFailure(t *testing.T) {
	assert.Panics(t, func() { feign.StatusIn() })
	assert.PanicsWithValue(t, "feign.StatusIn: one of codes is 202, and must be at least 400", func() { feign.StatusIn(202) })
	assert.Panics(t, func() { feign.StatusIn(5030) })
}
