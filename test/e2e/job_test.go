package e2e

import (
	"net/http"
	"path"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"joiner.dev/joiner/api"
)

func TestTheMainJob(t *testing.T) {
	t.Parallel()
	for name, newWorld := range map[string]func(*testing.T) *world{"sim": onSim, "aws": onAWS} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			flags := []string{"--liveness-timeout", "20s", "--replan-interval", "2s"}
			d := w.start(flags...)
			w.scaleUp(d)

			before := w.machines()
			require.NoError(t, d.Signal(syscall.SIGTERM))
			require.NoError(t, d.Wait(), "a signal ends the daemon cleanly")
			w.start(flags...)
			w.drainHeldByAPDB(before)
			w.scale("web", 0)
			w.awaitNothing(patience)

			w.spreadPastLeakedPods()
			w.neverJoin()
			w.expire()
		})
	}
}

func (w *world) scaleUp(d *daemon) {
	w.Apply(nodePool("default", "c6a.xlarge", "", ""))
	w.Apply(`
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: logs}
spec:
  selector: {matchLabels: {app: logs}}
  template:
    metadata: {labels: {app: logs}}
    spec:
      containers: [{name: logs, image: pause, resources: {requests: {cpu: 900m}}}]`)
	w.Apply(deployment("web", 18, zoneSpread("web")))
	w.awaitRunning("web", 18, 6, patience)
	w.await("the DaemonSet has its room", patience, func() bool { return w.running("logs") == 6 })
	w.await("the binds are counted", patience, func() bool { return d.metric(`joiner_binds_total{result="bound"}`) > 0 })
	assert.InDelta(w.t, 6, d.metric(`joiner_launches_total{pool="NodePool/default",result="Launched"}`), 0)
	w.await("the pool reports its nodes", patience, func() bool {
		return slices.Equal(strings.Fields(w.Kubectl("get", "nodepools", "--no-headers"))[:4], []string{"default", "default", "6", "24"})
	})
	assert.Regexp(w.t, `c6a.xlarge +on-demand +us-east-1[abc] +0.155192 +\S+ +True`, w.Kubectl("get", "nodeclaims"))
	w.await("a bind's event is stored", patience, func() bool {
		return strings.Contains(w.Kubectl("get", "events", "--field-selector", "reason=Scheduled,source=joiner"), "Bound default/web-")
	})
	w.Kubectl("delete", "daemonset", "logs")
}

func (w *world) drainHeldByAPDB(machines []string) {
	w.Kubectl("create", "pdb", "web", "--selector", "app=web", "--max-unavailable", "0")
	node := w.nodes()[0]
	w.Kubectl("delete", "node", node.Name, "--wait=false")
	w.await("the drain is refused, and a replacement is up", patience, func() bool {
		return strings.Contains(w.Kubectl("get", "events", "--field-selector", "reason=DrainBlocked"), "PodDisruptionBudget default/web allows no eviction") && len(w.nodes()) == 7
	})
	assert.Equal(w.t, 18, w.running("web"))
	assert.Subset(w.t, w.machines(), machines, "the machines outlived the restart")

	w.Kubectl("delete", "pdb", "web")
	w.awaitRunning("web", 18, 6, patience)
	assert.NotContains(w.t, w.machines(), node.Spec.ProviderID)
}

func (w *world) spreadPastLeakedPods() {
	for _, name := range []string{"leaked-1", "leaked-2"} {
		w.Apply(`---
{apiVersion: v1, kind: Pod, metadata: {name: ` + name + `, labels: {app: web}, finalizers: [example.com/keep]},
			spec: {nodeName: gone, containers: [{name: app, image: pause}]}}`)
	}
	w.scale("web", 9)
	w.awaitRunning("web", 9, 3, patience)
	zones := map[string]bool{}
	for _, node := range w.nodes() {
		zones[node.Labels[corev1.LabelTopologyZone]] = true
	}
	assert.Len(w.t, zones, 3)
	w.Kubectl("get", "pod", "leaked-1", "leaked-2")

	w.Kubectl("delete", "nodepool", "default")
	w.awaitNothing(patience)
	w.Kubectl("delete", "deployment", "web")
}

