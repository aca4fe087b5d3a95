package tasks

import (
	"encoding/json"
	"time"

	"github.com/retry/retry/attempt"
)

// State is where a task stands.
type State string

// A task is in one of the first five states.
const (
	Waiting   State = "waiting" // for its first attempt, or for a retry
	Running   State = "running"
	Succeeded State = "succeeded"
	Failed    State = "failed" // its policy gave up
	Canceled  State = "canceled"

	// Finished stands in a [Filter] for Succeeded, Failed and Canceled together.
	Finished State = "finished"
)

// IsFinished reports whether a task in this state has come to an end.
func (s State) IsFinished() bool {
	return s == Succeeded || s == Failed || s == Canceled || s == Finished
}

// Info is a snapshot of one task.
type Info struct {
	ID      int64
	Kind    string
	Key     string // empty if the request had none
	State   State
	Payload json.RawMessage // the request

	EnqueuedAt time.Time
	DueAt      time.Time // of the next attempt, or else of the last
	StartedAt  time.Time // of the last attempt; zero before the first
	FinishedAt time.Time // zero until it has finished

	// Attempts counts the attempts that have ended, but none that a shutdown
	// interrupted.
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

// Stats are running totals for one kind. They count attempts on all nodes, and
// outlast the tasks themselves.
type Stats struct {
	Succeeded int64
	Failed    int64
	Busy      time.Duration // spent in those attempts
}

// Plus returns the sum of two totals.
func (s Stats) Plus(o Stats) Stats {
	return Stats{s.Succeeded + o.Succeeded, s.Failed + o.Failed, s.Busy + o.Busy}
}

// MeanDuration is how long an attempt takes, or zero before the first.
func (s Stats) MeanDuration() time.Duration {
	return s.Busy / time.Duration(max(s.Succeeded+s.Failed, 1))
}
