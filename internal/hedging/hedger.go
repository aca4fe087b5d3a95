// Package hedging races a slow attempt against copies of it. Package hedge is
// its public face. Drivers call [Run] themselves, because their results, such
// as a response's body, outlive the function that made them.
package hedging

import (
	"cmp"
	"math"
	"sync"
	"sync/atomic"
	"time"
)

const (
	defaultShare = 0.1
	// hedgeCost is the price of one hedge: a budget counts millionths of one.
	hedgeCost = 1_000_000
	// maxCredit is what a budget can save up for a burst of slow calls.
	maxCredit = 100 * hedgeCost
	// A learned delay spends leanTail of the share while the budget is empty, and
	// up to richTail as it fills.
	leanTail, richTail = 0.25, 0.65
	// minDelay keeps the scheduler's noise from passing for slowness.
	minDelay = time.Millisecond
	// maxKeys bounds the hedgers that [For] keeps.
	maxKeys = 1024
)

// Settings are a hedger's options. A zero field stands for its default.
type Settings struct {
	Delay     time.Duration // learned, if zero
	MaxHedges int           // for each call
	Share     float64       // hedges earned by each answered call
}

func (s Settings) maxHedges() int { return cmp.Or(s.MaxHedges, 1) }
func (s Settings) share() float64 { return cmp.Or(s.Share, defaultShare) }

// A Hedger is what the calls of one operation have learned together: how long
// to wait before a hedge, and whether one can be afforded. Its zero value has
// the default settings.
//
// hedge.Hedger embeds it, so it must have no exported field or method.
type Hedger struct {
	settings Settings
	learned  atomic.Int64  // a time.Duration, or 0 while too little is known
	answers  atomic.Uint64 // calls answered so far

	mu        sync.Mutex
	latencies latencies
	credit    int64 // may be overdrawn by one call's hedges, so that a first call can be hedged
	doubts    int   // failed calls and blind hedges since the last answer

	keysMu sync.RWMutex
	keys   map[string]*Hedger
}

// Configure gives a new hedger its settings.
func Configure(h *Hedger, s Settings) { h.settings = s }

func (h *Hedger) hedger() *Hedger { return h }

// For returns the hedger that h, a *hedge.Hedger, keeps for the calls that key
// names, such as those of one method on one host. It has h's settings, and a
// delay and a budget of its own, so that a slow or broken operation does not
// spend what the others earned. Keys beyond the first 1,024 share one hedger.
func For(h interface{ hedger() *Hedger }, key string) *Hedger {
	parent := h.hedger()
	parent.keysMu.RLock()
	child, full := parent.keys[key], len(parent.keys) >= maxKeys
	parent.keysMu.RUnlock()
	switch {
	case child != nil:
		return child
	case full:
		return parent
	}

	parent.keysMu.Lock()
	defer parent.keysMu.Unlock()
	if parent.keys == nil {
		parent.keys = map[string]*Hedger{}
	}
	if parent.keys[key] == nil {
		parent.keys[key] = &Hedger{settings: parent.settings}
	}
	return parent.keys[key]
}

// delay returns how long an attempt runs before it is hedged, or 0 for ever.
func (h *Hedger) delay() time.Duration {
	return cmp.Or(h.settings.Delay, time.Duration(h.learned.Load()))
}

// answered records a call whose winning attempt took the given time.
func (h *Hedger) answered(took time.Duration) {
	share := h.settings.share()
	h.mu.Lock()
	defer h.mu.Unlock()
	h.answers.Add(1)
	h.doubts = 0
	h.credit = min(h.credit+int64(math.Round(share*hedgeCost)), maxCredit)
	if h.settings.Delay != 0 {
		return
	}
	// Calls that hang need hedges too. When they drain the budget, the delay grows,
	// and fewer hedges go to calls that are merely slow.
	share, saved := min(share, 0.5), float64(max(h.credit, 0))/maxCredit
	if delay, known := h.latencies.add(took, share*(leanTail+(richTail-leanTail)*saved), share); known {
		h.learned.Store(int64(max(delay, minDelay)))
	}
}

// failed records a call in which no attempt was answered.
func (h *Hedger) failed() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.doubts++
}

// admit reports whether a hedge may be sent, and if so pays for it. answersBefore
// is what h.answers was when the hedge's call began. takeTurn has the last word,
// so that no turn is taken for a hedge that h would refuse.
//
// A hedge is blind if no call was answered since its own began: the dependency
// may be down. A lone caller's hedges are all blind, so a few are allowed, and
// then none until a call is answered.
func (h *Hedger) admit(answersBefore uint64, takeTurn func() bool) bool {
	most := h.settings.maxHedges()
	h.mu.Lock()
	defer h.mu.Unlock()
	affordable := h.credit-hedgeCost >= -int64(most)*hedgeCost
	blind := h.answers.Load() == answersBefore
	if !affordable || blind && h.doubts > most || !takeTurn() {
		return false
	}
	if blind {
		h.doubts++
	}
	h.credit -= hedgeCost
	return true
}
