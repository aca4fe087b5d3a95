package retry

import "github.com/retry/retry/internal/policytext"

// Parse reads a policy in one of three forms:
//
//	R3/PT5M         an ISO 8601 cycle: 3 retries (4 attempts), 5 minutes apart
//	PT5M,PT10M,P1D  an ISO 8601 list: one retry for each wait
//	attempts=5 delay=500ms multiplier=4 max-delay=20s
//
// R/PT5M has no limit. The ISO forms ignore all white space, and take weeks,
// days, hours, minutes and seconds, with fractions. Settings are separated by
// white space, commas or semicolons, and take Go or ISO durations:
//
//	attempts         a number or "unlimited"; 3 if absent, but unlimited beside max-elapsed
//	delay            the first wait; 1s if absent
//	multiplier       the growth of each wait; absent or 0 for none
//	max-delay        the longest wait; absent or 0 for none
//	jitter           none, full, equal, or a percentage such as 20%
//	max-elapsed      the latest start of an attempt
//	attempt-timeout  the time that an attempt may take
//
// Letter case does not matter, a value may stand in quotes, and # begins a
// comment. Text over 64 KiB is refused. The policy retries every error; narrow
// it with [Policy.Only]. To read one from a configuration file, use [Config].
func Parse(text string) (*Policy, error) { return policyOf(policytext.Parse(text)) }

func policyOf(s policytext.Schedule, err error) (*Policy, error) {
	if err != nil {
		return nil, err
	}
	p := New(s.Rule, s.Backoff)
	if s.Settings != nil && s.Settings.Has(policytext.AttemptTimeout) { // an explicit 0 turns a driver's default off
		p = p.WithAttemptTimeout(s.Settings.AttemptTimeout)
	}
	return p, nil
}
