package feign_test

import (
	"context"
	"errors"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry"
	"github.com/retry/retry/backoff"
	"github.com/retry/retry/feign"
	"github.com/retry/retry/rules"
)

func assertClosedOnce(t *testing.T, body *stream) {
	t.Helper()
	assert.Eventually(t, func() bool { return body.closed.Load() == 1 }, 10*time.Second, time.Millisecond)
}

func TestBodyIsResentWholeOrNotAtAll(t *testing.T) {
	onEachProtocol(t, func(t *testing.T, p protocol) {
		for size, attempts := range map[int]int{0: 3, 1: 3, 4096: 3, 100_000: 3, 1 << 20: 3, 1<<20 + 2: 1, 3 << 20: 1} {
			for _, length := range []int{0, size} {
				s, text := serve(t, p, unavailable), noise(size)
				body := streamOf(text)
				req := request(t, "PUT", s.URL, body)
				req.ContentLength = int64(length)
				assert.Equal(t, answer{503, "down"}, do(t, s.client(thrice), req))
				require.Equal(t, attempts, s.count(), "%d bytes", size)
				for _, got := range s.requests() {
					assert.True(t, got.body == text, "%d bytes arrived as %d", size, len(got.body)) //nolint:testifylint // a diff would be huge
				}
				assertClosedOnce(t, body)
			}
		}
	})
}

func TestBodyWithGetBodyIsResentAtAnySize(t *testing.T) {
	s, text := serve(t, http1, unavailable, ok), noise(3<<20)
	assert.Equal(t, 200, do(t, s.client(thrice), request(t, "PUT", s.URL, strings.NewReader(text))).status)
	assert.True(t, s.requests()[1].body == text) //nolint:testifylint // a diff would be huge
}

func TestBodyThatIsGoneStopsOnlyItsOwnCall(t *testing.T) {
	s := serve(t, http1, hangUp)
	_, err := try(s.client(thrice), request(t, "PUT", s.URL, streamOf(noise(2<<20))))
	assert.ErrorIs(t, err, feign.ErrUnsafeToResend)
	assert.ErrorContains(t, err, "over 1 MiB")
	assert.False(t, retry.IsPermanent(err))
	assert.Equal(t, 1, s.count())

	s = serve(t, http1, hangUp, ok)
	require.NoError(t, thrice.Do(t.Context(), func(context.Context) error {
		_, err := try(s.client(thrice), request(t, "PUT", s.URL, streamOf(noise(2<<20))))
		return err
	}), "a caller that opens the body again")
}

func TestBodyThatFailsIsNotResent(t *testing.T) {
	onEachProtocol(t, func(t *testing.T, p protocol) {
		s := serve(t, p, ok)
		policy, events := heard(thrice)
		body := io.MultiReader(strings.NewReader("start"), iotest.ErrReader(io.ErrUnexpectedEOF))
		_, err := try(s.client(policy), request(t, "PUT", s.URL, body))
		assert.ErrorIs(t, err, io.ErrUnexpectedEOF)
		assert.Len(t, *events, 1)
	})
}

func TestFailingGetBodyEndsTheCall(t *testing.T) {
	s, gone := serve(t, http1, unavailable), errors.New("gone")
	req := request(t, "PUT", s.URL, strings.NewReader("body"))
	req.GetBody = func() (io.ReadCloser, error) { return nil, gone }
	_, err := try(s.client(anything), req)
	assert.ErrorIs(t, err, gone)
	assert.Equal(t, 1, s.count())
}

func TestAttemptThatWaitsForItsBodyIsFencedOff(t *testing.T) {
	onEachProtocol(t, func(t *testing.T, p protocol) {
		source, producer := io.Pipe()
		go func() { _, _ = io.WriteString(producer, "first ") }()
		refuseEarly := func(w http.ResponseWriter, r *http.Request) {
			_ = http.NewResponseController(w).EnableFullDuplex()
			_, _ = io.ReadFull(r.Body, make([]byte, len("first ")))
			reply(503, "", "Content-Length", "0", "Connection", "close")(w, r)
			_ = http.NewResponseController(w).Flush()
		}
		echo := func(w http.ResponseWriter, r *http.Request) {
			go func() {
				_, _ = io.WriteString(producer, "second")
				_ = producer.Close()
			}()
			body, _ := io.ReadAll(r.Body)
			_, _ = w.Write(body)
		}
		s := serve(t, p, refuseEarly, echo)
		assert.Equal(t, answer{200, "first second"}, do(t, s.client(thrice), request(t, "PUT", s.URL, source, "Leave-Body", "yes")))
	})
}

