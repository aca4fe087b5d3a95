package camunda

import (
	"fmt"
	"time"

	"github.com/retry/retry/internal/enginerest"
)

// WithDateFormat suits an engine whose REST API has another date format than yyyy-MM-dd'T'HH:mm:ss.SSSZ.
// The pattern is the engine's own, for Java's SimpleDateFormat. If it has no offset, zone must be that of the
// engine's JVM; otherwise zone may be nil.
//
// Without this option, reading or writing a Date on such an engine is an error.
func WithDateFormat(pattern string, zone *time.Location) Option {
	return func(w *Worker) {
		var err error
		if w.client.Dialect.Dates, err = enginerest.NewDateFormat(pattern, zone); err != nil {
			w.invalid(fmt.Errorf("the date format %q: %w", pattern, err))
		}
	}
}
