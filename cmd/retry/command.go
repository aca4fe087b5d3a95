package main

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/retry/retry"
)

const (
	// killGrace is the time between asking a command to stop and killing it.
	killGrace = 2 * time.Second

	attemptVariable = "RETRY_ATTEMPT"
)

// stopSignals end the retries.
var stopSignals = []syscall.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT}

// A failure is an attempt's error, with the exit status that stands for it.
type failure struct {
	status   int
	signal   syscall.Signal // the one that killed the command, if any
	reason   string
	timedOut bool
	obstacle error // why another attempt would go wrong, whatever the policy says
}

func (f *failure) Error() string { return f.reason }

func killedBy(sig syscall.Signal) *failure {
	return &failure{status: statusSignal + int(sig), signal: sig, reason: "signal: " + sig.String()}
}

// broken reports that retry itself failed, on input or output, and ends the retries.
func broken(err error) error {
	return retry.Permanent(&failure{status: statusBroken, reason: err.Error()})
}

// exitStatus ends this process as the command ended if a signal killed that, and
// otherwise returns the status to exit with.
func (f *failure) exitStatus() int {
	if f.signal != 0 {
		raise(f.signal)
	}
	return f.status
}

// A command runs attempts, one at a time, and passes signals on to them.
type command struct {
	args        []string
	inputs      []input
	output      *output
	timeout     time.Duration
	maxAttempts int // 0 if there is no such number
	attempts    int

	stop context.CancelCauseFunc // ends the retries, with a *failure

	mu      sync.Mutex
	tree    *processTree
	running *os.Process
}

// handleSignals returns a context that ends when a signal asks to stop.
func (c *command) handleSignals() (ctx context.Context) {
	ctx, c.stop = context.WithCancelCause(context.Background())
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE) // so that a write returns an error instead
	signals := make(chan os.Signal, 8)
	for _, sig := range forwardedSignals {
		if !signal.Ignored(sig) { // as under nohup, where the command must ignore it too
			signal.Notify(signals, sig)
		}
	}
	go func() {
		for sig := range signals {
			c.handle(sig.(syscall.Signal))
		}
	}()
	return ctx
}

func (c *command) handle(sig syscall.Signal) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if slices.Contains(stopSignals, sig) {
		c.stop(killedBy(sig))
		if c.running == nil {
			exitSoon(sig)
		}
	}
	if c.running != nil {
		c.tree.forward(c.running, sig)
	}
}

// exitSoon obeys sig even if held output is waiting for a reader that never comes.
func exitSoon(sig syscall.Signal) {
	time.AfterFunc(killGrace, func() { os.Exit(killedBy(sig).exitStatus()) })
}

// attempt runs the command once. Its error is or wraps a *failure.
func (c *command) attempt(ctx context.Context) error {
	c.attempts++
	stdout, err := c.output.begin(c.attempts == c.maxAttempts)
	if err != nil {
		return broken(err)
	}
	inputBroke := make(chan error, len(c.inputs))
	for _, in := range c.inputs {
		if err := in.begin(inputBroke); err != nil {
			return broken(errors.Join(err, c.output.end()))
		}
	}

	p, err := c.start(ctx, stdout)
	if err == nil {
		err = c.wait(p, inputBroke)
		c.finish(ctx, err)
	}

	var obstacle error
	for _, in := range c.inputs {
		obstacle = cmp.Or(obstacle, in.end())
	}
	obstacle = cmp.Or(c.output.end(), obstacle)
	if f := new(failure); obstacle != nil && errors.As(err, &f) {
		f.obstacle = obstacle
		return retry.Permanent(f)
	}
	return err
}

// start starts the command. It holds c.mu throughout, so that a signal either
// prevents the start or reaches the new process.
func (c *command) start(ctx context.Context, stdout *os.File) (*os.Process, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := context.Cause(ctx); err != nil {
		return nil, err
	}
	env := slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, attemptVariable+"=") })
	path, err := exec.LookPath(c.args[0])
	// A Unix shell obeys a "." in PATH. Windows looks there unasked.
	if err == nil || errors.Is(err, exec.ErrDot) && runtime.GOOS != "windows" {
		c.running, err = c.tree.start(path, c.args, &os.ProcAttr{
			Env:   append(env, attemptVariable+"="+strconv.Itoa(c.attempts)),
			Files: []*os.File{os.Stdin, stdout, os.Stderr},
		})
	}
	switch {
	case errors.Is(err, exec.ErrNotFound) || errors.Is(err, fs.ErrNotExist):
		return nil, retry.Permanent(&failure{status: statusNotFound, reason: err.Error()})
	case err != nil:
		return nil, retry.Permanent(&failure{status: statusCannotRun, reason: err.Error()})
	}
	return c.running, nil
}

func (c *command) wait(p *os.Process, inputBroke <-chan error) error {
	var result error
	exited := make(chan struct{})
	go func() {
		defer close(exited)
		result = resultOf(p.Wait())
	}()
	var timeout <-chan time.Time
	if c.timeout > 0 {
		timeout = time.After(c.timeout)
	}
	select {
	case <-exited:
		return result
	case <-timeout:
		c.tree.kill(p, exited)
		return &failure{status: statusTimeout, reason: "timed out after " + brief(c.timeout), timedOut: true}
	case err := <-inputBroke:
		c.tree.kill(p, exited)
		return broken(err)
	}
}

func resultOf(state *os.ProcessState, err error) error {
	switch {
	case err != nil:
		return broken(err)
	case state.Success():
		return nil
	}
	if status, ok := state.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		return killedBy(status.Signal())
	}
	return &failure{status: state.ExitCode(), reason: state.String()}
}

// finish follows the command's exit, and ends the retries if it was asked to stop.
// A terminal's signal may end the command before [command.handle] sees it.
func (c *command) finish(ctx context.Context, result error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.running = nil
	for sig := range c.tree.finish() {
		if slices.Contains(stopSignals, sig) {
			c.stop(killedBy(sig))
		}
	}
	if f := new(failure); errors.As(result, &f) && f.signal != 0 {
		if f.signal == syscall.SIGINT { // a person interrupted the command, and wants no retry
			c.stop(f)
		}
		if ctx.Err() != nil {
			exitSoon(f.signal)
		}
	}
}
