package camunda

import (
	"math"
	"slices"
	"time"
)

// A poll waits for minPoll after one that brought tasks, because an empty answer may then only mean that
// another worker won the same rows. The wait doubles up to maxPoll, which bounds both how long a shutdown
// waits for the last poll and how late a task is noticed that the engine does not announce. Where a fetch
// cannot wait in the engine, the next follows after maxPause at most.
const (
	minPoll  = 50 * time.Millisecond
	maxPoll  = 2 * time.Second
	maxPause = 200 * time.Millisecond
)

// batchWait is how long a small fetch is put off for more slots to become free. A fetch of many tasks costs
// the engine little more than a fetch of one.
const batchWait = 10 * time.Millisecond

// feed is what the poller knows about a topic.
type feed struct {
	*topic
	// backlogged is set if the topic's tasks filled the last fetch.
	backlogged bool
	// due is when to ask again, and wait how long the next poll may last.
	due  time.Time
	wait time.Duration
	// limited is set if the dependency bounded the last plan.
	limited bool
	// offset is where the next search begins.
	offset int
	// readsModel is set once the engine has failed to send properties, which then come from the model's XML.
	readsModel bool
}

// plan is one fetch.
//
// The engine takes one limit for all topics of a fetch, and fills it from any of them. So a topic with a
// backlog is fetched alone, in turn with the other such topics and with one fetch for all the rest.
type plan struct {
	feeds    []*feed
	maxTasks int
	// batch is the size from which the fetch is not put off.
	batch int
	due   time.Time
}

func (p *plan) add(f *feed, room int) {
	if p.feeds == nil {
		p.maxTasks, p.batch, p.due = math.MaxInt, math.MaxInt, f.due
	}
	p.feeds = append(p.feeds, f)
	p.maxTasks, p.batch, p.due = min(p.maxTasks, room), min(p.batch, f.share.limit/4), earlier(p.due, f.due)
}

// nextPlan waits until a fetch is due. It returns false if fetching ends first.
func (p *poller) nextPlan() (plan, bool) {
	var batchEnd time.Time
	for p.fetching.Err() == nil {
		now := time.Now()
		if retryDue := p.dueTimes.next(p.served, now.Add(1)); !retryDue.After(now) {
			p.served = now
			for _, f := range p.feeds {
				f.due = earlier(f.due, now)
			}
		}
		first, wake := p.firstPlan(now)
		switch {
		case first.feeds == nil:
		case first.due.After(now):
			wake = earlier(wake, first.due)
		case first.maxTasks >= first.batch, !batchEnd.IsZero() && !now.Before(batchEnd):
			return first, true
		default:
			if batchEnd.IsZero() {
				batchEnd = now.Add(batchWait)
			}
			wake = batchEnd
		}
		select {
		case <-time.After(p.dueTimes.next(p.served, wake).Sub(now)):
		case <-p.slots.changed:
		case <-p.dueTimes.added:
		case <-p.fetching.Done():
		}
	}
	return plan{}, false
}

// firstPlan returns the fetch that is due first, which has no feeds if no topic has room. It also returns
// when a dependency may give a topic room.
func (p *poller) firstPlan(now time.Time) (first plan, wake time.Time) {
	backlogs := 0
	for _, f := range p.feeds {
		if f.backlogged {
			backlogs++
		}
	}
	plans := make([]plan, 1, 2) // the first is for the topics with no backlog
	wake = now.Add(maxPoll)
	for _, f := range p.feeds {
		admitted, wait := f.outage.room(now)
		if admitted == 0 {
			wake = earlier(wake, now.Add(wait))
		}
		f.limited = admitted < math.MaxInt
		// Tasks fetched ahead would take the slots that another backlog is waiting for.
		ahead := !f.limited && (backlogs == 0 || backlogs == 1 && f.backlogged)
		switch room := min(admitted, p.slots.room(f.share, ahead)); {
		case room == 0:
		case f.backlogged || f.searched:
			plans = append(plans, plan{})
			plans[len(plans)-1].add(f, room)
		default:
			plans[0].add(f, room)
		}
	}
	if plans[0].feeds == nil && len(plans) > 1 {
		plans = plans[1:]
	}
	return slices.MinFunc(plans, func(a, b plan) int { return a.due.Compare(b.due) }), wake
}

// record sets when to ask again, after a fetch that began at the given time. The feed is busy if the
// fetch brought tasks of its topic, and the fetch is full if the engine may have more.
func (f *feed) record(began time.Time, busy, full bool) {
	f.backlogged, f.due = busy && full, time.Now()
	if busy && f.limited {
		f.outage.holdBack(startTime)
	}
	switch {
	case busy:
		f.wait = minPoll
	case !full:
		f.due = began.Add(min(f.wait, maxPause)) // which has passed if the engine let the fetch wait
		f.wait = min(2*f.wait, maxPoll)
	}
}

func earlier(a, b time.Time) time.Time {
	if b.Before(a) {
		return b
	}
	return a
}
