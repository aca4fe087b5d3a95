package grpcretry_test

import (
	"context"
	"errors"
	"net"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	grpcbackoff "google.golang.org/grpc/backoff"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/retry/retry"
	"github.com/retry/retry/backoff"
	"github.com/retry/retry/grpcretry"
	"github.com/retry/retry/hedge"
	"github.com/retry/retry/rules"
)

// Callers keep busy while one server after another is stopped under them.
func TestRestartsLoseNoSafeCallAndRepeatNoOther(t *testing.T) {
	const restarts, callsBetween = 6, 40
	var applied sync.Map
	served := make(chan struct{})
	handle := func(stream grpc.ServerStream, request string) error {
		if method, _ := grpc.MethodFromServerStream(stream); method == charge {
			_, again := applied.LoadOrStore(request, true)
			assert.False(t, again, "charged twice")
		}
		select {
		case served <- struct{}{}:
		default:
		}
		return after(ms, echo)(stream, request)
	}

	var address atomic.Value
	start := func() *server {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		require.NoError(t, err)
		s := newServer(t, handle)
		go func() { _ = s.Serve(listener) }()
		address.Store(listener.Addr().String())
		return s
	}
	s := start()
	patient := retry.New(rules.MaxTimeElapsed(time.Minute), backoff.Fixed(5*ms)).WithDependency(retry.NewDependency("shop", retry.MaxInFlight(8)))
	conn := dial(t, "passthrough:///shop", unary(patient, grpcretry.WithHedge(hedge.New())), streams(patient),
		grpc.WithConnectParams(grpc.ConnectParams{Backoff: grpcbackoff.Config{BaseDelay: 5 * ms, MaxDelay: 5 * ms}, MinConnectTimeout: time.Minute}),
		grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) {
			if address := address.Load().(string); address != "" {
				return new(net.Dialer).DialContext(ctx, "tcp", address)
			}
			return nil, net.ErrClosed
		}))

	var orders atomic.Int64
	var done atomic.Bool
	var callers sync.WaitGroup
	for _, call := range []func(){
		func() { assert.NoError(t, invoke(t.Context(), conn, get)) },
		func() {
			if messages, err := receiveAll(subscribe(t.Context(), t, conn, watch)); len(messages) == 0 {
				assert.Fail(t, "a stream had no first message", "%v", err)
			}
		},
		func() {
			order := wrapperspb.String(strconv.FormatInt(orders.Add(1), 10))
			err := retry.Default().Do(t.Context(), func(ctx context.Context) error {
				return conn.Invoke(ctx, charge, order, new(wrapperspb.StringValue))
			})
			assert.True(t, err == nil || errors.Is(err, grpcretry.ErrUnsafeToResend) && status.Code(err) == codes.Unavailable, err)
		},
	} {
		for range 4 {
			callers.Go(func() {
				for !done.Load() {
					call()
				}
			})
		}
	}
	for i := range restarts {
		for range callsBetween {
			<-served
		}
		address.Store("")
		if i%2 == 0 {
			s.Stop()
		} else {
			s.GracefulStop()
		}
		s = start()
	}
	done.Store(true)
	callers.Wait()
}
