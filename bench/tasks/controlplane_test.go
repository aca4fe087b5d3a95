package tasks

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/retry/retry"
	"github.com/retry/retry/backoff"
	"github.com/retry/retry/internal/pgtest"
	"github.com/retry/retry/rules"
	"github.com/retry/retry/tasks"
	"github.com/retry/retry/tasks/controlplane"
	"github.com/retry/retry/tasks/engine"
)

// BenchmarkControlPlane times the pages that an operator opens in an outage. Of
// the tasks, two in five have succeeded, two wait for a retry and one has failed.
// There are 50,000, or a million with RETRY_BENCH_MILLION=1.
func BenchmarkControlPlane(b *testing.B) {
	size := 50_000
	if os.Getenv("RETRY_BENCH_MILLION") != "" {
		size = 1_000_000
	}
	b.Run("sqlite", func(b *testing.B) {
		store := onSQLite(b)
		timePages(b, size, inOutage(b, store, size, func() {
			_, err := store.DB().ExecContext(b.Context(), fmt.Sprintf(spreadOutage, "", "jsonb_set(metadata, '$.progress', json(first.progress))"))
			check(b, err)
		}))
	})
	b.Run("postgres", func(b *testing.B) {
		pool := newPool(b, pgtest.DSN(b))
		timePages(b, size, inOutage(b, onPostgres(b, pool), size, func() {
			_, err := pool.Exec(b.Context(), fmt.Sprintf(spreadOutage, "retry_tasks.", "jsonb_set(metadata, '{progress}', first.progress)"))
			check(b, err)
			_, err = pool.Exec(b.Context(), "VACUUM ANALYZE") // as autovacuum soon would
			check(b, err)
		}))
	})
}

// spreadOutage gives most tasks the error of the first, and finishes some, far
// quicker than running them would.
const spreadOutage = `UPDATE %[1]sriver_job SET
		state = CASE WHEN id %% 5 < 2 THEN 'completed' WHEN id %% 5 = 2 THEN 'discarded' ELSE state END,
		finalized_at = CASE WHEN id %% 5 <= 2 THEN scheduled_at END,
		metadata = CASE WHEN id %% 5 < 2 THEN metadata ELSE %[2]s END
	FROM (SELECT metadata -> 'progress' AS progress FROM %[1]sriver_job ORDER BY id LIMIT 1) AS first`

// inOutage fails one attempt, enqueues the other tasks, and calls spread.
func inOutage(b *testing.B, store engine.Engine, size int, spread func()) *tasks.Scheduler {
	b.Helper()
	sched, tried := tasks.New(store, tasks.WithLogger(slog.New(slog.DiscardHandler))), make(chan struct{})
	charges := tasks.Register(sched, "charge", func(_ context.Context, k keyed) error {
		close(tried)
		return fmt.Errorf("charge %d: payment gateway: 503 Service Unavailable", k.N)
	}, tasks.WithPolicy(retry.New(rules.MaxAttempts(2), backoff.Fixed(time.Hour))))
	_, err := charges.Enqueue(b.Context(), keyed{-1})
	check(b, err)
	stop := run(b, sched)
	<-tried
	stop()
	for have := 0; have < size; have += 10_000 {
		_, err := charges.EnqueueMany(b.Context(), requests(have, 10_000))
		check(b, err)
	}
	spread()
	return sched
}

func timePages(b *testing.B, size int, sched *tasks.Scheduler) {
	b.Helper()
	everyone := controlplane.WithAuthorizer(func(*http.Request, controlplane.Action) bool { return true })
	get := func(b *testing.B, plane http.Handler, target string) string {
		response := httptest.NewRecorder()
		plane.ServeHTTP(response, httptest.NewRequest(http.MethodGet, target, nil))
		if response.Code != http.StatusOK {
			b.Fatalf("GET %s: %d %s", target, response.Code, response.Body)
		}
		return response.Body.String()
	}
	named := func(name string) string { return fmt.Sprintf("%s/tasks=%d/by=retry", name, size) }

	plane := controlplane.New(sched, everyone)
	b.Run(named("first-full-overview"), func(b *testing.B) {
		for b.Loop() {
			plane = controlplane.New(sched, everyone)
			for counting := true; counting; { // each request waits a while for the counts
				counting = strings.Contains(get(b, plane, "/"), "still being counted")
			}
		}
	})
	const group = "kind=charge&state=failed&group=charge+%23%3A+payment+gateway%3A+503+Service+Unavailable"
	for _, page := range [][2]string{
		{"overview", "/"},
		{"list-all", "/tasks"},
		{"list-waiting", "/tasks?kind=charge&state=waiting"},
		{"list-error-group", "/tasks?" + group},
		{"search-number", "/tasks?search=%237"},
		{"search-absent-key", "/tasks?search=absent"},
		{"search-absent-error", "/tasks?error=absent"},
		{"question", "/retry-all?" + group},
	} {
		b.Run(named(page[0]), func(b *testing.B) {
			for b.Loop() {
				get(b, plane, page[1])
			}
		})
	}
}
