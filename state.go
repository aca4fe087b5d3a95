package retry

import (
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/retry/retry/internal/driver"
)

// State is the progress of one call between calls to [Policy.Step]. Its zero
// value starts a call. It passes through JSON, with a version and wall-clock
// times, and every later release reads what an earlier one wrote.
type State struct{ progress driver.Progress }

// Attempts returns the number of attempts counted so far.
func (s State) Attempts() int { return s.progress.Attempts }

const stateVersion = 1

type storedState struct {
	Version   int           `json:"v"`
	Attempts  int           `json:"attempts"`
	Started   time.Time     `json:"started,omitzero"`
	PrevDelay time.Duration `json:"prev_delay_ns,omitzero"`
	Remaining *int          `json:"remaining,omitzero"`
	Counts    []uint32      `json:"counts,omitempty"`
}

// MarshalJSON implements [json.Marshaler].
func (s State) MarshalJSON() ([]byte, error) {
	p := &s.progress
	stored := storedState{Version: stateVersion, Attempts: p.Attempts, Started: p.Started, PrevDelay: p.PrevDelay}
	if p.Resumed {
		stored.Remaining = &p.Remaining
	}
	for i, count := range slices.Backward(p.Counts[:]) {
		if count > 0 {
			stored.Counts = p.Counts[:i+1]
			break
		}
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
	read := driver.Progress{Attempts: stored.Attempts, Started: stored.Started.UTC(), PrevDelay: stored.PrevDelay}
	if copy(read.Counts[:], stored.Counts) < len(stored.Counts) {
		return fmt.Errorf("retry: state holds %d counts, and the most is %d", len(stored.Counts), len(read.Counts))
	}
	if stored.Remaining != nil {
		read.Remaining, read.Resumed = *stored.Remaining, true
	}
	if read.Attempts < 0 || read.PrevDelay < 0 || read.Remaining < 0 {
		return fmt.Errorf("retry: state holds a negative number: %d attempts, a wait of %v, %d remaining", read.Attempts, read.PrevDelay, read.Remaining)
	}
	s.progress = read
	return nil
}
