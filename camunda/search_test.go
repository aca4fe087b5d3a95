package camunda_test

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry/camunda"
	"github.com/retry/retry/internal/camundatest"
)

// found returns the n tasks that a subscription takes, and checks that it takes no more.
func (r *rig) found(n int, options ...camunda.TopicOption) map[string]*camunda.Task {
	r.Helper()
	handler := newBlocker()
	worker := r.worker(noGrace)
	require.NoError(r, worker.Subscribe(r.name, handler.handle, options...))
	stop := run(r, worker)
	tasks := map[string]*camunda.Task{}
	for range n {
		task := receive(r, handler.began)
		tasks[task.BusinessKey] = task
	}
	contact := worker.Status().LastContact
	eventually(r, "the worker has asked again", func() bool { return worker.Status().LastContact.After(contact) })
	assert.Equal(r, n, r.locked())
	require.NoError(r, stop())
	return tasks
}

func (r *rig) finds(keys string, options ...camunda.TopicOption) {
	r.Helper()
	tasks := r.found(len(strings.Fields(keys)), options...)
	for key := range strings.FieldsSeq(keys) {
		assert.Contains(r, tasks, key)
	}
}

func TestANumberMatchesInAnyType(t *testing.T) {
	onEngines(t, "", func(r *rig) {
		client := must(camunda.NewClient(r.url))
		for key, tier := range map[string]any{"long": 3, "integer": int32(3), "short": int16(3), "double": 3.0, "text": "3", "other": 4, "half": 3.5} {
			must(client.StartProcess(r.Context(), camunda.Process{Key: r.name, BusinessKey: key, Variables: camunda.Variables{"tier": tier, "key": key}}))
		}
		r.finds("long integer short double", camunda.ForVariable("tier", 3))
		r.finds("half", camunda.ForVariable("tier", 3.5))
		r.finds("integer", camunda.ForVariable("tier", int32(3)))
		r.finds("other text", camunda.ForVariable("tier", 4), camunda.ForVariable("key", "text"))
		r.finds("long", camunda.ForVariable("tier", 3), camunda.ForBusinessKey("long"), camunda.ForProcessKeys(r.name), camunda.ForNoTenant())
		r.finds("", camunda.ForVariable("tier", 3), camunda.ForTenants("acme"))
		r.finds("", camunda.ForVariable("tier", 3), camunda.ForProcessKeys("another"))
		r.finds("", camunda.ForVariable("tier", 3), camunda.ForProcessDefinitions("another"))
	})
}

func TestAVersionTagIsNoPattern(t *testing.T) {
	onEngines(t, "", func(r *rig) {
		tags := []string{"v1_0", "v1.0", "v%", `v\1`}
		for _, tag := range tags {
			r.deploy(strings.Replace(camundatest.Model(r.name, ""), "<process ", `<process camunda:versionTag="`+tag+`" `, 1))
			r.startAt(r.name, tag, nil)
		}
		for _, tag := range tags {
			r.finds(tag, camunda.ForVersionTag(tag))
		}
	})
}

func TestASearchedTaskLooksLikeAFetchedOne(t *testing.T) {
	const input = `<camunda:inputOutput><camunda:inputParameter name="input">1</camunda:inputParameter></camunda:inputOutput>`
	onEngines(t, input+camundatest.Property("color", "red"), func(r *rig) {
		r.startAt(r.name, "key", map[string]camundatest.Value{"tier": {Value: 3}, "list": {Value: []int{1}}})
		for _, option := range []camunda.TopicOption{camunda.ForNoTenant(), camunda.WithVariables("list"), camunda.WithLocalVariables()} {
			fetched, searched := r.found(1, option)["key"], r.found(1, option, camunda.ForVariable("tier", 3))["key"]
			assert.EqualExportedValues(r, fetched, searched)
			assert.Equal(r, fetched.Names(), searched.Names())
		}
	})
}

func TestSearchingWorkersRunEachAttemptOnceBehindManyOtherTasks(t *testing.T) {
	onEngines(t, "", func(r *rig) {
		r.deploy(strings.Replace(camundatest.Model(r.name, retryConfig("R1/PT0.05S")), `id="work"`, `id="work" camunda:taskPriority="${n}"`, 1))
		r.startMany(520)
		var ids []string
		for range 30 {
			ids = append(ids, r.start(map[string]any{"n": -1}))
		}
		var attempts sync.Map
		for range 2 {
			worker := r.worker(camunda.WithConcurrency(4))
			require.NoError(r, worker.Subscribe(r.name, func(_ context.Context, task *camunda.Task) (camunda.Variables, error) {
				_, seen := attempts.LoadOrStore(fmt.Sprint(task.ID, task.Attempt), true)
				assert.False(r, seen)
				if task.Attempt == 1 {
					return nil, errBusy
				}
				return nil, nil
			}, camunda.ForVariable("n", -1)))
			run(r, worker)
		}
		for _, id := range ids {
			r.endsAt(camundatest.Done, id)
		}
		assert.Equal(r, 520, r.count("/external-task", "notLocked=true&topicName="+r.name))
	})
}
