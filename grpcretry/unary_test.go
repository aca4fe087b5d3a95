package grpcretry_test

import (
	"context"
	"errors"
	"net"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/retry/retry"
	"github.com/retry/retry/attempt"
	"github.com/retry/retry/backoff"
	"github.com/retry/retry/grpcretry"
	"github.com/retry/retry/rules"
)

// bubble runs a subtest on synctest's clock.
func bubble(t *testing.T, name string, test func(*testing.T)) {
	t.Run(name, func(t *testing.T) { synctest.Test(t, test) })
}

func TestOnlyWhatIsSafeIsResent(t *testing.T) {
	aborted := status.Error(codes.Aborted, "conflict")
	onAborted := grpcretry.UsePolicy(policy.Only(grpcretry.CodeIn(codes.Aborted)))
	type opts = []grpc.CallOption
	for name, c := range map[string]struct {
		method   string
		opts     opts
		first    reply
		code     codes.Code
		requests int32
		unsafe   bool
	}{
		"no side effects":            {get, nil, fail(errDown), codes.OK, 2, false},
		"idempotent":                 {put, nil, fail(errDown), codes.OK, 2, false},
		"idempotent, timed out":      {put, nil, hang, codes.OK, 2, false},
		"undeclared":                 {charge, nil, fail(errDown), codes.Unavailable, 1, true},
		"undeclared, timed out":      {charge, nil, hang, codes.DeadlineExceeded, 1, true},
		"undeclared, a server's bug": {charge, nil, fail(errors.New("oops")), codes.Unknown, 1, true},
		"undeclared, pushed back":    {charge, nil, pushBack("5"), codes.Unavailable, 1, true},
		"undeclared, refused":        {charge, nil, fail(aborted), codes.Aborted, 1, false},
		"undeclared, a named code":   {charge, opts{onAborted}, fail(aborted), codes.Aborted, 1, true},
		"undeclared, but allowed":    {charge, opts{grpcretry.AllowResend()}, fail(errDown), codes.OK, 2, false},
		"with no proto":              {"/other.Service/Get", nil, fail(errDown), codes.Unavailable, 1, true},
		"not transient":              {get, nil, fail(aborted), codes.Aborted, 1, false},
		"a named code":               {get, opts{onAborted}, fail(aborted), codes.OK, 2, false},
		"not the named code":         {get, opts{onAborted}, fail(errDown), codes.Unavailable, 1, false},
		"over a quota":               {get, nil, fail(status.Error(codes.ResourceExhausted, "quota")), codes.OK, 2, false},
		"a reply that is too large":  {get, opts{grpc.MaxCallRecvMsgSize(1)}, echo, codes.ResourceExhausted, 1, false},
	} {
		bubble(t, name, func(t *testing.T) {
			s := serve(t, c.first, echo)
			err := invoke(t.Context(), s.dial(t, unary(policy.WithAttemptTimeout(time.Second))), c.method, c.opts...)
			assert.Equal(t, c.code, status.Code(err), err)
			assert.Equal(t, c.requests, s.requests.Load())
			assert.Equal(t, c.unsafe, errors.Is(err, grpcretry.ErrUnsafeToResend))
			assert.Equal(t, c.unsafe, retry.IsPermanent(err))
		})
	}
}

func TestACallThatReachedNoServerIsResent(t *testing.T) {
	patient := retry.New(rules.MaxAttempts(10), backoff.Fixed(time.Second)).WithAttemptTimeout(100 * ms)
	for name, wait := range map[string]bool{"failing fast": false, "waiting for ready": true} {
		bubble(t, name, func(t *testing.T) {
			s := serve(t, echo)
			s.refuse.Store(true)
			time.AfterFunc(2*time.Second, func() { s.refuse.Store(false) })
			assert.NoError(t, invoke(t.Context(), s.dial(t, unary(patient)), charge, grpc.WaitForReady(wait)))
			assert.EqualValues(t, 1, s.requests.Load())
		})
	}
}

func TestAConnectionThatBreaksAfterTheRequestIsNoProofThatItWasNotApplied(t *testing.T) {
	for method, requests := range map[string]int32{charge: 1, put: 2} {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		require.NoError(t, err)
		conns := make(chan net.Conn, 10)
		s := newServer(t, func(stream grpc.ServerStream, request string) error {
			_ = (<-conns).Close()
			return hang(stream, request)
		}, echo)
		go func() { _ = s.Serve(listener) }()
		conn := dial(t, listener.Addr().String(), unary(policy), grpc.WithContextDialer(func(_ context.Context, address string) (net.Conn, error) {
			conn, err := net.Dial("tcp", address)
			conns <- conn
			return conn, err
		}))
		err = invoke(t.Context(), conn, method)
		assert.Equal(t, method == charge, errors.Is(err, grpcretry.ErrUnsafeToResend), err)
		assert.Equal(t, requests, s.requests.Load())
	}
}

