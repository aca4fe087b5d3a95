package core_test

import (
	"bytes"
	"io"
	"os/exec"
	"path/filepath"
	"strconv"
	"testing"
)

// BenchmarkCommand times whole runs of cmd/retry. Piped input is read twice.
func BenchmarkCommand(b *testing.B) {
	program := filepath.Join(b.TempDir(), "retry")
	if out, err := exec.Command("go", "build", "-o", program, "github.com/retry/retry/cmd/retry").CombinedOutput(); err != nil {
		b.Fatalf("%v\n%s", err, out)
	}
	alone(b, "run_true", func() error { return exec.Command(program, "run", "true").Run() })
	eachSize(b, "MiB_piped", 1, func(n int) func() error {
		input := make([]byte, n<<20)
		return func() error {
			cmd := exec.Command(program, "run", "-policy", "R1/PT0S", "sh", "-c", "cat; rm tried || ! touch tried")
			cmd.Dir, cmd.Stdin = filepath.Dir(program), bytes.NewReader(input)
			return cmd.Run()
		}
	})
	eachSize(b, "MiB_held_back", 1, func(n int) func() error {
		return func() error {
			cmd := exec.Command(program, "run", "head", "-c", strconv.Itoa(n<<20), "/dev/zero")
			cmd.Stdout = io.Discard
			return cmd.Run()
		}
	})
	eachSize(b, "retries_explained", 20, func(n int) func() error {
		count := strconv.Itoa(n)
		return func() error { return exec.Command(program, "explain", "-n", count, "R"+count+"/PT1M").Run() }
	})
}
