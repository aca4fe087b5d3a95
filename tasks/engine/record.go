package engine

import (
	"encoding/json"
	"time"

	"github.com/retry/retry/attempt"
)

// State is where a task stands.
type State string

// A task is in one of the first five states. An engine never sees Finished.
const (
	Waiting   State = "waiting"
	Running   State = "running"
	Succeeded State = "succeeded"
	Failed    State = "failed"
	Canceled  State = "canceled"
	Finished  State = "finished"
)

// IsFinished reports whether a task in this state has come to an end.
func (s State) IsFinished() bool {
	return s == Succeeded || s == Failed || s == Canceled || s == Finished
}

// TickKey is the key of every task of a periodic kind.
const TickKey = "@periodic"

// Record is a task as an [Engine] keeps it. The fields down to Duplicate are
// those of tasks.Info, and are described there.
type Record struct {
	ID      int64
	Kind    string
	Key     string
	State   State
	Payload json.RawMessage // kept byte for byte, as is Result
	Result  json.RawMessage

	EnqueuedAt, DueAt, StartedAt, FinishedAt time.Time

	Attempts  int
	Errors    []Failure
	Outcome   attempt.Outcome
	Duplicate bool

	// ErrorGroup is the same for tasks whose last errors are alike. For a task
	// that was stored without one, it is the message of the last error.
	ErrorGroup  string
	TraceParent string          // of the span that enqueued it, in the W3C form
	Checkpoint  json.RawMessage // the policy's state
	Lost        bool            // the last attempt never reported back, and is not yet counted
	Suspect     bool            // it may have killed a process; see [Queue]

	// SupersededBy is the ID of a newer task with the same kind and key. The engine
	// must set it on a failed or canceled task when it deletes the newer one, and
	// may set it sooner.
	SupersededBy int64
}

// IsPeriodic reports whether the task is a tick of a periodic kind.
func (r *Record) IsPeriodic() bool { return r.Key == TickKey }

// Failure is the record of one failed attempt.
type Failure struct {
	Attempt int       `json:"attempt"`
	At      time.Time `json:"at"`
	Message string    `json:"message"`
	Stack   string    `json:"stack,omitempty"`
}

// History is how long an engine keeps a kind's totals by the minute.
const History = time.Hour

// Kind is what an [Engine] knows of one kind of task.
type Kind struct {
	Paused bool
	// DownSince is when the kind's dependency went down, as a node said at DownSeen.
	DownSince, DownSeen time.Time
	// NextID and NextDue belong to the waiting task that is due first, suspect or
	// not. They are zero if none waits.
	NextID  int64
	NextDue time.Time
	// Total is the sum of every [Result.Stats].
	Total Stats
	// Minutes has that sum for each minute of the last [History] in which there was
	// a result, by Unix time divided by 60. It may have older ones too.
	Minutes map[int64]Stats
}

// Stats counts attempts.
type Stats struct {
	Succeeded int64
	Failed    int64
	Busy      time.Duration // spent in those attempts
}

// Plus returns the sum of two totals.
func (s Stats) Plus(o Stats) Stats {
	return Stats{s.Succeeded + o.Succeeded, s.Failed + o.Failed, s.Busy + o.Busy}
}
