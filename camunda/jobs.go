package camunda

import (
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
}

// add returns a job to be run, or nil if the task was handed to one that is running. The task's slot goes with it.
func (js *jobs) add(s *session, t *topic, task *enginerest.Task) *job {
	js.mu.Lock()
	defer js.mu.Unlock()
	earlier := js.byID[task.ID]
	d := &delivery{Task: task, at: time.Now(), doubtful: earlier != nil}
	if earlier != nil && !earlier.finished {
		if earlier.pending != nil {
			s.free.give(1)
		}
		earlier.pending = d
		return nil
	}
	j := &job{session: s, topic: t, id: task.ID, pending: d}
	js.byID[task.ID] = j
	return j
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
