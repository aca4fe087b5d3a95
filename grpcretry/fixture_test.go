package grpcretry_test

import (
	"context"
	"fmt"
	"net"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"
	"google.golang.org/grpc/test/bufconn"
	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/descriptorpb"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/retry/retry"
	"github.com/retry/retry/backoff"
	"github.com/retry/retry/grpcretry"
	"github.com/retry/retry/rules"
)

const (
	ms = time.Millisecond

	get    = "/test.Shop/Get"    // NO_SIDE_EFFECTS
	put    = "/test.Shop/Put"    // IDEMPOTENT
	charge = "/test.Shop/Charge" // declares nothing
	watch  = "/test.Shop/Watch"  // a server stream, NO_SIDE_EFFECTS
)

// This registers the service as its generated code would.
func init() {
	const types = `input_type: ".google.protobuf.StringValue" output_type: ".google.protobuf.StringValue"`
	var proto descriptorpb.FileDescriptorProto
	must(prototext.Unmarshal([]byte(`
		name: "shop.proto" package: "test" syntax: "proto3" dependency: "google/protobuf/wrappers.proto"
		service {
			name: "Shop"
			method { name: "Get" `+types+` options { idempotency_level: NO_SIDE_EFFECTS } }
			method { name: "Put" `+types+` options { idempotency_level: IDEMPOTENT } }
			method { name: "Charge" `+types+` }
			method { name: "Watch" `+types+` server_streaming: true options { idempotency_level: NO_SIDE_EFFECTS } }
		}`), &proto))
	file, err := protodesc.NewFile(&proto, protoregistry.GlobalFiles)
	must(err)
	must(protoregistry.GlobalFiles.RegisterFile(file))
}

func must(err error) {
	if err != nil {
		panic(err)
	}
}

var (
	policy      = retry.New(rules.MaxAttempts(3), backoff.Fixed(10*ms))
	plaintext   = grpc.WithTransportCredentials(insecure.NewCredentials())
	errNotThere = status.Error(codes.NotFound, "not there")
	errDown     = status.Error(codes.Unavailable, "down")
)

// A reply is what a server does with one request.
type reply func(stream grpc.ServerStream, request string) error

func echo(stream grpc.ServerStream, request string) error {
	return stream.SendMsg(wrapperspb.String(request))
}

func hang(stream grpc.ServerStream, _ string) error {
	<-stream.Context().Done()
	return status.FromContextError(stream.Context().Err()).Err()
}

func fail(err error) reply { return func(grpc.ServerStream, string) error { return err } }

func after(d time.Duration, then reply) reply {
	return func(stream grpc.ServerStream, request string) error {
		select {
		case <-time.After(d):
			return then(stream, request)
		case <-stream.Context().Done():
			return hang(stream, request)
		}
	}
}

// A server is grpc-go's. It takes its replies in turn, and repeats the last.
type server struct {
	*grpc.Server
	requests atomic.Int32
	refuse   atomic.Bool // whether new connections fail
	listener *bufconn.Listener
}

func newServer(t *testing.T, replies ...reply) *server {
	s := new(server)
	s.Server = grpc.NewServer(grpc.WaitForHandlers(true), grpc.UnknownServiceHandler(func(_ any, stream grpc.ServerStream) error {
		var request wrapperspb.StringValue
		if err := stream.RecvMsg(&request); err != nil {
			return err
		}
		return replies[min(int(s.requests.Add(1)), len(replies))-1](stream, request.GetValue())
	}))
	t.Cleanup(s.Stop)
	return s
}

// serve returns a server whose connections are in memory, so that it can run on
// synctest's clock.
func serve(t *testing.T, replies ...reply) *server {
	s := newServer(t, replies...)
	s.listener = bufconn.Listen(1 << 16)
	go func() { _ = s.Serve(s.listener) }()
	return s
}

func (s *server) dial(t *testing.T, options ...grpc.DialOption) *grpc.ClientConn {
	return dial(t, fmt.Sprintf("passthrough:///%p", s), append(options, grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) {
		if s.refuse.Load() {
			return nil, net.ErrClosed
		}
		return s.listener.DialContext(ctx)
	}))...)
}

func dial(t *testing.T, target string, options ...grpc.DialOption) *grpc.ClientConn {
	conn, err := grpc.NewClient(target, append(options, plaintext)...)
	require.NoError(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	return conn
}

func unary(policy *retry.Policy, options ...grpcretry.Option) grpc.DialOption {
	return grpc.WithChainUnaryInterceptor(grpcretry.UnaryClientInterceptor(policy, options...))
}

func streams(policy *retry.Policy) grpc.DialOption {
	return grpc.WithChainStreamInterceptor(grpcretry.StreamClientInterceptor(policy))
}

// invoke makes a call as generated code does, and checks that a success has the reply.
func invoke(ctx context.Context, conn *grpc.ClientConn, method string, opts ...grpc.CallOption) error {
	var reply wrapperspb.StringValue
	err := conn.Invoke(ctx, method, wrapperspb.String("hello"), &reply, append([]grpc.CallOption{grpc.StaticMethod()}, opts...)...)
	if err == nil && reply.GetValue() != "hello" {
		return status.Errorf(codes.DataLoss, "the reply is %q", reply.GetValue())
	}
	return err
}
