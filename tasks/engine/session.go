package engine

import (
	"context"
	"log/slog"
	"time"
)

// Node describes a scheduler to [Engine.Join].
type Node struct {
	// Kinds are those that it will claim. Tasks of other kinds must cost it nothing.
	Kinds []string
	// Retention has an entry for each finished state. The engine deletes the tasks
	// beyond it, of all kinds, for as long as the session lasts.
	Retention map[State]Retention
	// Logger takes the errors of the engine's work in the background.
	Logger *slog.Logger
	// Context is the parent of each [Claim.Context].
	Context context.Context

	// Alert tells the scheduler that a task in a queue may be due at a time. The
	// scheduler never polls: it claims from a queue at the earliest time given by
	// an alert or by the latest [Batch.Next].
	//
	// So the engine calls Alert, after the commit, whenever a task of one of Kinds
	// begins to wait or falls due sooner, and when a kind is resumed, whichever
	// process did it. That includes [Claim.Finish] and its Next. An engine that can
	// miss such a change polls for the first due time of each queue that is not
	// paused, and reports those.
	//
	// A needless alert costs at most one empty claim. Alert is quick, never calls
	// the engine, and may be called from any goroutine with any lock held.
	Alert func(queue Queue, due time.Time)
}

// Retention says which tasks in one finished state are kept.
type Retention struct {
	Age   time.Duration
	Count int
}

// Queue names the waiting tasks of one kind whose [Record.Suspect] is Suspect.
type Queue struct {
	Kind    string
	Suspect bool
}

// Session is one node's connection to an [Engine]. It works however busy the
// program keeps its own connections to the database. [Session.Claim] and
// [Claim.Finish] get no deadline, and must time out by themselves if the database
// hangs.
//
// While it lasts, it renews the leases of its claims. It also rescues the tasks
// of dead nodes: each waits again, due as before, with [Record.Lost] set and all
// else unchanged, or ends if it was canceled meanwhile.
type Session interface {
	// Claim makes due tasks Running, sets their StartedAt, and returns one batch
	// for each want, in order. From each queue it takes those that are due first,
	// and none that another node is taking. A paused kind gives a zero batch.
	//
	// Calls do not overlap, and name no queue twice. Claim makes one try, and the
	// scheduler tries again after an error. ctx outlasts the start of a shutdown,
	// so that no claim is cut off between its commit and its answer.
	Claim(ctx context.Context, wants []Want) ([]Batch, error)

	// Backlog counts by kind the waiting tasks that are due, also of kinds that the
	// node lacks. It must not hold up claims, results or leases.
	Backlog(ctx context.Context) (map[string]int64, error)

	// SetDown stores [Kind.DownSince], which may be zero, and sets [Kind.DownSeen]
	// to now. The latest call from any node counts.
	SetDown(ctx context.Context, kind string, since time.Time) error

	// Close saves totals, ends the work in the background and frees connections,
	// giving up when ctx ends. No other call is in progress or follows. A claim
	// that was not finished is left to be rescued.
	Close(ctx context.Context)
}

// Want asks for tasks from one queue.
type Want struct {
	Queue
	Limit int // at least 1
}

// Batch answers a [Want].
type Batch struct {
	Claims []Claim
	// Next is when the first task that is left in the queue falls due, or zero if
	// none is left. It is ignored if Claims has reached the limit. If a due task
	// could not be taken, as when its row is locked, Next is when to try again: a
	// time in the past makes the scheduler ask again at once.
	Next time.Time
}

// Claim is one node's lease on one run of a task. A later claim of the same
// task is a different one, even on the same node.
type Claim interface {
	// Record returns the task. If the stored task is damaged, it returns what can
	// be read, and an error with which the scheduler fails the task.
	Record() (Record, error)

	// Context ends with the cause [ErrCanceled] when the task is canceled, and with
	// [ErrLockLost] before another node could rescue it. If the lease may have run
	// out already when Context is called, the context has ended.
	Context() context.Context

	// Finish stores a result durably and ends the claim, whether or not Context has
	// ended. If the task has been rescued, it stores nothing and returns
	// [ErrLockLost]. Calls for different claims overlap, and may share a commit.
	//
	// After any other error the lease is still renewed, and the scheduler calls
	// Finish again with the same result. If the earlier call did commit, the later
	// one changes nothing, and returns nil or ErrLockLost.
	Finish(ctx context.Context, res Result) error
}

// Result is what an engine stores at the end of a claim.
type Result struct {
	// Record is the task with its new State, DueAt, Attempts, Errors, ErrorGroup,
	// Outcome, Result, Checkpoint, Lost and Suspect. Its state is not Running.
	// Attempts may be unchanged, as after a snooze, but a success adds exactly one.
	// The engine sets FinishedAt.
	Record Record
	// Next, if not nil, is inserted in the same step in which Record finishes.
	Next *Record
	// Stats is added to the kind's totals and to its current minute. Other
	// processes may see that a few seconds later, and a crash may lose it.
	Stats Stats
}
