package connector_test

import (
	"context"
	"encoding/json"
	"math/big"
	"net/netip"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry"
	"github.com/retry/retry/camunda"
	"github.com/retry/retry/camunda/connector"
)

type none = struct{}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// inputOf returns what a connector would be called with.
func inputOf[In any](t *testing.T, variables camunda.Variables) (got In, err error) {
	t.Helper()
	handler := must(connector.Handler(func(_ context.Context, in In) (none, error) {
		got = in
		return none{}, nil
	}))
	_, err = handler(t.Context(), must(camunda.NewTask(variables)))
	return got, err
}

func read[T any](t *testing.T, value any) (T, error) {
	t.Helper()
	in, err := inputOf[struct {
		X T `json:"x"`
	}](t, camunda.Variables{"x": value})
	return in.X, err
}

func fills[T any](t *testing.T, want T, values ...any) {
	t.Helper()
	for _, value := range values {
		got, err := read[T](t, value)
		assert.NoError(t, err, "%#v", value)
		assert.Equal(t, want, got, "%#v", value)
	}
}

func refuses[T any](t *testing.T, cause string, values ...any) {
	t.Helper()
	for _, value := range values {
		_, err := read[T](t, value)
		assert.ErrorContains(t, err, `input parameter "x": `, "%#v", value)
		assert.ErrorContains(t, err, cause, "%#v", value)
		assert.True(t, retry.IsPermanent(err))
	}
}

type line struct {
	SKU   string `json:"sku"`
	Count int    `json:"count"`
}

func TestLiteralsFillTheFieldsThatTheySuit(t *testing.T) {
	hundred := 100
	fills(t, 100.0, "100", " 100.00\r\n", "+100", "1e2", "0100", "100.", 100, 100.0, int16(100))
	fills(t, -0.5, "-.5", "-0.50")
	fills(t, 100, "100", "100.0", "\u00a0100", 100.0, int32(100))
	fills(t, &hundred, "100", 100)
	fills(t, int64(9007199254740993), "9007199254740993")
	fills(t, json.Number("0.1"), " .1", 0.1)
	fills(t, true, "true", "TRUE", " True\n", true)
	fills(t, false, "false")
	fills(t, " get ", " get ")
	fills(t, "100", "100")
	fills(t, "", "")
	fills[any](t, "100", "100")
	fills(t, []byte("text"), "text", []byte("text"))
	fills(t, 90*time.Second, "90s", "1m 30s", "PT1M30S", " pt90s ")
	fills(t, netip.MustParseAddr("127.0.0.1"), " 127.0.0.1 ")
	noon := time.Date(2024, 1, 2, 12, 0, 0, 0, time.UTC)
	fills(t, noon, "2024-01-02T12:00:00Z")
	fills(t, json.RawMessage(`{"a":1}`), `{"a": 1}`, json.RawMessage(`{"a":1}`))
	fills(t, []int{1, 2}, "[1, 2]", []string{"1", " 2"}, []int{1, 2})
	fills(t, map[string]bool{"a": true}, map[string]string{"a": "True"})
	fills(t, []line{{"007", 3}}, `[{"sku":"007","count":3}]`, []map[string]string{{"sku": "007", "Count": "3"}})
}

func TestIllTypedInputIsAnIncidentThatNamesIt(t *testing.T) {
	refuses[float64](t, "is not a number", "abc", "1,000", "0,5", "1 000", "NaN", "Inf", "0x10", "1_000", ".", "+-1")
	refuses[float64](t, "does not fit", "1e999")
	refuses[float64](t, "it is empty", "", " ")
	refuses[float64](t, "it is null", nil)
	refuses[float64](t, "cannot read Boolean as float64", true)
	refuses[int](t, "does not fit", "1.5", 1.5, []int{1})
	refuses[uint8](t, "does not fit", "256", "-1")
	refuses[bool](t, "neither true nor false", "yes", "1")
	refuses[string](t, "cannot read Long as string", 100)
	refuses[time.Duration](t, "has no unit", 30)
	refuses[time.Duration](t, "is not a duration", "30", "P1M")
	refuses[time.Time](t, "cannot parse", "01/02/2024")
	refuses[[]string](t, "is not JSON", "a, b")
	refuses[[]line](t, `item 1: entry "count": "many" is not a number`, []map[string]string{{"count": "many"}})
}