func TestAnInnerInterceptorThatDropsOptionsCausesNoResend(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := serve(t, fail(errDown))
		conn := s.dial(t, unary(policy), grpc.WithChainUnaryInterceptor(
			func(ctx context.Context, method string, req, reply any, cc *grpc.ClientConn, invoker grpc.UnaryInvoker, _ ...grpc.CallOption) error {
				return invoker(ctx, method, req, reply, cc)
			}))
		assert.ErrorIs(t, invoke(t.Context(), conn, charge), grpcretry.ErrUnsafeToResend)
		assert.EqualValues(t, 1, s.requests.Load())
	})
}

func pushBack(values ...string) reply {
	return func(stream grpc.ServerStream, _ string) error {
		stream.SetTrailer(metadata.MD{"grpc-retry-pushback-ms": values})
		return errDown
	}
}

func retryInfo(d time.Duration) error {
	s, err := status.New(codes.Unavailable, "down").WithDetails(&errdetails.ErrorInfo{}, &errdetails.RetryInfo{RetryDelay: durationpb.New(d)})
	must(err)
	return s.Err()
}

func TestTheServerSaysWhenToComeBack(t *testing.T) {
	const never = 0
	for name, c := range map[string]struct {
		first reply
		wait  time.Duration
	}{
		"pushback":               {pushBack("2000"), 2 * time.Second},
		"less than the backoff":  {pushBack("0"), 10 * ms},
		"RetryInfo":              {fail(retryInfo(3 * time.Second)), 3 * time.Second},
		"a negative RetryInfo":   {fail(retryInfo(-time.Second)), 10 * ms},
		"a negative pushback":    {pushBack("-1"), never},
		"a malformed pushback":   {pushBack("soon"), never},
		"two pushbacks":          {pushBack("1", "2"), never},
		"over a minute":          {pushBack("61000"), never},
		"more than time can say": {pushBack("9223372036854775807"), never},
	} {
		for kind, call := range map[string]func(*testing.T, *server) error{
			"unary": func(t *testing.T, s *server) error { return invoke(t.Context(), s.dial(t, unary(policy)), get) },
			"stream": func(t *testing.T, s *server) error {
				_, err := receiveAll(subscribe(t.Context(), t, s.dial(t, streams(policy)), watch))
				return err
			},
		} {
			bubble(t, name+"/"+kind, func(t *testing.T) {
				began := time.Now()
				err := call(t, serve(t, c.first, echo))
				assert.Equal(t, c.wait == never, status.Code(err) == codes.Unavailable, err)
				assert.WithinRange(t, time.Now(), began.Add(c.wait), began.Add(c.wait*6/5))
			})
		}
	}
}

func TestEveryErrorHasItsStatus(t *testing.T) {
	slow := retry.New(rules.MaxAttempts(3), backoff.Fixed(time.Minute))
	bubble(t, "rejected", func(t *testing.T) {
		err := invoke(t.Context(), serve(t, fail(errNotThere)).dial(t, unary(nil)), get)
		assert.EqualError(t, err, errNotThere.Error())
		assert.NoError(t, errors.Unwrap(err), "it is gRPC's own error")
	})
	bubble(t, "exhausted", func(t *testing.T) {
		err := invoke(t.Context(), serve(t, fail(retryInfo(ms))).dial(t, unary(nil)), get)
		assert.ErrorIs(t, err, retry.ErrExhausted)
		assert.ErrorIs(t, status.Convert(err).Err(), retryInfo(ms), "the code, the message and the details")
	})
	bubble(t, "no time to wait", func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		assert.Equal(t, codes.Unavailable, status.Code(invoke(ctx, serve(t, fail(errDown)).dial(t, unary(slow)), get)))
	})
	for _, method := range []string{get, charge} {
		bubble(t, "past the deadline", func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), time.Second)
			defer cancel()
			conn := serve(t, hang).dial(t, unary(slow))
			assert.Equal(t, codes.DeadlineExceeded, status.Code(invoke(ctx, conn, method)))
			time.Sleep(ms)
			assert.Equal(t, codes.DeadlineExceeded, status.Code(invoke(ctx, conn, method)), "before any attempt")
		})
	}
	bubble(t, "canceled while waiting", func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		time.AfterFunc(time.Second, cancel)
		err := invoke(ctx, serve(t, fail(errDown)).dial(t, unary(slow)), get)
		assert.Equal(t, codes.Canceled, status.Code(err))
		assert.ErrorIs(t, err, context.Canceled)
		assert.ErrorIs(t, err, errDown)
	})
	bubble(t, "held", func(t *testing.T) {
		shop := retry.NewDependency("shop")
		conn := serve(t, fail(errDown)).dial(t, unary(policy.Only(rules.MaxAttempts(1)).WithDependency(shop)))
		var err error
		for range 100 {
			err = invoke(t.Context(), conn, charge) // it counts, though it is not resent
		}
		assert.Equal(t, attempt.Down, shop.Status().Health)
		assert.ErrorIs(t, err, retry.ErrHeld)
		assert.False(t, retry.IsPermanent(err))
		assert.Equal(t, codes.Unavailable, status.Code(err))
	})
}

