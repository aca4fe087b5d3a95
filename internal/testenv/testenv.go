// Package testenv says whether a test that needs a real server can run here, and
// gives it an address at which there is none.
package testenv

import (
	"os"
	"os/exec"
	"testing"
)

// Require skips the test under -short, or if one of the programs is missing.
// Where the variable CI is set, a missing program fails it instead.
func Require(tb testing.TB, programs ...string) {
	tb.Helper()
	if testing.Short() {
		tb.Skipf("-short leaves out tests that need %v", programs)
	}
	for _, program := range programs {
		_, err := exec.LookPath(program)
		switch {
		case err == nil:
		case os.Getenv("CI") != "":
			tb.Fatal(err)
		default:
			tb.Skip(err)
		}
	}
}
