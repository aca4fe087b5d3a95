package main

import (
	"fmt"
	"html"
	"math"
	"strings"
	"time"

	"github.com/retry/retry/weather"
)

// The layout of a weather's two charts, in pixels.
const (
	chartWidth  = 360
	chartHeight = 150
	chartLeft   = 58
	chartGap    = 62
	bandHeight  = chartHeight + 104
)

const (
	demandColor = "#1f2328"
	loadColor   = "#d1242f"
	servedColor = "#4ac26b"
	mutedColor  = "#59636e"
)

// drawWeathers draws each weather as two charts on one scale.
func drawWeathers(rows []comparison) string {
	var c canvas
	for i, row := range rows {
		top := i * bandHeight
		c.draw(`<text x="20" y="%d" font-size="14" font-weight="600">%s</text>`, top+28, html.EscapeString(row.Summary))
		most := 1
		for _, r := range []weather.Report{row.without, row.with} {
			for _, s := range r.Timeline {
				most = max(most, s.Attempts, s.Calls)
			}
		}
		c.chart(chartLeft, top+76, "Plain retries", row.Weather, row.without, most)
		c.chart(chartLeft+chartWidth+chartGap, top+76, "With a Dependency", row.Weather, row.with, most)
	}
	bottom := len(rows)*bandHeight + 14
	for i, key := range []struct{ color, text string }{
		{demandColor, "calls a second"}, {loadColor, "attempts that reach the service"}, {servedColor, "calls served"}, {"#fff1c2", "the trouble"},
	} {
		x := []int{chartLeft, 190, 420, 540}[i]
		c.draw(`<rect x="%d" y="%d" width="12" height="12" fill="%s"/><text x="%d" y="%d">%s</text>`, x, bottom-10, key.color, x+18, bottom, key.text)
	}
	return c.document("Demand, load and successes over time, without and with a dependency", bottom+16)
}

func (c *canvas) chart(left, top int, title string, w weather.Weather, r weather.Report, most int) {
	step := int(math.Pow(10, math.Floor(math.Log10(float64(most)))))
	if most/step > 4 {
		step *= 2
	}
	most = (most + step - 1) / step * step
	x := func(at time.Duration) float64 { return float64(at) / float64(w.Total) * chartWidth }
	y := func(n int) float64 { return chartHeight * (1 - float64(n)/float64(most)) }
	points := func(value func(weather.Second) int) string {
		var b strings.Builder
		for i, s := range r.Timeline {
			fmt.Fprintf(&b, "%.1f,%.1f ", x(time.Duration(i)*time.Second+time.Second/2), y(value(s)))
		}
		return b.String()
	}

	c.draw(`<g transform="translate(%d %d)">`, left, top)
	c.draw(`<text y="-26" font-weight="600">%s</text><text y="-10" fill="%s">%s</text>`, title, mutedColor, r)
	c.draw(`<rect x="%.1f" width="%.1f" height="%d" fill="#fff1c2"/>`, x(w.Start), x(w.Length), chartHeight)
	for n := 0; n <= most; n += step {
		c.draw(`<path d="M0 %.1fh%d" stroke="#dde2e7"/><text x="-6" y="%.1f" text-anchor="end" fill="%s">%d</text>`, y(n), chartWidth, y(n)+4, mutedColor, n)
	}
	for at := time.Duration(0); at <= w.Total; at += 15 * time.Second {
		c.draw(`<text x="%.1f" y="%d" text-anchor="middle" fill="%s">%.0fs</text>`, x(at), chartHeight+16, mutedColor, at.Seconds())
	}
	served := points(func(s weather.Second) int { return s.Served })
	c.draw(`<polygon points="0,%d %s%d,%[1]d" fill="%[4]s" opacity="0.7"/>`, chartHeight, served, chartWidth, servedColor)
	c.draw(`<polyline points="%s" fill="none" stroke="%s" stroke-width="2"/>`, points(func(s weather.Second) int { return s.Attempts }), loadColor)
	c.draw(`<polyline points="%s" fill="none" stroke="%s"/></g>`, points(func(s weather.Second) int { return s.Calls }), demandColor)
}
