package camunda

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/retry/retry"
	"github.com/retry/retry/internal/enginerest"
	"github.com/retry/retry/internal/errtext"
)

// poller fetches the tasks of all topics, with one request at a time.
type poller struct {
	*session
	feeds   []*feed
	health  fetchHealth
	longest time.Duration
	// served is when the poller last acted on the retries that had fallen due.
	served time.Time
	// unansweredUntil is when the engine was due to answer the last fetch whose answer was lost.
	unansweredUntil time.Time
	// inspected holds the activities that need not be searched for a property with no name again.
	inspected map[[2]string]bool
}

func newPoller(s *session) *poller {
	p := &poller{session: s, longest: maxPoll, health: fetchHealth{url: s.client.BaseURL, login: s.login, log: s.log}, served: time.Now(), inspected: map[[2]string]bool{}}
	for _, t := range s.topics {
		p.feeds = append(p.feeds, &feed{topic: t, wait: minPoll, readsModel: t.searched})
	}
	if timeout := s.client.HTTP.Timeout; timeout > 0 {
		p.longest = min(maxPoll, timeout/2)
	}
	return p
}

// run returns when fetching ends, or with an error that waiting will not cure.
func (p *poller) run() error {
	for p.fetching.Err() == nil {
		err := persistently.Do(p.fetching, func(context.Context) error {
			next, ok := p.nextPlan()
			if !ok {
				return nil
			}
			err := p.carryOut(next)
			p.contact.fetched(err)
			return p.health.classify(err)
		})
		if retry.IsPermanent(err) {
			return err
		}
	}
	return nil
}

// carryOut fetches, and starts what that brings. It does not stop when fetching ends, as the engine locks tasks
// for a request whose client has gone.
func (p *poller) carryOut(next plan) (err error) {
	p.jobs.forgetFinished()
	began := time.Now()
	var tasks []*enginerest.Task
	var full bool
	if f := next.feeds[0]; f.searched {
		tasks, full, err = p.search(f, next.maxTasks)
	} else {
		tasks, err = p.poll(next)
		full = len(tasks) == next.maxTasks
	}
	arrived := time.Now()
	cutShort := p.metNamelessProperty(next, tasks, err)
	for _, f := range next.feeds {
		f.readsModel = f.readsModel || cutShort
		f.record(began, slices.ContainsFunc(tasks, f.serves), full)
	}
	for _, task := range tasks {
		p.admit(next, task, arrived)
	}
	switch {
	case cutShort:
		p.log.Warn("camunda: a model has a camunda:property with no name, which the engine cannot send; properties are read from the models' XML from now on")
		p.unlockStrays(requestTimeout)
		return nil
	case err != nil:
		for _, f := range next.feeds {
			f.fetchErrors.Add(1)
			if f.wait = minPoll; len(next.feeds) < len(p.feeds) {
				f.due = arrived.Add(maxPoll) // the other topics' fetches may work, and would hide this from the backoff
			}
		}
	}
	return err
}

// poll fetches once. It waits in the engine only if no topic is left out, which would have to wait too.
func (p *poller) poll(next plan) (tasks []*enginerest.Task, err error) {
	request, wait := enginerest.Fetch{MaxTasks: next.maxTasks, UsePriority: p.priority}, p.longest
	for _, f := range next.feeds {
		query := f.query
		query.ExtensionProperties = !f.readsModel
		request.Topics, wait = append(request.Topics, query), min(wait, f.wait)
	}
	if len(next.feeds) < len(p.feeds) {
		wait = 0
	}
	began := time.Now()
	// Ending at the next due time works even where a nudge would reach another node of a cluster.
	end := p.dueTimes.next(p.served, began.Add(wait))
	answered := make(chan struct{})
	go func() {
		defer close(answered)
		ctx, cancel := context.WithTimeout(p.reporting, wait+requestTimeout)
		defer cancel()
		tasks, err = p.client.Fetch(ctx, request, max(end.Sub(began), 0))
	}()
	p.nudgeUntil(answered, p.served, end)
	if err != nil && mayHaveArrived(err) {
		p.unansweredUntil = end
	}
	return tasks, err
}

// search is poll for a topic whose filters a fetch would get wrong. It also reports whether there may be more.
func (p *poller) search(f *feed, maxTasks int) (tasks []*enginerest.Task, more bool, err error) {
	ctx, cancel := context.WithTimeout(p.reporting, requestTimeout)
	defer cancel()
	found, more, err := p.client.Search(ctx, f.query, p.priority, f.offset)
	// To lock a task again that this worker has just failed would cut its wait short.
	found = slices.DeleteFunc(found, func(t *enginerest.Task) bool { return p.jobs.has(t.ID) })
	began := time.Now()
	for _, candidate := range found {
		// The first tasks' locks are running meanwhile.
		if len(tasks) == maxTasks || time.Since(began) > min(maxPause, f.lock/6) {
			return tasks, true, nil
		}
		task, err := p.client.Take(ctx, f.query, candidate.ID)
		if err != nil {
			p.unansweredUntil = time.Now()
			return tasks, false, err
		}
		if task != nil {
			tasks = append(tasks, task)
		}
	}
	if f.offset += enginerest.SearchPage; !more {
		f.offset = 0
	}
	return tasks, more, err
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

// admit starts a task's job, or hands the task to the job that it has.
func (p *poller) admit(next plan, task *enginerest.Task, arrived time.Time) {
	f := next.feedOf(task)
	if f == nil {
		p.log.Error("camunda: the engine sent a task of a topic that was not asked for", "topic", task.Topic, "task", task.ID)
		return
	}
	if j := p.jobs.add(p.session, f.topic, &delivery{Task: task, at: arrived, lacksProperties: f.readsModel}); j != nil {
		j.claim = p.slots.claim(f.share, task.ID)
		p.group.Go(j.run)
	}
}

// feedOf returns nil for a task that was not asked for. The exact name wins.
func (p *plan) feedOf(task *enginerest.Task) (found *feed) {
	for _, f := range p.feeds {
		if f.query.Name == task.Topic {
			return f
		}
		if f.serves(task) {
			found = f
		}
	}
	return found
}

// serves allows for databases that compare names without regard to case or trailing spaces.
func (f *feed) serves(task *enginerest.Task) bool {
	return strings.EqualFold(f.query.Name, strings.TrimSpace(task.Topic))
}

// unlockUnanswered releases what a recent fetch locked whose answer never came.
func (p *poller) unlockUnanswered() {
	if slices.ContainsFunc(p.feeds, func(f *feed) bool { return time.Since(p.unansweredUntil) <= f.lock }) {
		sleep(p.unlocking, time.Until(p.unansweredUntil.Add(2*minPoll)))
		p.jobs.forgetFinished()
		p.unlockStrays(maxPoll)
	}
}

// unlockStrays releases the tasks that are locked for this worker, and never reached it. It leaves those that
// have failed before to expire, since the engine shows the wait for a retry as the same kind of lock.
func (p *poller) unlockStrays(timeout time.Duration) {
	if p.namedID {
		return // they may be running in a worker that was given the same id
	}
	ctx, cancel := context.WithTimeout(p.unlocking, timeout)
	defer cancel()
	tasks, err := p.client.Locked(ctx)
	for i := 0; i < len(tasks) && err == nil; i++ {
		if tasks[i].Retries == nil && !p.jobs.has(tasks[i].ID) {
			err = p.client.Release(ctx, tasks[i].ID)
		}
	}
	if err != nil {
		p.log.Warn("camunda: the answer to a fetch was lost, and any locks that it took are left to expire", "error", errtext.Message(err))
	}
}
