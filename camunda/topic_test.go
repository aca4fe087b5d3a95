package camunda_test

import (
	"context"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry/camunda"
	"github.com/retry/retry/internal/camundatest"
)

// taken returns the tasks that a subscription takes with its first fetch.
func (r *rig) taken(options []camunda.Option, topicOptions ...camunda.TopicOption) []*camunda.Task {
	ctx, cancel := context.WithTimeout(r.Context(), maxWait)
	defer cancel()
	r.intercept(func(x *exchange) {
		if x.action == "fetchAndLock" && x.n > 1 {
			x.reply(http.StatusOK, "[]")
		} else {
			x.pass()
		}
	})
	handler := newBlocker()
	worker := r.worker(append(options, noGrace)...)
	require.NoError(r, worker.Subscribe(r.name, handler.handle, topicOptions...))
	done := make(chan error)
	go func() { done <- worker.Run(ctx) }()
	tasks := []*camunda.Task{receive(r, handler.began)}
	for len(tasks) < r.locked() {
		tasks = append(tasks, receive(r, handler.began))
	}
	cancel()
	require.NoError(r, <-done)
	return tasks
}

func (r *rig) startAt(path, businessKey string, variables map[string]camundatest.Value) (definition string) {
	var instance struct{ DefinitionID string }
	require.NoError(r, r.engine.Call(r.Context(), http.MethodPost, "/process-definition/key/"+path+"/start",
		map[string]any{"businessKey": businessKey, "variables": variables}, &instance))
	return instance.DefinitionID
}

func TestFilters(t *testing.T) {
	onEngines(t, "", func(r *rig) {
		model := camundatest.Model(r.name, "")
		require.NoError(r, r.engine.DeployFor(r.Context(), "acme", model))
		r.deploy(strings.Replace(model, `<process id="`+r.name, `<process camunda:versionTag="beta" id="other`+r.name, 1))
		definition := r.startAt(r.name, "plain", map[string]camundatest.Value{"size": {Value: 5}, "region": {Value: "us"}})
		r.startAt(r.name+"/tenant-id/acme", "tenant", map[string]camundatest.Value{"region": {Value: "eu"}})
		r.startAt("other"+r.name, "other", nil)

		for _, c := range []struct {
			want    []string
			options []camunda.TopicOption
		}{
			{[]string{"plain", "tenant", "other"}, nil},
			{[]string{"other"}, []camunda.TopicOption{camunda.ForBusinessKey("other")}},
			{[]string{"tenant"}, []camunda.TopicOption{camunda.ForTenants("acme", "globex")}},
			{[]string{"plain", "other"}, []camunda.TopicOption{camunda.ForNoTenant()}},
			{[]string{"plain", "tenant"}, []camunda.TopicOption{camunda.ForProcessKeys(r.name)}},
			{[]string{"plain"}, []camunda.TopicOption{camunda.ForProcessKeys(r.name), camunda.ForNoTenant()}},
			{[]string{"plain"}, []camunda.TopicOption{camunda.ForProcessDefinitions(definition)}},
			{[]string{"other"}, []camunda.TopicOption{camunda.ForVersionTag("beta")}},
			{[]string{"tenant"}, []camunda.TopicOption{camunda.ForVariable("region", "eu")}},
			{[]string{"plain"}, []camunda.TopicOption{camunda.ForVariable("size", int32(5))}},
			{[]string{"plain", "tenant"}, []camunda.TopicOption{camunda.ForVariable("size", int32(5)), camunda.ForVariable("region", "eu")}},
		} {
			var keys []string
			for _, task := range r.taken(nil, c.options...) {
				keys = append(keys, task.BusinessKey)
			}
			assert.ElementsMatch(r, c.want, keys)
		}
	})
}

func TestATopicChoosesItsVariables(t *testing.T) {
	const input = `<camunda:inputOutput><camunda:inputParameter name="input">1</camunda:inputParameter></camunda:inputOutput>`
	onEngines(t, input+camundatest.Property("color", "red"), func(r *rig) {
		id := r.start(map[string]any{"a": 1, "b": 2})
		task := r.taken(nil)[0]
		assert.Equal(r, []string{"a", "b", "input"}, task.Names())
		assert.Equal(r, []string{r.task(id).ID, id, r.name, r.name, "work", "red"},
			[]string{task.ID, task.ProcessInstanceID, task.ProcessDefinitionKey, task.Topic, task.ActivityID, task.Properties["color"]})
		assert.Equal(r, []string{"b"}, r.taken(nil, camunda.WithVariables("b"))[0].Names())
		assert.Empty(r, r.taken(nil, camunda.WithVariables())[0].Names())
		assert.Equal(r, []string{"input"}, r.taken(nil, camunda.WithLocalVariables())[0].Names())
	})
}

func TestPriorityComesFirst(t *testing.T) {
	onEngines(t, "", func(r *rig) {
		r.deploy(strings.Replace(camundatest.Model(r.name, ""), `id="work"`, `id="work" camunda:taskPriority="${rank}"`, 1))
		for _, rank := range []int{1, 2, 9, 3, 4} {
			r.start(map[string]any{"rank": rank})
		}
		tasks := r.taken([]camunda.Option{camunda.WithConcurrency(1)})
		assert.EqualValues(r, 9, tasks[0].Priority)
	})
}
