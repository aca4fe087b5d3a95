package main

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
)

// tables returns Markdown: the comparisons, and then the cases with no peer.
func tables(cases []*benchCase) string {
	var compared, alone strings.Builder
	for _, c := range cases {
		var figures []string
		name := c.name
		for _, unit := range c.units {
			mine, ok := c.value(ours, unit)
			if !ok || unit == "B/op" && len(c.peers(unit)) == 0 {
				continue
			}
			peers := c.peers(unit)
			if len(peers) == 0 {
				figures = append(figures, strings.TrimSuffix(figure(mine, unit)+" "+unit, " ns/op"))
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
			fmt.Fprintf(&compared, "| %s | %s | %s | %s | %s |\n", name, measure, figure(mine, unit), strings.Join(list, ", "), lead(mine, peers[0].value, unit))
			name = ""
		}
		if len(figures) > 0 {
			fmt.Fprintf(&alone, "| %s | %s |\n", c.name, strings.Join(figures, ", "))
		}
	}
	var out []string
	if compared.Len() > 0 {
		out = append(out, "| Case | Measure | retry | Peers, best first | Lead |\n|---|---|---|---|---|\n"+compared.String())
	}
	if alone.Len() > 0 {
		out = append(out, "| Case with no peer | retry |\n|---|---|\n"+alone.String())
	}
	return strings.Join(out, "\n")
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
