package e2e

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/retry/retry"
	"github.com/retry/retry/feign"
	"github.com/retry/retry/grpcretry"
	"github.com/retry/retry/rules"
)

// An answer is an HTTP status, or hangs.
type answer int

const (
	ok        answer = http.StatusOK
	throttled answer = http.StatusTooManyRequests // with a hint of a second
	broken    answer = http.StatusInternalServerError
	busy      answer = http.StatusServiceUnavailable
	hangs     answer = http.StatusGatewayTimeout // until the caller gives up
)

var grpcCodes = map[answer]codes.Code{ok: codes.OK, throttled: codes.ResourceExhausted, broken: codes.Internal, busy: codes.Unavailable, hangs: codes.DeadlineExceeded}

func (a answer) err() error {
	switch a {
	case ok:
		return nil
	case hangs:
		return context.DeadlineExceeded
	case throttled:
		return retry.After(&feign.StatusError{StatusCode: int(a)}, time.Second)
	default:
		return &feign.StatusError{StatusCode: int(a)}
	}
}

// rule matches a in any protocol.
func (a answer) rule() rules.Rule {
	if a == hangs {
		return rules.ErrorIn(context.DeadlineExceeded).Or(grpcretry.CodeIn(grpcCodes[a]))
	}
	return feign.StatusIn(int(a)).Or(grpcretry.CodeIn(grpcCodes[a]))
}

func answerOf(err error) answer {
	if failure, is := errors.AsType[*feign.StatusError](err); is {
		return answer(failure.StatusCode)
	}
	for a, code := range grpcCodes {
		if status.Code(err) == code {
			return a
		}
	}
	if errors.Is(err, context.DeadlineExceeded) {
		return hangs
	}
	return 0
}

// A flakyService gives each of its answers in turn and then repeats the last, as
// an operation, over HTTP or over gRPC. It notes when.
type flakyService struct {
	grpc_health_v1.UnimplementedHealthServer
	answers []answer

	mu    sync.Mutex
	calls []time.Time
}

func (s *flakyService) next() answer {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.calls = append(s.calls, time.Now())
	return s.answers[min(len(s.calls), len(s.answers))-1]
}

func (s *flakyService) await(ctx context.Context) answer {
	a := s.next()
	if a == hangs {
		<-ctx.Done()
	}
	return a
}

func (s *flakyService) op(ctx context.Context) error { return s.await(ctx).err() }

func (s *flakyService) serveHTTP(t *testing.T) (url string) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		a := s.await(r.Context())
		if a == throttled {
			w.Header().Set("Retry-After", "1")
		}
		w.WriteHeader(int(a))
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func (s *flakyService) Check(ctx context.Context, _ *grpc_health_v1.HealthCheckRequest) (*grpc_health_v1.HealthCheckResponse, error) {
	a := s.await(ctx)
	if a == throttled {
		_ = grpc.SetTrailer(ctx, metadata.Pairs("grpc-retry-pushback-ms", "1000"))
	}
	return new(grpc_health_v1.HealthCheckResponse), status.Error(grpcCodes[a], "flaky")
}

func (s *flakyService) serveGRPC(t *testing.T) (target string) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	server := grpc.NewServer()
	grpc_health_v1.RegisterHealthServer(server, s)
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)
	return listener.Addr().String()
}
