package riverengine

import (
	"context"
	"time"

	"github.com/riverqueue/river"
	"github.com/riverqueue/river/rivertype"
)

// Config describes a database.
type Config struct {
	Dialect

	// Writer and Reader serve the program's own calls. They may be the same.
	Writer Pool
	Reader Querier
	// Connect opens the connections of a session, which the program cannot exhaust.
	Connect func(context.Context) (Conns, error)
}

// Conns are the connections of one session.
type Conns struct {
	Writer Pool
	// Reader does not wait for writers, and never sorts what an index has in order.
	Reader Querier
	// Leases serves the table of [Dialect.LeaseTable] alone, and waits for no
	// transaction on any other.
	Leases Pool
	// Listen passes on what [Dialect.Notify] sends, until ctx ends or it fails. It
	// calls heard with an empty payload whenever it may have missed something.
	Listen func(ctx context.Context, heard func(payload string)) error
	Close  func()
}

// Querier runs statements that name their arguments $1, $2 and so on.
type Querier interface {
	// Query calls each for every row, with a function that scans it.
	Query(ctx context.Context, sql string, args []any, each func(scan func(...any) error) error) error
}

// Pool is a set of connections. Its Query is for reading.
type Pool interface {
	Querier
	// InTx commits if do returns nil, and rolls back otherwise.
	InTx(ctx context.Context, do func(Tx) error) error
}

// Tx is a transaction.
type Tx interface {
	Querier
	// Exec runs one statement, or several if there are no arguments.
	Exec(ctx context.Context, sql string, args ...any) error
	// InsertMany is that of a client from [NewClient].
	InsertMany(ctx context.Context, params []river.InsertManyParams) ([]*rivertype.JobInsertResult, error)
}

// Dialect is the SQL in which databases differ. Its formats are for fmt.Sprintf.
type Dialect struct {
	// Schema holds the tables, and may be empty.
	Schema string
	// Prepare is the first statement of each migration. It keeps other
	// migrations out, and creates the schema.
	Prepare string
	// SeparateLeases is set if [Conns.Leases] is another database, where no
	// migration reaches.
	SeparateLeases bool
	// PlansByStatistics is set if the plan of a statement depends on statistics,
	// which may be old.
	PlansByStatistics bool

	// TimeType is the type of River's times, TimeLayout that of their text in UTC,
	// and Precision the smallest difference between two.
	TimeType, TimeLayout string
	Precision            time.Duration
	// Now is the database's time, and Micros the format of a time as microseconds
	// since 1970.
	Now, Micros string

	// JSONText is the format of a JSON column as text.
	JSONText string
	// Elements is the format of a table with the elements of a JSON array, which is
	// given as text, in its column "value".
	Elements string
	// SetMetadata is the format of the metadata column with a key set to a value,
	// and DropMetadata with a key removed.
	SetMetadata, DropMetadata string
	// Progress is the format of a field of a job's progress as text, and LastError
	// the message of its last error.
	Progress, LastError string

	// InList is the format of a test whether a number is in a text like "{1,2}".
	// InQuery tests it against a query, which runs only once.
	InList, InQuery string
	// Matches is an operator that takes a pattern with character classes. Contains
	// is the format of one that matches anywhere, and Quote makes text part of one.
	Matches, Contains string
	Quote             func(text string) string

	// ForUpdate makes a SELECT lock its rows, and SkipLocked then pass over those
	// that are locked already. Both are empty if a transaction locks everything.
	ForUpdate, SkipLocked string
	// MaxLockWait is how long a shared transaction waits for a row that another has
	// locked, or zero if there are no such locks.
	MaxLockWait time.Duration
	// LimitLockWait makes the rest of a transaction fail where it would wait longer.
	LimitLockWait string
	// Notify sends $1 to every [Conns.Listen] when its transaction commits. It is
	// empty if the database cannot.
	Notify string
}
