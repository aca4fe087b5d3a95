package grpcretry_test

import (
	"context"
	"errors"
	"io"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/retry/retry"
	"github.com/retry/retry/backoff"
	"github.com/retry/retry/grpcretry"
	"github.com/retry/retry/rules"
)

var serverStream = &grpc.StreamDesc{ServerStreams: true}

// subscribe opens a server stream as generated code does, and then reuses the request.
func subscribe(ctx context.Context, t *testing.T, conn *grpc.ClientConn, method string, opts ...grpc.CallOption) grpc.ClientStream {
	stream, err := conn.NewStream(ctx, serverStream, method, opts...)
	require.NoError(t, err)
	request := wrapperspb.String("hello")
	require.NoError(t, errors.Join(stream.SendMsg(request), stream.CloseSend()))
	request.Value = "reused"
	return stream
}

func receiveAll(stream grpc.ClientStream) (messages []string, err error) {
	for {
		var m wrapperspb.StringValue
		if err := stream.RecvMsg(&m); errors.Is(err, io.EOF) {
			return messages, nil
		} else if err != nil {
			return messages, err
		}
		messages = append(messages, m.GetValue())
	}
}

func sequence(first, second reply) reply {
	return func(stream grpc.ServerStream, request string) error {
		if err := first(stream, request); err != nil {
			return err
		}
		return second(stream, request)
	}
}

func TestAServerStreamIsRetriedUntilItsFirstMessage(t *testing.T) {
	down, twice := fail(errDown), sequence(echo, echo)
	for name, c := range map[string]struct {
		method   string
		replies  []reply // one for each request that must arrive
		messages int
		code     codes.Code
	}{
		"failures before it":           {watch, []reply{down, tagged("a header", down), twice}, 2, codes.OK},
		"a failure after it":           {watch, []reply{sequence(echo, down)}, 1, codes.Unavailable},
		"too many failures":            {watch, []reply{down, down, down}, 0, codes.Unavailable},
		"a refusal":                    {watch, []reply{fail(errNotThere)}, 0, codes.NotFound},
		"no message":                   {watch, []reply{down, fail(nil)}, 0, codes.OK},
		"an undeclared method":         {charge, []reply{down}, 0, codes.Unavailable},
		"a late first message":         {watch, []reply{hang, twice}, 2, codes.OK},
		"only late first messages":     {watch, []reply{hang, hang, hang}, 0, codes.DeadlineExceeded},
		"a long silence after a start": {watch, []reply{sequence(echo, after(time.Hour, echo))}, 2, codes.OK},
	} {
		bubble(t, name, func(t *testing.T) {
			s := serve(t, c.replies...)
			var finished []codes.Code
			stream := subscribe(t.Context(), t, s.dial(t, streams(policy.WithAttemptTimeout(time.Second))), c.method,
				grpc.OnFinish(func(err error) { finished = append(finished, status.Code(err)) }))
			ctx := stream.Context()
			time.Sleep(time.Minute) // a caller that is slow to read causes no timeout

			messages, err := receiveAll(stream)
			assert.Equal(t, c.code, status.Code(err), err)
			assert.Equal(t, c.method == charge, errors.Is(err, grpcretry.ErrUnsafeToResend))
			assert.Len(t, messages, c.messages)
			assert.NotContains(t, messages, "reused")
			assert.EqualValues(t, len(c.replies), s.requests.Load())

			_, again := receiveAll(stream)
			assert.Equal(t, c.code, status.Code(again))
			assert.Error(t, ctx.Err())
			synctest.Wait()
			assert.Equal(t, []codes.Code{c.code}, finished)
		})
	}
}

func TestAHeaderSettlesAStream(t *testing.T) {
	for name, c := range map[string]struct {
		replies []reply
		tag     []string
		code    codes.Code
	}{
		"a failure before it": {[]reply{fail(errDown), tagged("second", echo)}, []string{"second"}, codes.OK},
		"a failure after it":  {[]reply{tagged("first", fail(errDown))}, []string{"first"}, codes.Unavailable},
		"none, and a refusal": {[]reply{fail(errNotThere)}, nil, codes.NotFound},
		"none, and an end":    {[]reply{fail(nil)}, nil, codes.OK},
	} {
		bubble(t, name, func(t *testing.T) {
			s := serve(t, c.replies...)
			stream := subscribe(t.Context(), t, s.dial(t, streams(policy)), watch)
			header, err := stream.Header()
			require.NoError(t, err)
			assert.Equal(t, c.tag, header["tag"])
			synctest.Wait()
			_, err = receiveAll(stream)
			assert.Equal(t, c.code, status.Code(err))
			assert.Equal(t, c.tag, stream.Trailer()["tag"])
			assert.EqualValues(t, len(c.replies), s.requests.Load())
		})
	}
}

