package retry

import (
	"time"

	"github.com/retry/retry/internal/driver"
)

// Permanent marks err as one that no policy retries. The mark stays on it, so
// outer policies stop too, and changes neither its text nor what [errors.Is]
// and [errors.As] find. Permanent(nil) is nil.
func Permanent(err error) error { return driver.Mark(err, driver.Marks{Permanent: true}) }

// After marks err with a hint, such as a server's Retry-After: if err is
// retried, the wait is at least d, plus up to 20% of jitter where the time
// limit and the deadline leave room. Rules see that wait, and caps on the
// backoff do not shorten it. Like [Permanent], it leaves err otherwise as it is,
// and After(nil, d) is nil.
func After(err error, d time.Duration) error { return driver.Mark(err, driver.Marks{Hint: d}) }

// IsPermanent reports whether err, or any error in it, is marked [Permanent].
func IsPermanent(err error) bool { return driver.MarksOf(err).Stops() }

// Hint returns the longest hint that [After] put on err or any error in it, or 0.
func Hint(err error) time.Duration { return driver.MarksOf(err).Hint }
