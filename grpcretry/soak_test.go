package grpcretry_test

import (
	"context"
	"errors"
	"math/rand/v2"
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
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/retry/retry"
	"github.com/retry/retry/backoff"
	"github.com/retry/retry/grpcretry"
	"github.com/retry/retry/hedge"
	"github.com/retry/retry/internal/soak"
	"github.com/retry/retry/rules"
)

func TestSoakNoChargeIsAppliedTwice(t *testing.T) {
	var charged sync.Map
	var connection atomic.Pointer[net.Conn]
	s := newServer(t, func(stream grpc.ServerStream, request string) error {
		if method, _ := grpc.MethodFromServerStream(stream); method == charge {
			_, twice := charged.LoadOrStore(request, true)
			assert.False(t, twice, request)
		}
		switch n := rand.N(200); {
		case n == 0:
			_ = (*connection.Load()).Close()
		case n < 10:
			return hang(stream, request)
		case n < 30:
			return pushBack("1")(stream, request)
		}
		return after(rand.N(2*ms), echo)(stream, request)
	})
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	go func() { _ = s.Serve(listener) }()

	// A slot that is not given back would stop the test.
	shop := retry.NewDependency("shop", retry.MaxInFlight(30))
	policy := retry.New(rules.MaxAttempts(4), backoff.Random(0, 2*ms)).WithAttemptTimeout(50 * ms).WithDependency(shop)
	conn := dial(t, listener.Addr().String(),
		unary(policy, grpcretry.WithHedge(hedge.New(hedge.WithDelay(ms), hedge.WithExtraLoad(1)))), streams(policy),
		grpc.WithConnectParams(grpc.ConnectParams{Backoff: grpcbackoff.Config{BaseDelay: ms, MaxDelay: ms}, MinConnectTimeout: time.Minute}),
		grpc.WithContextDialer(func(ctx context.Context, address string) (net.Conn, error) {
			conn, err := new(net.Dialer).DialContext(ctx, "tcp", address)
			if err != nil {
				return nil, err
			}
			connection.Store(&conn)
			if rand.N(2) == 0 { // some calls find no connection
				return nil, errors.Join(net.ErrClosed, conn.Close())
			}
			return conn, nil
		}))

	var calls, served atomic.Int64
	call := func() (err error) {
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		n := calls.Add(1)
		request, reply := wrapperspb.String(strconv.FormatInt(n, 10)), new(wrapperspb.StringValue)
		if kind := n % 4; kind < 2 {
			err = conn.Invoke(ctx, []string{get, charge}[kind], request, reply, grpc.Trailer(new(metadata.MD)))
		} else {
			var stream grpc.ClientStream
			if stream, err = conn.NewStream(ctx, serverStream, watch); err != nil {
				return err
			}
			if err = stream.SendMsg(request); err != nil || kind == 3 { // it is left unread
				return err
			}
			err = stream.RecvMsg(reply)
		}
		if err == nil {
			served.Add(1)
			assert.Equal(t, request.GetValue(), reply.GetValue())
		}
		return err
	}
	round := func() {
		var wg sync.WaitGroup
		for range 100 {
			wg.Go(func() {
				err := call()
				assert.Contains(t, []codes.Code{codes.OK, codes.Unavailable, codes.DeadlineExceeded}, status.Code(err), err)
			})
		}
		wg.Wait()
		charged.Clear()
	}
	soak.Run(t, round)
	t.Logf("%d of %d calls had a reply", served.Load(), calls.Load())
	assert.Positive(t, served.Load())
}
