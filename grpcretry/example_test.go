package grpcretry_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/health"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/status"

	"github.com/retry/retry"
	"github.com/retry/retry/grpcretry"
	"github.com/retry/retry/hedge"
)

func Example() {
	target, stop := startServer(func(_ context.Context, request int32) error {
		if request%3 != 0 {
			return status.Error(codes.Unavailable, "restarting")
		}
		return nil
	})
	defer stop()

	policy := retry.Default().WithAttemptTimeout(10 * time.Second)
	conn, err := grpc.NewClient(target,
		grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithChainUnaryInterceptor(grpcretry.UnaryClientInterceptor(policy)),
		grpc.WithChainStreamInterceptor(grpcretry.StreamClientInterceptor(policy)),
	)
	if err != nil {
		log.Panic(err)
	}
	defer conn.Close()
	ctx, client, request := context.Background(), grpc_health_v1.NewHealthClient(conn), &grpc_health_v1.HealthCheckRequest{}

	// The proto does not declare Check idempotent, so by itself it is sent once.
	_, err = client.Check(ctx, request)
	fmt.Println(status.Code(err), errors.Is(err, grpcretry.ErrUnsafeToResend))

	reply, err := client.Check(ctx, request, grpcretry.AllowResend())
	fmt.Println(reply.GetStatus(), err)

	stream, err := client.Watch(ctx, request, grpcretry.AllowResend())
	if err != nil {
		log.Panic(err)
	}
	reply, err = stream.Recv()
	fmt.Println(reply.GetStatus(), err)
	// Output:
	// Unavailable true
	// SERVING <nil>
	// SERVING <nil>
}

func ExampleCodeIn() {
	onConflict := retry.Default().Only(grpcretry.CodeIn(codes.Aborted).Or(grpcretry.Transient()))

	failures := []error{status.Error(codes.Aborted, "conflict"), status.Error(codes.NotFound, "gone")}
	fmt.Println(onConflict.Do(context.Background(), func(context.Context) (err error) {
		err, failures = failures[0], failures[1:]
		return err
	}))
	// Output: rpc error: code = NotFound desc = gone
}

func ExampleWithHedge() {
	target, stop := startServer(func(ctx context.Context, request int32) error {
		if request == 1 { // this one hangs
			<-ctx.Done()
		}
		return ctx.Err()
	})
	defer stop()

	h := hedge.New(hedge.WithDelay(50 * time.Millisecond))
	interceptor := grpcretry.UnaryClientInterceptor(retry.Default(), grpcretry.WithHedge(h))
	conn, err := grpc.NewClient(target, grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithChainUnaryInterceptor(interceptor))
	if err != nil {
		log.Panic(err)
	}
	defer conn.Close()

	reply, err := grpc_health_v1.NewHealthClient(conn).Check(context.Background(), &grpc_health_v1.HealthCheckRequest{}, grpcretry.AllowResend())
	fmt.Println(reply.GetStatus(), err)
	// Output: SERVING <nil>
}

// startServer serves gRPC's health service. fault can fail each request, by its number.
func startServer(fault func(ctx context.Context, request int32) error) (target string, stop func()) {
	var requests atomic.Int32
	server := grpc.NewServer(
		grpc.UnaryInterceptor(func(ctx context.Context, req any, _ *grpc.UnaryServerInfo, handler grpc.UnaryHandler) (any, error) {
			if err := fault(ctx, requests.Add(1)); err != nil {
				return nil, err
			}
			return handler(ctx, req)
		}),
		grpc.StreamInterceptor(func(service any, stream grpc.ServerStream, _ *grpc.StreamServerInfo, handler grpc.StreamHandler) error {
			if err := fault(stream.Context(), requests.Add(1)); err != nil {
				return err
			}
			return handler(service, stream)
		}),
	)
	grpc_health_v1.RegisterHealthServer(server, health.NewServer())
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		log.Panic(err)
	}
	go func() { _ = server.Serve(listener) }()
	return listener.Addr().String(), server.Stop
}
