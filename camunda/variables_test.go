package camunda_test

import (
	"context"
	"encoding/json"
	"errors"
	"math"
	"math/big"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry/camunda"
	"github.com/retry/retry/internal/camundatest"
)

type order struct {
	ID    int64    `json:"id"`
	Items []string `json:"items"`
}

// plain and withSpin have a value of each type, in the form in which Var[any] returns it.
var (
	plain = camunda.Variables{
		"String": "grüß <😀> \"\\\n", "empty": "", "Boolean": true, "Null": nil,
		"Short": int16(math.MinInt16), "Integer": int32(math.MaxInt32), "Long": int64(math.MaxInt64 - 1),
		"Double": 0.1, "whole": 92.0, "huge": 1e300, "infinite": math.Inf(-1),
		"Date":        time.Date(2031, 2, 3, 4, 5, 6, 789e6, time.UTC),
		"Bytes":       []byte{0, 255, 1},
		"File":        camunda.File{Name: "ä b.bin", MIMEType: "application/pdf", Content: []byte{0, 255, '\n'}},
		"text":        camunda.File{Name: "a.txt", MIMEType: "text/plain", Encoding: "ISO-8859-1", Content: []byte("gr\xfc\xdf")},
		"blank":       camunda.File{Name: "blank", Content: []byte{}},
		"a map? 100%": map[string]any{"id": json.Number("9007199254740993"), "nested": []any{true, nil}},
		"list":        []any{"a", json.Number("1.5")},
	}
	withSpin = camunda.Variables{
		"Json":   json.RawMessage(`{"id":9007199254740993,"long":"` + strings.Repeat("x", 10_000) + `"}`),
		"Object": camunda.Object{TypeName: "com.example.Order", Value: json.RawMessage(`{"id":7}`)},
	}
)

func readAll(task *camunda.Task) (camunda.Variables, error) {
	read := camunda.Variables{}
	for _, name := range task.Names() {
		value, err := camunda.Var[any](task, name)
		if err != nil {
			return nil, err
		}
		if date, ok := value.(time.Time); ok {
			value = date.UTC()
		}
		read[name] = value
	}
	return read, nil
}

func TestEveryTypeRoundTripsThroughTheEngine(t *testing.T) {
	onEngines(t, "", func(r *rig) {
		r.deploy(strings.Replace(camundatest.Model(r.name, ""), `<endEvent id="done"/>`,
			`<serviceTask id="done" camunda:type="external" camunda:topic="`+r.name+`"/>`, 1))
		sets := []camunda.Variables{plain}
		if r.engine.Kind == camundatest.Camunda {
			sets = append(sets, withSpin)
		}
		written, read := make(chan camunda.Variables, 1), make(chan camunda.Variables, 1)
		r.serve(func(_ context.Context, task *camunda.Task) (camunda.Variables, error) {
			if task.ActivityID == "work" {
				return <-written, nil
			}
			variables, err := readAll(task)
			assert.NoError(r, err)
			read <- variables
			return nil, nil
		})
		for _, set := range sets {
			written <- set
			id := r.start(nil)
			require.Nil(r, r.await(id).Incident)
			assert.Equal(r, set, receive(r, read))
			for name, stored := range r.variables(id) {
				if name[0] <= 'Z' {
					assert.Equal(r, name, stored.Type)
				}
			}
		}
	})
}

func TestNewTaskReadsAsTheEngineWould(t *testing.T) {
	for _, set := range []camunda.Variables{plain, withSpin, {"Xml": camunda.XML("<a/>")}} {
		assert.Equal(t, set, must(readAll(must(camunda.NewTask(set)))))
	}
}

