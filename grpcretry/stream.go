package grpcretry

import (
	"cmp"
	"context"
	"errors"
	"io"
	"slices"
	"sync"
	"sync/atomic"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/retry/retry/attempt"
	"github.com/retry/retry/internal/driver"
)

func (i *interceptor) stream(ctx context.Context, desc *grpc.StreamDesc, cc *grpc.ClientConn, method string, streamer grpc.Streamer, opts ...grpc.CallOption) (grpc.ClientStream, error) {
	s := &stream{desc: desc, cc: cc, streamer: streamer, recvMu: make(waitMutex, 1)}
	s.ctx, s.cancel = context.WithCancel(ctx)
	s.call.method, s.call.policy = method, i.policy
	s.call.read(opts)
	policy := s.call.policy
	if policy.AttemptTimeout() > 0 {
		// A deadline would reach the server and last for the whole stream, so
		// stream.timed applies the timeout instead.
		policy = policy.WithAttemptTimeout(0)
	}
	s.call.Init(driver.Of(policy), i.driverOptions(cc))

	s.recvMu.Lock()
	defer s.recvMu.Unlock()
	if !s.open() {
		return nil, s.err
	}
	if desc.ClientStreams {
		s.decide(result{}, driver.ByPolicy)
	}
	return s, nil
}

// A stream is a grpc.ClientStream that retries behind its caller's back. It is
// committed, and retries no more, once the caller has seen a message or a header,
// or the policy has given up.
type stream struct {
	desc      *grpc.StreamDesc
	cc        *grpc.ClientConn
	streamer  grpc.Streamer
	ctx       context.Context // ends with the call
	cancel    context.CancelFunc
	ended     sync.Once
	committed atomic.Bool
	current   atomic.Pointer[streamAttempt] // the last that opened

	// recvMu is held while attempts are made. It is taken before sendMu.
	recvMu waitMutex
	call   call
	err    error // once committed, what RecvMsg returns in place of reading

	sendMu     sync.Mutex
	request    any // to replay, if not nil
	sendClosed bool
}

// A waitMutex is a lock that may be held across a wait. Under testing/synctest,
// a goroutine that is blocked on a sync.Mutex would stop the clock.
type waitMutex chan struct{}

func (m waitMutex) Lock()   { m <- struct{}{} }
func (m waitMutex) Unlock() { <-m }

type streamAttempt struct {
	grpc.ClientStream
	cancel context.CancelFunc
}

// open makes attempts until one has a stream, and reports whether one did.
func (s *stream) open() bool {
	for {
		var r result
		if actx, _, ok := s.call.Start(s.ctx); ok { // there is no timeout to cancel
			if r = s.openOnce(actx); r.err == nil {
				return true
			}
		}
		if !s.decide(r, driver.ByPolicy) {
			return false
		}
	}
}

func (s *stream) openOnce(ctx context.Context) result {
	a := new(streamAttempt)
	ctx, a.cancel = context.WithCancel(ctx)
	onFinish := grpc.OnFinish(func(err error) {
		if s.committed.Load() {
			s.attemptFinished(a, err)
			return
		}
		go func() { // gRPC may be calling from within RecvMsg, where recvMu is held
			s.recvMu.Lock()
			defer s.recvMu.Unlock()
			s.attemptFinished(a, err)
		}()
	})
	err := s.timed(a, func() (err error) {
		a.ClientStream, err = s.streamer(ctx, s.desc, s.cc, s.call.method, append(slices.Clip(s.call.perAttempt), onFinish)...)
		return err
	})
	if err != nil {
		a.cancel()
		return result{err: err, unsent: a.ClientStream == nil}
	}

	s.sendMu.Lock()
	defer s.sendMu.Unlock()
	s.current.Store(a)
	if s.request != nil {
		err = a.SendMsg(s.request)
	}
	if err == nil && s.sendClosed {
		err = a.CloseSend()
	}
	if err == nil || errors.Is(err, io.EOF) { // after EOF, RecvMsg has the status
		return result{}
	}
	a.cancel()
	return result{err: err}
}

// timed runs one step of an attempt under the attempt timeout. Between steps no
// timeout runs, as the caller may take its time before it reads.
func (s *stream) timed(a *streamAttempt, step func() error) error {
	timeout := s.call.policy.AttemptTimeout()
	returned := false
	defer func() {
		if !returned { // an inner interceptor is panicking
			s.call.Abandon()
		}
	}()
	stop := func() bool { return true }
	if timeout > 0 {
		limit, release := s.call.policy.AttemptContext(context.Background())
		defer release()
		stop = context.AfterFunc(limit, a.cancel)
	}
	err := step()
	if returned = true; !stop() {
		return status.Errorf(codes.DeadlineExceeded, "no answer within the attempt timeout of %v", timeout)
	}
	return err
}

