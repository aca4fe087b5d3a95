package riverengine

import (
	"context"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"time"
	"unicode"
)

// table returns a name as statements must write it.
func (d *Dialect) table(name string) string {
	if d.Schema == "" {
		return name
	}
	return `"` + d.Schema + `".` + name
}

// micros returns a time as microseconds since 1970, and NULL as 0. See [timeOf].
func (d *Dialect) micros(expression string) string {
	return "coalesce(" + fmt.Sprintf(d.Micros, expression) + ", 0)"
}

func timeOf(micros int64) time.Time {
	if micros == 0 {
		return time.Time{}
	}
	return time.UnixMicro(micros).UTC()
}

// epoch returns the database's time less age, in seconds since 1970.
func (d *Dialect) epoch(age time.Duration) string {
	return fmt.Sprintf("(%s / 1e6 - %f)", d.micros(d.Now), age.Seconds())
}

// formatTime rounds up, so that t >= u and t < u hold for a stored t as they do
// before u is rounded. It keeps to the years that both databases can compare.
func (d *Dialect) formatTime(t time.Time) string {
	t = t.UTC().Add(d.Precision - 1).Truncate(d.Precision)
	switch {
	case t.Year() < 1:
		t = time.Time{}
	case t.Year() > 9999:
		t = time.Date(9999, time.December, 31, 0, 0, 0, 0, time.UTC)
	}
	return t.Format(d.TimeLayout)
}

// lockMode says what a statement does about a row that another transaction has locked.
type lockMode int

const (
	noLock lockMode = iota
	skipLocked
	waitForLock
)

func (d *Dialect) locking(mode lockMode) string {
	switch mode {
	case skipLocked:
		return " " + d.ForUpdate + " " + d.SkipLocked
	case waitForLock:
		return " " + d.ForUpdate
	default:
		return ""
	}
}

// args collects the arguments of one statement. Each method adds a value, and
// returns the SQL that stands for it.
type args struct {
	dialect *Dialect
	values  []any
}

func (d *Dialect) args() *args { return &args{dialect: d} }

func (a *args) add(value any) string {
	a.values = append(a.values, value)
	return "$" + strconv.Itoa(len(a.values))
}

func (a *args) time(t time.Time) string {
	return "cast(" + a.add(a.dialect.formatTime(t)) + " AS " + a.dialect.TimeType + ")"
}

// among returns a test, to follow a number, whether that is one of ids.
func (a *args) among(ids []int64) string {
	var list []byte
	for i, id := range ids {
		if i > 0 {
			list = append(list, ',')
		}
		list = strconv.AppendInt(list, id, 10)
	}
	return fmt.Sprintf(a.dialect.InList, a.add("{"+string(list)+"}"))
}

// containing returns a test, to follow a text, whether part is in it in any case.
// The databases' own lower() knows only ASCII, or depends on their locale.
func (a *args) containing(part string) string {
	var pattern strings.Builder
	for _, r := range part {
		cases := []rune{r}
		for other := unicode.SimpleFold(r); other != r; other = unicode.SimpleFold(other) {
			cases = append(cases, other)
		}
		if len(cases) == 1 {
			pattern.WriteString(a.dialect.Quote(string(r)))
		} else {
			pattern.WriteString("[" + string(cases) + "]")
		}
	}
	return a.dialect.Matches + " " + a.add(fmt.Sprintf(a.dialect.Contains, &pattern))
}

// rows returns a table named "given" of strings and finite numbers. Each column
// is a name, a space and a type.
func (a *args) rows(rows [][]any, columns ...string) string {
	selected := make([]string, len(columns))
	for i, column := range columns {
		name, sqlType, _ := strings.Cut(column, " ")
		selected[i] = fmt.Sprintf("cast(value ->> %d AS %s) AS %s", i, sqlType, name)
	}
	encoded, _ := json.Marshal(rows) // such values always encode
	return "(SELECT " + strings.Join(selected, ", ") + " FROM " + fmt.Sprintf(a.dialect.Elements, a.add(string(encoded))) + ") AS given"
}

// perJob ends an UPDATE of jobs with values for each. A row is the int64 ID of a
// job, and then the columns.
func (a *args) perJob(rows [][]any, columns ...string) string {
	join := " FROM " + a.rows(rows, append([]string{"job bigint"}, columns...)...) + " WHERE id = job"
	if !a.dialect.PlansByStatistics {
		return join
	}
	// The list keeps a planner that thinks the table is empty from reading all of it.
	ids := make([]int64, len(rows))
	for i, row := range rows {
		ids[i] = row[0].(int64)
	}
	return join + " AND id " + a.among(ids)
}

func exec(ctx context.Context, tx Tx, a *args, sql string) error {
	return tx.Exec(ctx, sql, a.values...)
}

// execAlone runs one statement in a transaction of its own.
func execAlone(ctx context.Context, pool Pool, a *args, sql string) error {
	return pool.InTx(ctx, func(tx Tx) error { return exec(ctx, tx, a, sql) })
}

// collect returns the rows of a query. fields says where in a T its columns go.
func collect[T any](ctx context.Context, db Querier, a *args, sql string, fields func(*T) []any) ([]T, error) {
	var (
		all  []T
		next T
		into = fields(&next)
	)
	err := db.Query(ctx, sql, a.values, func(scan func(...any) error) error {
		err := scan(into...)
		all = append(all, next)
		return err
	})
	return all, err
}

// oneColumn is the fields of [collect] for a query with a single column.
func oneColumn[T any](value *T) []any { return []any{value} }
