package retry

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/retry/retry/backoff"
	"github.com/retry/retry/internal/durations"
	"github.com/retry/retry/rules"
)

const (
	settingNames = "attempts, delay, multiplier, max-delay, jitter, max-elapsed and attempt-timeout"
	unlimited    = -1
)

// settings is the form of a policy that [Parse] reads as name=value pairs.
type settings struct {
	attempts                                    int
	multiplier                                  float64
	delay, maxDelay, maxElapsed, attemptTimeout time.Duration
	jitter                                      func(backoff.Backoff) backoff.Backoff
}

func isSeparator(r rune) bool { return isBlank(r) || r == ',' || r == ';' }

var (
	nameNoise    = strings.NewReplacer("-", "", "_", "")
	spacedDigits = regexp.MustCompile(`[\d.] [\d.]`)
)

func parseSettings(text string) (*Policy, error) {
	s := settings{delay: time.Second}
	seen := map[string]bool{}

	// Between two equals signs stand a value and, as the last word, the next name.
	before, rest, _ := strings.Cut(text, "=")
	stray, name := cutLastWord(before)
	if stray != "" {
		return nil, badText(stray, errors.New("not a setting; write each as name=value, and no ISO 8601 policy beside them"))
	}
	for more := true; more; {
		var value, next string
		if value, rest, more = strings.Cut(rest, "="); more {
			value, next = cutLastWord(value)
		}
		value = strings.Join(strings.FieldsFunc(strings.TrimRightFunc(value, isSeparator), isBlank), " ")
		key := nameNoise.Replace(strings.ToLower(name))
		err := s.set(key, strings.ToLower(value))
		if seen[key] {
			err = errors.New("the setting is given twice; keep one")
		}
		if err != nil {
			return nil, badText(name+"="+value, err)
		}
		seen[key], name = true, next
	}
	policy, err := s.policy()
	if err != nil {
		return nil, badText(strings.TrimFunc(text, isBlank), err)
	}
	return policy, nil
}

func cutLastWord(text string) (rest, word string) {
	text = strings.TrimRightFunc(text, isBlank)
	rest = strings.TrimRightFunc(text, func(r rune) bool { return !isSeparator(r) })
	return strings.TrimRightFunc(rest, isSeparator), text[len(rest):]
}

func (s *settings) set(key, value string) (err error) {
	// "500 ms" and "20 %" are plain, but "5 3" is not 53.
	if !spacedDigits.MatchString(value) {
		value = strings.ReplaceAll(value, " ", "")
	}
	switch key {
	case "attempts":
		s.attempts, err = parseAttempts(value)
	case "delay":
		s.delay, err = durations.Parse(value)
	case "multiplier":
		s.multiplier, err = strconv.ParseFloat(value, 64)
		if ok := s.multiplier == 0 || s.multiplier >= 1 && s.multiplier <= math.MaxFloat64; err != nil || !ok {
			err = errors.New("the multiplier must be a number from 1 up, such as 2 or 1.5, or 0 for a fixed wait")
		}
	case "maxdelay":
		s.maxDelay, err = durations.Parse(value)
	case "jitter":
		s.jitter, err = parseJitter(value)
	case "maxelapsed":
		if s.maxElapsed, err = durations.Parse(value); err == nil && s.maxElapsed == 0 {
			err = errors.New("the time must be above zero; for no limit, leave the setting out")
		}
	case "attempttimeout":
		s.attemptTimeout, err = durations.Parse(value)
	default:
		err = errors.New("unknown setting; the settings are " + settingNames)
	}
	return err
}

func parseAttempts(value string) (int, error) {
	if value == "unlimited" {
		return unlimited, nil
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
	case "none", "0":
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

func (s *settings) policy() (*Policy, error) {
	if s.attempts == 0 && s.maxElapsed == 0 {
		s.attempts = 3
	}
	switch {
	case s.attempts <= 0 && s.delay == 0:
		return nil, errHotLoop
	case s.maxDelay != 0 && s.maxDelay < s.delay:
		return nil, fmt.Errorf("max-delay is %s, below the delay of %s; raise it, or set a shorter delay", durations.Format(s.maxDelay), durations.Format(s.delay))
	}
	return New(s.rule(), s.backoff()).WithAttemptTimeout(s.attemptTimeout), nil
}

func (s *settings) rule() rules.Rule {
	switch {
	case s.attempts > 0 && s.maxElapsed > 0:
		return rules.MaxAttempts(s.attempts).And(rules.MaxTimeElapsed(s.maxElapsed))
	case s.attempts > 0:
		return rules.MaxAttempts(s.attempts)
	case s.maxElapsed > 0:
		return rules.MaxTimeElapsed(s.maxElapsed)
	}
	return rules.Always()
}

func (s *settings) backoff() backoff.Backoff {
	wait := backoff.Fixed(s.delay)
	switch {
	case s.multiplier > 1:
		wait = backoff.ExponentialBy(s.multiplier, s.delay, cmp.Or(s.maxDelay, durations.Max))
	case s.maxDelay > 0 && s.jitter != nil:
		wait = wait.Cap(s.maxDelay)
	}
	if s.jitter != nil {
		wait = s.jitter(wait)
	}
	return wait
}