var builtInRetries = grpc.WithDefaultServiceConfig(`{"methodConfig": [{"name": [{}], "retryPolicy": {"maxAttempts": 4,
	"initialBackoff": "0.001s", "maxBackoff": "0.001s", "backoffMultiplier": 1, "retryableStatusCodes": ["UNAVAILABLE"]}}]}`)

func TestGRPCsRetriesDoNotEndACallThatHasNoConnection(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, patient := serve(t, echo), retry.New(rules.MaxAttempts(10), backoff.Fixed(time.Second))
		for _, call := range []func(*grpc.ClientConn) error{
			func(conn *grpc.ClientConn) error { return invoke(t.Context(), conn, charge) },
			func(conn *grpc.ClientConn) error {
				_, err := conn.NewStream(t.Context(), serverStream, watch)
				return err
			},
		} {
			s.refuse.Store(true)
			time.AfterFunc(2*time.Second, func() { s.refuse.Store(false) })
			assert.NoError(t, call(s.dial(t, unary(patient), streams(patient), builtInRetries)))
		}
	})
}

func TestAnOuterPolicyDoesNotMultiplyRetries(t *testing.T) {
	for name, c := range map[string]struct {
		reply    reply
		option   grpc.DialOption
		requests int32
	}{
		"the interceptor's":       {fail(errDown), grpc.EmptyDialOption{}, 3},
		"gRPC's":                  {fail(errDown), builtInRetries, 4},
		"that the server forbade": {pushBack("-1"), grpc.EmptyDialOption{}, 1},
	} {
		bubble(t, name, func(t *testing.T) {
			s := serve(t, c.reply)
			conn := s.dial(t, unary(policy), c.option)
			err := retry.Default().Do(t.Context(), func(ctx context.Context) error { return invoke(ctx, conn, get) })
			assert.Equal(t, "down", statusOf(err).Message())
			assert.Equal(t, c.requests, s.requests.Load())
		})
	}
}

// statusOf returns the status in err, with no wrapper's text.
func statusOf(err error) *status.Status {
	var found interface{ GRPCStatus() *status.Status }
	if !errors.As(err, &found) {
		return nil
	}
	return found.GRPCStatus()
}

func TestRetriesDoNotMultiplyWithGRPCs(t *testing.T) {
	down, quota := fail(errDown), fail(status.Error(codes.ResourceExhausted, "quota"))
	for name, c := range map[string]struct {
		replies  []reply
		option   grpc.DialOption
		requests int32
	}{
		"gRPC makes all its attempts":  {[]reply{down}, grpc.EmptyDialOption{}, 4},
		"gRPC's retries are off":       {[]reply{down}, grpc.WithDisableRetry(), 3},
		"gRPC stops at another code":   {[]reply{down, quota, down}, grpc.EmptyDialOption{}, 2 + 2},
		"a server quotes gRPC's words": {[]reply{fail(status.Error(codes.Unavailable, "max retries exhausted"))}, grpc.WithDisableRetry(), 3},
	} {
		bubble(t, name, func(t *testing.T) {
			s := serve(t, c.replies...)
			assert.Equal(t, codes.Unavailable, status.Code(invoke(t.Context(), s.dial(t, unary(policy), builtInRetries, c.option), get)))
			assert.Equal(t, c.requests, s.requests.Load())

			s = serve(t, c.replies...)
			_, err := receiveAll(subscribe(t.Context(), t, s.dial(t, streams(policy), builtInRetries, c.option), watch))
			assert.Equal(t, codes.Unavailable, status.Code(err))
			assert.Equal(t, c.requests, s.requests.Load(), "a stream")
		})
	}
}

