package grpcretry

import (
	"context"
	"slices"
	"sync"

	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"

	"github.com/retry/retry/attempt"
	"github.com/retry/retry/internal/driver"
)

func (i *interceptor) unary(ctx context.Context, method string, req, reply any, cc *grpc.ClientConn, invoker grpc.UnaryInvoker, opts ...grpc.CallOption) error {
	// These are filled in place, as copying them would be a third of a success's cost.
	var c call
	var rpc unaryRPC
	rpc.method, rpc.req, rpc.cc, rpc.invoker = method, req, cc, invoker
	c.method, c.policy = method, i.policy
	c.read(opts)
	c.Init(driver.Of(c.policy), i.driverOptions(cc))
	defer c.Abandon()

	for {
		var r result
		if actx, cancel, ok := c.Start(ctx); ok {
			if i.hedger != nil && c.hedgeable(reply) {
				r = rpc.sendHedged(actx, i.hedger, reply, c.perAttempt)
			} else {
				r = rpc.send(actx, reply, c.perAttempt)
			}
			cancel()
			if r.err == nil {
				c.Finish(ctx, nil, driver.ByPolicy)
				c.finished(nil)
				return nil
			}
		}
		if d := c.finish(ctx, r, driver.ByPolicy); d.Outcome != attempt.Retrying {
			err := callError(ctx, d)
			c.finished(err)
			return err
		}
		c.Wait(ctx)
	}
}

// A unaryRPC is what all attempts of a unary call share.
type unaryRPC struct {
	method  string
	req     any
	cc      *grpc.ClientConn
	invoker grpc.UnaryInvoker
}

// send makes one attempt.
func (u *unaryRPC) send(ctx context.Context, reply any, opts []grpc.CallOption) result {
	t := trackers.Get().(*tracker)
	t.trailer, t.finished = noStream, false
	r := result{err: u.invoker(ctx, u.method, u.req, reply, u.cc, t.addTo(opts)...)}
	if r.err != nil {
		_, streamless := t.trailer[noStreamKey]
		r.trailer, r.unsent = t.trailer, t.finished && streamless
	}
	trackers.Put(t)
	return r
}

// A tracker learns what became of an attempt, through two call options. gRPC
// calls OnFinish for every attempt, and sets the trailer for each that had a
// stream. So an attempt that finished with its trailer untouched was never sent.
// The trailer alone would prove nothing: an inner interceptor may drop options.
type tracker struct {
	trailer  metadata.MD
	finished bool
	options  [3]grpc.CallOption // StaticMethod and the two; never changed
}

// noStream is a trailer that no server can send, as a key cannot hold a space.
var noStream = metadata.MD{noStreamKey: nil}

const noStreamKey = "no stream"

var trackers = sync.Pool{New: func() any {
	t := new(tracker)
	t.options = [...]grpc.CallOption{grpc.StaticMethod(), grpc.Trailer(&t.trailer), grpc.OnFinish(func(error) { t.finished = true })}
	return t
}}

// addTo returns opts with t's options after them. It allocates nothing for the
// option that generated code passes to every call.
func (t *tracker) addTo(opts []grpc.CallOption) []grpc.CallOption {
	switch len(opts) {
	case 0:
		return t.options[1:]
	case 1:
		if _, static := opts[0].(grpc.StaticMethodCallOption); static {
			return t.options[:]
		}
	}
	return slices.Concat(opts, t.options[1:])
}