func TestAnyStreamIsRetriedUntilItOpens(t *testing.T) {
	patient := retry.New(rules.MaxAttempts(10), backoff.Fixed(time.Second)).WithAttemptTimeout(time.Second)
	for name, desc := range map[string]*grpc.StreamDesc{"server": serverStream, "both ways": {ServerStreams: true, ClientStreams: true}} {
		bubble(t, name, func(t *testing.T) {
			s := serve(t, sequence(echo, after(time.Hour, fail(errDown))))
			s.refuse.Store(true)
			conn := s.dial(t, streams(patient))
			_, err := conn.NewStream(t.Context(), desc, charge, grpcretry.UsePolicy(policy))
			assert.ErrorIs(t, err, retry.ErrExhausted)
			assert.Equal(t, codes.Unavailable, status.Code(err))

			time.AfterFunc(2*time.Second, func() { s.refuse.Store(false) })
			stream, err := conn.NewStream(t.Context(), desc, charge, grpc.WaitForReady(true))
			require.NoError(t, err)
			require.NoError(t, stream.SendMsg(wrapperspb.String("hello")))
			messages, err := receiveAll(stream)
			assert.Equal(t, []string{"hello"}, messages)
			assert.ErrorIs(t, err, errDown)
		})
	}
}

func TestAClientStreamIsRepeatedOnlyByAnOuterPolicyAndOnlyIfThatIsSafe(t *testing.T) {
	for name, c := range map[string]struct {
		method   string
		err      error
		requests int32
	}{
		"idempotent":          {put, errDown, 3},
		"undeclared":          {charge, errDown, 1},
		"undeclared, refused": {charge, errNotThere, 3},
	} {
		bubble(t, name, func(t *testing.T) {
			s := serve(t, fail(c.err))
			conn := s.dial(t, streams(policy))
			err := policy.Do(t.Context(), func(ctx context.Context) error {
				stream, err := conn.NewStream(ctx, &grpc.StreamDesc{ClientStreams: true}, c.method)
				require.NoError(t, err)
				require.NoError(t, stream.SendMsg(wrapperspb.String("hello")))
				err = stream.RecvMsg(new(wrapperspb.StringValue))
				assert.ErrorIs(t, status.Convert(err).Err(), c.err)
				return err
			})
			assert.Equal(t, c.requests == 1, errors.Is(err, grpcretry.ErrUnsafeToResend))
			assert.Equal(t, c.requests, s.requests.Load())
		})
	}
}

func TestAStreamCanBeReadBeforeItsRequestIsSent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		stream, err := serve(t, fail(errDown), echo).dial(t, streams(policy)).NewStream(t.Context(), serverStream, watch)
		require.NoError(t, err)
		time.AfterFunc(time.Second, func() { assert.NoError(t, stream.SendMsg(wrapperspb.String("hello"))) })
		messages, err := receiveAll(stream)
		assert.NoError(t, err)
		assert.Equal(t, []string{"hello"}, messages)
	})
}

func TestAStreamThatIsNeverReadGivesBackItsSlot(t *testing.T) {
	for name, leave := range map[string]func(context.CancelFunc, *grpc.ClientConn){
		"canceled":              func(cancel context.CancelFunc, _ *grpc.ClientConn) { cancel() },
		"its connection closed": func(_ context.CancelFunc, conn *grpc.ClientConn) { _ = conn.Close() },
	} {
		bubble(t, name, func(t *testing.T) {
			oneAtATime := policy.WithDependency(retry.NewDependency("shop", retry.MaxInFlight(1)))
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			conn := serve(t, hang).dial(t, streams(oneAtATime))
			stream := subscribe(ctx, t, conn, watch)
			leave(cancel, conn)
			assert.NoError(t, oneAtATime.Do(t.Context(), func(context.Context) error { return nil }))
			_, err := receiveAll(stream)
			assert.Equal(t, codes.Canceled, status.Code(err))
		})
	}
}