func (w *world) neverJoin() {
	w.Apply(nodePool("broken", "c6a.large", "sim.joiner.dev/fault: never-join", ""))
	w.Apply(deployment("hopeful", 1, ""))
	w.await("a machine is launched", patience, func() bool { return len(w.machines()) == 1 })
	first := w.machines()[0]
	w.await("it is terminated, and its pool says why", patience, func() bool {
		return !slices.Contains(w.machines(), first) && strings.Contains(w.Kubectl("get", "nodepool", "broken", "-o", "yaml"), "did not join")
	})
	w.Kubectl("delete", "nodepool", "broken")
	w.awaitNothing(patience)
}

func (w *world) expire() {
	w.Apply(nodePool("brief", "c6a.large", "", "expireAfter: 20s"))
	w.awaitRunning("hopeful", 1, 1, patience)
	first := w.machines()[0]
	w.await("the node is replaced", patience, func() bool { return !slices.Contains(w.machines(), first) && w.running("hopeful") == 1 })
	w.scale("hopeful", 0)
	w.awaitNothing(patience)
}

func TestTheHardCasesOfEC2(t *testing.T) {
	w := onAWS(t)
	w.start()
	w.tellFake(http.MethodPut, "/fake/shortages", `[{"kind": "Quota", "capacityType": "spot"}]`)
	w.tellFake(http.MethodPut, "/fake/faults", `[{"action": "CreateFleet", "times": 6, "loseReply": true}]`)
	spot := strings.NewReplacer("[on-demand]", "[spot]", "spec:\n  disruption", "spec:\n  weight: 50\n  disruption")
	w.Apply(spot.Replace(nodePool("spot", "c6a.large", "", "")))
	w.Apply(nodePool("fallback", "c6a.large", "", ""))
	w.Apply(deployment("web", 2, ""))
	w.awaitRunning("web", 2, 2, patience)
	assert.Equal(t, "fallback", w.nodes()[0].Labels[api.LabelNodePool], "the spot quota is spent")

	w.Kubectl("create", "pdb", "web", "--selector", "app=web", "--max-unavailable", "0")
	doomed := w.machines()[0]
	w.tellFake(http.MethodPost, "/fake/messages", `"not an event"`)
	w.tellFake(http.MethodPost, "/fake/interrupt", `{"id": "`+path.Base(doomed)+`", "kind": "SpotInterruption", "warning": "50s"}`)
	w.await("the replacement is launched while the old machine runs", 15*time.Second, func() bool { return len(w.machines()) == 3 })
	w.await("the pod is moved in time, past its PDB", 35*time.Second, func() bool { return !slices.Contains(w.machines(), doomed) })
	w.awaitRunning("web", 2, 2, patience)

	w.Kubectl("delete", "pdb", "web")
	w.Kubectl("delete", "nodepools", "--all")
	w.Kubectl("delete", "ec2nodeclass", "default", "--timeout", patience.String())
	w.awaitNothing(patience)
}

func TestAProvisionerWithAnInlineProviderLaunches(t *testing.T) {
	w := onAWS(t)
	w.start()
	w.Apply(`
apiVersion: karpenter.sh/v1alpha5
kind: Provisioner
metadata: {name: old}
spec:
  ttlSecondsAfterEmpty: 0
  provider:
    amiFamily: Bottlerocket
    instanceProfile: node-profile
    subnetSelector: {karpenter.sh/discovery: test}
    securityGroupSelector: {karpenter.sh/discovery: test}`)
	w.Apply(deployment("web", 1, ""))
	w.awaitRunning("web", 1, 1, patience)
	assert.Equal(t, "old", w.nodes()[0].Labels[api.LabelProvisioner])
	w.await("it reports that it is Ready", patience, func() bool { return strings.Contains(w.Kubectl("get", "provisioners"), "True") })
	w.scale("web", 0)
	w.awaitNothing(patience)
}
