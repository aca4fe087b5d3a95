package riverengine

import (
	"context"
	"encoding/json"
	"slices"
	"time"

	"github.com/retry/retry/tasks/engine"
)

// maxAlerts keeps a notice within the 8,000 bytes of a PostgreSQL notification.
const maxAlerts = 32

// notice tells sessions, in any process, what a transaction changed. They may
// miss one, and so they also poll.
type notice struct {
	// From is the engine that delivers the notice to its own sessions, if one does.
	From   string  `json:"from,omitzero"`
	Alerts []alert `json:"alerts,omitzero"`
	// Poll asks for a look at all queues and claims.
	Poll bool `json:"poll,omitzero"`
}

// alert is the earliest time at which a task that began to wait in a queue is due.
type alert struct {
	engine.Queue

	Due time.Time
}

func (n *notice) alert(queue engine.Queue, due time.Time) {
	switch i := slices.IndexFunc(n.Alerts, func(a alert) bool { return a.Queue == queue }); {
	case i >= 0 && due.Before(n.Alerts[i].Due):
		n.Alerts[i].Due = due
	case i >= 0:
	case len(n.Alerts) < maxAlerts:
		n.Alerts = append(n.Alerts, alert{queue, due})
	default:
		n.Poll = true
	}
}

// commit runs do in a transaction, and then has what do noted reach all sessions.
func (e *Engine) commit(ctx context.Context, pool Pool, do func(Tx, *notice) error) error {
	n := &notice{From: e.id}
	err := pool.InTx(ctx, func(tx Tx) error {
		if err := do(tx, n); err != nil {
			return err
		}
		return e.publish(ctx, tx, n)
	})
	if err == nil {
		for s := range e.sessions.Range {
			s.(*session).receive(n)
		}
	}
	return err
}

// publish sends a notice to other processes when tx commits.
func (e *Engine) publish(ctx context.Context, tx Tx, n *notice) error {
	if e.Notify == "" || len(n.Alerts) == 0 && !n.Poll {
		return nil
	}
	payload, err := json.Marshal(n)
	if err != nil {
		return err
	}
	return tx.Exec(ctx, e.Notify, string(payload))
}

// hear takes a payload from [Conns.Listen].
func (s *session) hear(payload string) {
	var n notice
	if json.Unmarshal([]byte(payload), &n) != nil {
		n = notice{Poll: true}
	}
	if n.From != s.id {
		s.receive(&n)
	}
}

func (s *session) receive(n *notice) {
	for _, a := range n.Alerts {
		if s.kinds[a.Kind] {
			s.node.Alert(a.Queue, a.Due)
		}
	}
	if n.Poll {
		select {
		case s.pollNow <- struct{}{}:
		default:
		}
	}
}
