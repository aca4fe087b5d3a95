package policytext

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/retry/retry/backoff"
	"github.com/retry/retry/internal/durations"
	"github.com/retry/retry/rules"
)

// The names of the settings.
const (
	Attempts       = "attempts"
	Delay          = "delay"
	Multiplier     = "multiplier"
	MaxDelay       = "max-delay"
	Jitter         = "jitter"
	MaxElapsed     = "max-elapsed"
	AttemptTimeout = "attempt-timeout"
)

var names = []string{Attempts, Delay, Multiplier, MaxDelay, Jitter, MaxElapsed, AttemptTimeout}

// Unlimited is a number of attempts.
const Unlimited = -1

// Settings is the form of a policy that is written as names and values.
type Settings struct {
	Attempts                                    int
	Multiplier                                  float64
	Delay, MaxDelay, MaxElapsed, AttemptTimeout time.Duration
	Jitter                                      func(backoff.Backoff) backoff.Backoff

	given []string
}

// Has reports whether the named setting was written.
func (s *Settings) Has(name string) bool { return slices.Contains(s.given, name) }

// FromPairs checks settings, each and together, and fills in those left out.
func FromPairs(pairs []Pair) (Schedule, error) {
	s := &Settings{Delay: time.Second}
	for _, p := range pairs {
		p.Value = strings.Join(strings.FieldsFunc(p.Value, isBlank), " ")
		if err := s.set(standardName(p.Name), strings.ToLower(p.Value)); err != nil {
			return Schedule{}, badText(p.String(), err)
		}
	}
	switch {
	case s.Has(Attempts):
	case s.Has(MaxElapsed):
		s.Attempts = Unlimited
	default:
		s.Attempts = 3
	}
	switch {
	case s.Attempts == Unlimited && s.Delay == 0:
		return Schedule{}, badText(Join(pairs), errHotLoop)
	case s.MaxDelay != 0 && s.MaxDelay < s.Delay:
		return Schedule{}, badText(Join(pairs), fmt.Errorf("max-delay is %s, below the delay of %s; raise it, or set a shorter delay",
			durations.Format(s.MaxDelay), durations.Format(s.Delay)))
	}
	return Schedule{Rule: s.Rule(), Backoff: s.Backoff(), Settings: s}, nil
}

var (
	nameNoise    = strings.NewReplacer("-", "", "_", "")
	spacedDigits = regexp.MustCompile(`[\d.] [\d.]`)
)

// standardName returns the setting that a name such as maxDelay or MAX_DELAY
// means, or "" for none.
func standardName(written string) string {
	written = nameNoise.Replace(strings.ToLower(strings.TrimFunc(written, isBlank)))
	for _, name := range names {
		if nameNoise.Replace(name) == written {
			return name
		}
	}
	return ""
}

func (s *Settings) set(name, value string) (err error) {
	if s.Has(name) {
		return errors.New("the setting is given twice; keep one")
	}
	s.given = append(s.given, name)

	// "500 ms" and "20 %" are plain, but "5 3" is not 53.
	if !spacedDigits.MatchString(value) {
		value = strings.ReplaceAll(value, " ", "")
	}
	switch name {
	case Attempts:
		s.Attempts, err = parseAttempts(value)
	case Delay:
		s.Delay, err = durations.Parse(value)
	case Multiplier:
		s.Multiplier, err = strconv.ParseFloat(value, 64)
		if ok := s.Multiplier == 0 || s.Multiplier >= 1 && s.Multiplier <= math.MaxFloat64; err != nil || !ok {
			err = errors.New("the multiplier must be a number from 1 up, such as 2 or 1.5, or 0 for a fixed wait")
		}
	case MaxDelay:
		s.MaxDelay, err = durations.Parse(value)
	case Jitter:
		s.Jitter, err = parseJitter(value)
	case MaxElapsed:
		if s.MaxElapsed, err = durations.Parse(value); err == nil && s.MaxElapsed == 0 {
			err = errors.New("the time must be above zero; for no limit, leave the setting out")
		}
	case AttemptTimeout:
		s.AttemptTimeout, err = durations.Parse(value)
	default:
		return errors.New("unknown setting; the settings are " + strings.Join(names, ", "))
	}
	if err != nil && strings.ContainsAny(value, `"'“”‘’`) {
		return errors.New("quotes must stand in a pair, around one whole value")
	}
	return err
}

func parseAttempts(value string) (int, error) {
	if value == "unlimited" {
		return Unlimited, nil
	}
	n, err := parseCount(value)
	switch {
	case err != nil:
		return 0, fmt.Errorf(`the number of attempts %w, or "unlimited"`, err)
	case n == 0:
		return 0, errors.New("the first attempt counts too; for no retry write attempts=1")
	}
	return n, nil
}

func parseJitter(value string) (func(backoff.Backoff) backoff.Backoff, error) {
	switch value {
	case "none", "0", "0%":
		return nil, nil
	case "full":
		return backoff.Backoff.FullJitter, nil
	case "equal":
		return backoff.Backoff.EqualJitter, nil
	}
	number, isPercentage := strings.CutSuffix(value, "%")
	if percent, err := strconv.ParseFloat(number, 64); isPercentage && err == nil && percent >= 0 && percent <= 100 {
		return func(b backoff.Backoff) backoff.Backoff { return b.Jitter(percent / 100) }, nil
	}
	return nil, errors.New("jitter must be none, full, equal, or a percentage from 0% to 100%")
}

// Rule returns the limits that s sets.
func (s *Settings) Rule() rules.Rule {
	switch {
	case s.Attempts > 0 && s.MaxElapsed > 0:
		return rules.MaxAttempts(s.Attempts).And(rules.MaxTimeElapsed(s.MaxElapsed))
	case s.Attempts > 0:
		return rules.MaxAttempts(s.Attempts)
	case s.MaxElapsed > 0:
		return rules.MaxTimeElapsed(s.MaxElapsed)
	}
	return rules.Always()
}

// Backoff returns the waits that s sets.
func (s *Settings) Backoff() backoff.Backoff {
	wait := backoff.Fixed(s.Delay)
	switch {
	case s.Multiplier > 1:
		wait = backoff.ExponentialBy(s.Multiplier, s.Delay, cmp.Or(s.MaxDelay, durations.Max))
	case s.MaxDelay > 0 && s.Jitter != nil:
		wait = wait.Cap(s.MaxDelay)
	}
	if s.Jitter != nil {
		wait = s.Jitter(wait)
	}
	return wait
}
