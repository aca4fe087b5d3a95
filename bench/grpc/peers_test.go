// Package grpc_test times grpcretry beside go-grpc-middleware's retry interceptor.
package grpc_test

import (
	"context"
	"net"
	"testing"
	"time"

	middleware "github.com/grpc-ecosystem/go-grpc-middleware/v2/interceptors/retry"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/health"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/status"
	"google.golang.org/grpc/test/bufconn"

	"github.com/retry/retry"
	"github.com/retry/retry/backoff"
	"github.com/retry/retry/grpcretry"
	"github.com/retry/retry/rules"
)

type contender struct {
	name   string
	unary  grpc.UnaryClientInterceptor
	stream grpc.StreamClientInterceptor
}

// contenders make three attempts with no wait.
func contenders(attemptTimeout time.Duration) []contender {
	policy := retry.New(rules.MaxAttempts(3), backoff.None()).WithAttemptTimeout(attemptTimeout)
	options := []middleware.CallOption{middleware.WithMax(3), middleware.WithBackoff(middleware.BackoffLinear(0)), middleware.WithPerRetryTimeout(attemptTimeout)}
	return []contender{
		{"retry", grpcretry.UnaryClientInterceptor(policy), grpcretry.StreamClientInterceptor(policy)},
		{"go-grpc-middleware", middleware.UnaryClientInterceptor(options...), middleware.StreamClientInterceptor(options...)},
	}
}

// BenchmarkInterceptor leaves out gRPC itself, whose noise would hide the interceptors.
func BenchmarkInterceptor(b *testing.B) {
	unavailable := status.Error(codes.Unavailable, "down")
	for _, c := range []struct {
		name     string
		timeout  time.Duration
		failures int
	}{{"success", 0, 0}, {"success_with_an_attempt_timeout", time.Minute, 0}, {"two_failures", 0, 2}} {
		for _, contender := range contenders(c.timeout) {
			b.Run(c.name+"/by="+contender.name, func(b *testing.B) {
				conn, opts, failures := dial(b, contender), []grpc.CallOption{grpc.StaticMethod()}, 0
				if c.failures > 0 {
					opts = append(opts, grpcretry.AllowResend())
				}
				invoker := func(context.Context, string, any, any, *grpc.ClientConn, ...grpc.CallOption) error {
					if failures++; failures <= c.failures {
						return unavailable
					}
					failures = 0
					return nil
				}
				repeat(b, func() error {
					return contender.unary(context.Background(), grpc_health_v1.Health_Check_FullMethodName, nil, nil, conn, invoker, opts...)
				})
			})
		}
	}
}

// BenchmarkWholeCall has a real client and server, joined in memory.
func BenchmarkWholeCall(b *testing.B) {
	request := new(grpc_health_v1.HealthCheckRequest)
	for _, contender := range contenders(0) {
		b.Run("unary/by="+contender.name, func(b *testing.B) {
			client := grpc_health_v1.NewHealthClient(dial(b, contender))
			repeat(b, func() error {
				_, err := client.Check(context.Background(), request)
				return err
			})
		})
		b.Run("stream_to_its_first_message/by="+contender.name, func(b *testing.B) {
			client := grpc_health_v1.NewHealthClient(dial(b, contender))
			repeat(b, func() error {
				ctx, cancel := context.WithCancel(context.Background())
				defer cancel()
				stream, err := client.Watch(ctx, request)
				if err == nil {
					_, err = stream.Recv()
				}
				return err
			})
		})
	}
}

func repeat(b *testing.B, call func() error) {
	b.ReportAllocs()
	for b.Loop() {
		if err := call(); err != nil {
			b.Fatal(err)
		}
	}
}

func dial(b *testing.B, c contender) *grpc.ClientConn {
	server, listener := grpc.NewServer(), bufconn.Listen(1<<16)
	grpc_health_v1.RegisterHealthServer(server, health.NewServer())
	go func() { _ = server.Serve(listener) }()
	b.Cleanup(server.Stop)
	conn, err := grpc.NewClient("passthrough:///memory", grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) { return listener.DialContext(ctx) }),
		grpc.WithUnaryInterceptor(c.unary), grpc.WithStreamInterceptor(c.stream))
	if err != nil {
		b.Fatal(err)
	}
	b.Cleanup(func() { _ = conn.Close() })
	return conn
}
