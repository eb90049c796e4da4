// Package browser drives a headless Chromium for a test, through the DevTools protocol on a pipe.
package browser

import (
	"bufio"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

const patience = 2 * time.Minute

// Tab is one page of a browser that ends with its test.
type Tab struct {
	// Requests are the addresses that the page has asked for.
	Requests []string
	// Faults are script errors, and what the page's own policy refused.
	Faults []string

	t        *testing.T
	to, from *os.File
	replies  *bufio.Reader
	session  string
	lastID   int
}

// program skips the test if there is no browser. Under CI=true that fails it.
func program(t *testing.T) string {
	for _, name := range []string{os.Getenv("CHROMIUM"), "chromium", "chromium-browser", "google-chrome"} {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	const message = "chromium is not on PATH; install it, or name it in the variable CHROMIUM"
	if os.Getenv("CI") == "true" {
		t.Fatal(message)
	}
	t.Skip("*** SKIPPED: " + message)
	return ""
}

// Open starts a browser that reaches nothing but 127.0.0.1, and loads an address.
func Open(t *testing.T, url string) *Tab {
	t.Helper()
	if testing.Short() {
		t.Skip("-short leaves out the browser")
	}
	// Not t.TempDir, which fails the test if a process of the browser still writes there.
	profile, err := os.MkdirTemp("", "browser")
	require.NoError(t, err)
	t.Cleanup(func() { os.RemoveAll(profile) })
	cmd := exec.Command(program(t), "--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
		"--disable-component-update", "--disable-sync", "--disable-dev-shm-usage", "--hide-scrollbars", "--remote-debugging-pipe",
		"--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--user-data-dir="+profile)
	if os.Geteuid() == 0 {
		cmd.Args = append(cmd.Args, "--no-sandbox")
	}
	commands, to, err := os.Pipe()
	require.NoError(t, err)
	from, replies, err := os.Pipe()
	require.NoError(t, err)
	cmd.ExtraFiles = []*os.File{commands, replies}
	require.NoError(t, cmd.Start())
	commands.Close()
	replies.Close()
	t.Cleanup(func() {
		// The browser ends when its pipe does.
		to.Close()
		defer time.AfterFunc(10*time.Second, func() { _ = cmd.Process.Kill() }).Stop()
		_ = cmd.Wait()
		from.Close()
	})

	tab := &Tab{t: t, to: to, from: from, replies: bufio.NewReader(from)}
	target := tab.call("Target.createTarget", fields{"url": "about:blank"}).TargetID
	tab.session = tab.call("Target.attachToTarget", fields{"targetId": target, "flatten": true}).SessionID
	for _, domain := range []string{"Runtime", "Log", "Network"} {
		tab.call(domain+".enable", fields{})
	}
	tab.Resize(1200, 800)
	tab.call("Page.navigate", fields{"url": url})
	tab.Await(`location.href != "about:blank" && document.readyState == "complete"`)
	return tab
}

type fields map[string]any

// result has the fields of every reply that is read.
type result struct {
	TargetID, SessionID string
	Data                []byte
	Result              struct{ Value string }
	ExceptionDetails    json.RawMessage
}

func (tab *Tab) call(method string, params fields) result {
	tab.t.Helper()
	tab.lastID++
	request := fields{"id": tab.lastID, "method": method, "params": params}
	if tab.session != "" {
		request["sessionId"] = tab.session
	}
	line, err := json.Marshal(request)
	require.NoError(tab.t, err)
	_, err = tab.to.Write(append(line, 0))
	require.NoError(tab.t, err)
	require.NoError(tab.t, tab.from.SetReadDeadline(time.Now().Add(patience)))
	for {
		line, err := tab.replies.ReadBytes(0)
		require.NoError(tab.t, err, method)
		var message struct {
			ID     int
			Method string
			Params struct{ Request struct{ URL string } }
			Result result
			Error  json.RawMessage
		}
		require.NoError(tab.t, json.Unmarshal(line[:len(line)-1], &message))
		switch {
		case message.ID == tab.lastID:
			require.Empty(tab.t, string(slices.Concat(message.Error, message.Result.ExceptionDetails)), "%s %v", method, params)
			return message.Result
		case message.Method == "Network.requestWillBeSent":
			tab.Requests = append(tab.Requests, message.Params.Request.URL)
		case message.Method == "Runtime.exceptionThrown", message.Method == "Log.entryAdded":
			tab.Faults = append(tab.Faults, string(line))
		}
	}
}

// Eval returns the value of a JavaScript expression as text.
func (tab *Tab) Eval(expression string) string {
	tab.t.Helper()
	return tab.call("Runtime.evaluate", fields{"expression": "String(" + expression + ")"}).Result.Value
}

// Await waits until an expression is true.
func (tab *Tab) Await(expression string) {
	tab.t.Helper()
	for deadline := time.Now().Add(patience); tab.Eval(expression) != "true"; time.Sleep(50 * time.Millisecond) {
		require.True(tab.t, time.Now().Before(deadline), "never true: %s", expression)
	}
}

// Type replaces the text of an input, as a user would.
func (tab *Tab) Type(id, text string) {
	tab.t.Helper()
	tab.Eval(`(e => { e.focus(); e.select() })(document.getElementById("` + id + `"))`)
	tab.call("Input.insertText", fields{"text": text})
}

// Resize sets the size of the window.
func (tab *Tab) Resize(width, height int) {
	tab.t.Helper()
	tab.call("Emulation.setDeviceMetricsOverride", fields{"width": width, "height": height, "deviceScaleFactor": 1, "mobile": false})
}

// Screenshot saves the window as name.png, if the variable SCREENSHOTS names a directory.
func (tab *Tab) Screenshot(name string) {
	tab.t.Helper()
	if directory := os.Getenv("SCREENSHOTS"); directory != "" {
		require.NoError(tab.t, os.WriteFile(filepath.Join(directory, name+".png"), tab.call("Page.captureScreenshot", fields{}).Data, 0o644))
	}
}
