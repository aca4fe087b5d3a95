package tasks

import (
	"encoding/json"
	"time"

	"github.com/retry/retry/attempt"
	"github.com/retry/retry/tasks/engine"
)

// State is where a task stands: [Waiting], [Running], [Succeeded], [Failed] or
// [Canceled]. It is a string type whose values are those names in lower case.
// Its method IsFinished() bool is true for the last three, and for [Finished].
type State = engine.State

// A task is in one of the first five states.
const (
	Waiting   State = engine.Waiting // for its first attempt, or for a retry
	Running   State = engine.Running
	Succeeded State = engine.Succeeded
	Failed    State = engine.Failed // its policy gave up
	Canceled  State = engine.Canceled

	// Finished stands in a [Filter] for Succeeded, Failed and Canceled together.
	Finished State = engine.Finished
)

var (
	allStates      = []State{Waiting, Running, Succeeded, Failed, Canceled}
	finishedStates = []State{Succeeded, Failed, Canceled}
)

// Info is a snapshot of one task.
type Info struct {
	ID      int64
	Kind    string
	Key     string // empty if the request had none
	State   State
	Payload json.RawMessage // the request
	Result  json.RawMessage // given to [SetResult] in the attempt that succeeded, or nil

	EnqueuedAt time.Time
	DueAt      time.Time // of the next attempt, or else of the last
	StartedAt  time.Time // of the last attempt; zero before the first
	FinishedAt time.Time // zero until it has finished

	// Attempts counts the attempts that have ended, but none that was snoozed or
	// that a shutdown interrupted.
	Attempts int
	// Errors holds the first failure and the latest nine, oldest first.
	Errors []Failure
	// Outcome is zero until the task has finished. For a failed task it tells
	// [attempt.Exhausted] from [attempt.Rejected].
	Outcome attempt.Outcome

	// Duplicate is set by an enqueue that stored nothing, because this
	// unfinished task holds the request's key.
	Duplicate bool
}

// IsPeriodic reports whether the task is a tick of a [Periodic] kind.
func (i Info) IsPeriodic() bool { return i.Key == tickKey }

// Failure is the record of one failed attempt. URLs in its text have lost their
// user info and query, where secrets tend to be.
type Failure struct {
	Attempt int       `json:"attempt"`
	At      time.Time `json:"at"` // when the attempt began
	Message string    `json:"message"`
	Stack   string    `json:"stack,omitempty"` // set for a panic
}

func infoOf(rec engine.Record) Info {
	info := Info{
		ID: rec.ID, Kind: rec.Kind, Key: rec.Key, State: rec.State, Payload: rec.Payload, Result: rec.Result,
		EnqueuedAt: rec.EnqueuedAt, DueAt: rec.DueAt, StartedAt: rec.StartedAt, FinishedAt: rec.FinishedAt,
		Attempts: rec.Attempts, Outcome: rec.Outcome, Duplicate: rec.Duplicate,
	}
	for _, failure := range rec.Errors {
		info.Errors = append(info.Errors, Failure(failure))
	}
	return info
}

func infos(recs []engine.Record) []Info {
	out := make([]Info, len(recs))
	for i := range recs {
		out[i] = infoOf(recs[i])
	}
	return out
}
