package riverengine

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"runtime/debug"
	"slices"
	"strings"
	"time"

	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver"
	"github.com/riverqueue/river/rivermigrate"
	"github.com/riverqueue/river/rivertype"

	"github.com/retry/retry/tasks/engine"
)

// This file holds what the package relies on and River does not promise. Each
// point has a test in river_test.go.
//
//   - Other programs can read and write its tables, as knownMigrations left them.
//     (TestRiverHasOnlyKnownMigrations)
//   - The text of a migration runs once its schema is filled in, and River counts
//     it as applied once it is in its ledger. (TestRiverAcceptsOurMigrationLedger)
//   - An insert stores the times and the unique key that a hook has set.
//     (TestRiverStoresWhatTheHookSets)
//   - A duplicate insert locks the job that holds the key, so that a waiting one
//     starts only after the caller's commit. (TestRiverLocksTheHolderOfAKey)

const (
	riverModule = "github.com/riverqueue/river"
	// testedRiver is the version in go.mod, and knownMigrations how many it has.
	testedRiver     = "v0.51.2"
	knownMigrations = 8
)

// NewClient returns a River client for inserting tasks. It returns an error if
// the program was built with a River that this package cannot trust.
func NewClient[T any](driver riverdriver.Driver[T], schema string) (*river.Client[T], error) {
	var modules []*debug.Module
	if build, ok := debug.ReadBuildInfo(); ok {
		modules = build.Deps
	}
	if err := checkRiver(len(riverMigrations(driver)), modules); err != nil {
		return nil, err
	}
	return river.NewClient(driver, &river.Config{
		Schema: schema,
		Logger: slog.New(slog.DiscardHandler),
		Hooks:  []rivertype.Hook{river.HookInsertBeginFunc(beforeInsert)},
		// River notifies its workers of inserts once in each cooldown, and has none here.
		FetchCooldown: 24 * time.Hour, FetchPollInterval: 24 * time.Hour,
	})
}

// checkRiver refuses a River whose tables are not the known ones, and one whose
// modules are of different minor versions: none of them requires all the others.
func checkRiver(migrations int, modules []*debug.Module) error {
	if migrations != knownMigrations {
		return untrusted("it has %d migrations, and this release of tasks knows the tables of %d", migrations, knownMigrations)
	}
	minor := func(m *debug.Module) string { return m.Version[:max(strings.LastIndex(m.Version, "."), 0)] }
	var first *debug.Module
	for _, m := range modules {
		isRelease := m.Replace == nil && !strings.Contains(m.Version, "-")
		if !isRelease || !strings.HasPrefix(m.Path+"/", riverModule+"/") {
			continue
		}
		if first == nil {
			first = m
		} else if minor(m) != minor(first) {
			return untrusted("%s is at %s, but %s at %s", first.Path, first.Version, m.Path, m.Version)
		}
	}
	return nil
}

// checkTables refuses tables that have a migration of River's that no release of
// tasks applied. steps are those in our own ledger.
func checkTables(ctx context.Context, d *Dialect, db Querier, steps []string) error {
	versions, err := collect(ctx, db, d.args(), `SELECT version FROM `+d.table("river_migration")+` WHERE line = 'main'`, oneColumn[int])
	for _, version := range versions {
		if !slices.Contains(steps, riverStep(version)) {
			return fmt.Errorf("tasks: another program has applied River's migration %d to the tables, which this release does not know; "+
				"undo it with river migrate-down --target-version %d", version, knownMigrations)
		}
	}
	return wrap(err)
}

func riverStep(version int) string { return fmt.Sprintf("river-%d", version) }

func untrusted(format string, args ...any) error {
	return fmt.Errorf("tasks: cannot use the River that this program was built with: %s; upgrade tasks, or set every module of %s in go.mod to %s",
		fmt.Sprintf(format, args...), riverModule, testedRiver)
}

func riverMigrations[T any](driver riverdriver.Driver[T]) []rivermigrate.Migration {
	migrator, err := rivermigrate.New(driver, nil)
	if err != nil {
		panic(err) // only a migration line that the driver lacks is refused, and we name none
	}
	return migrator.AllVersions()
}

