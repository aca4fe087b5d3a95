// Reminder shows a task surviving a restart. It runs itself twice on one SQLite
// file: the first process sets a reminder and is killed, and the second, which
// enqueues nothing, delivers it.
package main

import (
	"bufio"
	"context"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/retry/retry/tasks"
	"github.com/retry/retry/tasks/sqlite"
)

type reminder struct {
	Text  string
	SetBy int // a process ID
}

func main() {
	var err error
	if len(os.Args) == 3 {
		err = serve(os.Args[1], os.Args[2] == "set")
	} else {
		err = demonstrate()
	}
	if err != nil {
		log.Fatal(err)
	}
}

// serve is the program under demonstration.
func serve(path string, set bool) error {
	ctx, stop := context.WithTimeout(context.Background(), time.Minute)
	defer stop()
	engine, err := sqlite.Open(ctx, path)
	if err != nil {
		return err
	}
	defer engine.Close()

	sched := tasks.New(engine)
	reminders := tasks.Register(sched, "reminder", func(_ context.Context, r reminder) error {
		fmt.Printf("process %d: reminder from process %d: %s\n", os.Getpid(), r.SetBy, r.Text)
		stop()
		return nil
	})
	if set {
		task, err := reminders.EnqueueAfter(ctx, reminder{"water the plants", os.Getpid()}, 3*time.Second)
		if err != nil {
			return err
		}
		fmt.Printf("process %d: reminder set for %s\n", os.Getpid(), task.DueAt.Local().Format(time.TimeOnly))
	}
	return sched.Run(ctx)
}

func demonstrate() error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "reminder")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	path := filepath.Join(dir, "tasks.db")

	first := exec.Command(self, path, "set")
	first.Stderr = os.Stderr
	output, err := first.StdoutPipe()
	if err != nil {
		return err
	}
	if err := first.Start(); err != nil {
		return err
	}
	line, err := bufio.NewReader(output).ReadString('\n')
	if err != nil {
		return err
	}
	if err := first.Process.Kill(); err != nil {
		return err
	}
	fmt.Printf("%sprocess %d: %v\n", line, first.Process.Pid, first.Wait())

	second := exec.Command(self, path, "wait")
	second.Stdout, second.Stderr = os.Stdout, os.Stderr
	return second.Run()
}
