package pages

import (
	"bufio"
	"context"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"joiner.dev/joiner/cli"
	"joiner.dev/joiner/cli/demo"
	"joiner.dev/joiner/cli/plan"
	"joiner.dev/joiner/test/browser"
)

const shownNodes = `[...document.querySelectorAll(".node")].filter(n => n.checkVisibility())`

func openPlan(t *testing.T, manifests string, args ...string) *browser.Tab {
	var out strings.Builder
	err := plan.Run(t.Context(), append(args, "-f", "-", "-o", "html"), cli.Streams{In: strings.NewReader(manifests), Out: &out, Err: io.Discard})
	require.Contains(t, []int{0, 3}, cli.ExitCode(err), "%v", err)
	path := filepath.Join(t.TempDir(), "plan.html")
	require.NoError(t, os.WriteFile(path, []byte(out.String()), 0o600))
	tab := browser.Open(t, "file://"+path)
	require.Equal(t, []string{"file://" + path}, tab.Requests, "the page loads nothing else")
	require.Empty(t, tab.Faults)
	return tab
}

func writeCatalog(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "catalog.yaml")
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

const (
	anyPool    = "{apiVersion: karpenter.sh/v1alpha5, kind: Provisioner, metadata: {name: any}}\n---\n"
	oneMachine = "{zones: [a, b, c], instanceTypes: [{name: one, onDemandPrice: 2, capacity: {cpu: 4, memory: 16Gi}, allocatable: {cpu: 4, memory: 16Gi}}]}"
)

func deployment(name, replicas, spec string) string {
	return "{apiVersion: apps/v1, kind: Deployment, metadata: {name: " + name + "}, spec: {replicas: " + replicas +
		", template: {spec: " + spec + "}}}\n---\n"
}

func TestPodsAreDrawnAsTheirShares(t *testing.T) {
	tab := openPlan(t, anyPool+deployment("web", "3", "{containers: [{resources: {requests: {cpu: 1, memory: 2Gi}}}]}"), "--catalog", writeCatalog(t, oneMachine))
	require.Equal(t, "1,2.000,75%,38%,44%,0", tab.Eval(`[...document.querySelectorAll(".value")].map(e => e.textContent)`))
	filled := func(x, y string) string {
		return tab.Eval(`document.querySelector(".bars path:last-child").isPointInFill(new DOMPoint(` + x + `, ` + y + `))`)
	}
	require.Equal(t, []string{"true", "false", "true", "false"}, []string{filled("745", "7"), filled("755", "7"), filled("370", "25"), filled("380", "25")})
	require.Equal(t, tab.Eval(`getComputedStyle(document.querySelector(".legend i")).backgroundColor`),
		tab.Eval(`getComputedStyle(document.querySelector(".bars path:last-child")).fill`))
}

func TestPlanOfTheExamplesFitsWideAndNarrowWindows(t *testing.T) {
	tab := openPlan(t, deployment("huge", "2", "{containers: [{resources: {requests: {cpu: 5000}}}]}"), "-f", "../../examples")
	require.Contains(t, tab.Eval(`document.querySelector("tr.warning").innerText`), "needs 5000 CPU")
	require.Contains(t, tab.Eval(`document.querySelector("h3").innerText`), "us-east-1a")
	tab.Screenshot("plan")
	tab.Resize(375, 1200)
	require.Equal(t, "375", tab.Eval("document.documentElement.scrollWidth"))
	tab.Screenshot("plan-narrow")
}

func TestUsersTextStaysText(t *testing.T) {
	const markup = `</title></svg><img src=x onerror=alert(1)><script>alert(1)</script>`
	tab := openPlan(t, anyPool+deployment("odd", "1", "{volumes: [{name: v, persistentVolumeClaim: {claimName: '"+markup+"'}}], containers: [{}]}")+
		"{apiVersion: v1, kind: Pod, metadata: {name: p, ownerReferences: [{kind: X, name: '"+markup+"', controller: true}]}, spec: {containers: [{resources: {requests: {cpu: 1}}}]}}")
	require.Equal(t, "1", tab.Eval(`document.querySelectorAll("img, script").length`))
	require.Contains(t, tab.Eval(`document.querySelector(".legend").innerText`), markup)
	require.Contains(t, tab.Eval(`document.querySelector("table").innerText`), markup)
}

func TestAnyOfFiveThousandNodesCanBeFound(t *testing.T) {
	tab := openPlan(t, anyPool+deployment("web", "20000", "{containers: [{resources: {requests: {cpu: 1, memory: 2Gi}}}]}"), "--catalog", writeCatalog(t, oneMachine))
	require.Equal(t, "5000", tab.Eval(`document.querySelectorAll(".node").length`))
	require.Equal(t, "true", tab.Eval(shownNodes+".length < 50"), "the rest is folded")
	t.Logf("loaded in %s ms", tab.Eval(`Math.round(performance.getEntriesByType("navigation")[0].duration)`))
	tab.Screenshot("plan-large")
	tab.Type("filter", "web-19999")
	require.Equal(t, "true", tab.Eval(shownNodes+`.map(n => n.textContent.includes("default/web-19999"))`))
	tab.Type("filter", "web")
	require.Equal(t, "5000 found", tab.Eval(`document.getElementById("found").innerText`))
	require.Equal(t, "true", tab.Eval(shownNodes+".length < 500"))
	require.Empty(t, tab.Faults)
}

func TestStatusPageFollowsTheDemo(t *testing.T) {
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	said, out := io.Pipe()
	done := make(chan error, 1)
	go func() {
		defer out.Close()
		done <- demo.Run(ctx, []string{"--serve", "--status-port", "0"}, cli.Streams{Out: out})
	}()
	first, err := bufio.NewReader(said).ReadString('\n')
	require.NoError(t, err)
	go func() { _, _ = io.Copy(io.Discard, said) }()
	url := regexp.MustCompile(`http://\S+`).FindString(first)

	tab := browser.Open(t, url)
	tab.Await(`document.body.innerText.includes("needs 500 CPU") && document.body.textContent.includes("default/cache")`)
	tab.Await(`document.querySelector('[data-key="Recent decisions"]')?.innerText.includes("Launched")`)
	tab.Await(`document.querySelector(".chart .line")?.getBBox().height > 50`)
	tab.Await(`/default\s+\d+.*\(idle\).*\(total\).*100\.0%/s.test(document.querySelector('[data-key="Cost by namespace"]')?.innerText)`)
	tab.Resize(1200, 1300)
	tab.Screenshot("status")

	tab.Type("filter", "no-such-node")
	tab.Eval(`window.before = document.querySelector("main")`)
	tab.Await(`window.before != document.querySelector("main")`)
	require.Equal(t, "0", tab.Eval(shownNodes+".length"), "a refresh keeps the search")
	require.Empty(t, tab.Faults)
	for _, request := range tab.Requests {
		require.Equal(t, url, request)
	}

	stop()
	require.NoError(t, <-done)
	tab.Await(`document.getElementById("stale").checkVisibility()`)
}
