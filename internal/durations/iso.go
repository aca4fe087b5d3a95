package durations

import (
	"errors"
	"fmt"
	"strings"
	"time"
)

// An isoUnit is a multiple of a unit that time.ParseDuration knows.
type isoUnit struct {
	letter byte
	goUnit string
	times  int
}

var (
	dateUnits = []isoUnit{{'W', "h", 7 * 24}, {'D', "h", 24}}
	timeUnits = []isoUnit{{'H', "h", 1}, {'M', "m", 1}, {'S', "s", 1}}

	errEmpty    = errors.New("the duration is empty; write one such as PT5M")
	errNegative = errors.New("a duration cannot be negative")
	errOverflow = errors.New("the duration is too long; the most is 292 years")
	errSyntax   = errors.New("not an ISO 8601 duration; write one such as PT30S, PT5M or P1DT12H")
)

// ParseISO reads an ISO 8601 duration of weeks, days, hours, minutes and
// seconds, in upper case and without white space. A day is 24 hours. Its errors
// say what would be right, and leave it to the caller to quote text.
func ParseISO(text string) (time.Duration, error) {
	body, ok := strings.CutPrefix(text, "P")
	switch {
	case strings.HasPrefix(text, "-") || ok && strings.Contains(body, "-"):
		return 0, errNegative
	case text == "" || text == "P" || text == "PT":
		return 0, errEmpty
	case !ok:
		return 0, errSyntax
	case strings.Contains(body, "P"):
		return 0, errors.New("more than one duration; separate waits with commas, as in PT5M,PT10M")
	}
	date, clock, hasT := strings.Cut(body, "T")
	if hasT && clock == "" {
		return 0, errors.New("nothing follows the T; leave it out, or write a time as in P1DT12H")
	}
	days, err := sumUnits(date, dateUnits)
	if err != nil {
		return 0, err
	}
	rest, err := sumUnits(clock, timeUnits)
	if err != nil {
		return 0, err
	}
	if total := Add(days, rest); total < Max {
		return total, nil
	}
	return 0, errOverflow
}

// sumUnits adds up numbers whose letters come in the order of units. It
// saturates.
func sumUnits(text string, units []isoUnit) (total time.Duration, err error) {
	inDate := units[0] == dateUnits[0]
	for text != "" {
		rest := strings.TrimLeft(text, "0123456789.")
		number := text[:len(text)-len(rest)]
		if !isDecimal(number) {
			return 0, errSyntax
		}
		if rest == "" {
			return 0, errors.New("a number has no unit; write one such as PT5S or PT5M, and fractions with a point")
		}
		for len(units) > 0 && units[0].letter != rest[0] {
			units = units[1:]
		}
		if len(units) == 0 {
			return 0, misplaced(number, rest[0], inDate)
		}
		d, err := time.ParseDuration(number + units[0].goUnit)
		if err != nil {
			return 0, errOverflow
		}
		total = Add(total, Times(d, units[0].times))
		text, units = rest[1:], units[1:]
	}
	return total, nil
}

func isDecimal(digitsAndPoints string) bool {
	return strings.Count(digitsAndPoints, ".") <= 1 && strings.Trim(digitsAndPoints, ".") != ""
}

func misplaced(number string, letter byte, inDate bool) error {
	switch {
	case letter == 'Y':
		return errors.New("years have no fixed length; write days, as in P365D")
	case letter == 'M' && inDate:
		return fmt.Errorf("months have no fixed length; for minutes write PT%.12sM", number)
	case (letter == 'H' || letter == 'S') && inDate:
		return fmt.Errorf("hours, minutes and seconds follow a T; write PT%.12s%c", number, letter)
	case strings.IndexByte("WDHMS", letter) >= 0:
		return errors.New("units come once each and largest first, as in P1W2DT3H4M5S; for milliseconds write PT0.5S")
	}
	return errSyntax
}