func TestJavaCollectionsComeFromTheNearestScope(t *testing.T) {
	const inputs = `<camunda:inputOutput>
	  <camunda:inputParameter name="tags"><camunda:list><camunda:value>inner</camunda:value></camunda:list></camunda:inputParameter>
	  <camunda:inputParameter name="headers"><camunda:map><camunda:entry key="Accept">text/plain</camunda:entry></camunda:map></camunda:inputParameter>
	</camunda:inputOutput>`
	onEngines(t, inputs, func(r *rig) {
		r.spoil("outer", 1, func(x *exchange) { x.reply(502, "") })
		r.serve(func(_ context.Context, task *camunda.Task) (camunda.Variables, error) {
			assert.Equal(r, []string{"inner"}, must(camunda.Var[[]string](task, "tags")))
			assert.Equal(r, map[string]string{"Accept": "text/plain"}, must(camunda.Var[map[string]string](task, "headers")))

			var wrong *camunda.VariableError
			_, err := camunda.Var[[]int](task, "outer")
			assert.ErrorContains(r, err, `getting variable "outer" from the engine`)
			assert.NotErrorAs(r, err, &wrong)
			assert.Equal(r, []int{1, 2}, must(camunda.Var[[]int](task, "outer")))
			_, err = camunda.Var[int](task, "tags")
			assert.ErrorAs(r, err, &wrong)
			assert.ErrorContains(r, err, `variable "tags": cannot read java.util.ArrayList as int`)
			return nil, nil
		}, camunda.WithPolicy(policy("attempts=1")))
		r.endsAt(camundatest.Done, r.start(map[string]any{"tags": []string{"outer"}, "outer": []int{1, 2}}))
	})
}

func TestLocalAndTransientVariablesReachOnlyTheMappings(t *testing.T) {
	const outputs = `<camunda:inputOutput>
	  <camunda:outputParameter name="picked">${kept}-${long.length()}-${headers['a']}</camunda:outputParameter>
	</camunda:inputOutput>`
	onEngines(t, outputs, func(r *rig) {
		r.serve(returning(camunda.Variables{
			"kept":    camunda.Local("k"),
			"long":    camunda.Local(camunda.Transient(strings.Repeat("x", 50_000))),
			"headers": camunda.Transient(camunda.Local(map[string]string{"a": "b"})),
		}).handle)
		id := r.start(nil)
		r.endsAt(camundatest.Done, id)
		assert.Len(r, r.variables(id), 1)
		assert.Equal(r, "k-50000-b", r.variables(id)["picked"].Value)
		assert.Len(r, must(r.engine.History(r.Context(), id)), 2)
	})
}

// as reads value into a T.
func as[T any](value any) (T, error) {
	task, err := camunda.NewTask(camunda.Variables{"v": value})
	if err != nil {
		var zero T
		return zero, err
	}
	return camunda.Var[T](task, "v")
}

func errorAs[T any](value any) error {
	_, err := as[T](value)
	return err
}

func TestAVariableGoesIntoAnyTypeThatHoldsIt(t *testing.T) {
	type status string
	now := time.UnixMilli(1_900_000_000_123)
	address := netip.MustParseAddr("192.0.2.1")
	o := order{ID: math.MaxInt64, Items: []string{"tea"}}

	assert.Equal(t, 7, must(as[int](int16(7))))
	assert.Equal(t, 92, must(as[int](92.0)))
	assert.Equal(t, uint8(200), must(as[uint8](200)))
	assert.Zero(t, 100-must(as[float64](100)))
	assert.Zero(t, 0.1-must(as[float64](float32(0.1))))
	assert.True(t, math.IsNaN(must(as[float64](math.NaN()))))
	assert.Equal(t, time.Second, must(as[time.Duration](time.Second)))
	assert.Equal(t, status("open"), must(as[status](status("open"))))
	assert.Equal(t, address, must(as[netip.Addr](address)))
	assert.Equal(t, "192.0.2.1", must(as[any](&address)))
	assert.Equal(t, int64(12), must(as[any](json.Number("12"))))
	assert.True(t, now.Equal(*must(as[*time.Time](&now))))
	assert.True(t, now.Equal(must(as[time.Time](now.Format(time.RFC3339Nano)))))
	assert.Equal(t, "<a/>", must(as[string](camunda.XML("<a/>"))))
	assert.Equal(t, []byte("x"), must(as[[]byte](camunda.File{Name: "f", Content: []byte("x")})))
	assert.Equal(t, o, must(as[order](&o)))
	assert.Equal(t, &o, must(as[*order](camunda.Object{TypeName: "Order", Value: o})))
	assert.Equal(t, []order{o}, must(as[[]order]([]order{o})))
	assert.JSONEq(t, `{"a":1}`, string(must(as[json.RawMessage](map[string]int{"a": 1}))))
	type account struct{ Balance big.Int }
	assert.Equal(t, int64(5), must(as[any](*big.NewInt(5))))
	assert.JSONEq(t, `{"Balance":5}`, string(must(as[json.RawMessage](&account{*big.NewInt(5)}))))
	assert.Equal(t, 3, *must(as[*int](3)))
	assert.Nil(t, must(as[*int](nil)))
	assert.Nil(t, must(as[[]string]((*order)(nil))))
}

