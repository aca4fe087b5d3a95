package camunda_test

import (
	"cmp"
	"context"
	"math"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry/camunda"
	"github.com/retry/retry/internal/camundatest"
)

var dueDate = time.Date(2031, 2, 3, 4, 5, 6, 789e6, time.UTC)

// invoice is the peer's Java class Reader.Invoice.
type invoice struct {
	ID        int64       `json:"id"`
	Total     float64     `json:"total"`
	Due       time.Time   `json:"due"`
	Reminders []time.Time `json:"reminders"`
}

var anInvoice = invoice{ID: 7, Total: 20, Due: dueDate, Reminders: []time.Time{dueDate}}

// readings has what the official clients make of each value that we write.
var readings = map[string]struct {
	value     any
	needsSpin bool
	java, js  string
	// javaWithoutSpin is set where it differs. JavaScript cannot read a map or list from such an engine.
	javaWithoutSpin string
}{
	"null":    {value: nil, java: "null", js: "object null"},
	"string":  {value: "grüß 😀", java: "String grüß 😀", js: "string grüß 😀"},
	"boolean": {value: true, java: "Boolean true", js: "boolean true"},
	"short":   {value: int16(1), java: "Short 1", js: "number 1"},
	"integer": {value: int32(1), java: "Integer 1", js: "number 1"},
	"long":    {value: 1, java: "Long 1", js: "number 1"},
	"wide":    {value: 1<<53 + 1, java: "Long 9007199254740993", js: "number 9007199254740992"},
	"double":  {value: 20.0, java: "Double 20.0", js: "number 20"},
	"date":    {value: dueDate.In(time.FixedZone("", 3600)), java: "Date 2031-02-03T04:05:06.789Z", js: "Date 2031-02-03T04:05:06.789Z"},
	"bytes":   {value: []byte{1, 2}, java: "byte[] [1, 2]", js: "string AQI="},
	"file":    {value: camunda.File{Name: "f", Content: []byte{1, 2}}, java: "file of byte[] [1, 2]", js: "file of [1,2]"},
	"json":    {value: order{ID: 7}, needsSpin: true, java: `String {"id":7,"items":null}`, js: `object {"id":7,"items":null}`},
	"object": {
		value: camunda.Object{TypeName: "Reader$Invoice", Value: invoice{ID: 8, Total: 1, Due: dueDate.Add(123456), Reminders: []time.Time{}}}, needsSpin: true,
		java: "Invoice [Long 8, Double 1.0, Date 2031-02-03T04:05:06.789Z, []]",
		js:   `string {"id":8,"total":1,"due":"2031-02-03T04:05:06.789123456Z","reminders":[]}`,
	},

	"doubles": {value: []float64{19.9, 20, 1e21}, java: "[Double 19.9, Double 20.0, Double 1.0E21]", js: "string [19.9,20.0,1e+21]"},
	"longs": {
		value: []int64{1, math.MaxInt64}, java: "[Long 1, Long 9223372036854775807]", js: "string [1,9223372036854775807]",
		javaWithoutSpin: "[Integer 1, Long 9223372036854775807]",
	},
	"shorts": {value: [1]int16{1}, java: "[Short 1]", js: "string [1]", javaWithoutSpin: "[Integer 1]"},
	"texts":  {value: []any{"a", nil, netip.IPv6Loopback()}, java: "[String a, null, String ::1]", js: `string ["a",null,"::1"]`},
	"empty":  {value: []int{}, java: "[]", js: "string []"},
	"blobs":  {value: [][]byte{{1, 2}}, java: "[byte[] [1, 2]]", js: `string ["AQI="]`, javaWithoutSpin: "[String AQI=]"},
	"nested": {
		value: map[string][]any{"a": {}, "b": {1}}, java: "{a: [], b: [Long 1]}", js: `string {"a":[],"b":[1]}`,
		javaWithoutSpin: "{a: [], b: [Integer 1]}",
	},
	"times": {
		value: map[string]any{"due": dueDate}, java: "{due: Date 2031-02-03T04:05:06.789Z}", js: `string {"due":1927857906789}`,
		javaWithoutSpin: "{due: String 2031-02-03T04:05:06.789Z}",
	},
	"mixed": {
		value: map[string]any{"due": dueDate, "n": 1, "total": 20.0},
		java:  "{due: String 2031-02-03T04:05:06.789Z, n: Integer 1, total: Double 20.0}",
		js:    `string {"due":"2031-02-03T04:05:06.789Z","n":1,"total":20.0}`,
	},
	"structs": {
		value: []invoice{{ID: 7, Total: 20, Due: dueDate}},
		java:  "[{due: String 2031-02-03T04:05:06.789Z, id: Integer 7, reminders: null, total: Double 20.0}]",
		js:    `string [{"due":"2031-02-03T04:05:06.789Z","id":7,"reminders":null,"total":20.0}]`,
	},
}

