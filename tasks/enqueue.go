package tasks

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/retry/retry/tasks/engine"
	"github.com/retry/retry/tasks/internal/payload"
)

const (
	// MaxPayload is the size in bytes of the largest request or result, as JSON.
	MaxPayload = 1 << 20
	// MaxKey is the size in bytes of the longest key.
	MaxKey = 1 << 10
)

// endOfTime is the latest due time: databases and JSON stop at the year 9999.
var endOfTime = time.Date(9999, time.January, 1, 0, 0, 0, 0, time.UTC)

// Enqueuer adds tasks of one kind. A [Task] is one, and [Task.In] returns one.
//
// When a method returns nil the task is stored, or else [Info.Duplicate] is set
// and the result describes the unfinished task that holds the key.
type Enqueuer[T any] struct {
	sched *Scheduler
	kind  *kind
	into  Inserter
}

// Enqueue adds a task that is due now.
func (e Enqueuer[T]) Enqueue(ctx context.Context, req T) (Info, error) {
	return e.EnqueueAt(ctx, req, time.Time{})
}

// EnqueueAfter adds a task that is due when d has passed.
func (e Enqueuer[T]) EnqueueAfter(ctx context.Context, req T, d time.Duration) (Info, error) {
	return e.EnqueueAt(ctx, req, e.sched.clock.Now().Add(d))
}

// EnqueueAt adds a task that is due at a time. One in the past means now.
func (e Enqueuer[T]) EnqueueAt(ctx context.Context, req T, at time.Time) (Info, error) {
	rec, err := e.record(ctx, req, e.sched.clock.Now(), at)
	if err != nil {
		return Info{}, err
	}
	recs, err := e.into.Insert(ctx, []engine.Record{rec})
	if err != nil {
		return Info{}, err
	}
	return infoOf(recs[0]), nil
}

// EnqueueMany adds all of the tasks, due now, or none of them. The results are
// in the order of reqs. Of several requests with one key, the first counts.
func (e Enqueuer[T]) EnqueueMany(ctx context.Context, reqs []T) ([]Info, error) {
	now := e.sched.clock.Now()
	recs := make([]engine.Record, len(reqs))
	for i, req := range reqs {
		var err error
		if recs[i], err = e.record(ctx, req, now, now); err != nil {
			return nil, fmt.Errorf("%w (request %d)", err, i)
		}
	}
	recs, err := e.into.Insert(ctx, recs)
	if err != nil {
		return nil, err
	}
	return infos(recs), nil
}

func (e Enqueuer[T]) record(ctx context.Context, req T, now, at time.Time) (engine.Record, error) {
	if at.After(endOfTime) {
		return engine.Record{}, invalidf("the due time %v is after %s", at, endOfTime.Format(time.DateOnly))
	}
	data, err := payload.Encode(&req)
	if err != nil {
		return engine.Record{}, invalidf("the request does not encode: %w", err)
	}
	if err := checkSize("request", data); err != nil {
		return engine.Record{}, err
	}
	key := keyOf(&req)
	if key == tickKey {
		return engine.Record{}, invalidf("the key %q is reserved", key)
	}
	if err := checkText("key", key); err != nil {
		return engine.Record{}, err
	}
	if key == "" && e.kind.keyByContent {
		sum := sha256.Sum256(data)
		key = hex.EncodeToString(sum[:])
	}
	return engine.Record{
		Kind: e.kind.name, Key: key, State: Waiting, Payload: data, EnqueuedAt: now, DueAt: later(now, at),
		TraceParent: traceParent(ctx),
	}, nil
}

// keyOf finds a Key method with either kind of receiver.
func keyOf[T any](req *T) string {
	type keyer interface{ Key() string }
	if k, ok := any(req).(keyer); ok {
		return k.Key()
	}
	if k, ok := any(*req).(keyer); ok {
		return k.Key()
	}
	return ""
}

func checkSize(what string, data []byte) error {
	if len(data) > MaxPayload {
		return invalidf("the %s is %d bytes of JSON, over the limit of 1 MiB; store it elsewhere and pass a reference", what, len(data))
	}
	return nil
}

// checkText refuses what some engine could not store or look up unchanged.
func checkText(what, text string) error { return checkTextUpTo(MaxKey, what, text) }

func checkTextUpTo(limit int, what, text string) error {
	if len(text) > limit {
		return invalidf("the %s is %d bytes long, over the limit of %d", what, len(text), limit)
	}
	if !utf8.ValidString(text) || strings.ContainsRune(text, 0) {
		return invalidf("the %s %q must be UTF-8 without NUL bytes", what, text)
	}
	return nil
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}
