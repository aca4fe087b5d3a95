package camunda_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"path"
	"sync"
	"time"

	"github.com/retry/retry/camunda"
)

// virtualEngine keeps external tasks in memory, for tests that take hours of virtual time. Like a real
// engine, it offers the oldest available tasks first.
type virtualEngine struct {
	// latency is how long each request takes.
	latency time.Duration

	mu       sync.Mutex
	tasks    []*virtualTask
	byID     map[string]*virtualTask
	requests map[string]int // by the last element of the path
}

type virtualTask struct {
	ID       string `json:"id"`
	Topic    string `json:"topicName"`
	WorkerID string `json:"workerId"`
	Retries  *int   `json:"retries"`

	message            string
	fetched, lockUntil time.Time
	completed          bool
}

func (t *virtualTask) hasIncident() bool { return t.Retries != nil && *t.Retries == 0 }
func (t *virtualTask) isLocked() bool    { return !t.completed && time.Now().Before(t.lockUntil) }
func (t *virtualTask) isCompleted() bool { return t.completed }

func newVirtualEngine(latency time.Duration) *virtualEngine {
	return &virtualEngine{latency: latency, byID: map[string]*virtualTask{}, requests: map[string]int{}}
}

func (e *virtualEngine) add(topic string, n int) {
	e.mu.Lock()
	defer e.mu.Unlock()
	for range n {
		task := &virtualTask{ID: fmt.Sprint(len(e.tasks)), Topic: topic}
		e.tasks, e.byID[task.ID] = append(e.tasks, task), task
	}
}

func (e *virtualEngine) count(topic string, matches func(*virtualTask) bool) (n int) {
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, task := range e.tasks {
		if task.Topic == topic && matches(task) {
			n++
		}
	}
	return n
}

func (e *virtualEngine) task(id string) virtualTask {
	e.mu.Lock()
	defer e.mu.Unlock()
	return *e.byID[id]
}

func (e *virtualEngine) seen(action string) int {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.requests[action]
}

func (e *virtualEngine) worker(options ...camunda.Option) *camunda.Worker {
	return must(camunda.NewWorker(nowhere, append([]camunda.Option{new(logBook).option(), stub(e.RoundTrip).option()}, options...)...))
}

type milliseconds int64

func (m milliseconds) duration() time.Duration { return time.Duration(m) * time.Millisecond }

type virtualRequest struct {
	WorkerID, ErrorMessage                          string
	MaxTasks, Retries                               int
	AsyncResponseTimeout, RetryTimeout, NewDuration milliseconds
	Topics                                          []struct {
		TopicName    string
		LockDuration milliseconds
	}
}

func (e *virtualEngine) RoundTrip(r *http.Request) (*http.Response, error) {
	var request virtualRequest
	if r.Body != nil {
		if err := json.NewDecoder(r.Body).Decode(&request); err != nil {
			return nil, err
		}
	}
	time.Sleep(e.latency / 2)
	defer time.Sleep(e.latency / 2)
	e.mu.Lock()
	defer e.mu.Unlock()
	dir, action := path.Split(r.URL.Path)
	e.requests[action]++
	if action == "fetchAndLock" {
		return respond(http.StatusOK, string(must(json.Marshal(e.poll(request)))))
	}
	if task := e.byID[action]; task != nil {
		return respond(http.StatusOK, string(must(json.Marshal(task))))
	}
	switch task := e.byID[path.Base(dir)]; action {
	case "complete":
		task.completed = true
	case "failure":
		task.Retries, task.message, task.lockUntil = &request.Retries, request.ErrorMessage, time.Now().Add(request.RetryTimeout.duration())
	case "extendLock":
		task.lockUntil = time.Now().Add(request.NewDuration.duration())
	case "unlock":
		task.WorkerID, task.lockUntil = "", time.Time{}
	default:
		return respond(http.StatusNotFound, "")
	}
	return respond(http.StatusNoContent, "")
}

// poll looks for tasks as it begins and as it ends.
func (e *virtualEngine) poll(request virtualRequest) []*virtualTask {
	if tasks := e.lock(request); len(tasks) > 0 {
		return tasks
	}
	e.mu.Unlock()
	time.Sleep(request.AsyncResponseTimeout.duration())
	e.mu.Lock()
	return e.lock(request)
}

func (e *virtualEngine) lock(request virtualRequest) []*virtualTask {
	locked, now := []*virtualTask{}, time.Now()
	for _, task := range e.tasks {
		if len(locked) == request.MaxTasks {
			break
		}
		for _, topic := range request.Topics {
			if !task.completed && task.Topic == topic.TopicName && !task.hasIncident() && !now.Before(task.lockUntil) {
				task.WorkerID, task.fetched, task.lockUntil = request.WorkerID, now, now.Add(topic.LockDuration.duration())
				locked = append(locked, task)
			}
		}
	}
	return locked
}
