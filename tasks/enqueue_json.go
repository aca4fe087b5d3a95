package tasks

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/retry/retry/tasks/engine"
	"github.com/retry/retry/tasks/internal/payload"
)

// EnqueueJSON adds a task of a registered kind, due now, from the JSON of its
// request. Text that does not fit the request type, or has fields that the type
// lacks, gives [ErrInvalid] with the line and column of the mistake.
func (s *Scheduler) EnqueueJSON(ctx context.Context, kind string, request []byte) (Info, error) {
	rec, err := s.parse(ctx, kind, request)
	if err != nil {
		return Info{}, err
	}
	recs, err := s.engine.Insert(ctx, []engine.Record{rec})
	if err != nil {
		return Info{}, err
	}
	return infoOf(recs[0]), nil
}

// EnqueueJSONOnce is [Scheduler.EnqueueJSON] for a form, which may be submitted
// twice. A request without a key of its own gets formKey.
//
// A finished task holds its key too: the result is the newest task with the key,
// marked [Info.Duplicate]. To run such a request again, pass the ID of that
// finished task as repeat, which is otherwise 0.
func (s *Scheduler) EnqueueJSONOnce(ctx context.Context, kind string, request []byte, formKey string, repeat int64) (Info, error) {
	if formKey == "" || formKey == tickKey {
		return Info{}, invalidf("the form's key cannot be %q", formKey)
	}
	rec, err := s.parse(ctx, kind, request)
	if err = cmp.Or(err, checkText("form's key", formKey)); err != nil {
		return Info{}, err
	}
	rec.Key = cmp.Or(rec.Key, formKey)
	for {
		newest, err := s.first(ctx, engine.Query{Kind: kind, Key: rec.Key})
		if err != nil {
			return Info{}, err
		}
		if newest.ID != 0 && (newest.ID != repeat || !newest.State.IsFinished()) {
			newest.Duplicate = true
			return infoOf(newest), nil
		}
		switch stored, err := s.engine.Replace(ctx, rec, &newest.ID); {
		case err == nil:
			return infoOf(stored), nil
		case !errors.Is(err, ErrConflict) && !errors.Is(err, ErrRunning):
			return Info{}, err
		}
		// Another task has just taken the key, and the next look finds it.
	}
}

func (s *Scheduler) parse(ctx context.Context, kind string, request []byte) (engine.Record, error) {
	switch k := s.kind(kind); {
	case k == nil:
		return engine.Record{}, fmt.Errorf("%w: the kind %q is not registered", ErrNotFound, kind)
	case k.parse == nil:
		return engine.Record{}, invalidf("the kind %q is periodic, and takes no request", kind)
	default:
		return k.parse(ctx, request)
	}
}

func (e Enqueuer[T]) parse(ctx context.Context, request []byte) (engine.Record, error) {
	if err := checkSize("request", request); err != nil {
		return engine.Record{}, err
	}
	req, err := payload.Parse[T](request)
	if err != nil {
		return engine.Record{}, invalidf("%w", err)
	}
	return e.record(ctx, req, e.sched.clock.Now(), time.Time{})
}
