package grpcretry

import (
	"context"
	"slices"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/descriptorpb"

	"github.com/retry/retry/hedge"
	"github.com/retry/retry/internal/hedging"
)

// hedgeable reports whether the next attempt may be hedged. Each hedge needs a
// reply of its own, which only a proto message can make.
func (c *call) hedgeable(reply any) bool {
	_, isProto := reply.(proto.Message)
	return isProto && c.repeatable()
}

// A hedgedResult adds what an attempt would have written to the caller's values.
type hedgedResult struct {
	result
	reply   proto.Message // nil if the attempt had the caller's
	deliver []func()
}

// sendHedged makes one attempt with its hedges. u is a copy, so that only hedged
// calls move it to the heap.
func (u unaryRPC) sendHedged(ctx context.Context, h *hedge.Hedger, reply any, opts []grpc.CallOption) result {
	message := reply.(proto.Message)
	replyType := message.ProtoReflect().Type()
	hedger := hedging.For(h, string(targetOf(u.cc))+u.method)

	r, cancel := hedging.Run(ctx, hedger, func(ctx context.Context, n int) (r hedgedResult, answered bool) {
		if n == 0 {
			r.result = u.send(ctx, reply, opts)
		} else {
			r.reply = replyType.New().Interface()
			r.result = u.send(ctx, r.reply, withoutBuiltInRetries(r.redirect(opts)))
		}
		// If the method writes, one attempt may be refused because of the other.
		return r, r.err == nil || isRefusal(statusIn(r.err).Code()) && idempotencyOf(u.method) == descriptorpb.MethodOptions_NO_SIDE_EFFECTS
	}, func(_, _ hedgedResult) {})
	cancel()

	// The first attempt has returned, so a hedge that won can overwrite what it wrote.
	if r.reply != nil && r.err == nil {
		proto.Reset(message)
		proto.Merge(message, r.reply)
	}
	for _, deliver := range r.deliver {
		deliver()
	}
	return r.result
}

// redirect returns opts with those that write to the caller's variables writing
// to others, which r.deliver copies over.
func (r *hedgedResult) redirect(opts []grpc.CallOption) []grpc.CallOption {
	opts = slices.Clone(opts)
	for i, opt := range opts {
		switch opt := opt.(type) {
		case grpc.HeaderCallOption:
			opts[i] = grpc.Header(standIn(r, opt.HeaderAddr))
		case grpc.TrailerCallOption:
			opts[i] = grpc.Trailer(standIn(r, opt.TrailerAddr))
		case grpc.PeerCallOption:
			opts[i] = grpc.Peer(standIn(r, opt.PeerAddr))
		}
	}
	return opts
}

func standIn[T any](r *hedgedResult, callers *T) *T {
	own := new(T)
	r.deliver = append(r.deliver, func() { *callers = *own })
	return own
}
