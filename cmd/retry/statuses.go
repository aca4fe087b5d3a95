package main

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// A statusFilter is the value of -on. The zero value matches every failure.
type statusFilter struct{ included, excluded []int }

var spacedOperator = regexp.MustCompile(`\s*(-)\s*|(!)\s+`)

// add reads a list such as "1,64-78,!70".
func (s *statusFilter) add(list string) error {
	items := strings.FieldsFunc(spacedOperator.ReplaceAllString(list, "$1$2"), func(r rune) bool {
		return r == ',' || r == ';' || unicode.IsSpace(r)
	})
	if len(items) == 0 {
		return errors.New("no status is given; write a list such as 1,64-78,!70")
	}
	for _, item := range items {
		span, exclude := strings.CutPrefix(item, "!")
		from, to, isRange := strings.Cut(span, "-")
		if !isRange {
			to = from
		}
		first, firstErr := strconv.ParseUint(from, 10, 8)
		last, lastErr := strconv.ParseUint(to, 10, 8)
		switch {
		case firstErr != nil || lastErr != nil || first == 0:
			return fmt.Errorf("%q is not the status of a failure, from 1 to 255, nor a range such as 64-78, nor an exclusion such as !70", item)
		case first > last:
			return fmt.Errorf("%q runs backwards; write %d-%d", item, last, first)
		}
		set := &s.included
		if exclude {
			set = &s.excluded
		}
		for status := first; status <= last; status++ {
			*set = append(*set, int(status))
		}
	}
	return nil
}

// matches lets an exclusion win, wherever it stood. A timeout needs no mention.
func (s *statusFilter) matches(f *failure) bool {
	return !slices.Contains(s.excluded, f.status) && (len(s.included) == 0 || f.timedOut || slices.Contains(s.included, f.status))
}
