package attempt

import "strconv"

// Health is what recent attempts say about a dependency.
type Health int

const (
	// Healthy means that first attempts all go, and retries while they help.
	Healthy Health = iota
	// Down means that nothing succeeds, so that only probes go.
	Down
	// Overloaded means that attempts time out, so that only as many go at once
	// as the dependency answers in time.
	Overloaded
)

// String returns "healthy", "down" or "overloaded".
func (h Health) String() string {
	switch h {
	case Healthy:
		return "healthy"
	case Down:
		return "down"
	case Overloaded:
		return "overloaded"
	}
	return "Health(" + strconv.Itoa(int(h)) + ")"
}
