package durations

import (
	"errors"
	"regexp"
	"strings"
	"time"
)

var goDuration = regexp.MustCompile(`^\+?((\d+\.?\d*|\.\d+)(ns|us|µs|μs|ms|s|m|h))+$`)

// Parse reads a Go or an ISO 8601 duration, in any case and without white
// space, that is not negative. Its errors are like those of [ParseISO].
func Parse(text string) (time.Duration, error) {
	text = strings.ToLower(text)
	switch {
	case text == "":
		return 0, errors.New("the duration is empty; write one such as 500ms or PT5M")
	case text[0] == 'p':
		return ParseISO(strings.ToUpper(text))
	case text[0] == '-':
		return 0, errNegative
	}
	d, err := time.ParseDuration(text)
	switch {
	case err == nil:
		return d, nil
	case goDuration.MatchString(text):
		return 0, errOverflow
	case strings.Trim(text, "0123456789.") == "":
		return 0, errors.New("the number has no unit; write one such as 500ms, 30s or 5m")
	case strings.Contains(text, ","):
		return 0, errors.New("not one duration; write fractions with a point, as in 1.5s")
	}
	return 0, errors.New("not a duration; write one such as 500ms, 30s, 1h30m or, for days, P2D")
}
