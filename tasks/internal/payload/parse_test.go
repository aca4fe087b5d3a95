package payload_test

import (
	"net/netip"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry/tasks/internal/payload"
)

type typedOrder struct {
	Number string     `json:"number"`
	Cents  int        `json:"cents"`
	Due    time.Time  `json:"due"`
	From   netip.Addr `json:"from"`
	Lines  []struct {
		Count uint8 `json:"count"`
	} `json:"lines"`
}

func TestParseTakesTextAsTyped(t *testing.T) {
	for _, text := range []string{`{"cents":7}`, "\uFEFF {\r\n\t\"CENTS\" : 7\r\n}\r\n", "\u00a0{\"Cents\":7}\u00a0"} {
		got, err := payload.Parse[typedOrder]([]byte(text))
		require.NoError(t, err)
		require.Equal(t, typedOrder{Cents: 7}, got)
	}
}

func TestParseSaysWhereAndWhatIsWrong(t *testing.T) {
	for _, c := range []struct{ text, want string }{
		{" ", "the request is empty; an object without fields is written {}"},
		{"null", "the request is empty; an object without fields is written {}"},
		{"\"\xff\"", "the request is not UTF-8"},
		{`{"cents":`, "line 1, column 10: the request ends too soon; a quote or bracket is not closed"},
		{`{"cents":tru`, "line 1, column 13: the request ends too soon; a quote or bracket is not closed"},
		{"\n{\r\n  \"cents\": 7,\r\n}", `line 4, column 1: expected a field's name in double quotes, but found '}'`},
		{`{"number": "é" "cents": 7}`, `line 1, column 16: expected a comma or }, but found '"'`},
		{`{“cents”: 7}`, `line 1, column 2: expected a field's name in double quotes, but found '“'`},
		{`{"number": A1}`, `line 1, column 12: expected a value, such as a number or text in double quotes, but found 'A'`},
		{`{} {}`, `line 1, column 4: expected the end of the request, but found '{'`},
		{"{\n  \"cents\": \"7\"\n}", `line 2, column 12: "cents" must be a whole number, not text`},
		{`{"cents": 7.5}`, `line 1, column 11: "cents" must be a whole number, not 7.5`},
		{`{"number": 7}`, `line 1, column 12: "number" must be text in double quotes, not a number`},
		{`{"lines": [{"count": 1}, {"count": 300}]}`, `line 1, column 36: "count" must be a whole number from 0 to 255, not 300`},
		{`[1]`, `line 1, column 1: the request must be an object in { }, not a list`},
		{"{\"cents\": 1, \"lines\": [\n{\"cents\": 2}]}", `line 2, column 2: there is no field "cents" here`},
		{`{"number": "}:", "due": "today", "cents": 1}`, `line 1, column 25: expected a time such as "2030-01-31T09:30:00Z"`},
		{`{"cents": 1, "from": "x"}`, `line 1, column 22: ParseAddr("x"): unable to parse IP`},
	} {
		_, err := payload.Parse[typedOrder]([]byte(c.text))
		assert.EqualError(t, err, c.want, c.text)
	}
}

func FuzzParseExplainsEveryMistake(f *testing.F) {
	for _, seed := range []string{`{"lines":[{"count":-1},null]}`, `{"due":1}`, `{"a\"":[1]}`, `{} x`, "-", `"\u12`} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		if _, err := payload.Parse[typedOrder](text); err != nil {
			require.Regexp(t, `^(line \d+, column \d+: \S|the request is )`, err.Error())
		}
	})
}
