package cron

import (
	"cmp"
	"errors"
	"fmt"
	"math/bits"
	"slices"
	"strconv"
	"strings"
)

// A field is one position of a cron expression.
type field struct {
	name        string
	first, last int
	cycle       int      // how many values differ: a week's 0 and 7 do not
	names       []string // in full, from first on
}

var (
	secondField = field{name: "second", last: 59, cycle: 60}
	minuteField = field{name: "minute", last: 59, cycle: 60}
	hourField   = field{name: "hour", last: 23, cycle: 24}
	dayField    = field{name: "day of month", first: 1, last: 31, cycle: 31}
	monthField  = field{name: "month", first: 1, last: 12, cycle: 12, names: strings.Fields(
		"january february march april may june july august september october november december")}
	yearField = field{name: "year", first: 1970, last: 2199, cycle: 230}
)

// A set holds numbers from 0 to 63.
type set uint64

func (s set) has(n int) bool { return s>>n&1 != 0 }

// from returns the least member that is n or more, and 64 or more if there is none.
func (s set) from(n int) int { return n + bits.TrailingZeros64(uint64(s>>n)) }

func setOf(values ...int) (s set) {
	for _, n := range values {
		s |= 1 << n
	}
	return s
}

// eachItem calls read for each item of a comma-separated list, and says in an
// error which field and item it was about.
func (f field) eachItem(list string, read func(item string) error) error {
	for item := range strings.SplitSeq(list, ",") {
		if err := read(item); err != nil {
			return fmt.Errorf("%s %q: %w", f.name, item, err)
		}
	}
	return nil
}

// list reads a whole field that has only values, ranges and steps.
func (f field) list(text string) (values []int, err error) {
	err = f.eachItem(text, func(item string) error {
		more, err := f.span(item, item == text)
		values = append(values, more...)
		return err
	})
	slices.Sort(values)
	return slices.Compact(values), err
}

// span reads *, a value or a range, with or without a step. A range that runs
// backwards wraps round.
func (f field) span(item string, alone bool) (values []int, err error) {
	bounds, stepText, hasStep := strings.Cut(item, "/")
	from, to := f.first, f.last
	if bounds != "*" {
		start, end, isRange := strings.Cut(bounds, "-")
		var endErr error
		if from, err = f.value(start); isRange {
			to, endErr = f.value(end)
		} else if !hasStep {
			to = from
		}
		if err := cmp.Or(err, endErr); err != nil {
			return nil, err
		}
	}

	step := 1
	if hasStep {
		if step = number(stepText); step < 1 {
			return nil, errors.New("a step must be a whole number from 1 up")
		}
		// Among other items, such a step is a known way to add nothing.
		if step > f.cycle && alone {
			return nil, fmt.Errorf("a step cannot count past %d, so this means just %d; write that, or for a fixed period use tasks.Every", f.cycle, from)
		}
	}
	if to < from {
		if f.name == yearField.name {
			return nil, errors.New("the range runs backwards")
		}
		to += f.cycle
	}
	for n := from; n <= to; n += step {
		values = append(values, f.first+(n-f.first)%f.cycle)
	}
	return values, nil
}

// value reads a number, a name or a name's first three letters.
func (f field) value(text string) (int, error) {
	if i := slices.IndexFunc(f.names, func(name string) bool { return text == name || text == name[:3] }); i >= 0 {
		return f.first + i, nil
	}
	switch n := number(text); {
	case n >= f.first && n <= f.last:
		return n, nil
	case n >= yearField.first && n <= yearField.last:
		return 0, errors.New("a year is the seventh field, or the sixth of AWS's form, as in cron(0 12 * * ? 2030)")
	case text == "?":
		return 0, errors.New("? stands only for a whole day of month or day of week; write *")
	case text == "h" || strings.HasPrefix(text, "h("):
		return 0, errors.New("only Jenkins can choose a value for H; write a number in its place")
	case f.names != nil:
		return 0, fmt.Errorf("a value must be from %d to %d, or a name such as %.3s", f.first, f.last, strings.ToUpper(f.names[1]))
	}
	return 0, fmt.Errorf("a value must be from %d to %d", f.first, f.last)
}

// number returns -1 for anything but a small number with no sign.
func number(text string) int {
	n, err := strconv.ParseUint(text, 10, 16)
	if err != nil {
		return -1
	}
	return int(n)
}