// migrationSQL returns one of River's migrations as a script. River's migrator
// cannot print one, and does not keep other processes out while it runs one.
func (d *Dialect) migrationSQL(m rivermigrate.Migration) string {
	ledger := fmt.Sprintf("(version) VALUES (%d)", m.Version)
	if m.Version >= 5 { // which adds a column
		ledger = fmt.Sprintf("(line, version) VALUES ('main', %d)", m.Version)
	}
	return strings.ReplaceAll(m.SQLUp, "/* TEMPLATE: schema */", d.table("")) +
		"\nINSERT INTO " + d.table("river_migration") + " " + ledger + ";"
}

// jobArgs is what River inserts. It encodes as the args column.
type jobArgs struct {
	storedArgs

	rec *engine.Record
}

func (a jobArgs) Kind() string { return kindPrefix + a.rec.Kind }

var (
	unkeyed = &river.InsertOpts{MaxAttempts: math.MaxInt16}
	keyed   = &river.InsertOpts{MaxAttempts: math.MaxInt16, UniqueOpts: river.UniqueOpts{ByState: []rivertype.JobState{
		rivertype.JobStateAvailable, rivertype.JobStatePending, rivertype.JobStateRetryable, rivertype.JobStateRunning, rivertype.JobStateScheduled,
	}}}
)

func insertParams(rec *engine.Record) river.InsertManyParams {
	params := river.InsertManyParams{Args: jobArgs{storedArgs{rowVersion, string(rec.Payload)}, rec}, InsertOpts: unkeyed}
	if rec.Key != "" {
		params.InsertOpts = keyed
	}
	return params
}

// beforeInsert sets what no option does. With a time in its options a job would
// wait for River's scheduler to make it available, and River's own unique key is
// not the one in stored rows.
func beforeInsert(_ context.Context, job *rivertype.JobInsertParams) error {
	a, ok := job.Args.(jobArgs)
	if !ok {
		return errors.New("a job that is not a task cannot be inserted among tasks")
	}
	job.CreatedAt, job.ScheduledAt = &a.rec.EnqueuedAt, new(storedTime(a.rec.DueAt, a.rec.EnqueuedAt))
	job.UniqueKey, job.Metadata = uniqueKey(a.rec), newMetadata(a.rec)
	return nil
}

// checkInserted fails an insert, before its commit, if River ignored the hook.
func checkInserted(rec *engine.Record, job *rivertype.JobRow) error {
	if job.State != rivertype.JobStateAvailable || !job.ScheduledAt.Equal(storedTime(rec.DueAt, rec.EnqueuedAt)) ||
		!bytes.Equal(job.UniqueKey, uniqueKey(rec)) {
		return untrusted("it changed the state, due time or key of a new task")
	}
	return nil
}

// row is a job in River's table. Its times are as [Dialect.micros] gives them.
type row struct {
	claimID

	kind, state            string
	priority               int
	created, due, finished int64
	args, metadata         string
}

// columns selects a [row].
func (d *Dialect) columns() string {
	return strings.Join([]string{
		d.claimColumns(), "kind", "state", "priority", d.micros("created_at"), d.micros("scheduled_at"), d.micros("finalized_at"),
		fmt.Sprintf(d.JSONText, "args"), fmt.Sprintf(d.JSONText, "metadata"),
	}, ", ")
}

func (r *row) fields() []any {
	return append(r.claimID.fields(), &r.kind, &r.state, &r.priority, &r.created, &r.due, &r.finished, &r.args, &r.metadata)
}

func rowOf(job *rivertype.JobRow) *row {
	r := &row{
		claimID: claimID{id: job.ID}, kind: job.Kind, state: string(job.State), priority: job.Priority,
		created: job.CreatedAt.UnixMicro(), due: job.ScheduledAt.UnixMicro(), args: string(job.EncodedArgs), metadata: string(job.Metadata),
	}
	if job.AttemptedAt != nil {
		r.started = job.AttemptedAt.UnixMicro()
	}
	return r
}

// riverStates has the values of the state column. Every waiting job is available,
// whenever it is due.
var riverStates = map[engine.State]string{
	engine.Waiting:   string(rivertype.JobStateAvailable),
	engine.Running:   string(rivertype.JobStateRunning),
	engine.Succeeded: string(rivertype.JobStateCompleted),
	engine.Failed:    string(rivertype.JobStateDiscarded),
	engine.Canceled:  string(rivertype.JobStateCancelled),
}
