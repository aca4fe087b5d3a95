package camunda_test

import (
	"encoding/json"
	"fmt"
	"math"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry/camunda"
	"github.com/retry/retry/internal/camundatest"
)

func TestACollectionsTypeNamesItsElements(t *testing.T) {
	type level int32
	type priced struct {
		Price  float64 `json:"price"`
		Hidden string  `json:"-"`
	}
	var deep any = 1
	for range 500 {
		deep = []any{deep}
	}
	for _, c := range []struct {
		value          any
		class, content string
	}{
		{[]level{1}, "List<Integer>", "[1]"},
		{[]float32{0.1, 2}, "List<Double>", "[0.1,2.0]"},
		{[]*time.Time{nil, &dueDate}, "List<Date>", "[null,1927857906789]"},
		{[]any{nil}, "List<Object>", "[null]"},
		{[]any{1, int32(1)}, "List<Object>", "[1,1]"},
		{[]any{dueDate, "a"}, "List<Object>", `["2031-02-03T04:05:06.789Z","a"]`},
		{[]any{[]int{1}, []string{"a"}}, "List<List<Object>>", `[[1],["a"]]`},
		{[]any{[]int{1}, map[string]int{}}, "List<Object>", "[[1],{}]"},
		{[]any{json.Number("1"), json.Number("2")}, "List<Object>", "[1,2]"},
		{[]uint64{math.MaxUint64}, "List<Object>", "[18446744073709551615]"},
		{[]json.RawMessage{[]byte(`[1]`)}, "List<List<Object>>", "[[1]]"},
		{[]struct{ *priced }{{&priced{Price: 2}}, {}}, "List<Map<String,Double>>", `[{"price":2.0},{}]`},
		{map[int]float64{-1: 2}, "Map<String,Double>", `{"-1":2.0}`},
		{map[uint8]bool{1: true}, "Map<String,Boolean>", `{"1":true}`},
		{map[netip.Addr]float64{netip.IPv6Loopback(): 2}, "Map<String,Double>", `{"::1":2.0}`},
	} {
		object := must(as[camunda.Object](c.value))
		assert.Equal(t, c.class, strings.NewReplacer("java.util.Array", "", "java.util.LinkedHash", "", "java.util.", "", "java.lang.", "").Replace(object.TypeName))
		assert.Equal(t, c.content, fmt.Sprintf("%s", object.Value)) // as text, since 2 and 2.0 differ in Java
	}
	assert.Less(t, len(must(as[camunda.Object](deep)).TypeName), 2000, "Oracle's column holds no more")
}

func TestTheModelReadsCollectionsWithTheirTypes(t *testing.T) {
	const outputs = `<camunda:inputOutput>
	  <camunda:outputParameter name="price">${prices[1]}</camunda:outputParameter>
	  <camunda:outputParameter name="id">${ids['a'][0]}</camunda:outputParameter>
	  <camunda:outputParameter name="at">${times['due']}</camunda:outputParameter>
	</camunda:inputOutput>`
	onEngines(t, outputs, func(r *rig) {
		r.serve(returning(camunda.Variables{
			"prices": []float64{19.9, 20}, "ids": camunda.Transient(map[string][]int64{"a": {1}}), "times": map[string]time.Time{"due": dueDate},
		}).handle)
		id := r.start(nil)
		r.endsAt(camundatest.Done, id)
		want := []string{"Double", "Integer", "String"}
		if r.hasSpin() {
			want = []string{"Double", "Long", "Date"}
		}
		stored := r.variables(id)
		assert.Equal(r, want, []string{stored["price"].Type, stored["id"].Type, stored["at"].Type})
		assert.NotContains(r, stored, "ids")
	})
}

func TestAnEngineWithoutSpinRefusesOnlyTheFirstCollection(t *testing.T) {
	for action, errs := range map[string][]error{"complete": nil, "bpmnError": slices.Repeat([]error{camunda.BusinessError("NO", "no")}, 3)} {
		t.Run(action, func(t *testing.T) {
			onEngines(t, "", func(r *rig) {
				requests := r.watch()
				handler := &script{errs: errs, variables: camunda.Variables{"ids": []int{1}}}
				r.serve(handler.handle)
				for range 3 {
					id := r.start(nil)
					require.Nil(r, r.await(id).Incident)
					assert.Contains(r, r.variables(id), "ids")
				}
				refused := map[bool]int{false: 1}[r.hasSpin()]
				assert.Equal(r, 3+refused, requests.count(action))
				assert.EqualValues(r, 3, handler.runs.Load())
			})
		})
	}
}

func TestAFailedBPMNErrorIsNotTakenForALackOfSpin(t *testing.T) {
	const outputs = `<camunda:inputOutput><camunda:outputParameter name="copy">${receipt}</camunda:outputParameter></camunda:inputOutput>`
	onEngines(t, outputs, func(r *rig) {
		handler := &script{errs: []error{camunda.BusinessError("NO", "no")}, variables: camunda.Variables{"ids": []int{1}}}
		r.serve(handler.handle, camunda.WithPolicy(policy("attempts=1")))
		r.incident(r.start(nil))
		id := r.start(map[string]any{"receipt": "r"})
		r.endsAt(camundatest.Done, id)
		assert.Equal(r, r.hasSpin(), r.variables(id)["ids"].Info["serializationDataFormat"] == "application/json")
	})
}