func TestATargetThatIsDownIsSparedRetries(t *testing.T) {
	load := func(t *testing.T, s *server, conn *grpc.ClientConn, calls int) float64 {
		var wg sync.WaitGroup
		for range calls {
			time.Sleep(5 * ms)
			wg.Go(func() { assert.ErrorIs(t, invoke(t.Context(), conn, get), errDown) })
		}
		wg.Wait()
		return float64(s.requests.Load()) / float64(calls)
	}
	bubble(t, "by default", func(t *testing.T) {
		shared, down := unary(policy), serve(t, fail(errDown))
		assert.InDelta(t, 1.05, load(t, down, down.dial(t, shared), 1500), 0.05)
		assert.NoError(t, invoke(t.Context(), serve(t, fail(errDown), fail(errDown), echo).dial(t, shared), get), "another target")
	})
	bubble(t, "unless that is turned off", func(t *testing.T) {
		down := serve(t, fail(errDown))
		assert.InDelta(t, 3, load(t, down, down.dial(t, unary(policy, grpcretry.WithoutProtection())), 100), 0)
	})
}

// tagged adds a header and a trailer to a reply.
func tagged(tag string, then reply) reply {
	return func(stream grpc.ServerStream, request string) error {
		must(stream.SendHeader(metadata.Pairs("tag", tag)))
		stream.SetTrailer(metadata.Pairs("tag", tag))
		return then(stream, request)
	}
}

func TestCallOptionsSeeOneCall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var header, trailer metadata.MD
		var finished []error
		conn := serve(t, tagged("first", fail(errDown)), tagged("second", echo)).dial(t, unary(policy))
		require.NoError(t, invoke(t.Context(), conn, get,
			grpc.Header(&header), grpc.Trailer(&trailer), grpc.OnFinish(func(err error) { finished = append(finished, err) })))
		assert.Equal(t, []string{"second"}, header["tag"])
		assert.Equal(t, []string{"second"}, trailer["tag"])
		assert.Equal(t, []error{nil}, finished)
	})
}

func TestASuccessAllocatesNothing(t *testing.T) {
	intercept, opts := grpcretry.UnaryClientInterceptor(nil), []grpc.CallOption{grpc.StaticMethod()}
	invoker := func(context.Context, string, any, any, *grpc.ClientConn, ...grpc.CallOption) error { return nil }
	ctx := t.Context()
	// The mean is rounded down, which hides what the race detector drops from pools.
	assert.Zero(t, testing.AllocsPerRun(1000, func() { must(intercept(ctx, get, nil, nil, nil, invoker, opts...)) }))
}

func TestRules(t *testing.T) {
	matches := func(rule rules.Rule, err error) bool { return rule.Matches(attempt.Failure{Number: 1, Err: err}) }
	reset := func(code string) error {
		return status.Error(codes.Internal, "stream terminated by RST_STREAM with error code: "+code)
	}
	assert.True(t, matches(grpcretry.Transient(), errors.Join(errors.New("saving"), errDown)))
	assert.True(t, matches(grpcretry.Transient(), reset("INTERNAL_ERROR")))
	assert.False(t, matches(grpcretry.Transient(), reset("PROTOCOL_ERROR")))
	assert.False(t, matches(grpcretry.CodeIn(codes.Unknown), errors.New("not gRPC's")))
	assert.True(t, strings.HasSuffix(grpcretry.CodeIn(codes.Aborted, codes.Internal).String(), "[Aborted Internal]"))

	assert.PanicsWithValue(t, "grpcretry.CodeIn: Code(503) is not the code of a gRPC error", func() { grpcretry.CodeIn(503) })
	assert.Panics(t, func() { grpcretry.CodeIn(codes.OK) })
	assert.Panics(t, func() { grpcretry.CodeIn() })
	assert.Panics(t, func() { grpcretry.UsePolicy(nil) })
	assert.Panics(t, func() { grpcretry.WithHedge(nil) })
	assert.Panics(t, func() { grpcretry.UnaryClientInterceptor(nil, grpcretry.Option{}) })
}

func TestOptionsDoNotPileUpOverAttempts(t *testing.T) {
	var counts []int
	intercept := grpcretry.UnaryClientInterceptor(retry.New(rules.MaxAttempts(10), backoff.None()))
	err := intercept(t.Context(), get, nil, nil, nil, func(_ context.Context, _ string, _, _ any, _ *grpc.ClientConn, opts ...grpc.CallOption) error {
		counts = append(counts, len(opts))
		return errDown
	})
	require.ErrorIs(t, err, retry.ErrExhausted)
	assert.Equal(t, counts[1], counts[9])
}