func FuzzLiteralNumberKeepsItsValue(f *testing.F) {
	for _, seed := range []string{"0", "-0.0", "+1.50", ".5e-3", "007", "1e5", "1.", "1,5", "", "１"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		text = strings.ToValidUTF8(text, "")
		got, err := read[json.Number](t, text)
		if err != nil {
			require.True(t, retry.IsPermanent(err))
			return
		}
		if len(text) < 7 || !strings.ContainsAny(text, "eE") { // a long exponent would take big.Rat for ever
			want, _ := new(big.Rat).SetString(strings.TrimSpace(text))
			value, _ := new(big.Rat).SetString(got.String())
			require.Zero(t, want.Cmp(value), "%q became %s", text, got)
		}
	})
}

type common struct {
	Tenant string `json:"tenant"`
}

type order struct {
	common
	Amount   float64 `json:"amount"`
	Untagged string
	Note     *string `json:"note"`
	Count    int     `json:"count,omitempty"`
	Rush     bool    `json:"rush,omitzero"`
	Ignored  string  `json:"-"`
}

func TestOnlyOptionalInputsMayBeLeftOut(t *testing.T) {
	got, err := inputOf[order](t, camunda.Variables{"tenant": "t", " AMOUNT ": "1", "untagged": "u", "count": "", "rush": nil, "Ignored": "x"}) //nolint:gocritic // the spaces are the case
	require.NoError(t, err)
	assert.Equal(t, order{common: common{"t"}, Amount: 1, Untagged: "u"}, got)

	_, err = inputOf[order](t, nil)
	assert.True(t, retry.IsPermanent(err))
	var missing []string
	for _, name := range []string{"tenant", "amount", "Untagged"} {
		missing = append(missing, "input parameter "+strconv.Quote(name)+": it is missing; add it to the task's input mappings")
	}
	assert.EqualError(t, err, strings.Join(missing, "\n"))
}

func TestEveryOutputIsLocalAndTransientUnlessItIsAlsoAnInput(t *testing.T) {
	type out struct {
		common
		Count int `json:"count,omitempty"`
	}
	task := must(camunda.NewTask(camunda.Variables{"tenant": "in"}))
	variables, err := must(connector.Handler(func(ctx context.Context, _ none) (out, error) {
		assert.Same(t, task, connector.Task(ctx))
		return out{common: common{"out"}}, nil
	}))(t.Context(), task)
	require.NoError(t, err)
	assert.Equal(t, camunda.Variables{"tenant": camunda.Local("out"), "count": camunda.Transient(camunda.Local(0))}, variables)
}

func taking[In any](context.Context, In) (none, error) { return none{}, nil }

func TestRegisterRefusesWhatCannotWork(t *testing.T) {
	worker := must(camunda.NewWorker("http://127.0.0.1:1/engine-rest", quiet))
	require.NoError(t, connector.Register(worker, "id", taking[none]))
	for want, err := range map[string]error{
		`"id"`:                        connector.Register(worker, "id", taking[none]),
		"the function is nil":         connector.Register[none, none](worker, "a", nil),
		"its input: string is not a":  connector.Register(worker, "b", taking[string]),
		"its output: int is not a":    connector.Register(worker, "c", func(context.Context, none) (int, error) { return 0, nil }),
		"no variable can hold a chan": connector.Register(worker, "d", taking[struct{ C chan int }]),
		"and not a pointer to it":     connector.Register(worker, "e", taking[struct{ *common }]),
		`two fields for the parameter "Tenant"`: connector.Register(worker, "f", taking[struct {
			common
			Tenant int
		}]),
	} {
		assert.ErrorContains(t, err, want)
	}
}

func TestJavasDatesAndWholeDoublesFillACollection(t *testing.T) {
	due := time.Date(2031, 2, 3, 4, 5, 6, 0, time.UTC)
	fills(t, []time.Time{due}, []time.Time{due}, []string{"2031-02-03T04:05:06.000+0000"})
	fills(t, []int{20}, []float64{20})
}