// decide ends an attempt. If another follows, it waits and returns true.
// Otherwise it settles the stream.
func (s *stream) decide(r result, verdict driver.Verdict) (again bool) {
	d := s.call.finish(s.ctx, r, verdict)
	if d.Outcome == attempt.Retrying {
		s.call.Wait(s.ctx)
		return true
	}
	s.err = callError(s.ctx, d)
	s.committed.Store(true)
	if s.err != nil {
		s.end(s.err)
	}
	return false
}

// commit makes the caller's first read, on one attempt after another, until the
// stream is committed. It returns true if read succeeded, and false if the stream
// was empty, failed, or was committed before.
func (s *stream) commit(read func(*streamAttempt) error) (took bool) {
	if s.committed.Load() {
		return false
	}
	s.recvMu.Lock()
	defer s.recvMu.Unlock()
	for !s.committed.Load() {
		a := s.current.Load()
		var r result
		switch err := s.timed(a, func() error { return read(a) }); {
		case err == nil:
			s.decide(r, driver.ByPolicy)
			return true
		case err != io.EOF: //nolint:errorlint // gRPC ends a stream with this very value
			a.cancel()
			r = result{err: err, trailer: a.Trailer()}
		}
		// An empty stream is a success, and gives EOF again when it is read.
		if s.decide(r, driver.ByPolicy) {
			s.open()
		}
	}
	return false
}

// attemptFinished ends a stream whose attempt ended while nobody was reading, as
// when the caller cancels it. It needs recvMu until the stream is committed.
func (s *stream) attemptFinished(a *streamAttempt, err error) {
	if s.current.Load() != a {
		return
	}
	if !s.committed.Load() {
		s.decide(result{err: err}, driver.Final|driver.Local)
	}
	s.end(cmp.Or(s.err, err))
}

func (s *stream) end(err error) {
	s.ended.Do(func() {
		s.call.finished(err)
		s.cancel()
	})
}

func (s *stream) RecvMsg(m any) error {
	if s.commit(func(a *streamAttempt) error { return a.RecvMsg(m) }) {
		if !s.desc.ServerStreams {
			s.end(nil)
		}
		return nil
	}
	if s.err != nil {
		return s.err
	}
	err := s.current.Load().RecvMsg(m)
	switch {
	case err == io.EOF || err == nil && !s.desc.ServerStreams: //nolint:errorlint // as above
		s.end(nil)
	case err != nil:
		s.end(err)
		// An outer policy must not repeat an upload that may have been applied. A
		// server's stream stays unmarked, so that a loop can reconnect it.
		if st := statusIn(err); !s.desc.ServerStreams && st != nil && !isRefusal(st.Code()) && !s.call.repeatable() {
			return &failedCallError{s.call.markUnsafe(err), st}
		}
	}
	return err
}

// Header settles the stream too: another attempt's messages might not agree with
// the header that the caller has.
func (s *stream) Header() (metadata.MD, error) {
	s.commit(func(a *streamAttempt) error {
		if header, err := a.Header(); header != nil || err != nil {
			return err
		}
		return a.RecvMsg(new(emptypb.Empty)) // with no header, there is only a status
	})
	return s.current.Load().Header()
}

func (s *stream) SendMsg(m any) error {
	if s.committed.Load() {
		return s.current.Load().SendMsg(m)
	}
	s.sendMu.Lock()
	defer s.sendMu.Unlock()
	s.request = m
	if message, ok := m.(proto.Message); ok {
		s.request = proto.Clone(message) // the caller may reuse m before a retry
	}
	return s.current.Load().SendMsg(m)
}

func (s *stream) CloseSend() error {
	s.sendMu.Lock()
	defer s.sendMu.Unlock()
	s.sendClosed = true
	return s.current.Load().CloseSend()
}

func (s *stream) Trailer() metadata.MD { return s.current.Load().Trailer() }

// Context returns the attempt's only once no other can replace it, since it ends
// when the attempt fails.
func (s *stream) Context() context.Context {
	if s.committed.Load() {
		return s.current.Load().Context()
	}
	return s.ctx
}
