package main

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"os/signal"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/retry/retry"
)

// killGrace is the time between asking a command to stop and killing it.
const killGrace = 2 * time.Second

var stopSignals = []os.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT}

// A failure is an attempt's error, with the exit status that stands for it.
type failure struct {
	status   int
	reason   string
	timedOut bool
}

func (f *failure) Error() string { return f.reason }

// A stopSignal is the cause with which a signal ends the retries.
type stopSignal syscall.Signal //nolint:errname // a cause, and no fault

func (s stopSignal) Error() string { return syscall.Signal(s).String() }

// A command runs attempts, one at a time, and passes signals on to them.
type command struct {
	args    []string
	input   *input
	timeout time.Duration
	family  family

	mu      sync.Mutex
	running *os.Process
}

// newCommand also returns a context that ends when a signal asks to stop.
func newCommand(args []string, in *input, timeout time.Duration) (context.Context, *command) {
	c := &command{args: args, input: in, timeout: timeout, family: newFamily(timeout > 0)}
	ctx, stop := context.WithCancelCause(context.Background())
	signals := make(chan os.Signal, 8)
	for _, sig := range slices.Concat(stopSignals, otherSignals) {
		if !signal.Ignored(sig) { // as under nohup, where the command must ignore it too
			signal.Notify(signals, sig)
		}
	}
	go func() {
		for sig := range signals {
			c.mu.Lock()
			if slices.Contains(stopSignals, sig) {
				stop(stopSignal(sig.(syscall.Signal)))
			}
			if c.running != nil {
				c.family.forward(c.running, sig.(syscall.Signal))
			}
			c.mu.Unlock()
		}
	}()
	return ctx, c
}

func (c *command) attempt(ctx context.Context) error {
	feed, err := c.input.open()
	if err != nil {
		return broken(err)
	}
	defer feed.close()
	cmd := exec.Command(c.args[0], c.args[1:]...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = feed.file, os.Stdout, os.Stderr
	if err := c.start(ctx, cmd); err != nil {
		return err
	}
	defer c.finish()

	exited := make(chan struct{})
	go func() {
		defer close(exited)
		err = cmd.Wait()
	}()
	var timeout <-chan time.Time
	if c.timeout > 0 {
		timeout = time.After(c.timeout)
	}
	select {
	case <-exited:
		return exitFailure(err)
	case <-timeout:
		c.family.kill(cmd.Process, exited)
		return &failure{status: statusTimeout, reason: "timed out after " + brief(c.timeout), timedOut: true}
	case err := <-feed.failed:
		// The command must not take a part of its input for the whole.
		c.family.kill(cmd.Process, exited)
		return broken(err)
	}
}

// start leaves no moment at which a signal would miss the new process.
func (c *command) start(ctx context.Context, cmd *exec.Cmd) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	var stop stopSignal
	if errors.As(context.Cause(ctx), &stop) {
		return &failure{status: statusSignal + int(stop), reason: stop.Error()}
	}
	cmd.SysProcAttr = c.family.attributes()
	if err := cmd.Start(); err != nil {
		status := statusCannotRun
		if errors.Is(err, exec.ErrNotFound) || errors.Is(err, fs.ErrNotExist) {
			status = statusNotFound
		}
		return retry.Permanent(&failure{status: status, reason: err.Error()})
	}
	c.running = cmd.Process
	return nil
}

func (c *command) finish() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.running = nil
	c.family.reap()
}

func exitFailure(err error) error {
	var exit *exec.ExitError
	switch {
	case err == nil:
		return nil
	case !errors.As(err, &exit):
		return broken(err)
	}
	status := exit.ExitCode()
	if wait, ok := exit.Sys().(syscall.WaitStatus); ok && wait.Signaled() {
		status = statusSignal + int(wait.Signal())
	}
	return &failure{status: status, reason: exit.Error()}
}

func broken(err error) error {
	return retry.Permanent(&failure{status: statusBroken, reason: err.Error()})
}
