package riverengine

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/riverqueue/river/riverdriver"
)

const migrationTable = "task_migration"

// Migrations are the steps that bring an empty database up to date. The same
// SQL is run by [Apply] and printed by [Migrations.Script].
type Migrations struct {
	dialect Dialect
	steps   []step
}

type step struct{ name, sql string }

// Plan returns River's migrations for a driver, followed by ours.
func Plan[T any](driver riverdriver.Driver[T], dialect Dialect) Migrations {
	m := Migrations{dialect: dialect}
	for _, migration := range riverMigrations(driver) {
		m.add(riverStep(migration.Version), dialect.migrationSQL(migration))
	}
	// No job is ever pending. With one state in its predicate, PostgreSQL would not
	// seek on the first column of task_by_due.
	//
	// A new step of River's may rebuild its table, and so repeats this one.
	m.add(fmt.Sprintf("tasks-1-on-river-%d", len(m.steps)), fmt.Sprintf(`
DROP INDEX IF EXISTS %[1]sriver_job_args_index;
DROP INDEX IF EXISTS %[1]sriver_job_metadata_index;
DROP INDEX IF EXISTS %[1]sriver_job_kind;
CREATE INDEX IF NOT EXISTS task_by_kind ON %[1]sriver_job (kind, id);
CREATE INDEX IF NOT EXISTS task_by_key ON %[1]sriver_job (%[2]s, kind, id) WHERE %[2]s IS NOT NULL;
CREATE INDEX IF NOT EXISTS task_by_due ON %[1]sriver_job (state, kind, scheduled_at, id) WHERE (state = 'available' OR state = 'pending') AND %[5]s;
CREATE INDEX IF NOT EXISTS task_by_finish ON %[1]sriver_job (state, kind, finalized_at, id) WHERE finalized_at IS NOT NULL AND %[5]s;
CREATE INDEX IF NOT EXISTS task_ticks ON %[1]sriver_job (id) WHERE %[4]s;
CREATE TABLE IF NOT EXISTS %[1]s%[3]s (
    kind text PRIMARY KEY,
    succeeded bigint NOT NULL,
    failed bigint NOT NULL,
    busy_seconds double precision NOT NULL
);`, dialect.table(""), keyColumn, statsTable, unfinishedTick, byKind))

	tables := fmt.Sprintf(`
CREATE TABLE %s (
    kind text PRIMARY KEY,
    paused boolean NOT NULL DEFAULT false,
    down_since %[3]s,
    down_seen %[3]s
);
CREATE TABLE %[2]s (
    kind text NOT NULL,
    minute bigint NOT NULL,
    succeeded bigint NOT NULL,
    failed bigint NOT NULL,
    busy_seconds double precision NOT NULL,
    PRIMARY KEY (kind, minute)
);
`, dialect.table(kindTable), dialect.table(minuteTable), dialect.TimeType)
	if !dialect.SeparateLeases {
		tables += dialect.LeaseTable()
	}
	m.add("tasks-2", tables)
	return m
}

// add notes a step in the ledger before anything else, so that the primary key
// stops a step that has been applied.
func (m *Migrations) add(name, sql string) {
	ledger := m.dialect.table(migrationTable)
	m.steps = append(m.steps, step{name, strings.TrimSpace(fmt.Sprintf(
		"%s\nCREATE TABLE IF NOT EXISTS %s (name text PRIMARY KEY);\nINSERT INTO %[2]s VALUES ('%s');\n\n%s",
		m.dialect.Prepare, ledger, name, strings.TrimSpace(sql)))})
}

// Script returns the SQL of every step, each in a transaction of its own.
func (m Migrations) Script() string {
	var b strings.Builder
	for _, s := range m.steps {
		fmt.Fprintf(&b, "-- Step %s\nBEGIN;\n%s\nCOMMIT;\n\n", s.name, s.sql)
	}
	return b.String()
}

// Apply runs the steps that a database lacks. If it lacks none, Apply only
// reads. Any number of processes may call it at once.
func Apply(ctx context.Context, m Migrations, pool Pool) error {
	// An error here is most likely a missing ledger. Any other shows again below.
	done, _ := applied(ctx, m, pool)
	for _, s := range m.steps {
		if slices.Contains(done, s.name) {
			continue
		}
		if err := execAlone(ctx, pool, m.dialect.args(), s.sql); err != nil {
			// Another process may have been quicker.
			if done, _ = applied(ctx, m, pool); !slices.Contains(done, s.name) {
				return fmt.Errorf("tasks: migration %s: %w", s.name, err)
			}
		}
	}
	return Verify(ctx, m, pool)
}

// Verify returns an error if a database lacks a step, or River's tools have gone
// beyond them.
func Verify(ctx context.Context, m Migrations, pool Pool) error {
	done, err := applied(ctx, m, pool)
	if err != nil {
		return fmt.Errorf("tasks: cannot tell whether the SQL of Migrations has been run: %w", err)
	}
	for _, s := range m.steps {
		if !slices.Contains(done, s.name) {
			return fmt.Errorf("tasks: the tables are out of date: run the SQL of Migrations from step %s on", s.name)
		}
	}
	return checkTables(ctx, &m.dialect, pool, done)
}

func applied(ctx context.Context, m Migrations, pool Pool) ([]string, error) {
	return collect(ctx, pool, m.dialect.args(), `SELECT name FROM `+m.dialect.table(migrationTable), oneColumn[string])
}
