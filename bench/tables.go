package main

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// tables returns Markdown: the comparisons, which the page shows, and the cases
// with no peer, which it does not.
func tables(cases []*benchCase) (published, rest string) {
	var compared, alone []*benchCase
	for _, c := range cases {
		if len(c.peers(c.units[0])) > 0 {
			compared = append(compared, c)
		} else {
			alone = append(alone, c)
		}
	}
	if len(compared) > 0 {
		published = comparisons(compared)
	}
	if len(alone) > 0 {
		rest = timings(alone)
	}
	return published, rest
}

func comparisons(cases []*benchCase) string {
	var b strings.Builder
	b.WriteString("| Case | Measure | retry | Peers, best first | Lead |\n|---|---|---|---|---|\n")
	for _, c := range cases {
		name := c.name
		for _, unit := range c.units {
			mine, ok := c.value(ours, unit)
			peers := c.peers(unit)
			if !ok || len(peers) == 0 || unit == "B/op" { // allocs/op says enough
				continue
			}
			measure := label(unit)
			if c.added(unit) {
				measure = "added " + measure
			}
			var list []string
			for _, p := range peers {
				list = append(list, p.name+" "+figure(p.value, unit))
			}
			fmt.Fprintf(&b, "| %s | %s | %s | %s | %s |\n", name, measure, figure(mine, unit), strings.Join(list, ", "), lead(mine, peers[0].value, unit))
			name = ""
		}
	}
	return b.String()
}

var size = regexp.MustCompile(`\d+`)

// timings puts cases that differ only in a size on one row.
func timings(cases []*benchCase) string {
	var names []string
	rows := map[string][]*benchCase{}
	for _, c := range cases {
		name := size.ReplaceAllString(c.name, "N")
		if rows[name] == nil {
			names = append(names, name)
		}
		rows[name] = append(rows[name], c)
	}
	var b strings.Builder
	b.WriteString("| Case with no peer | N | retry |\n|---|---|---|\n")
	for _, name := range names {
		var sizes, figures []string
		for _, c := range rows[name] {
			sizes, figures = append(sizes, size.FindString(c.name)), append(figures, c.summary(len(rows[name]) == 1))
		}
		fmt.Fprintf(&b, "| %s | %s | %s |\n", name, strings.Join(sizes, "; "), strings.Join(figures, "; "))
	}
	return b.String()
}

func (c *benchCase) summary(withAllocations bool) string {
	var figures []string
	for _, unit := range c.units {
		if value, ok := c.value(ours, unit); ok && unit != "B/op" && (withAllocations || unit != "allocs/op") {
			figures = append(figures, strings.TrimSuffix(figure(value, unit)+" "+unit, " ns/op"))
		}
	}
	return strings.Join(figures, ", ")
}

type peer struct {
	name  string
	value float64
}

// peers returns those that measured unit, the best first.
func (c *benchCase) peers(unit string) []peer {
	var peers []peer
	for _, name := range c.contenders {
		if value, ok := c.value(name, unit); ok && name != ours && name != baseline {
			peers = append(peers, peer{name, value})
		}
	}
	slices.SortStableFunc(peers, func(a, b peer) int { return cmp.Compare(a.value, b.value) })
	if isRate(unit) {
		slices.Reverse(peers)
	}
	return peers
}

// lead says how many times better ours is than the best peer. Below 1, it lost.
func lead(mine, best float64, unit string) string {
	ratio := best / mine
	if isRate(unit) {
		ratio = mine / best
	}
	switch {
	case mine == best:
		return "level"
	case mine == 0 && !isRate(unit):
		return "none spent"
	case ratio < 1:
		return "**" + number(ratio, 2) + "x**"
	}
	return number(ratio, 2) + "x"
}

func label(unit string) string {
	if unit == "ns/op" {
		return "time"
	}
	return unit
}

func figure(value float64, unit string) string {
	if unit != "ns/op" {
		return number(value, 3)
	}
	if value < 1000 {
		return number(value, 3) + "ns"
	}
	rounded, _ := strconv.ParseFloat(number(value, 3), 64)
	return time.Duration(rounded).String()
}

// number rounds to significant digits, and uses no exponent.
func number(value float64, digits int) string {
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(value, 'g', digits, 64), 64)
	return strconv.FormatFloat(rounded, 'f', -1, 64)
}
