// Package camundatest builds, starts and drives a real Operaton or Camunda 7 engine on loopback, for tests,
// benchmarks and examples. It needs Java 17 and Maven.
//
// It shares no code with the worker, so what it reads is an independent view of the engine.
package camundatest

import (
	"bufio"
	"context"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"
)

// Kind names an engine.
type Kind string

// Camunda has the Spin plugin, and so Json variables. Operaton has not.
const (
	Operaton Kind = "operaton"
	Camunda  Kind = "camunda"
)

// Config says which engine to start, and how.
type Config struct {
	Kind Kind
	// Durable keeps the database in a file, so that it outlives [Engine.Restart].
	Durable bool
	// Password turns on basic authentication, for the user [User].
	Password string
	// DateFormat is a pattern of Java's SimpleDateFormat that replaces the REST API's own.
	DateFormat string
	// TimeZone is the JVM's, such as Asia/Tokyo. The default is the machine's.
	TimeZone string
	// Optimize trades a slower start for the JVM's best code, as a benchmark needs.
	Optimize bool
}

// User is the account of an engine that has a password.
const User = "demo"

// Engine is a running engine. It stops by itself when the process that started it ends.
type Engine struct {
	Config
	// URL is the root of the REST API, such as http://127.0.0.1:41234/engine-rest.
	URL string

	client    *http.Client
	classPath string
	dir       string
	port      string
	jvm       *exec.Cmd
}

// Start builds the engine if that was not done before, and returns when it is ready. The context bounds only the start.
func Start(ctx context.Context, config Config) (*Engine, error) {
	if config.Kind != Operaton && config.Kind != Camunda {
		return nil, fmt.Errorf("camundatest: unknown engine %q; use %s or %s", config.Kind, Operaton, Camunda)
	}
	classPath, err := Build(ctx, fixture, "fixture", string(config.Kind))
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp("", "camundatest")
	if err != nil {
		return nil, err
	}
	client := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 16, IdleConnTimeout: time.Second}}
	e := &Engine{Config: config, client: client, classPath: classPath, dir: dir, port: "0"}
	if err := e.Restart(ctx); err != nil {
		e.Stop()
		return nil, err
	}
	e.URL = "http://127.0.0.1:" + e.port + "/engine-rest"
	return e, nil
}

// Restart kills the engine if it is running, and starts it again at the same URL.
func (e *Engine) Restart(ctx context.Context) error {
	e.Kill()
	log, err := os.Create(filepath.Join(e.dir, "engine.log"))
	if err != nil {
		return err
	}
	defer log.Close()
	jvm := exec.CommandContext(context.WithoutCancel(ctx), "java", e.arguments()...)
	jvm.Stderr = log
	// In a group of its own, it is spared a terminal's Ctrl-C, and so is there for a worker's shutdown.
	jvm.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	// The engine runs until this pipe closes.
	if _, err := jvm.StdinPipe(); err != nil {
		return err
	}
	stdout, err := jvm.StdoutPipe()
	if err != nil {
		return err
	}
	if err := jvm.Start(); err != nil {
		return fmt.Errorf("camundatest: %w", err)
	}
	e.jvm = jvm

	defer context.AfterFunc(ctx, func() { _ = jvm.Process.Kill() })()
	for lines := bufio.NewScanner(stdout); lines.Scan(); {
		if port, ok := strings.CutPrefix(lines.Text(), "PORT "); ok {
			e.port = port
			return nil
		}
	}
	if ctx.Err() != nil {
		return fmt.Errorf("camundatest: starting %s: %w", e.Kind, ctx.Err())
	}
	output, _ := os.ReadFile(log.Name())
	return fmt.Errorf("camundatest: %s did not start:\n%s", e.Kind, output)
}

func (e *Engine) arguments() []string {
	args := []string{"-Xmx4g", "-XX:+UseSerialGC", "-Djava.io.tmpdir=" + e.dir}
	if e.Optimize {
		args = append(args, "-Xms4g") // the history grows, and a heap that grew with it would pause often
	} else {
		args = append(args, "-XX:TieredStopAtLevel=1")
	}
	if e.TimeZone != "" {
		args = append(args, "-Duser.timezone="+e.TimeZone)
	}
	database := "mem:engine;DB_CLOSE_DELAY=-1"
	if e.Durable {
		database = "file:" + filepath.Join(e.dir, "engine") + ";WRITE_DELAY=0"
	}
	prefix := "--" + string(e.Kind) + ".bpm."
	args = append(args, "-cp", e.classPath, "fixture.Engine", "--fixture.engine="+string(e.Kind),
		"--server.address=127.0.0.1", "--server.port="+e.port, "--server.shutdown=immediate",
		"--spring.datasource.url=jdbc:h2:"+database,
		"--spring.main.banner-mode=off", "--logging.level.root=warn",
		prefix+"generic-properties.properties.enforceHistoryTimeToLive=false")
	if e.DateFormat != "" {
		args = append(args, "--fixture.date-format="+e.DateFormat)
	}
	if e.Password != "" {
		args = append(args, "--fixture.auth=true", prefix+"admin-user.id="+User, prefix+"admin-user.password="+e.Password)
	}
	return args
}

// Kill ends the engine as a crash would, and keeps its files.
func (e *Engine) Kill() {
	if e.jvm == nil {
		return
	}
	_ = e.jvm.Process.Kill()
	_ = e.jvm.Wait()
	e.jvm = nil
	e.client.CloseIdleConnections()
}

// Stop ends the engine and removes its files.
func (e *Engine) Stop() {
	e.Kill()
	_ = os.RemoveAll(e.dir)
}