func TestAWrongTypeIsAnErrorThatNamesTheVariable(t *testing.T) {
	for want, err := range map[string]error{
		"cannot read String as int: the types differ":     errorAs[int]("7"),
		"cannot read Long as string":                      errorAs[string](7),
		"cannot read Boolean as int":                      errorAs[int](true),
		"cannot read Double as int: 1.5 does not fit":     errorAs[int](1.5),
		"cannot read Long as int8: 300 does not fit":      errorAs[int8](300),
		"cannot read Long as uint: -1 does not fit":       errorAs[uint](-1),
		"9007199254740993 would be rounded":               errorAs[float64](1<<53 + 1),
		"9223372036854775807 would be rounded":            errorAs[float64](math.MaxInt64),
		"cannot read Null as int: it is null":             errorAs[int](nil),
		"cannot read Json as int: it is null":             errorAs[int](json.RawMessage("null")),
		"cannot read String as []uint8":                   errorAs[[]byte]("aGk="),
		"cannot read Bytes as string":                     errorAs[string]([]byte("hi")),
		"cannot read Date as string":                      errorAs[string](time.Now()),
		"cannot read String as time.Time":                 errorAs[time.Time]("tomorrow"),
		"cannot read String as error":                     errorAs[error]("x"),
		"cannot read Json as camunda_test.order":          errorAs[order](struct{ ID string }{"x"}),
		"cannot read Json as camunda.File":                errorAs[camunda.File](order{}),
		"cannot read Json as camunda.Object":              errorAs[camunda.Object](order{}),
		"not valid UTF-8":                                 errorAs[any]("\xff"),
		"18446744073709551615 is too large for a Long":    errorAs[any](uint64(math.MaxUint64)),
		"99999999999999999999 is too large for a Long":    errorAs[any](json.Number("99999999999999999999")),
		"no type for a complex128":                        errorAs[any](1i),
		"a File needs a Name":                             errorAs[any](camunda.File{}),
		"an Object needs the name of its Java class":      errorAs[any](camunda.Object{}),
		"only a whole variable can be Local or Transient": errorAs[any]([]any{camunda.Local(1)}),
		"unexpected end of JSON input":                    errorAs[any](json.RawMessage("{")),
		"an error is no value; send its text":             errorAs[any](errors.New("x")),
	} {
		var wrong *camunda.VariableError
		if assert.ErrorAs(t, err, &wrong, want) {
			assert.Equal(t, "v", wrong.Name)
			assert.ErrorContains(t, err, want)
		}
	}

	task := must(camunda.NewTask(camunda.Variables{"null": nil}))
	_, err := camunda.Var[*int](task, "absent")
	assert.ErrorIs(t, err, camunda.ErrNoVariable)
	assert.ErrorContains(t, err, `"absent"`)
	assert.True(t, task.Has("null"))
	assert.False(t, task.Has("absent"))
	assert.ErrorContains(t, task.Scan("null", 3), "Scan needs a pointer")
}
