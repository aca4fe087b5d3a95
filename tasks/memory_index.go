package tasks

import (
	"encoding/json"
	"math"
	"slices"
	"sort"
	"strings"
	"time"

	"github.com/tidwall/btree"

	"github.com/retry/retry/attempt"
	"github.com/retry/retry/tasks/engine"
)

// entry is a task in memory. What a task needs only once it has run is in
// progress, which keeps a large backlog small.
type entry struct {
	id            int64
	kind          *kindIndex
	key, payload  string
	state         State
	enqueued, due time.Time
	progress      *progress
}

type progress struct {
	traceParent        string
	started, finished  time.Time
	attempts           int
	errors             []engine.Failure
	errorGroup         string
	outcome            attempt.Outcome
	result, checkpoint json.RawMessage
	lost, suspect      bool
	supersededBy       int64
	claim              *memoryClaim // set while it runs
}

// record returns a copy that shares nothing which a user could change.
func (e *entry) record() engine.Record {
	rec := e.times()
	rec.Kind, rec.Key, rec.State, rec.Payload = e.kind.name, e.key, e.state, json.RawMessage(e.payload)
	if p := e.progress; p != nil {
		rec.Attempts, rec.Errors, rec.ErrorGroup, rec.Outcome = p.attempts, slices.Clone(p.errors), p.errorGroup, p.outcome
		rec.Result, rec.TraceParent, rec.Checkpoint = slices.Clone(p.result), p.traceParent, p.checkpoint
		rec.Lost, rec.Suspect, rec.SupersededBy = p.lost, p.suspect, p.supersededBy
	}
	return rec
}

// times returns the part of the record by which lists are ordered.
func (e *entry) times() engine.Record {
	rec := engine.Record{ID: e.id, EnqueuedAt: e.enqueued, DueAt: e.due}
	if e.progress != nil {
		rec.StartedAt, rec.FinishedAt = e.progress.started, e.progress.finished
	}
	return rec
}

func (e *entry) isSuspect() bool { return e.progress != nil && e.progress.suspect }

func (e *entry) lastError() string {
	if e.progress == nil || len(e.progress.errors) == 0 {
		return ""
	}
	return e.progress.errors[len(e.progress.errors)-1].Message
}

func (e *entry) errorGroup() string {
	if e.progress == nil {
		return ""
	}
	return e.progress.errorGroup
}

type index = btree.BTreeG[*entry]

func newIndex(less func(a, b *entry) bool) *index {
	return btree.NewBTreeGOptions(less, btree.Options{NoLocks: true})
}

func byID(a, b *entry) bool { return a.id < b.id }

func byKey(a, b *entry) bool {
	order := strings.Compare(a.key, b.key)
	return order < 0 || order == 0 && a.id < b.id
}

func byDue(a, b *entry) bool {
	order := a.due.Compare(b.due)
	return order < 0 || order == 0 && a.id < b.id
}

func byFinish(a, b *entry) bool {
	order := a.progress.finished.Compare(b.progress.finished)
	return order < 0 || order == 0 && a.id < b.id
}

// kindIndex holds the tasks of one kind, in every order in which they are asked for.
type kindIndex struct {
	name     string
	byID     *index
	byKey    *index // only those that have one
	byState  map[State]*index
	suspects *index // the waiting tasks that are suspects

	paused              bool
	downSince, downSeen time.Time
	total               engine.Stats
	minutes             map[int64]engine.Stats
	sessions            map[*memorySession]struct{} // of the nodes that run the kind

	// An insert looks its key up first. These spare that an allocation, and the
	// insert a second search.
	probe   entry
	lastKey btree.PathHint
}

func newKindIndex(name string) *kindIndex {
	k := &kindIndex{
		name: name, suspects: newIndex(byDue), minutes: map[int64]engine.Stats{}, sessions: map[*memorySession]struct{}{},
		byID: newIndex(byID), byKey: newIndex(byKey),
		byState: map[State]*index{Waiting: newIndex(byDue), Running: newIndex(byDue)},
	}
	for _, state := range finishedStates {
		k.byState[state] = newIndex(byFinish)
	}
	return k
}

func (k *kindIndex) add(e *entry) {
	k.byID.Load(e) // Load is quick for an entry that sorts last
	k.byState[e.state].Load(e)
	if e.key != "" {
		k.byKey.SetHint(e, &k.lastKey)
	}
}

func (k *kindIndex) remove(e *entry) {
	k.byID.Delete(e)
	k.byState[e.state].Delete(e)
	k.byKey.Delete(e)
}

// newest returns the task with the key that has the highest ID, or nil.
func (k *kindIndex) newest(key string) *entry {
	if key == "" {
		return nil
	}
	var found *entry
	k.probe.key, k.probe.id = key, math.MaxInt64
	k.byKey.DescendHint(&k.probe, func(e *entry) bool {
		if e.key == key {
			found = e
		}
		return false
	}, &k.lastKey)
	return found
}

// due counts the waiting tasks that are due.
func (k *kindIndex) due(now time.Time) int64 {
	waiting := k.byState[Waiting]
	return int64(sort.Search(waiting.Len(), func(i int) bool {
		e, _ := waiting.GetAt(i)
		return e.due.After(now)
	}))
}

// first returns the task that is due first in one of the kind's two queues, or nil.
func (k *kindIndex) first(suspect bool) (found *entry) {
	if suspect {
		found, _ = k.suspects.Min()
		return found
	}
	k.byState[Waiting].Scan(func(e *entry) bool {
		if !e.isSuspect() {
			found = e
		}
		return found == nil
	})
	return found
}

// size counts the tasks in some states, or in all if none is given.
func (k *kindIndex) size(states []State) (n int64) {
	if len(states) == 0 {
		return int64(k.byID.Len())
	}
	for _, state := range states {
		n += int64(k.byState[state].Len())
	}
	return n
}
