package controlplane

import (
	"bytes"
	"encoding/json"
	"fmt"
	"html/template"
	"strconv"
	"time"

	"github.com/retry/retry/internal/durations"
)

// formats holds the functions with which templates put values into words. All
// return plain text, for html/template to escape.
var formats = template.FuncMap{
	"ago":     ago,
	"age":     func(t time.Time) string { return roughly(time.Since(t).Round(time.Second)) },
	"exact":   func(t time.Time) string { return t.UTC().Format("2006-01-02 15:04:05 UTC") },
	"seconds": func(s float64) string { return roughly(time.Duration(s * float64(time.Second))) },
	"clip":    clip,
	"indent":  indent,
	"commas":  commas,
	"plural":  plural,
}

// commas writes a count in groups of three digits.
func commas(n int64) string {
	if n < 1000 {
		return strconv.FormatInt(n, 10)
	}
	return fmt.Sprintf("%s,%03d", commas(n/1000), n%1000)
}

func plural(n int64, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return commas(n) + " " + noun
}

func ago(t time.Time) string {
	switch d := time.Since(t).Round(time.Second); {
	case d == 0:
		return "now"
	case d < 0:
		return "in " + roughly(d.Abs())
	default:
		return roughly(d) + " ago"
	}
}

// roughly keeps about two units of d.
func roughly(d time.Duration) string {
	for _, step := range []struct{ from, precision time.Duration }{
		{durations.Day, time.Hour}, {time.Hour, time.Minute}, {time.Minute, time.Second}, {time.Second, time.Second / 10}, {time.Millisecond, time.Millisecond},
	} {
		if d >= step.from {
			return durations.Format(d.Round(step.precision))
		}
	}
	return "<1ms"
}

func clip(text string) string {
	if short := fmt.Sprintf("%.120s", text); len(short) < len(text) {
		return short + "…"
	}
	return text
}

// indent lays out JSON, unless it is so long that deep nesting could multiply it.
func indent(payload json.RawMessage) string {
	var out bytes.Buffer
	if len(payload) > 2<<10 || json.Indent(&out, payload, "", "  ") != nil {
		return string(payload)
	}
	return out.String()
}
