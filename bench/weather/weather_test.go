// Package weather_test puts real libraries through the weathers, with a goroutine
// for each call, on the virtual time of testing/synctest.
package weather_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry"
	"github.com/retry/retry/internal/simulation"
	"github.com/retry/retry/weather"
)

var (
	errRefused = errors.New("refused")
	answers    = [...]error{simulation.Refused: errRefused, simulation.OverQuota: retry.After(errRefused, simulation.QuotaHint)}
)

func play(t *testing.T, c contender, w weather.Weather) (report weather.Report) {
	synctest.Test(t, func(t *testing.T) {
		var mu sync.Mutex
		start, service, ledger := time.Now(), simulation.NewService(&w), simulation.NewLedger(&w)
		send := func(ctx context.Context, call *simulation.Call) error {
			mu.Lock()
			ledger.Sent(time.Since(start), call)
			answer, took := service.Attempt(time.Since(start), call)
			mu.Unlock()
			select {
			case <-ctx.Done():
				return ctx.Err()
			case <-time.After(min(took, time.Second)):
			}
			if took >= time.Second {
				return context.DeadlineExceeded
			}
			return answers[answer]
		}

		clients := make([]client, max(w.Clients, 1))
		for i := range clients {
			clients[i] = c.newClient()
		}
		var calls sync.WaitGroup
		for i := range ledger.Calls {
			call := &ledger.Calls[i]
			time.Sleep(call.At - time.Since(start))
			calls.Go(func() {
				if clients[call.Client](t.Context(), func(ctx context.Context) error { return send(ctx, call) }) == nil {
					mu.Lock()
					defer mu.Unlock()
					ledger.Succeeded(time.Since(start), call)
				}
			})
		}
		calls.Wait()
		time.Sleep(time.Minute) // for any attempt that a hedge left behind
		report = ledger.Report()
	})
	return report
}

func TestTheSimulatorAgreesWithRealGoroutines(t *testing.T) {
	for _, name := range []string{"half", "overload"} {
		w := weather.Named(name)
		want := simulation.Run(simulation.Reference(1).WithDependency(retry.NewDependency("service")), w, simulation.AsGiven)
		got := play(t, ours, w)
		assert.InDelta(t, want.Served, got.Served, 0.05, name)
		assert.InDelta(t, want.Load, got.Load, 0.05, name)
	}
}

// TestTables writes the tables of docs/performance.md to the file that go run
// ./bench names.
func TestTables(t *testing.T) {
	file := os.Getenv("RETRY_BENCH_TABLES")
	if file == "" {
		t.Skip("go run ./bench weather runs this")
	}
	require.NoError(t, os.WriteFile(file, []byte(peersTable(t)+"\n"+hardTable()+"\n"+scalesTable()), 0o666))
}

func peersTable(t *testing.T) string {
	all := weather.All()
	column := func(c contender) (cells []string, score float64) {
		for _, w := range all {
			r := play(t, c, w)
			cells, score = append(cells, cell(r)), score+r.Served+r.After
		}
		t.Logf("%s scores %.2f: %q", c.name, score, cells)
		return cells, score
	}
	var best contender
	var bestCells []string
	bestScore := 0.0
	for _, setup := range failsafeSetups {
		if cells, score := column(setup); score > bestScore {
			best, bestCells, bestScore = setup, cells, score
		}
	}
	header, columns := []string{"Weather"}, [][]string{summaries(all)}
	for _, c := range []contender{ours, plain, gobreakerAroundCenkalti, awsStandard} {
		cells, _ := column(c)
		header, columns = append(header, c.name), append(columns, cells)
	}
	return table(append(header, "failsafe-go"), append(columns, bestCells)) +
		fmt.Sprintf("\nOf %d setups of failsafe-go, the one shown served the most: %s.\n", len(failsafeSetups), best.name)
}

func hardTable() string {
	all, policy := simulation.Hard(), simulation.Reference(1)
	columns := [][]string{summaries(all), nil, nil, nil}
	for _, w := range all {
		columns[1] = append(columns[1], cell(simulation.Run(policy.WithDependency(retry.NewDependency("service")), w, simulation.AsGiven)))
		columns[2] = append(columns[2], cell(simulation.Run(policy, w, simulation.PerOrigin)))
		columns[3] = append(columns[3], cell(simulation.Run(policy, w, simulation.AsGiven)))
	}
	return table([]string{"Weather made to mislead it", "Dependency", "holding only retries", "plain retries"}, columns)
}

func scalesTable() string {
	names := []string{"half", "mostly", "outage", "stall", "overload", "crowd"}
	columns := make([][]string, 1+len(names))
	for _, scale := range simulation.Scales() {
		columns[0] = append(columns[0], scale.Name)
		for i, name := range names {
			policy, w := scale.Apply(weather.Named(name))
			columns[1+i] = append(columns[1+i], cell(simulation.Run(policy.WithDependency(retry.NewDependency("service")), w, simulation.AsGiven)))
		}
	}
	return table(append([]string{"A Dependency with"}, names...), columns)
}

func summaries(all []weather.Weather) (texts []string) {
	for _, w := range all {
		texts = append(texts, fmt.Sprintf("%s (%s)", w.Summary, w.Name))
	}
	return texts
}

func cell(r weather.Report) string {
	text := fmt.Sprintf("%.3g%% at %.2fx", float64(int(1000*r.Served))/10, r.Load)
	switch {
	case !r.Recovered && r.After < 0.5:
		text += ", **stays down**"
	case r.After < 0.995:
		text += fmt.Sprintf(", %.0f%% after", 100*r.After)
	}
	return text
}

func table(header []string, columns [][]string) string {
	var b strings.Builder
	fmt.Fprintf(&b, "| %s |\n|%s\n", strings.Join(header, " | "), strings.Repeat("---|", len(header)))
	for row := range columns[0] {
		for _, column := range columns {
			fmt.Fprintf(&b, "| %s ", column[row])
		}
		b.WriteString("|\n")
	}
	return b.String()
}
