package testenv

import (
	"bytes"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
)

// Root returns the directory of semel's main module.
func Root(t testing.TB) string {
	t.Helper()
	root, err := findRoot()
	if err != nil {
		t.Fatalf("find the module: %v", err)
	}
	return root
}

var findRoot = sync.OnceValues(func() (string, error) {
	out, err := exec.Command("go", "list", "-m", "-f", "{{.Dir}}", "github.com/semel/semel").Output()
	return strings.TrimSpace(string(out)), err
})

// Semel returns the path of the semel binary, built from this checkout.
func Semel(t testing.TB) string {
	t.Helper()
	return Build(t, Root(t), "./cmd/semel")
}

var built sync.Map

// Build compiles the main package pkg of the module in dir, once per test
// process. The binary goes in the checkout's ignored .bin folder, where the go
// command leaves it alone while it is up to date.
func Build(t testing.TB, dir, pkg string) string {
	t.Helper()
	source, err := filepath.Rel(Root(t), filepath.Join(dir, pkg))
	check(t, err)
	path := filepath.Join(Root(t), ".bin", source) // two packages may have one name
	build, _ := built.LoadOrStore(path, sync.OnceValue(func() error {
		if out, err := exec.Command("go", "build", "-C", dir, "-o", path, pkg).CombinedOutput(); err != nil {
			return errors.New(string(out))
		}
		return nil
	}))
	if err := build.(func() error)(); err != nil {
		t.Fatalf("build %s: %v", pkg, err)
	}
	return path
}

// A Process is a running program, which is killed when the test ends.
type Process struct {
	Stdout, Stderr Output

	cmd    *exec.Cmd
	exited chan struct{}
}

// StartProcess starts cmd. It collects the output that cmd does not direct
// elsewhere, and logs the end of standard error if the test fails.
func StartProcess(t testing.TB, cmd *exec.Cmd) *Process {
	t.Helper()
	p := &Process{cmd: cmd, exited: make(chan struct{})}
	if cmd.Stdout == nil {
		cmd.Stdout = &p.Stdout
	}
	if cmd.Stderr == nil {
		cmd.Stderr = &p.Stderr
	}
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	go func() {
		_ = cmd.Wait() // Wait reports the status
		close(p.exited)
	}()
	t.Cleanup(func() {
		p.Kill()
		if log := p.Stderr.String(); t.Failed() && log != "" {
			t.Logf("%s wrote:\n%s", filepath.Base(cmd.Path), log[max(0, len(log)-3000):])
		}
	})
	return p
}

// Pid returns the process's ID.
func (p *Process) Pid() int { return p.cmd.Process.Pid }

// Signal sends a signal, unless the process has ended.
func (p *Process) Signal(signal os.Signal) { _ = p.cmd.Process.Signal(signal) }

// Kill is kill -9, and waits for the end.
func (p *Process) Kill() {
	p.Signal(os.Kill)
	<-p.exited
}

// Exited is closed when the process has ended.
func (p *Process) Exited() <-chan struct{} { return p.exited }

// Wait waits for the end, and returns the exit status, or -1 after a signal.
func (p *Process) Wait() int {
	<-p.exited
	return p.cmd.ProcessState.ExitCode()
}

// Output is a buffer that one goroutine can read while another writes.
type Output struct {
	mu  sync.Mutex
	buf bytes.Buffer
}

func (o *Output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.buf.Write(p)
}

func (o *Output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.buf.String()
}
