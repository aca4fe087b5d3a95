package enginerest

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"
)

// DateFormat is how an engine's REST API writes and reads dates. The zero value is the engines' default, [DateLayout].
type DateFormat struct {
	layout string
	zone   *time.Location // nil if the layout has an offset
}

var (
	// patternPart matches a field of a SimpleDateFormat pattern, text in quotes, or any other character.
	patternPart = regexp.MustCompile(`y+|M+|d+|H+|m+|s+|[.,]S+|S+|Z+|X+|'[^']*'|(?s:.)`)
	// literal is the text that no layout of package time takes for a field.
	literal = regexp.MustCompile(`^(?:[-/:., _]|'[-/:., _TZ]+')$`)

	requiredFields = []string{"yyyy", "MM", "dd", "HH", "mm", "ss"}
	fieldLayouts   = map[string]string{
		"yyyy": "2006", "MM": "01", "dd": "02", "HH": "15", "mm": "04", "ss": "05", ".SSS": ".000", ",SSS": ",000",
		"Z": "-0700", "X": "Z07", "XX": "Z0700", "XXX": "Z07:00",
	}
)

// NewDateFormat reads a pattern of Java's SimpleDateFormat. Only a pattern with no offset needs the engine's zone.
func NewDateFormat(pattern string, zone *time.Location) (DateFormat, error) {
	var layout strings.Builder
	found := map[string]bool{}
	for _, part := range patternPart.FindAllString(strings.TrimSpace(pattern), -1) {
		field, isField := fieldLayouts[part]
		switch {
		case isField:
			found[part] = true
			layout.WriteString(field)
		case literal.MatchString(part):
			layout.WriteString(strings.Trim(part, "'"))
		default:
			return DateFormat{}, fmt.Errorf("%q is not supported; write Java's pattern, from yyyy, MM, dd, 'T', HH, mm, ss, .SSS, and Z or XXX", part)
		}
	}
	for _, field := range requiredFields {
		if !found[field] {
			return DateFormat{}, fmt.Errorf("it lacks %s", field)
		}
	}
	switch {
	case found["Z"] || found["X"] || found["XX"] || found["XXX"]:
		zone = nil
	case zone == nil:
		return DateFormat{}, errors.New("it has no offset, so it needs the time zone of the engine's JVM")
	}
	f := DateFormat{layout: layout.String(), zone: zone}
	if _, err := f.Parse(f.example()); err != nil {
		return DateFormat{}, errors.New("its fields cannot be told apart")
	}
	return f, nil
}

// Format returns t as the engine reads it.
func (f DateFormat) Format(t time.Time) string {
	return t.In(cmp.Or(f.zone, time.UTC)).Format(cmp.Or(f.layout, DateLayout))
}

// Parse reads a date that the engine wrote.
func (f DateFormat) Parse(text string) (time.Time, error) {
	t, err := time.ParseInLocation(cmp.Or(f.layout, DateLayout), text, cmp.Or(f.zone, time.UTC))
	if err != nil {
		return t, fmt.Errorf("the engine wrote the date %.40q, where the form %s was expected; give its pattern to camunda.WithDateFormat", text, f.example())
	}
	return t, nil
}

func (f DateFormat) example() string {
	return f.Format(time.Date(2006, 1, 2, 15, 4, 5, 0, cmp.Or(f.zone, time.UTC)))
}
