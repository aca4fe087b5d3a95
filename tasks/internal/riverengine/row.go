package riverengine

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/retry/retry/attempt"
	"github.com/retry/retry/tasks/engine"
)

// This file is the stored format of a task. Every later release must read it.

const (
	rowVersion = 1

	// kindPrefix makes any name of ours one that River accepts.
	kindPrefix = "task:"

	// isTask leaves out the jobs of any other River client. Spelled so, it is in no
	// index, and planners expect it to be true.
	isTask = `CASE WHEN kind LIKE '` + kindPrefix + `%' THEN 1 END IS NOT NULL`

	// A job's priority says whether it is a suspect, as River's index on it finds
	// those few among the rest.
	normalPriority  = 1
	suspectPriority = 2
)

func priorityOf(suspect bool) int {
	if suspect {
		return suspectPriority
	}
	return normalPriority
}

// storedArgs is the args column.
type storedArgs struct {
	Version int `json:"v"`
	// Payload is JSON inside a string, as PostgreSQL's jsonb would reorder its
	// keys, rewrite its numbers and refuse its \u0000.
	Payload string `json:"payload"`
}

// metadata is our part of the metadata column.
type metadata struct {
	Key          string   `json:"key,omitzero"`
	TraceParent  string   `json:"traceparent,omitzero"`
	Progress     progress `json:"progress,omitzero"`
	Result       string   `json:"result,omitzero"` // JSON inside a string, like a payload
	SupersededBy int64    `json:"superseded_by,omitzero"`
	// Lost is true or 1 if the last attempt is not yet counted, and else absent or null.
	Lost any `json:"lost,omitzero"`
}

// The keys of the metadata that are read or written on their own.
const (
	progressKey   = "progress"
	resultKey     = "result"
	lostKey       = "lost"
	supersededKey = "superseded_by"
	heartbeatKey  = "heartbeat"           // seconds since 1970; see lease.go
	cancelKey     = "cancel_attempted_at" // present if a running job is to end

	// keyColumn is spelled as in its indexes.
	keyColumn     = `(metadata ->> 'key')`
	notSuperseded = `metadata ->> '` + supersededKey + `' IS NULL`
	cancelAsked   = `metadata ->> '` + cancelKey + `' IS NOT NULL`
)

// progress is what failed attempts leave behind. A success adds nothing to it,
// which spares most tasks a write.
type progress struct {
	Attempts   int              `json:"attempts"`
	Errors     []engine.Failure `json:"errors,omitzero"`
	ErrorGroup string           `json:"group,omitzero"`
	Checkpoint json.RawMessage  `json:"checkpoint,omitzero"`
	Rejected   bool             `json:"rejected,omitzero"`
}

// errorGroup selects [engine.Record.ErrorGroup].
func (d *Dialect) errorGroup() string {
	return `coalesce(` + fmt.Sprintf(d.Progress, "group") + `, ` + d.LastError + `, '')`
}

func uniqueKey(rec *engine.Record) []byte {
	if rec.Key == "" {
		return nil
	}
	sum := sha256.Sum256([]byte(rec.Kind + "\x00" + rec.Key))
	return sum[:]
}

// storedTime rounds a due time to the milliseconds that SQLite keeps: up, so as
// never to be early, unless it has come already.
func storedTime(due, now time.Time) time.Time {
	if due.After(now) {
		due = due.Add(time.Millisecond - 1)
	}
	return due.Truncate(time.Millisecond)
}

func newMetadata(rec *engine.Record) []byte {
	encoded, _ := json.Marshal(metadata{Key: rec.Key, TraceParent: rec.TraceParent}) // strings always encode
	return encoded
}

// resultMetadata returns the keys of the metadata that a result sets.
func resultMetadata(rec *engine.Record) map[string]any {
	p := progress{rec.Attempts, rec.Errors, rec.ErrorGroup, rec.Checkpoint, rec.Outcome == attempt.Rejected}
	if rec.State == engine.Succeeded {
		p.Attempts--
	}
	keys := map[string]any{progressKey: p, lostKey: nil, resultKey: nil}
	if rec.Lost {
		keys[lostKey] = true
	}
	if len(rec.Result) > 0 {
		keys[resultKey] = string(rec.Result)
	}
	return keys
}

// metadataWith returns r's metadata with some keys set, or removed if they are nil.
// It keeps keys that it does not know, which a later release may have written.
func (r *row) metadataWith(keys map[string]any) (string, error) {
	var stored map[string]json.RawMessage
	_ = json.Unmarshal([]byte(r.metadata), &stored) // what is not an object has no keys to keep
	all := map[string]any{}
	for key, value := range stored {
		all[key] = value
	}
	delete(all, heartbeatKey)
	for key, value := range keys {
		if all[key] = value; value == nil {
			delete(all, key)
		}
	}
	encoded, err := json.Marshal(all)
	return string(encoded), err
}

func (r *row) queue() engine.Queue {
	return engine.Queue{Kind: strings.TrimPrefix(r.kind, kindPrefix), Suspect: r.priority == suspectPriority}
}

// decode reads as much of a job as it can, and says if that is not all.
func (r *row) decode() (engine.Record, error) {
	var (
		a    storedArgs
		meta metadata
	)
	err := json.Unmarshal([]byte(r.args), &a)
	if r.metadata != "{}" {
		err = errors.Join(err, json.Unmarshal([]byte(r.metadata), &meta))
	}
	if a.Version != rowVersion {
		err = fmt.Errorf("it has version %d, and this release reads version %d", a.Version, rowVersion)
	}
	if err != nil {
		err = fmt.Errorf("tasks: the stored task cannot be read: %w", err)
	}

	queue, p := r.queue(), meta.Progress
	rec := engine.Record{
		ID: r.id, Kind: queue.Kind, Key: meta.Key, State: engine.Waiting, Payload: rawJSON(a.Payload), Result: rawJSON(meta.Result),
		EnqueuedAt: timeOf(r.created), DueAt: timeOf(r.due), StartedAt: timeOf(r.started), FinishedAt: timeOf(r.finished),
		Attempts: p.Attempts, Errors: p.Errors, Checkpoint: p.Checkpoint,
		TraceParent: meta.TraceParent, Lost: meta.Lost != nil, Suspect: queue.Suspect, SupersededBy: meta.SupersededBy,
	}
	if len(p.Errors) > 0 {
		rec.ErrorGroup = p.Errors[len(p.Errors)-1].Message
	}
	rec.ErrorGroup = cmp.Or(p.ErrorGroup, rec.ErrorGroup)
	switch r.state {
	case riverStates[engine.Running]:
		rec.State = engine.Running
	case riverStates[engine.Succeeded]:
		rec.State, rec.Outcome = engine.Succeeded, attempt.Succeeded
		rec.Attempts++
	case riverStates[engine.Canceled]:
		rec.State, rec.Outcome = engine.Canceled, attempt.Canceled
	case riverStates[engine.Failed]:
		rec.State, rec.Outcome = engine.Failed, attempt.Exhausted
		if p.Rejected {
			rec.Outcome = attempt.Rejected
		}
	}
	return rec, err
}

func rawJSON(text string) json.RawMessage {
	if text == "" {
		return nil
	}
	return json.RawMessage(text)
}

// describe is decode for showing a task: a damaged one is listed, with the
// damage as its last error.
func (r *row) describe() engine.Record {
	rec, err := r.decode()
	if err != nil && rec.State != engine.Failed {
		rec.Errors = append(rec.Errors, engine.Failure{Attempt: rec.Attempts, At: rec.StartedAt, Message: err.Error()})
	}
	return rec
}
