package main

import (
	"io"
	"slices"
	"strings"

	"golang.org/x/perf/benchfmt"
)

const (
	ours     = "retry"
	baseline = "bare"
)

// A benchCase is one job, with what each contender measured on it.
type benchCase struct {
	name       string
	units      []string
	contenders []string
	samples    map[sampleKey][]float64
}

type sampleKey struct{ contender, unit string }

// read gathers the output of go test into cases, in order of appearance.
func read(output io.Reader) ([]*benchCase, error) {
	var cases []*benchCase
	reader := benchfmt.NewReader(output, "go test")
	for reader.Scan() {
		result, ok := reader.Result().(*benchfmt.Result)
		if !ok {
			continue
		}
		name, contender := splitName(result.Name)
		i := slices.IndexFunc(cases, func(c *benchCase) bool { return c.name == name })
		if i < 0 {
			i, cases = len(cases), append(cases, &benchCase{name: name, samples: map[sampleKey][]float64{}})
		}
		for _, v := range result.Values {
			if v.OrigUnit != "" {
				v.Value, v.Unit = v.OrigValue, v.OrigUnit
			}
			cases[i].add(contender, v.Unit, v.Value)
		}
	}
	return cases, reader.Err()
}

func splitName(full benchfmt.Name) (name, contender string) {
	base, parts := full.Parts()
	words := []string{string(base)}
	for _, part := range parts {
		if by, ok := strings.CutPrefix(string(part), "/by="); ok {
			contender = by
		} else if part[0] == '/' {
			words = append(words, strings.ReplaceAll(string(part[1:]), "_", " "))
		}
	}
	return strings.Join(words, ", "), contender
}

func (c *benchCase) add(contender, unit string, value float64) {
	if !slices.Contains(c.units, unit) {
		c.units = append(c.units, unit)
	}
	if !slices.Contains(c.contenders, contender) {
		c.contenders = append(c.contenders, contender)
	}
	key := sampleKey{contender, unit}
	c.samples[key] = append(c.samples[key], value)
}

// value returns a contender's median, less the baseline's if that is a cost.
func (c *benchCase) value(contender, unit string) (float64, bool) {
	samples := c.samples[sampleKey{contender, unit}]
	if len(samples) == 0 {
		return 0, false
	}
	if c.added(unit) {
		return max(median(samples)-median(c.samples[sampleKey{baseline, unit}]), 0), true
	}
	return median(samples), true
}

func (c *benchCase) added(unit string) bool {
	return len(c.samples[sampleKey{baseline, unit}]) > 0 && !isRate(unit)
}

// isRate reports whether more of unit is better.
func isRate(unit string) bool { return strings.HasSuffix(unit, "/s") }

func median(samples []float64) float64 {
	sorted := slices.Sorted(slices.Values(samples))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}
