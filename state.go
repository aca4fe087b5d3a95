package retry

import (
	"encoding/json"
	"fmt"
	"math"
	"time"
)

// State is the progress of one call between calls to [Policy.Step]. Its zero
// value starts a call. It passes through JSON, with a version and wall-clock
// times, and every later release reads what an earlier one wrote.
type State struct {
	attempts  int
	started   time.Time
	prevDelay time.Duration
	remaining int  // attempts left by someone else's count
	resumed   bool // whether remaining replaces the limits
}

// Attempts returns the number of attempts counted so far.
func (s State) Attempts() int { return s.attempts }

func (s *State) count() {
	if s.attempts < math.MaxInt {
		s.attempts++
	}
	if s.resumed {
		s.remaining--
	}
}

const stateVersion = 1

type storedState struct {
	Version   int           `json:"v"`
	Attempts  int           `json:"attempts"`
	Started   time.Time     `json:"started,omitzero"`
	PrevDelay time.Duration `json:"prev_delay_ns,omitzero"`
	Remaining *int          `json:"remaining,omitzero"`
}

// MarshalJSON implements [json.Marshaler].
func (s State) MarshalJSON() ([]byte, error) {
	stored := storedState{Version: stateVersion, Attempts: s.attempts, Started: s.started, PrevDelay: s.prevDelay}
	if s.resumed {
		stored.Remaining = &s.remaining
	}
	return json.Marshal(stored)
}

// UnmarshalJSON implements [json.Unmarshaler]. It refuses a version that it
// does not know and negative numbers, and then leaves s as it was.
func (s *State) UnmarshalJSON(data []byte) error {
	var stored *storedState
	if err := json.Unmarshal(data, &stored); err != nil {
		return fmt.Errorf("retry: reading state: %w", err)
	}
	if stored == nil {
		return nil
	}
	if stored.Version != stateVersion {
		return fmt.Errorf("retry: state has version %d, and this release reads version %d", stored.Version, stateVersion)
	}
	read := State{attempts: stored.Attempts, started: stored.Started.UTC(), prevDelay: stored.PrevDelay}
	if stored.Remaining != nil {
		read.remaining, read.resumed = *stored.Remaining, true
	}
	if read.attempts < 0 || read.prevDelay < 0 || read.remaining < 0 {
		return fmt.Errorf("retry: state holds a negative number: %d attempts, a wait of %v, %d remaining", read.attempts, read.prevDelay, read.remaining)
	}
	*s = read
	return nil
}
