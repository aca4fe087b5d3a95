package riverengine

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/riverqueue/river"
	"github.com/riverqueue/river/rivertype"

	"github.com/retry/retry/attempt"
	"github.com/retry/retry/tasks"
)

// This file is the stored format of a task. Every later release must read it.

const (
	rowVersion = 1

	// kindPrefix makes any name of ours one that River accepts.
	kindPrefix = "task:"

	// unfinishedStates is River's bit mask of the states in which a job holds its
	// unique key: available, pending, retryable, running and scheduled.
	unfinishedStates = 0b1111_0001
)

// args is the args column.
type args struct {
	Version int `json:"v"`
	// Payload is JSON inside a string, as PostgreSQL's jsonb would reorder its
	// keys, rewrite its numbers and refuse its \u0000.
	Payload string `json:"payload"`
}

// jobArgs is what River knows a task by.
type jobArgs struct {
	args

	kind string        // when inserting or adding a worker
	rec  *tasks.Record // when inserting
}

func (a jobArgs) Kind() string { return kindPrefix + a.kind }

// UnmarshalJSON leaves reading to decode. If River met the error, it would retry
// a damaged job by a policy of its own.
func (*jobArgs) UnmarshalJSON([]byte) error { return nil }

// metadata is our part of the metadata column.
type metadata struct {
	Key         string   `json:"key,omitzero"`
	TraceParent string   `json:"traceparent,omitzero"`
	Progress    progress `json:"progress,omitzero"`
	// Lost is true, or 1 in SQLite, from a rescue until the next result.
	Lost any `json:"lost,omitzero"`
}

// The keys of the metadata that are written on their own.
const (
	progressKey  = "progress"
	lostKey      = "lost"
	heartbeatKey = "heartbeat"
)

// progress is what failed attempts leave behind. A success adds nothing to it,
// which spares most tasks a write.
type progress struct {
	Attempts   int             `json:"attempts"`
	Errors     []tasks.Failure `json:"errors,omitzero"`
	Checkpoint json.RawMessage `json:"checkpoint,omitzero"`
	Rejected   bool            `json:"rejected,omitzero"`
}

func progressOf(rec *tasks.Record) progress {
	return progress{rec.Attempts, rec.Errors, rec.Checkpoint, rec.Outcome == attempt.Rejected}
}

var riverStates = map[tasks.State]rivertype.JobState{
	tasks.Waiting:   rivertype.JobStateAvailable,
	tasks.Running:   rivertype.JobStateRunning,
	tasks.Succeeded: rivertype.JobStateCompleted,
	tasks.Failed:    rivertype.JobStateDiscarded,
	tasks.Canceled:  rivertype.JobStateCancelled,
}

// storedTime rounds a due time to the milliseconds that SQLite keeps: up, so as
// never to be early, unless it has come already.
func storedTime(due, now time.Time) time.Time {
	if due.After(now) {
		due = due.Add(time.Millisecond - 1)
	}
	return due.Truncate(time.Millisecond)
}

func insertParams(rec *tasks.Record) river.InsertManyParams {
	return river.InsertManyParams{Args: jobArgs{args{rowVersion, string(rec.Payload)}, rec.Kind, rec}}
}

// beforeInsert fills in a job from its record.
func beforeInsert(_ context.Context, job *rivertype.JobInsertParams) error {
	a, ok := job.Args.(jobArgs)
	if !ok {
		return errors.New("a job that is not a task cannot be inserted among tasks")
	}
	// The job is available at once, and fetched when due. As a scheduled one it
	// would wait for the leader, who looks every five seconds.
	job.CreatedAt, job.ScheduledAt = &a.rec.EnqueuedAt, new(storedTime(a.rec.DueAt, a.rec.EnqueuedAt))
	job.MaxAttempts = math.MaxInt16

	if a.rec.Key != "" {
		sum := sha256.Sum256([]byte(a.rec.Kind + "\x00" + a.rec.Key))
		job.UniqueKey, job.UniqueStates = sum[:], unfinishedStates
	}
	var err error
	job.Metadata, err = json.Marshal(metadata{Key: a.rec.Key, TraceParent: a.rec.TraceParent})
	return err
}

// decode reads as much of a job as it can, and says if that is not all.
func decode(job *rivertype.JobRow) (tasks.Record, error) {
	var (
		a    args
		meta metadata
	)
	err := errors.Join(json.Unmarshal(job.EncodedArgs, &a), json.Unmarshal(job.Metadata, &meta))
	if a.Version != rowVersion {
		err = fmt.Errorf("it has version %d, and this release reads version %d", a.Version, rowVersion)
	}
	if err != nil {
		err = fmt.Errorf("tasks: the stored task cannot be read: %w", err)
	}

	rec := tasks.Record{
		Info: tasks.Info{
			ID: job.ID, Kind: strings.TrimPrefix(job.Kind, kindPrefix), Key: meta.Key, State: tasks.Waiting,
			EnqueuedAt: job.CreatedAt, DueAt: job.ScheduledAt,
			Attempts: meta.Progress.Attempts, Errors: meta.Progress.Errors,
		},
		TraceParent: meta.TraceParent, Checkpoint: meta.Progress.Checkpoint, Lost: meta.Lost != nil,
	}
	if a.Payload != "" {
		rec.Payload = json.RawMessage(a.Payload)
	}
	if job.AttemptedAt != nil {
		rec.StartedAt = *job.AttemptedAt
	}
	if job.FinalizedAt != nil {
		rec.FinishedAt = *job.FinalizedAt
	}
	switch job.State {
	case rivertype.JobStateRunning:
		rec.State = tasks.Running
	case rivertype.JobStateCompleted:
		rec.State, rec.Outcome = tasks.Succeeded, attempt.Succeeded
		rec.Attempts++
	case rivertype.JobStateCancelled:
		rec.State, rec.Outcome = tasks.Canceled, attempt.Canceled
	case rivertype.JobStateDiscarded:
		rec.State, rec.Outcome = tasks.Failed, attempt.Exhausted
		if meta.Progress.Rejected {
			rec.Outcome = attempt.Rejected
		}
	default:
	}
	return rec, err
}

// describe is decode for showing a task: a damaged one is listed, with the
// damage as its last error.
func describe(job *rivertype.JobRow) tasks.Record {
	rec, err := decode(job)
	if err != nil && rec.State != tasks.Failed {
		rec.Errors = append(rec.Errors, damage(rec, err))
	}
	return rec
}

func damage(rec tasks.Record, err error) tasks.Failure {
	return tasks.Failure{Attempt: rec.Attempts, At: rec.StartedAt, Message: err.Error()}
}
