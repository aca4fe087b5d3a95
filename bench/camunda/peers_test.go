package camunda_test

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/retry/retry/internal/camundatest"
)

const (
	defaults = 0
	tuned    = 128
	backlog  = 2000
)

// BenchmarkWorker sets our worker beside the official Java and JavaScript clients, on one Camunda engine.
// Each case runs once, whatever b.N is.
func BenchmarkWorker(b *testing.B) {
	camundatest.Require(b, "node", "npm")
	commands := commands(b)
	a := &arena{Engine: camundatest.New(b, camundatest.Config{Kind: camundatest.Camunda, Optimize: true})}
	require.NoError(b, a.Deploy(b.Context(), spawner))
	workers := map[string]*worker{}
	for name, command := range commands {
		workers[name] = startWorker(b, command, a.URL)
	}
	// The engine needs about 25,000 tasks to reach its speed, and the peers gain from them too. These are
	// half of that, and the cases that depend most on the engine come last.
	coldCPU := map[string]float64{}
	for round := range 2 {
		for contender, w := range workers {
			if cpu := a.drain(b, backlog, tuned, 20, w).cpu; round == 0 {
				coldCPU[contender] = cpu
			}
		}
	}
	// The order is the map's, which is random, so that no contender always meets the warmer engine.
	compare := func(name string, measure func(b *testing.B, contender string, w *worker)) {
		for contender, w := range workers {
			b.Run(name+"/by="+contender, func(b *testing.B) {
				measure(b, contender, w)
				b.ReportMetric(0, "ns/op")
			})
		}
	}

	compare("lateness_of_a_1_s_retry/defaults", func(b *testing.B, _ string, w *worker) {
		b.Helper()
		late := a.lateness(b, w)
		b.ReportMetric(late[len(late)/2], "p50-ms")
		b.ReportMetric(late[len(late)*99/100-1], "p99-ms")
	})
	compare("200_ms_handlers/128_slots", func(b *testing.B, _ string, w *worker) {
		b.Helper()
		b.ReportMetric(a.drain(b, backlog, tuned, 200, w).rate, "tasks/s")
	})
	compare("20_ms_handlers/four_workers_of_32_slots", func(b *testing.B, contender string, w *worker) {
		b.Helper()
		four := []*worker{w}
		for range 3 {
			four = append(four, startWorker(b, commands[contender], a.URL))
		}
		a.drain(b, backlog/2, tuned/4, 20, four[1:]...)
		b.ReportMetric(a.drain(b, backlog, tuned/4, 20, four...).rate, "tasks/s")
	})
	compare("20_ms_handlers/128_slots", func(b *testing.B, contender string, w *worker) {
		b.Helper()
		first, second := a.drain(b, backlog, tuned, 20, w), a.drain(b, backlog, tuned, 20, w)
		b.ReportMetric((first.rate+second.rate)/2, "tasks/s")
		b.ReportMetric((first.cpu+second.cpu)*1000/(2*backlog), "CPU-s/1000")
		b.ReportMetric(coldCPU[contender]*1000/backlog, "CPU-s/1000-cold")
		b.ReportMetric(w.peakMB(b), "peak-MB")
	})
	compare("20_ms_handlers/defaults", func(b *testing.B, contender string, w *worker) {
		b.Helper()
		tasks := backlog
		if contender != "retry" {
			tasks /= 10 // the whole would take them a minute, and a small backlog is cheaper to fetch from
		}
		b.ReportMetric(a.drain(b, tasks, defaults, 20, w).rate, "tasks/s")
	})
}

// spawner starts instances inside the engine, which is much quicker than a request for each.
var spawner = camundatest.Definitions(`<process id="spawner" isExecutable="true">
  <startEvent id="start"/>
  <sequenceFlow id="flow" sourceRef="start" targetRef="spawn"/>
  <serviceTask id="spawn" camunda:expression="${execution.processEngineServices.runtimeService.startProcessInstanceByKey(key, execution.getVariable('variables'))}">
    <multiInstanceLoopCharacteristics isSequential="true"><loopCardinality>100</loopCardinality></multiInstanceLoopCharacteristics>
  </serviceTask>
</process>`)

type arena struct {
	*camundatest.Engine
	topics int
}

func (a *arena) newTopic(b *testing.B) string {
	b.Helper()
	a.topics++
	topic := fmt.Sprint("topic", a.topics)
	require.NoError(b, a.Deploy(b.Context(), camundatest.Model(topic, "")))
	return topic
}

func (a *arena) awaitEmpty(b *testing.B, topic string) {
	b.Helper()
	require.Eventually(b, func() bool {
		n, err := a.Count(b.Context(), "/external-task", "topicName="+topic)
		return err == nil && n == 0
	}, 2*time.Minute, 100*time.Millisecond)
}

type drained struct{ rate, cpu float64 }

// drain times a backlog, from the start of its first handler to the end of its last instance.
func (a *arena) drain(b *testing.B, tasks, slots, millis int, workers ...*worker) (result drained) {
	b.Helper()
	topic := a.newTopic(b)
	for range tasks / 100 {
		_, err := a.StartInstance(b.Context(), "spawner", map[string]any{"key": topic, "variables": map[string]any{"amount": 12.5}})
		require.NoError(b, err)
	}
	for _, w := range workers {
		result.cpu -= w.cpuSeconds(b)
		w.serve(topic, slots, millis)
	}
	a.awaitEmpty(b, topic)
	began := time.Now()
	for _, w := range workers {
		result.cpu += w.cpuSeconds(b)
		if lines := w.stop(); len(lines) > 0 && lines[0].at.Before(began) {
			began = lines[0].at
		}
	}
	query := "completed=true&processDefinitionKey=" + topic
	completed, err := a.Count(b.Context(), "/history/process-instance", query)
	require.NoError(b, err)
	require.Equal(b, tasks, completed)
	var last []struct{ EndTime string }
	require.NoError(b, a.Call(b.Context(), http.MethodGet, "/history/process-instance?sortBy=endTime&sortOrder=desc&maxResults=1&"+query, nil, &last))
	ended, err := time.Parse(camundatest.DateLayout, last[0].EndTime)
	require.NoError(b, err)
	result.rate = float64(tasks) / ended.Sub(began).Seconds()
	return result
}

// lateness returns how late each of 100 retries began, in ascending order. Tasks arrive in waves of under
// a second, so that when their retries fall due, no new task is there to wake a waiting poll.
func (a *arena) lateness(b *testing.B, w *worker) (millis []float64) {
	b.Helper()
	topic := a.newTopic(b)
	w.serve(topic, defaults, 0)
	gaps := rand.New(rand.NewPCG(1, 1))
	for range 4 {
		for range 25 {
			time.Sleep(time.Duration(gaps.IntN(50)) * time.Millisecond)
			_, err := a.StartInstance(b.Context(), topic, nil)
			require.NoError(b, err)
		}
		a.awaitEmpty(b, topic)
	}
	for _, l := range w.stop()[1:] {
		late, err := strconv.ParseFloat(l.text, 64)
		require.NoError(b, err)
		millis = append(millis, late)
	}
	require.Len(b, millis, 100)
	slices.Sort(millis)
	return millis
}
