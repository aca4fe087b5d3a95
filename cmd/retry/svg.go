package main

import (
	"html"
	"strings"
	"time"

	"github.com/retry/retry"
	"github.com/retry/retry/internal/durations"
)

// The drawing's layout, in pixels.
const (
	svgWidth  = 860
	plotLeft  = 104
	plotRight = 660
	rowHeight = 26
	lineChars = 100
)

// svg draws each attempt on a line of its own, as the band of times at which it
// can start.
func (e explanation) svg() string {
	rows := append([]retry.PlannedRetry{{Attempt: 1, Certain: true}}, e.Retries...)
	end := max(rows[len(rows)-1].LatestStart, time.Millisecond)
	x := func(d time.Duration) float64 { return plotLeft + float64(d)/float64(end)*(plotRight-plotLeft) }

	var c canvas
	y := 12
	for _, line := range wrap(e.sentence) {
		y += 20
		c.draw(`<text x="20" y="%d" font-size="14" font-weight="600">%s</text>`, y, html.EscapeString(line))
	}
	y += 20
	c.draw(`<text x="20" y="%d" fill="#59636e">%s</text>`, y, html.EscapeString(e.verdict))

	top := y + 18
	bottom := top + len(rows)*rowHeight
	step := tickStep(end)
	for i := range int(end/step) + 1 {
		at := durations.Times(step, i)
		c.draw(`<path d="M%.1f %dV%d" stroke="#dde2e7"/>`, x(at), top, bottom)
		c.draw(`<text x="%.1f" y="%d" text-anchor="middle" fill="#59636e">%s</text>`, x(at), bottom+16, brief(at))
	}
	for i, r := range rows {
		mid, opacity := top+i*rowHeight+rowHeight/2, 1.0
		if !r.Certain {
			opacity = 0.5
		}
		from, to := x(r.EarliestStart), x(r.LatestStart)
		c.draw(`<text x="20" y="%d">attempt %d</text>`, mid+4, r.Attempt)
		c.draw(`<g opacity="%g"><rect x="%.1f" y="%d" width="%.1f" height="12" fill="#9cc7f5"/>`, opacity, from, mid-6, to-from)
		c.draw(`<path d="M%.1f %dv16M%.1f %dv16" stroke="#0b5cad" stroke-width="2.5"/></g>`, from, mid-8, to, mid-8)
		c.draw(`<text x="%d" y="%d" fill="#59636e">%s</text>`, plotRight+24, mid+4, span(r.EarliestStart, r.LatestStart))
	}
	legend := "Time since the first attempt. A band holds every start that jitter allows."
	if !rows[len(rows)-1].Certain {
		legend += " A pale one may not be reached."
	}
	if e.More {
		legend += " More follow."
	}
	c.draw(`<text x="20" y="%d" fill="#59636e">%s</text>`, bottom+42, legend)

	return c.document(e.sentence, bottom+58)
}

// tickStep returns a round duration that divides end into at most eight parts.
func tickStep(end time.Duration) time.Duration {
	const parts = 8
	for _, unit := range []struct {
		size  time.Duration
		steps []int
	}{
		{time.Millisecond, []int{1, 2, 5, 10, 20, 50, 100, 200, 500}},
		{time.Second, []int{1, 2, 5, 10, 15, 30}},
		{time.Minute, []int{1, 2, 5, 10, 15, 30}},
		{time.Hour, []int{1, 2, 3, 6, 12}},
		{durations.Day, []int{1, 2, 5, 10, 20, 50, 100, 200, 500, 1000, 2000, 5000, 10000}},
	} {
		for _, n := range unit.steps {
			if step := durations.Times(unit.size, n); end/parts <= step {
				return step
			}
		}
	}
	return 20000 * durations.Day
}

func wrap(text string) []string {
	var lines []string
	for word := range strings.FieldsSeq(text) {
		if last := len(lines) - 1; last >= 0 && len(lines[last])+len(word) < lineChars {
			lines[last] += " " + word
		} else {
			lines = append(lines, word)
		}
	}
	return lines
}