func TestAttemptTimeoutEndsAWaitForTheBody(t *testing.T) {
	onEachProtocol(t, func(t *testing.T, p protocol) {
		s := serve(t, p, stall)
		source, producer := io.Pipe()
		_, err := try(s.client(thrice.WithAttemptTimeout(20*time.Millisecond)), request(t, "PUT", s.URL, source))
		assert.ErrorIs(t, err, retry.ErrExhausted)
		assert.Eventually(t, func() bool {
			_, err := producer.Write(nil)
			return errors.Is(err, io.ErrClosedPipe)
		}, 10*time.Second, time.Millisecond)
	})
}

func TestUploadGoesOnAfterTheResponseBegins(t *testing.T) {
	onEachProtocol(t, func(t *testing.T, p protocol) {
		s, text := serve(t, p, func(w http.ResponseWriter, r *http.Request) {
			_ = http.NewResponseController(w).EnableFullDuplex()
			_ = http.NewResponseController(w).Flush()
			_, _ = io.Copy(w, r.Body)
		}), noise(3<<20)
		got := do(t, s.client(thrice), request(t, "POST", s.URL, streamOf(text), "Leave-Body", "yes"))
		assert.True(t, got.body == text) //nolint:testifylint // a diff would be huge
	})
}

func TestBodyIsClosedEvenIfNothingIsSent(t *testing.T) {
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	refuse := func(*http.Request, error) error { return errors.New("no token") }
	for _, rewindable := range []bool{false, true} {
		for _, ctx := range []context.Context{ended, t.Context()} {
			body := streamOf("body")
			req := request(t, "PUT", "http://127.0.0.1:1", body).WithContext(ctx)
			if rewindable {
				req.GetBody = func() (io.ReadCloser, error) { return streamOf("body"), nil }
			}
			_, err := try(&http.Client{Transport: &feign.Transport{BeforeAttempt: refuse}}, req)
			require.Error(t, err)
			assertClosedOnce(t, body)
		}
	}
}

// net/http's HTTP/2 transport leaves a body open when its context ends between its own tries.
func TestStreamIsClosedEvenIfTheBaseForgets(t *testing.T) {
	body := streamOf("body")
	base := roundTripper(func(req *http.Request) (*http.Response, error) {
		assert.Nil(t, req.GetBody, "its readers would not be independent")
		return nil, io.EOF
	})
	_, err := try(&http.Client{Transport: &feign.Transport{Policy: thrice, Base: base}}, request(t, "PUT", "http://127.0.0.1", body))
	require.Error(t, err)
	assertClosedOnce(t, body)
}

func TestStreamThatTheBaseClosesAndThenReadsIsResent(t *testing.T) {
	s, first := serve(t, http1, ok), true
	base := roundTripper(func(req *http.Request) (*http.Response, error) {
		if first {
			first = false
			_ = req.Body.Close()
			_, err := req.Body.Read(make([]byte, 1))
			return nil, err
		}
		return s.Client().Transport.RoundTrip(req)
	})
	do(t, &http.Client{Transport: &feign.Transport{Policy: thrice, Base: base}}, request(t, "PUT", s.URL, streamOf("body")))
	assert.Equal(t, "body", s.requests()[0].body)
}

func TestTrailersArriveWithEachAttempt(t *testing.T) {
	s := serve(t, http1, unavailable, ok)
	trailer := http.Header{"Sum": nil}
	req := request(t, "PUT", s.URL, io.MultiReader(strings.NewReader("body"), readerFunc(func([]byte) (int, error) {
		trailer.Set("Sum", "4")
		return 0, io.EOF
	})))
	req.Trailer = trailer
	policy := retry.New(rules.MaxAttempts(2), backoff.None())
	do(t, s.through(&feign.Transport{Policy: policy, BeforeAttempt: func(*http.Request, error) error { return nil }}), req)
	require.Equal(t, 2, s.count())
	for _, got := range s.requests() {
		assert.Equal(t, "4", got.Trailer.Get("Sum"))
	}
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }
