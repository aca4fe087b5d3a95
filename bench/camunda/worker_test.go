package camunda_test

import (
	"bufio"
	"embed"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/retry/retry/internal/camundatest"
)

//go:embed workers/java workers/node
var peers embed.FS

// commands builds the workers, and returns the command of each.
func commands(b *testing.B) map[string][]string {
	b.Helper()
	classPath, err := camundatest.Build(b.Context(), peers, "workers/java", "")
	require.NoError(b, err)
	node, err := camundatest.Install(b.Context(), peers, "workers/node", "npm", "install", "--ignore-scripts", "--no-audit", "--no-fund")
	require.NoError(b, err)
	ours := filepath.Join(b.TempDir(), "retry")
	output, err := exec.CommandContext(b.Context(), "go", "build", "-o", ours, "./workers/retry").CombinedOutput()
	require.NoError(b, err, "%s", output)
	return map[string][]string{
		"retry": {ours},
		"java":  {"java", "-XX:+UseSerialGC", "-Xms16m", "-cp", classPath, "Peer"}, // the JVM's leanest settings
		"node":  {"node", filepath.Join(node, "peer.js")},
	}
}

// worker is a process that takes the engine's URL as its argument, and orders as lines of input.
//
// "TOPIC SLOTS MILLIS" starts a client for the topic, tuned for that many slots, or at its defaults for 0.
// It prints "begun" at the first task. Its handler sleeps for MILLIS and sets one variable. With MILLIS 0 it
// instead fails each task once, with a wait of a second, and prints how many milliseconds late the retry is.
// "stop" stops the client, and is answered with "stopped". The process stays, and so stays warm.
type worker struct {
	pid    int
	orders io.Writer
	lines  chan line
}

type line struct {
	text string
	at   time.Time
}

func startWorker(b *testing.B, command []string, url string) *worker {
	b.Helper()
	cmd := exec.CommandContext(b.Context(), command[0], append(command[1:], url)...)
	var stderr strings.Builder
	cmd.Stderr = &stderr
	orders, err := cmd.StdinPipe()
	require.NoError(b, err)
	output, err := cmd.StdoutPipe()
	require.NoError(b, err)
	require.NoError(b, cmd.Start())
	b.Cleanup(func() {
		_ = cmd.Wait() // it was killed with the context
		if b.Failed() {
			b.Logf("%s: %s", command[0], &stderr)
		}
	})
	w := &worker{pid: cmd.Process.Pid, orders: orders, lines: make(chan line, 1000)}
	go func() {
		defer close(w.lines)
		for lines := bufio.NewScanner(output); lines.Scan(); {
			w.lines <- line{lines.Text(), time.Now()}
		}
	}()
	return w
}

func (w *worker) serve(topic string, slots, millis int) { fmt.Fprintln(w.orders, topic, slots, millis) }

// stop returns what the worker printed since it was told to serve.
func (w *worker) stop() (lines []line) {
	fmt.Fprintln(w.orders, "stop")
	for l := range w.lines {
		if l.text == "stopped" {
			break
		}
		lines = append(lines, l)
	}
	return lines
}

// cpuSeconds and peakMB need Linux.
func (w *worker) cpuSeconds(b *testing.B) float64 {
	b.Helper()
	var user, system float64
	_, err := fmt.Sscan(strings.Join(strings.Fields(w.proc(b, "stat", ")"))[11:], " "), &user, &system)
	require.NoError(b, err)
	return (user + system) / 100
}

func (w *worker) peakMB(b *testing.B) float64 {
	b.Helper()
	var kB float64
	_, err := fmt.Sscan(w.proc(b, "status", "VmHWM:"), &kB)
	require.NoError(b, err)
	return kB / 1024
}

func (w *worker) proc(b *testing.B, file, after string) string {
	b.Helper()
	text, err := os.ReadFile(fmt.Sprintf("/proc/%d/%s", w.pid, file))
	require.NoError(b, err)
	_, rest, _ := strings.Cut(string(text), after)
	return rest
}
