package camunda

import (
	"context"
	"strings"
	"time"

	"github.com/retry/retry"
	"github.com/retry/retry/internal/enginerest"
	"github.com/retry/retry/internal/errtext"
)

// A poll waits for minPoll after one that brought tasks, because an empty answer may then only mean that
// another worker won the same rows. The wait doubles up to maxPoll, which bounds both how long a shutdown
// waits for the last poll and how late a task is noticed that the engine does not announce.
const (
	minPoll = 50 * time.Millisecond
	maxPoll = 2 * time.Second
)

// poller keeps one long poll going for all topics.
type poller struct {
	*session
	request enginerest.Fetch
	health  health
	longest time.Duration
	// strayUntil is when the engine was due to answer the last poll whose answer went astray.
	strayUntil time.Time
}

func newPoller(s *session) *poller {
	p := &poller{session: s, longest: maxPoll, health: health{url: s.client.BaseURL, log: s.log}}
	p.request.UsePriority = s.priority
	for _, t := range s.topics {
		p.request.Topics = append(p.request.Topics, t.query)
	}
	if timeout := s.client.HTTP.Timeout; timeout > 0 {
		p.longest = min(maxPoll, timeout/2)
	}
	return p
}

// run returns when fetching ends, or with an error that waiting will not cure.
func (p *poller) run() error {
	for wait := minPoll; p.fetching.Err() == nil; wait *= 2 {
		wait = min(wait, p.longest)
		p.request.MaxTasks = p.free.takeBatch(p.fetching)
		p.jobs.forgetFinished()
		tasks, err := retry.DoValue(p.fetching, persistently, func(context.Context) ([]*enginerest.Task, error) {
			tasks, err := p.poll(wait)
			return tasks, p.health.judge(err)
		})
		unused := p.request.MaxTasks
		for _, task := range tasks {
			wait = minPoll / 2
			if p.admit(task) {
				unused--
			}
		}
		p.free.give(unused)
		if retry.IsPermanent(err) {
			return err
		}
	}
	return nil
}

// poll fetches once. It does not stop when fetching ends, as the engine locks tasks for a poll whose client has gone.
func (p *poller) poll(wait time.Duration) (tasks []*enginerest.Task, err error) {
	began := time.Now()
	// Ending at the next due time works even where a nudge would reach another node of a cluster.
	end := p.dueTimes.next(began, began.Add(wait))
	answered := make(chan struct{})
	go func() {
		defer close(answered)
		ctx, cancel := context.WithTimeout(p.reporting, wait+requestTimeout)
		defer cancel()
		tasks, err = p.client.Fetch(ctx, p.request, end.Sub(began))
	}()
	p.nudgeUntil(answered, began, end)
	switch {
	case err != nil && mayHaveArrived(err):
		p.strayUntil = end
	case err == nil && len(tasks) == 0:
		sleep(p.fetching, min(time.Until(end), 4*minPoll)) // an engine with no long polling answers at once
	}
	return tasks, err
}

// nudgeUntil wakes the poll for each retry that is scheduled while it waits and falls due before its end.
func (p *poller) nudgeUntil(answered <-chan struct{}, served, end time.Time) {
	for {
		var ring <-chan time.Time
		if due := p.dueTimes.next(served, end); due.Before(end) {
			ring = time.After(time.Until(due))
		}
		select {
		case <-answered:
			return
		case <-p.dueTimes.added:
		case <-ring:
			served = time.Now()
			p.group.Go(func() {
				ctx, cancel := context.WithTimeout(p.fetching, maxPoll)
				defer cancel()
				_ = p.client.Nudge(ctx) // if it fails, the next poll finds the task, or the fault
			})
		}
	}
}

// admit reports whether the task took a slot.
func (p *poller) admit(task *enginerest.Task) bool {
	t := p.topicOf(task)
	if t == nil {
		p.log.Error("camunda: the engine sent a task of a topic that was not asked for", "topic", task.Topic, "task", task.ID)
		return false
	}
	if j := p.jobs.add(p.session, t, task); j != nil {
		p.group.Go(j.run)
	}
	return true
}

// topicOf allows for databases that compare names without regard to case or trailing spaces.
func (p *poller) topicOf(task *enginerest.Task) *topic {
	if t := p.topics[task.Topic]; t != nil {
		return t
	}
	for name, t := range p.topics {
		if strings.EqualFold(name, strings.TrimSpace(task.Topic)) {
			return t
		}
	}
	return nil
}

// unlockStrays releases what a poll locked whose answer never came. It leaves tasks that have failed before
// to expire, since the engine shows the wait for a retry as the same kind of lock.
func (p *poller) unlockStrays() {
	if time.Since(p.strayUntil) > p.lock {
		return
	}
	sleep(p.unlocking, time.Until(p.strayUntil.Add(2*minPoll)))
	ctx, cancel := context.WithTimeout(p.unlocking, maxPoll)
	defer cancel()
	tasks, err := p.client.Locked(ctx)
	for i := 0; i < len(tasks) && err == nil; i++ {
		if tasks[i].Retries == nil {
			err = p.client.Release(ctx, tasks[i].ID)
		}
	}
	if err != nil {
		p.log.Warn("camunda: a fetch went unanswered, and any locks that it took are left to expire", "error", errtext.Message(err))
	}
}
