package riverengine_test

import (
	"context"
	"encoding/hex"
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel/propagation"

	"github.com/retry/retry/attempt"
	"github.com/retry/retry/tasks"
)

// Version 1 of a row. Every later release must read these.
const (
	goldenArgs        = `{"v": 1, "payload": "7"}`
	goldenUniqueKey   = "96eafc14c1c0b08417489a9edf114cb19dba0533574ddd1b7c3b0a6aab823d34"
	goldenTraceParent = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"
	goldenProgress    = `{"attempts": 2,
		"errors": [{"attempt": 1, "at": "2027-01-02T03:04:05Z", "message": "panic: boom", "stack": "main.go:1"}],
		"checkpoint": {"v": 1, "attempts": 2, "started": "2027-01-02T03:04:05Z", "prev_delay_ns": 1000000000}}`
	goldenTick = `{"v": 1, "payload": "{\"schedule\":\"every 1h\",\"from\":\"2900-01-02T03:04:05Z\",\"deployed\":\"2027-01-01T00:00:00Z\"}"}`
)

func (d database) insertRow(t *testing.T, kind, args, metadata, due string) {
	t.Helper()
	cast := "jsonb"
	if d.isPostgres() {
		cast, due = "", due+"Z"
	}
	_, err := d.raw(t).ExecContext(t.Context(),
		`INSERT INTO river_job (kind, args, metadata, scheduled_at, max_attempts) VALUES ($1, `+cast+`($2), `+cast+`($3), $4, 32767)`,
		kind, args, metadata, due)
	require.NoError(t, err)
}

func TestVersion1IsWritten(t *testing.T) {
	onBoth(t, func(t *testing.T, db database) {
		ctx := propagation.TraceContext{}.Extract(t.Context(), propagation.MapCarrier{"traceparent": goldenTraceParent})
		_, err := tasks.Register[number](db.scheduler(t), "number", nil).Enqueue(ctx, 7)
		require.NoError(t, err)

		var kind, args, key, parent string
		var uniqueKey []byte
		query := `SELECT kind, json(args), metadata ->> 'key', metadata ->> 'traceparent', unique_key FROM river_job`
		require.NoError(t, db.raw(t).QueryRowContext(ctx, query).Scan(&kind, &args, &key, &parent, &uniqueKey))
		require.Equal(t, []string{"task:number", "7", goldenTraceParent, goldenUniqueKey}, []string{kind, key, parent, hex.EncodeToString(uniqueKey)})
		require.JSONEq(t, goldenArgs, args)
	})
}

func TestVersion1IsRead(t *testing.T) {
	onBoth(t, func(t *testing.T, db database) {
		sched := db.scheduler(t)
		db.insertRow(t, "task:number", goldenArgs, `{"key": "7", "lost": true, "progress": `+goldenProgress+`}`, "2020-01-01 00:00:00.000")
		db.insertRow(t, "task:report", goldenTick, `{"key": "@periodic"}`, "2900-01-02 04:04:05.000")
		tasks.Register(sched, "number", func(ctx context.Context, n number) error {
			return errors.New(n.Key() + tasks.Key(ctx))
		}, attempts(4))
		tasks.Periodic(sched, "report", tasks.Every(2*time.Hour), func(context.Context) error { return nil })
		start(t, sched)

		// Two attempts were stored and one was lost, which leaves one of the four.
		task := await(t, sched, 1, tasks.Failed)
		require.Equal(t, 4, task.Attempts)
		require.Len(t, task.Errors, 3)
		require.Equal(t, tasks.Failure{Attempt: 1, At: time.Date(2027, 1, 2, 3, 4, 5, 0, time.UTC), Message: "panic: boom", Stack: "main.go:1"}, task.Errors[0])
		require.Equal(t, "77", task.Errors[2].Message)
		require.Equal(t, time.Date(2900, 1, 2, 5, 4, 5, 0, time.UTC), await(t, sched, 3, tasks.Waiting).DueAt.UTC())
	})
}

func TestARowThatCannotBeReadFailsInPlainSight(t *testing.T) {
	onBoth(t, func(t *testing.T, db database) {
		sched := db.scheduler(t)
		rows := []struct{ args, metadata, want string }{
			{`{"v": 2, "payload": "7"}`, `{}`, "it has version 2"},
			{`{"v": 2, "payload": {}}`, `{}`, "it has version 2"},
			{`[]`, `{}`, "cannot be read"},
			{goldenArgs, `{"progress": 3}`, "cannot be read"},
			{goldenArgs, `{"progress": {"checkpoint": {"v": 9}}}`, "state has version 9"},
		}
		for _, row := range rows {
			db.insertRow(t, "task:number", row.args, row.metadata, "2020-01-01 00:00:00.000")
		}
		tasks.Register(sched, "number", func(context.Context, number) error { return nil })
		start(t, sched)
		for i, row := range rows {
			task := await(t, sched, int64(i+1), tasks.Failed)
			require.Equal(t, attempt.Rejected, task.Outcome)
			require.Contains(t, task.Errors[0].Message, row.want)
		}
	})
}
