// Bench reruns every benchmark. It prints the comparisons with peers, which are
// the tables of docs/performance.md, and the timings that have no peer. Run it from the repository's root:
//
//	go run ./bench [-rounds N] [-w] [AREA...]
//
// An area is a folder here that holds Go benchmarks. The last element of a
// benchmark's name says who ran: by=retry, by=PEER, or by=bare for a baseline
// whose cost is subtracted from the others.
package main

import (
	"bytes"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

const page = "docs/performance.md"

func main() {
	log.SetFlags(0)
	rounds := flag.Int("rounds", 3, "run everything this many times, and report medians")
	write := flag.Bool("w", false, "also rewrite the tables in "+page)
	flag.Parse()
	areas := flag.Args()
	if len(areas) == 0 {
		files, _ := filepath.Glob("bench/*/*_test.go")
		for _, file := range files {
			areas = append(areas, filepath.Base(filepath.Dir(file)))
		}
		areas = slices.Compact(areas)
	}
	if len(areas) == 0 {
		log.Fatal("bench: found no benchmarks; run from the repository's root")
	}
	for _, area := range areas {
		published, rest, err := measure(area, *rounds)
		if err == nil && *write && published != "" {
			err = rewrite(area, published)
		}
		if err != nil {
			log.Fatalf("bench: %s: %v", area, err)
		}
		fmt.Printf("## %s\n\n%s\n%s\n", area, published, rest)
	}
}

// measure runs whole rounds, so that a slow spell falls on all contenders alike.
func measure(area string, rounds int) (published, rest string, err error) {
	if area == "weather" {
		published, err = weatherTables()
		return published, "", err
	}
	var output bytes.Buffer
	for range rounds {
		cmd := exec.Command("go", "test", "-run=^$", "-bench=.", "-benchtime=200ms", "-timeout=1h", "./bench/"+area)
		cmd.Stdout, cmd.Stderr = io.MultiWriter(&output, os.Stderr), os.Stderr
		if err := cmd.Run(); err != nil {
			return "", "", err
		}
	}
	cases, err := read(&output)
	published, rest = tables(cases)
	return published, rest, err
}

// weatherTables runs the one area that is on virtual time. It needs no rounds, and
// a test, since testing/synctest takes no benchmark.
func weatherTables() (string, error) {
	file, err := os.CreateTemp("", "weather")
	if err != nil {
		return "", err
	}
	defer os.Remove(file.Name())
	defer file.Close()
	cmd := exec.Command("go", "test", "-v", "-count=1", "-run=^TestTables$", "-timeout=1h", "./bench/weather")
	cmd.Env, cmd.Stdout, cmd.Stderr = append(os.Environ(), "RETRY_BENCH_TABLES="+file.Name()), os.Stderr, os.Stderr
	if err := cmd.Run(); err != nil {
		return "", err
	}
	tables, err := io.ReadAll(file)
	return string(tables), err
}

// rewrite replaces what stands between an area's two marks.
func rewrite(area, tables string) error {
	text, err := os.ReadFile(page)
	if err != nil {
		return err
	}
	begin, end := "<!-- "+area+" -->\n", "<!-- end -->"
	before, rest, _ := strings.Cut(string(text), begin)
	_, after, found := strings.Cut(rest, end)
	if !found {
		return fmt.Errorf("%s lacks the marks %q and %q", page, begin, end)
	}
	return os.WriteFile(page, []byte(before+begin+tables+end+after), 0o666)
}
