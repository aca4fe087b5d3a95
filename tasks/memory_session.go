package tasks

import (
	"context"
	"maps"
	"time"

	"github.com/retry/retry/tasks/engine"
)

// memorySession needs no leases, as the engine dies with the process of its nodes.
type memorySession struct {
	*memory

	node   engine.Node
	claims map[*entry]*memoryClaim
}

type memoryClaim struct {
	session  *memorySession
	entry    *entry
	rec      engine.Record
	ctx      context.Context
	cancel   context.CancelCauseFunc
	canceled bool
}

func (m *memory) Join(ctx context.Context, node engine.Node) (engine.Session, error) {
	s := &memorySession{m, node, map[*entry]*memoryClaim{}}
	return s, m.locked(ctx, func() error {
		m.retention = node.Retention
		for _, name := range node.Kinds {
			k := m.kind(name)
			k.sessions[s] = struct{}{}
			k.alertAll()
		}
		return nil
	})
}

func (s *memorySession) Claim(ctx context.Context, wants []engine.Want) ([]engine.Batch, error) {
	batches := make([]engine.Batch, len(wants))
	return batches, s.locked(ctx, func() error {
		now := s.now()
		for i, want := range wants {
			k, batch := s.kind(want.Kind), &batches[i]
			for !k.paused && len(batch.Claims) < want.Limit {
				e := k.first(want.Suspect)
				if e == nil {
					break
				}
				if e.due.After(now) {
					batch.Next = e.due
					break
				}
				batch.Claims = append(batch.Claims, s.claim(e, now))
			}
		}
		return nil
	})
}

func (s *memorySession) claim(e *entry, now time.Time) *memoryClaim {
	s.move(e, Running, e.due)
	e.progress.started = now
	c := &memoryClaim{session: s, entry: e, rec: e.record()}
	c.ctx, c.cancel = context.WithCancelCause(s.node.Context)
	e.progress.claim, s.claims[e] = c, c
	return c
}

func (s *memorySession) Backlog(ctx context.Context) (map[string]int64, error) {
	counts := map[string]int64{}
	return counts, s.locked(ctx, func() error {
		for name, k := range s.kinds {
			if k.byState[Waiting].Len() > 0 {
				counts[name] = k.due(s.now())
			}
		}
		return nil
	})
}

func (s *memorySession) SetDown(ctx context.Context, kind string, since time.Time) error {
	return s.locked(ctx, func() error {
		k := s.kind(kind)
		k.downSince, k.downSeen = since, s.now()
		return nil
	})
}

func (s *memorySession) Close(context.Context) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, name := range s.node.Kinds {
		delete(s.kinds[name].sessions, s)
	}
	for e, c := range s.claims {
		c.cancel(ErrLockLost)
		e.progress.lost = true
		c.end(Waiting, e.due)
	}
}

func (c *memoryClaim) Record() (engine.Record, error) { return c.rec, nil }

func (c *memoryClaim) Context() context.Context { return c.ctx }

func (c *memoryClaim) Finish(ctx context.Context, res engine.Result) error {
	m := c.session.memory
	return m.locked(ctx, func() error {
		rec, p := &res.Record, c.entry.progress
		if p.claim != c {
			return ErrLockLost
		}
		p.attempts, p.errors, p.errorGroup, p.outcome = rec.Attempts, rec.Errors, rec.ErrorGroup, rec.Outcome
		p.result, p.checkpoint, p.lost, p.suspect = rec.Result, rec.Checkpoint, rec.Lost, rec.Suspect
		c.entry.kind.count(res.Stats, m.now())
		c.end(rec.State, rec.DueAt)
		if res.Next != nil {
			m.insert(new(*res.Next))
		}
		return nil
	})
}

// end needs the engine's lock.
func (c *memoryClaim) end(state State, due time.Time) {
	c.cancel(nil)
	c.entry.progress.claim = nil
	delete(c.session.claims, c.entry)
	if state == Waiting && c.canceled {
		state = Canceled
	}
	c.session.move(c.entry, state, due)
}

// count adds to the totals, and to those of the current minute.
func (k *kindIndex) count(stats engine.Stats, now time.Time) {
	minute := now.Unix() / 60
	if _, ok := k.minutes[minute]; !ok {
		maps.DeleteFunc(k.minutes, func(old int64, _ engine.Stats) bool { return minute-old > int64(engine.History/time.Minute) })
	}
	k.total, k.minutes[minute] = k.total.Plus(stats), k.minutes[minute].Plus(stats)
}

// alert tells the nodes that have e's kind of a waiting task.
func (k *kindIndex) alert(e *entry) {
	if k.paused {
		return
	}
	for s := range k.sessions {
		s.node.Alert(engine.Queue{Kind: k.name, Suspect: e.isSuspect()}, e.due)
	}
}

func (k *kindIndex) alertAll() {
	for _, suspect := range []bool{false, true} {
		if e := k.first(suspect); e != nil {
			k.alert(e)
		}
	}
}
