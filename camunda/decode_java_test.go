package camunda_test

import (
	"context"
	"encoding/json"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry/camunda"
	"github.com/retry/retry/internal/camundatest"
)

// datedMap makes the engine put the Date variable "due" into a Java-serialized map.
const datedMap = `<camunda:inputOutput><camunda:inputParameter name="invoice"><camunda:map>
  <camunda:entry key="due">${due}</camunda:entry>
  <camunda:entry key="reminders"><camunda:list><camunda:value>${due}</camunda:value></camunda:list></camunda:entry>
</camunda:map></camunda:inputParameter></camunda:inputOutput>`

// datesPassThrough checks Dates from a client to a handler, by themselves and inside a map, and from there to the engine.
// It returns the Date as the engine then shows it.
func (r *rig) datesPassThrough(due time.Time, options ...camunda.Option) any {
	r.serve(func(_ context.Context, task *camunda.Task) (camunda.Variables, error) {
		got := must(camunda.Var[invoice](task, "invoice"))
		for _, at := range []time.Time{must(camunda.Var[time.Time](task, "due")), got.Due, got.Reminders[0]} {
			assert.WithinDuration(r, due, at, 0)
		}
		return camunda.Variables{"paid": due}, nil
	}, options...)
	id := must(r.client(options...).StartProcess(r.Context(), camunda.Process{Key: r.name, Variables: camunda.Variables{"due": due}}))
	r.endsAt(camundatest.Done, id)
	return r.variables(id)["paid"].Value
}

func TestADateInAJavaSerializedObjectReadsAsATime(t *testing.T) {
	onEngines(t, datedMap, func(r *rig) {
		paid, _ := r.datesPassThrough(dueDate).(string)
		assert.WithinDuration(r, dueDate, must(time.Parse(camundatest.DateLayout, paid)), 0)
	})
}

func TestAnEngineWithAnotherDateFormat(t *testing.T) {
	t.Parallel()
	const pattern = "yyyy-MM-dd'T'HH:mm:ss" // which reads the default format too, and ignores its offset
	engine := camundatest.New(t, camundatest.Config{Kind: camundatest.Operaton, DateFormat: pattern, TimeZone: "Asia/Tokyo"})

	t.Run("works with the option", func(t *testing.T) {
		r := newRig(t, engine)
		r.deploy(camundatest.Model(r.name, datedMap))
		assert.Equal(t, "2031-02-03T13:05:06", r.datesPassThrough(dueDate.Truncate(time.Second), camunda.WithDateFormat(pattern, time.FixedZone("JST", 9*3600))))
	})
	t.Run("gets no wrong Date without it", func(t *testing.T) {
		r := newRig(t, engine)
		r.deploy(camundatest.Model(r.name, ""))
		_, err := r.client().StartProcess(t.Context(), camunda.Process{Key: r.name, Variables: camunda.Variables{"due": dueDate}})
		assert.ErrorContains(t, err, "camunda.WithDateFormat")
		assert.Zero(t, r.count("/process-instance", "processDefinitionKey="+r.name))

		r.serve(func(_ context.Context, task *camunda.Task) (camunda.Variables, error) {
			if !task.Has("due") {
				return camunda.Variables{"n": 1}, nil
			}
			_, err := camunda.Var[time.Time](task, "due")
			assert.ErrorContains(t, err, `the engine wrote the date "2031-02-03T13:05:06"`)
			return camunda.Variables{"paid": dueDate}, nil
		}, camunda.WithPolicy(policy("attempts=1")))
		r.endsAt(camundatest.Done, r.start(nil))
		incident := r.incident(r.start(map[string]any{"due": camundatest.Value{Type: "Date", Value: "2031-02-03T13:05:06"}}))
		assert.Contains(t, incident.Message+string(incident.Details), `variable "paid"`)
		assert.Contains(t, incident.Message+string(incident.Details), "camunda.WithDateFormat")
	})
}

func TestJavasSpellingsReadIntoGoTypes(t *testing.T) {
	object := func(text string) camunda.Object {
		return camunda.Object{TypeName: "com.example.Invoice", Value: json.RawMessage(text)}
	}
	type outer struct {
		invoice
		Paid map[string]*time.Time
	}
	got := must(as[outer](object(`{"ID":9007199254740993,"due":1927857906789,"paid":{"a":"2031-02-03T05:05:06.789+0100","b":null},"other":1}`)))
	assert.Equal(t, invoice{ID: 1<<53 + 1, Due: dueDate}, got.invoice)
	assert.WithinDuration(t, dueDate, *got.Paid["a"], 0)
	assert.Equal(t, []int{20, 1e7}, must(as[[]int](json.RawMessage("[20.0,1.0E7]"))))
	assert.Equal(t, []any{"2031-02-03T04:05:06.789Z"}, must(as[any]([]time.Time{dueDate})))
	assert.IsType(t, camunda.Object{}, must(as[any](camunda.Object{TypeName: "java.util.ArrayList<com.example.Invoice>", Value: []int{}})))

	assert.Error(t, errorAs[[]int]([]float64{19.9}))
	assert.Error(t, errorAs[invoice](json.RawMessage(`{"due":1927857906}`)), "outside an Object, a number has no known unit")
	assert.Error(t, errorAs[invoice](object(`{"due":1927857906.789}`)), "these are seconds")
	assert.Error(t, errorAs[time.Time](1927857906789))
}

func FuzzAnObjectReadsOrFails(f *testing.F) {
	f.Add("java.util.ArrayList<java.util.Date>", `[1927857906789,null]`)
	f.Add("Invoice", `{"id":7.0,"due":"2031-02-03T05:05:06.789+0100","reminders":[1]}`)
	f.Fuzz(func(t *testing.T, class, text string) {
		task, err := camunda.NewTask(camunda.Variables{"v": camunda.Object{TypeName: class, Value: json.RawMessage(text)}})
		if err != nil {
			return
		}
		for _, target := range []any{new(any), new(invoice), new([]time.Time), new(map[string][]int)} {
			if err := task.Scan("v", target); err != nil {
				require.ErrorAs(t, err, new(*camunda.VariableError))
			} else {
				require.NoError(t, errorAs[any](target), "what was read can be written")
			}
		}
	})
}
