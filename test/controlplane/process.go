package controlplane

import (
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
)

// Root returns the repository's top directory.
func Root(t testing.TB) string {
	t.Helper()
	dir, err := os.Getwd()
	require.NoError(t, err)
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			return dir
		}
	}
	t.Fatal("the test does not run inside the repository")
	return ""
}

// Tool returns the path of a program on PATH or in .tools. Without it the test is skipped, and under
// CI=true it fails. -short skips every test that needs one.
func Tool(t testing.TB, program string) string {
	t.Helper()
	if testing.Short() {
		t.Skip("-short leaves out the tests that need " + program)
	}
	if path, err := exec.LookPath(program); err == nil {
		return path
	}
	if paths, _ := filepath.Glob(filepath.Join(Root(t), ".tools", "*", "bin", program)); len(paths) > 0 {
		return paths[0]
	}
	message := program + ` is not on PATH; "make test" installs it if micromamba, mamba or conda is there`
	if os.Getenv("CI") == "true" {
		t.Fatal(message)
	}
	t.Skip("*** SKIPPED: " + message)
	return ""
}

// FreePorts returns distinct loopback ports that nothing listens on. Each is left in TIME_WAIT, so that the
// kernel gives it to no other test before the program that it is meant for has started.
func FreePorts(t testing.TB, count int) []int {
	t.Helper()
	ports := make([]int, count)
	for i := range ports {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		require.NoError(t, err)
		defer listener.Close()
		client, err := net.Dial("tcp", listener.Addr().String())
		require.NoError(t, err)
		defer client.Close()
		accepted, err := listener.Accept()
		require.NoError(t, err)
		require.NoError(t, accepted.Close())
		ports[i] = listener.Addr().(*net.TCPAddr).Port
	}
	return ports
}

// Process is a program that ends with its test, even if the test's own process is killed.
type Process struct {
	*os.Process
	log      string
	lifeline *os.File
	done     chan struct{}
	err      error
}

// tether runs its arguments beside a watcher that kills their process group when descriptor 3 ends.
const tether = `(read -r _ <&3; kill -KILL 0) >/dev/null 2>&1 & exec "$@" 3<&-`

// Spawn starts a program with additions to the environment. A failed test shows the end of its output.
func Spawn(t testing.TB, env []string, program string, args ...string) *Process {
	t.Helper()
	log, err := os.Create(filepath.Join(t.TempDir(), "log"))
	require.NoError(t, err)
	defer log.Close()
	watched, lifeline, err := os.Pipe()
	require.NoError(t, err)
	defer watched.Close()

	cmd := exec.Command("sh", append([]string{"-c", tether, "sh", program}, args...)...)
	cmd.Env = append(os.Environ(), env...)
	cmd.Stdout, cmd.Stderr, cmd.ExtraFiles = log, log, []*os.File{watched}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	require.NoError(t, cmd.Start())

	p := &Process{Process: cmd.Process, log: log.Name(), lifeline: lifeline, done: make(chan struct{})}
	go func() {
		p.err = cmd.Wait()
		close(p.done)
	}()
	t.Cleanup(func() {
		p.Stop()
		if t.Failed() {
			lines := strings.Split(p.Output(), "\n")
			t.Logf("%s %s ended with:\n%s", filepath.Base(program), args, strings.Join(lines[max(0, len(lines)-20):], "\n"))
		}
	})
	return p
}

// Stop kills the program and its children, and waits for it. It may be repeated.
func (p *Process) Stop() {
	_ = p.Kill() // A frozen program ends too; one that has ended gives an error.
	_ = p.lifeline.Close()
	<-p.done
}

// Wait waits until the program ends, and returns what exec.Cmd.Wait did.
func (p *Process) Wait() error {
	<-p.done
	return p.err
}

// Exited reports whether the program has ended.
func (p *Process) Exited() bool {
	select {
	case <-p.done:
		return true
	default:
		return false
	}
}

// Output returns what the program has written so far.
func (p *Process) Output() string {
	text, err := os.ReadFile(p.log)
	if err != nil {
		return err.Error()
	}
	return string(text)
}
