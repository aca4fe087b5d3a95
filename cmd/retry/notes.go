package main

import (
	"slices"

	"github.com/retry/retry"
	"github.com/retry/retry/internal/policytext"
)

// idleSettings returns a sentence for each setting in a policy's text that has no
// effect: without it, the schedule is the same. A value that means "none" is no
// mistake, and gets no sentence.
func idleSettings(text string) (notes []string) {
	parsed, err := policytext.Parse(text)
	if err != nil || parsed.Settings == nil {
		return nil
	}
	type settings = policytext.Settings
	s := *parsed.Settings
	preview := func(s settings) retry.Preview { return retry.New(s.Rule(), s.Backoff()).Preview(maxPreview) }
	actual := preview(s)
	sameWith := func(change func(*settings)) bool {
		changed := s
		change(&changed)
		other := preview(changed)
		return other.More == actual.More && slices.Equal(other.Retries, actual.Retries)
	}
	note := func(name string, idle bool, reason string) {
		if len(actual.Retries) == 0 && name != policytext.Attempts {
			reason = "nothing is retried"
		}
		if idle && s.Has(name) {
			notes = append(notes, "Note: "+name+" has no effect, as "+reason+".")
		}
	}

	grows := s.Multiplier > 1
	uncapped := s.MaxDelay > 0 && sameWith(func(s *settings) { s.MaxDelay = 0 })
	note(policytext.Attempts, s.Attempts > 1 && !actual.More && sameWith(func(s *settings) { s.Attempts = policytext.Unlimited }),
		"max-elapsed ends the retries first")
	note(policytext.Delay, s.Attempts == 1 && s.Delay > 0, "")
	note(policytext.Multiplier, grows && sameWith(func(s *settings) { s.Multiplier = 0 }), "no wait is longer than the first")
	note(policytext.MaxDelay, uncapped && !grows, "the wait does not grow; add a multiplier, such as multiplier=2")
	note(policytext.MaxDelay, uncapped && grows && !actual.More, "no wait would be longer")
	note(policytext.Jitter, s.Jitter != nil && sameWith(func(s *settings) { s.Jitter = nil }), "there is no wait to vary")
	// A time limit beyond the last attempt still counts when attempts are slow.
	note(policytext.MaxElapsed, s.Attempts == 1, "")
	return notes
}
