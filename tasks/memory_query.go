package tasks

import (
	"context"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/retry/retry/tasks/engine"
)

// applyStep is how many tasks Apply changes before it lets others have the lock.
const applyStep = 500

func (m *memory) List(ctx context.Context, q engine.Query) ([]engine.Record, error) {
	var recs []engine.Record
	err := m.locked(ctx, func() error {
		found := m.find(q, q.Limit)
		slices.SortFunc(found, func(a, b *entry) int { return q.Compare(a.times(), b.times()) })
		recs = make([]engine.Record, min(len(found), q.Limit))
		for i := range recs {
			recs[i] = found[i].record()
		}
		return nil
	})
	return recs, err
}

func (m *memory) Count(ctx context.Context, q engine.Query, by engine.Grouping) (map[string]int64, error) {
	counts := map[string]int64{}
	return counts, m.locked(ctx, func() error {
		m.prune()
		for name, k := range m.kinds {
			if q.Kind != "" && q.Kind != name {
				continue
			}
			if by == engine.Together {
				name = ""
			}
			if by != engine.ByErrorGroup && isByState(q) {
				counts[name] += k.size(q.States)
				continue
			}
			k.scan(q, math.MaxInt, func(e *entry) {
				if by == engine.ByErrorGroup {
					name = e.errorGroup()
				}
				counts[name]++
			})
		}
		return nil
	})
}

func (m *memory) Apply(ctx context.Context, action engine.Action, q engine.Query) (changed int64, err error) {
	var found []*entry
	if err := m.locked(ctx, func() error { found = m.find(q, math.MaxInt); return nil }); err != nil {
		return 0, err
	}
	matches := matcher(q)
	for step := range slices.Chunk(found, applyStep) {
		if err := m.locked(ctx, func() error {
			for _, e := range step {
				if _, kept := e.kind.byID.Get(e); kept && matches(e) && m.apply(action, e) {
					changed++
				}
			}
			return nil
		}); err != nil {
			return changed, err
		}
	}
	return changed, nil
}

// apply reports whether it changed the task.
func (m *memory) apply(action engine.Action, e *entry) bool {
	switch {
	case action == engine.Delete:
		m.remove(e)
		return true
	case e.key == tickKey:
		return false
	case action == engine.Cancel:
		return m.cancel(e) == nil
	case e.state == Waiting && (e.progress == nil || e.progress.attempts == 0 || !e.due.After(m.now())):
		return false
	default:
		return m.wake(e) == nil
	}
}

func (m *memory) Kinds(ctx context.Context) (map[string]engine.Kind, error) {
	kinds := map[string]engine.Kind{}
	return kinds, m.locked(ctx, func() error {
		for name, k := range m.kinds {
			kind := engine.Kind{Paused: k.paused, DownSince: k.downSince, DownSeen: k.downSeen, Total: k.total, Minutes: maps.Clone(k.minutes)}
			if next, ok := k.byState[Waiting].Min(); ok {
				kind.NextID, kind.NextDue = next.id, next.due
			}
			if kind.Paused || kind.NextID != 0 || len(kind.Minutes) > 0 || !kind.DownSince.IsZero() {
				kinds[name] = kind
			}
		}
		return nil
	})
}

// find returns at least the first limit tasks that match, in no order.
func (m *memory) find(q engine.Query, limit int) (found []*entry) {
	m.prune()
	for name, k := range m.kinds {
		if q.Kind == "" || q.Kind == name {
			k.scan(q, limit, func(e *entry) { found = append(found, e) })
		}
	}
	return found
}

// scan visits at least the first limit tasks that match, in no order.
func (k *kindIndex) scan(q engine.Query, limit int, visit func(*entry)) {
	matches := matcher(q)
	// walk follows an index from the pivot on, until it has enough or leaves the key.
	walk := func(from func(*entry, func(*entry) bool), pivot *entry, enough int) {
		from(pivot, func(e *entry) bool {
			if q.Key != "" && e.key != q.Key || q.ID != 0 && e.id != q.ID {
				return false
			}
			if matches(e) {
				visit(e)
				enough--
			}
			return enough > 0
		})
	}

	from := q.After
	if from.ID == 0 && !q.Ascending() {
		from = engine.Position{At: endOfTime, ID: math.MaxInt64}
	}
	switch {
	case q.ID != 0:
		walk(k.byID.Descend, &entry{id: q.ID}, 1)
	case q.Key != "" && len(q.States) == 0:
		walk(k.byKey.Descend, &entry{key: q.Key, id: from.ID}, limit)
	case q.Key != "" && q.Ascending():
		// Only the newest task with a key can be unfinished.
		if e := k.newest(q.Key); e != nil && matches(e) {
			visit(e)
		}
	case q.Key != "":
		walk(k.byKey.Descend, &entry{key: q.Key, id: math.MaxInt64}, math.MaxInt)
	case len(q.States) == 0:
		walk(k.byID.Descend, &entry{id: from.ID}, limit)
	case q.Ascending():
		walk(k.byState[q.States[0]].Ascend, &entry{id: from.ID, due: from.At}, limit)
	default:
		for _, state := range q.States {
			walk(k.byState[state].Descend, &entry{id: from.ID, progress: &progress{finished: from.At}}, limit)
		}
	}
}

// matcher tests all conditions of q but ID, Kind and Key, which pick the index.
func matcher(q engine.Query) func(*entry) bool {
	key, message := strings.ToLower(q.KeyContains), strings.ToLower(q.ErrorContains)
	after := engine.Record{ID: q.After.ID, DueAt: q.After.At, FinishedAt: q.After.At}
	return func(e *entry) bool {
		if len(q.States) > 0 && !slices.Contains(q.States, e.state) {
			return false
		}
		at := e.enqueued
		if len(q.States) > 0 && e.state.IsFinished() {
			at = e.progress.finished
		}
		return !at.Before(q.Since) && (q.Until.IsZero() || at.Before(q.Until)) &&
			(after.ID == 0 || q.Compare(e.times(), after) > 0) &&
			(key == "" || strings.Contains(strings.ToLower(e.key), key)) &&
			(message == "" || strings.Contains(strings.ToLower(e.lastError()), message)) &&
			(q.ErrorGroup == "" || e.errorGroup() == q.ErrorGroup)
	}
}

// isByState reports whether q has no conditions but Kind and States.
func isByState(q engine.Query) bool {
	return q.ID == 0 && q.Key+q.KeyContains+q.ErrorContains+q.ErrorGroup == "" && q.Since.IsZero() && q.Until.IsZero()
}
