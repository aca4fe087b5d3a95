package camunda

import (
	"log/slog"
	"sync"
	"time"

	"github.com/retry/retry/internal/enginerest"
)

// jobs keeps a task from running twice at once. A fetch can bring one that the worker is still busy with:
// its lock ran out, or it has just failed with no wait.
type jobs struct {
	mu   sync.Mutex
	byID map[string]*job
	// finished are kept until the next fetch begins, since the one under way may bring a stale copy of their task.
	finished []*job
}

// delivery is a task as one fetch brought it.
type delivery struct {
	*enginerest.Task
	at time.Time
	// doubtful is set if a report of an earlier attempt may have overtaken it.
	doubtful bool
	// lacksProperties is set if those must be read from the model.
	lacksProperties bool
}

// LogAttrs names the task for a log.
func (d *delivery) LogAttrs() []slog.Attr {
	attrs := []slog.Attr{slog.String("topic", d.Topic), slog.String("task", d.ID), slog.String("instance", d.ProcessInstanceID)}
	if d.BusinessKey != "" {
		attrs = append(attrs, slog.String("business_key", d.BusinessKey))
	}
	return attrs
}

// add returns a job to be run, or nil if the task was handed to one that is running.
func (js *jobs) add(s *session, t *topic, d *delivery) *job {
	js.mu.Lock()
	defer js.mu.Unlock()
	known := js.byID[d.ID]
	d.doubtful = known != nil
	if known != nil && !known.finished {
		known.pending = d
		return nil
	}
	j := &job{session: s, topic: t, id: d.ID, pending: d}
	js.byID[d.ID] = j
	return j
}

// has reports whether the worker is busy with a task, or was since the last fetch began.
func (js *jobs) has(id string) bool {
	js.mu.Lock()
	defer js.mu.Unlock()
	return js.byID[id] != nil
}

// next returns the job's latest delivery, or nil, which finishes it.
func (js *jobs) next(j *job) *delivery {
	js.mu.Lock()
	defer js.mu.Unlock()
	d := j.pending
	j.pending = nil
	if d == nil {
		j.finished = true
		js.finished = append(js.finished, j)
	}
	return d
}

func (js *jobs) forgetFinished() {
	js.mu.Lock()
	defer js.mu.Unlock()
	for _, j := range js.finished {
		if js.byID[j.id] == j {
			delete(js.byID, j.id)
		}
	}
	clear(js.finished)
	js.finished = js.finished[:0]
}
