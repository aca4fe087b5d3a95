package camunda

import (
	"encoding/json"
	"fmt"
	"math"

	"github.com/retry/retry"
	"github.com/retry/retry/internal/enginerest"
)

// stateVariable is the task's local variable that holds a storedState.
const stateVariable = "retryState"

const stateVersion = 1

type storedState struct {
	Version int `json:"v"`
	// Task tells the state from that of another task, which a model may have copied into an outer scope.
	Task string `json:"task"`
	// Retries is the count that was reported with the state. If the engine has another, someone has changed it.
	Retries int          `json:"retries"`
	State   *retry.State `json:"state"`
}

// openEnded is the count reported for a policy that has none. Should the state be lost, it is what remains.
const openEnded = 3

// restore returns the task's state, and takes the variable that held it out of the handler's sight.
// The error says why a stored state had to give way to the engine's count.
func restore(policy *retry.Policy, task *enginerest.Task) (retry.State, error) {
	if task.Retries == nil {
		return retry.State{}, nil
	}
	counted := policy.Resume(max(*task.Retries, 1))
	variable, found := task.Variables[stateVariable]
	if !found || !needsState(policy) {
		return counted, nil
	}
	delete(task.Variables, stateVariable)
	text, err := unmarshal[string](variable.Value)
	if err != nil {
		return counted, err
	}
	stored, err := unmarshal[storedState]([]byte(text))
	switch {
	case err != nil:
		return counted, err
	case stored.Version != stateVersion || stored.State == nil:
		return counted, fmt.Errorf("it is not a state of version %d", stateVersion)
	case stored.Task != task.ID || stored.Retries != *task.Retries:
		return counted, nil
	}
	if left, bounded := policy.Remaining(*stored.State); bounded && left == 0 {
		return counted, nil // the policy has been shortened since, and the engine was promised an attempt
	}
	return *stored.State, nil
}

// retriesLeft is the count to report with a failure that will be retried.
func retriesLeft(policy *retry.Policy, state retry.State) int {
	left, bounded := policy.Remaining(state)
	if !bounded {
		return openEnded
	}
	return min(max(left, 1), math.MaxInt32)
}

// retriesAfterNext is the most retries that can follow the next attempt.
func retriesAfterNext(policy *retry.Policy, state retry.State) int {
	left, bounded := policy.Remaining(state)
	if !bounded {
		return math.MaxInt
	}
	return max(left-1, 0)
}

// store returns the local variables to report with a failure. An incident needs them too, or an
// operator's count might equal the one stored before it.
func store(policy *retry.Policy, task string, state retry.State, retries int) map[string]enginerest.Value {
	if !needsState(policy) {
		return nil
	}
	data, err := json.Marshal(storedState{Version: stateVersion, Task: task, Retries: retries, State: &state})
	if err != nil {
		return nil // only a clock beyond the year 9999 does that; the engine's count then rules
	}
	value, _ := typed(typeString, string(data))
	return map[string]enginerest.Value{stateVariable: value}
}

// needsState also holds for a countdown that is too long for the engine's count.
func needsState(policy *retry.Policy) bool {
	attempts, bounded := policy.MaxAttempts()
	return policy.NeedsState() || !bounded || attempts-1 > math.MaxInt32
}
