package camunda_test

import (
	"context"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry/camunda"
	"github.com/retry/retry/internal/camundatest"
)

// The Modeler's "+" button makes a property with no name.
const namelessProperty = `<camunda:properties><camunda:property/><camunda:property name="color" value="red"/></camunda:properties>`

// longLock outlasts maxWait, so a task that is locked and forgotten fails the test.
var longLock = camunda.WithLockDuration(time.Hour)

func echoColor(_ context.Context, task *camunda.Task) (camunda.Variables, error) {
	return camunda.Variables{"color": task.Properties["color"]}, nil
}

func (r *rig) endsWithColor(color, instance string) {
	r.Helper()
	r.endsAt(camundatest.Done, instance)
	assert.Equal(r, color, r.variables(instance)["color"].Value)
}

func TestAPropertyWithNoNameStopsNoTopic(t *testing.T) {
	onEngines(t, namelessProperty, func(r *rig) {
		other := newRig(r.T, r.engine)
		other.deploy(camundatest.Model(other.name, camundatest.Property("color", "blue")))
		odd, plain := r.start(nil), other.start(nil)
		worker := r.worker(longLock)
		require.NoError(r, worker.Subscribe(r.name, echoColor))
		require.NoError(r, worker.Subscribe(other.name, echoColor))
		run(r, worker)
		r.endsWithColor("red", odd)
		r.endsWithColor("blue", plain)
		r.endsWithColor("red", r.start(nil))
		assert.Equal(r, 1, strings.Count(r.logs.String(), "camunda:property with no name"))
	})
}

func TestAPropertyWithNoNameIsFoundBehindABare400(t *testing.T) {
	onEngines(t, namelessProperty, func(r *rig) {
		r.intercept(func(x *exchange) {
			answer := x.forward()
			if answer.Code == http.StatusBadRequest {
				answer.Body.Reset()
				answer.Header().Del("Content-Length")
			}
			x.relay(answer)
		})
		id := r.start(nil)
		r.serve(echoColor, longLock)
		r.endsWithColor("red", id)
	})
}

// The engine has sent the status and the first tasks by then, and ends the list without a word.
func TestAPropertyWithNoNameLateInALongAnswerLosesNothing(t *testing.T) {
	onEngines(t, namelessProperty, func(r *rig) {
		odd := []string{r.start(nil), r.start(nil), r.start(nil)}
		r.deploy(strings.Replace(camundatest.Model(r.name, ""), `id="work"`, `id="work" camunda:taskPriority="5"`, 1))
		r.startMany(55)
		r.serve(echoColor, longLock)
		for _, id := range odd {
			r.endsWithColor("red", id)
		}
	})
}

func TestAWorkerThatMayNotReadModelsAsksOnce(t *testing.T) {
	onEngines(t, camundatest.Property("color", "blue"), func(r *rig) {
		proxy := r.spoil("xml", 1000, func(x *exchange) { x.reply(http.StatusForbidden, "") })
		r.serve(echoColor)
		r.endsWithColor("blue", r.start(nil))
		r.endsWithColor("blue", r.start(nil))
		assert.Equal(r, 1, proxy.count("xml"))
		assert.Empty(r, r.logs.String())
	})
}