func (r *rig) hasSpin() bool { return r.engine.Kind == camundatest.Camunda }

// deployPeerStep deploys a process whose second task has the topic that it returns. The other two are the rig's.
func (r *rig) deployPeerStep() (topic string) {
	topic = r.name + "-peer"
	r.deploy(strings.Replace(camundatest.Model(r.name, ""), `<endEvent id="done"/>`, `
	  <serviceTask id="done" camunda:type="external" camunda:topic="`+topic+`"/>
	  <sequenceFlow id="toLast" sourceRef="done" targetRef="last"/>
	  <serviceTask id="last" camunda:type="external" camunda:topic="`+r.name+`"/>`, 1))
	return topic
}

// passThrough has a worker write variables, a peer read them, and then last handle what the peer wrote.
// It returns what the peer printed for each variable.
func (r *rig) passThrough(variables camunda.Variables, last func(*camunda.Task), command ...string) map[string]string {
	topic := r.deployPeerStep()
	r.serve(func(_ context.Context, task *camunda.Task) (camunda.Variables, error) {
		if task.ActivityID == "work" {
			return variables, nil
		}
		last(task)
		return nil, nil
	})
	id := r.start(nil)
	ctx, cancel := context.WithTimeout(r.Context(), maxWait)
	defer cancel()
	peer := exec.CommandContext(ctx, command[0], append(command[1:], r.url, topic)...)
	var stderr strings.Builder
	peer.Stderr = &stderr
	out, err := peer.Output()
	require.NoError(r, err, stderr.String())
	require.Nil(r, r.await(id).Incident)

	printed := map[string]string{}
	for line := range strings.Lines(string(out)) {
		name, value, _ := strings.Cut(strings.TrimSpace(line), "=")
		printed[name] = value
	}
	return printed
}

func TestAJavaWorkerReadsWhatWeWriteAndWeReadItsDates(t *testing.T) {
	onEngines(t, "", func(r *rig) {
		classPath := must(camundatest.Build(r.Context(), os.DirFS("testdata/peers"), "java", ""))
		written, want := camunda.Variables{}, map[string]string{}
		for name, reading := range readings {
			switch {
			case r.hasSpin():
				written[name], want[name] = reading.value, reading.java
			case !reading.needsSpin:
				written[name], want[name] = reading.value, cmp.Or(reading.javaWithoutSpin, reading.java)
			}
		}
		readReply := func(*camunda.Task) {}
		if r.hasSpin() { // without which the Java client cannot write an object
			written["reply"], want["reply"] = true, "Boolean true"
			readReply = func(task *camunda.Task) {
				assert.Equal(r, anInvoice, must(camunda.Var[invoice](task, "invoice")))
				assert.Equal(r, []*invoice{&anInvoice}, must(camunda.Var[[]*invoice](task, "invoices")))
				assert.Equal(r, anInvoice.Reminders, must(camunda.Var[[]time.Time](task, "dates")))
				assert.Equal(r, invoice{Total: 20, Due: dueDate}, must(camunda.Var[invoice](task, "entries")))
			}
		}
		assert.Equal(r, want, r.passThrough(written, readReply, "java", "-XX:TieredStopAtLevel=1", "-Dfile.encoding=UTF-8", "-Dstdout.encoding=UTF-8", "-cp", classPath, "Reader"))
	})
}

func TestAJavaScriptWorkerReadsWhatWeWrite(t *testing.T) {
	camundatest.Require(t, "node", "npm")
	onEngines(t, "", func(r *rig) {
		dir := must(camundatest.Install(r.Context(), os.DirFS("testdata/peers"), "node", "npm", "install", "--no-audit", "--no-fund", "--ignore-scripts"))
		written, want := camunda.Variables{}, map[string]string{}
		for name, reading := range readings {
			isCollection := strings.HasPrefix(reading.java, "[") || strings.HasPrefix(reading.java, "{")
			if r.hasSpin() || !reading.needsSpin && !isCollection {
				written[name], want[name] = reading.value, reading.js
			}
		}
		assert.Equal(r, want, r.passThrough(written, func(*camunda.Task) {}, "node", filepath.Join(dir, "reader.js")))
	})
}
