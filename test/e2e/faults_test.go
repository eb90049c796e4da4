package e2e

import (
	"math/rand/v2"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// census remembers every machine that it has seen. One that is bought twice lives long enough to be seen,
// as only the collector would end it.
type census map[string]bool

func (c census) take(w *world) {
	for _, id := range w.machines() {
		c[id] = true
	}
}

// onePodToANode fills the cluster with the app web, whose pods each need a node.
func onePodToANode(t *testing.T) *world {
	w := onAWS(t)
	w.Apply(nodePool("default", "c6a.large", "", ""))
	w.Apply(deployment("web", 0, ""))
	return w
}

func TestKillingTheDaemonLeaksAndDoublesNothing(t *testing.T) {
	const nodes = 10
	w := onePodToANode(t)
	// The low rate stretches the work, so that the kills fall in the middle of it.
	flags := []string{"--disable-leader-election", "--kube-client-qps", "40", "--kube-client-burst", "20", "--batch-idle-duration", "200ms"}
	wanted, kills, cycles := sized(8, 50), 0, 0
	through := func(done func() bool, seen census) {
		for !done() {
			d := w.start(flags...)
			if kills >= wanted {
				w.await("the work is finished", patience, func() bool { seen.take(w); return done() })
			} else {
				time.Sleep(rand.N(1500 * time.Millisecond))
				kills++
			}
			d.Stop()
			seen.take(w)
		}
	}
	for ; kills < wanted; cycles++ {
		seen := census{}
		w.scale("web", nodes)
		through(func() bool { return w.running("web") == nodes && w.hasOpenNodes(nodes) }, seen)
		w.Kubectl("delete", "nodepool", "default")
		through(func() bool { return w.hasOpenNodes(0) }, seen)
		assert.Len(t, seen, nodes)
		w.Apply(nodePool("default", "c6a.large", "", ""))
	}
	t.Logf("%d kills in %d cycles of launching and draining %d nodes", kills, cycles, nodes)
}

func TestAnAPIServerOutageDeletesNoHealthyNode(t *testing.T) {
	w := onePodToANode(t)
	outage := sized(25*time.Second, 2*time.Minute)
	d := w.start("--liveness-timeout", (outage - 5*time.Second).String(), "--collect-interval", "2s", "--collect-grace", "1s")
	w.scale("web", 3)
	w.awaitRunning("web", 3, 3, patience)
	seen := census{}
	w.scale("web", 6)
	w.await("more machines are on their way", patience, func() bool { seen.take(w); return len(seen) > 3 })

	w.StopAPIServer()
	time.Sleep(outage)
	w.StartAPIServer()
	w.restarted = true
	w.await("the cluster has recovered", 2*patience, func() bool { seen.take(w); return w.running("web") == 6 && w.hasOpenNodes(6) })
	assert.Len(t, seen, 6)
	assert.False(t, d.Exited())
}

func TestAFrozenLeaderDoesNoHarmWhenItWakes(t *testing.T) {
	const nodes = 20
	w := onePodToANode(t)
	flags := []string{"--leader-election-lease-duration", "6s", "--kube-client-qps", "20", "--kube-client-burst", "20"}
	old := w.start(flags...)
	w.await("the first replica leads", patience, func() bool { return strings.Contains(old.Output(), "acting on the cluster") })
	standby := w.start(flags...)
	seen := census{}
	w.scale("web", nodes)
	w.await("the launch is under way", patience, func() bool { return len(w.claims()) > nodes/2 })
	assert.Zero(t, standby.metric("joiner_leader"))

	require.NoError(t, old.Signal(syscall.SIGSTOP))
	w.await("the standby has launched", patience, func() bool { seen.take(w); return standby.metric("joiner_leader") == 1 && len(seen) >= nodes/2 })
	require.NoError(t, old.Signal(syscall.SIGCONT))
	w.await("the old leader stands by, and the pods run", patience, func() bool {
		seen.take(w)
		return strings.Contains(old.Output(), "lost the lease") && w.running("web") == nodes && w.hasOpenNodes(nodes)
	})
	assert.Len(t, seen, nodes)

	standby.Stop()
	w.scale("web", 0)
	w.awaitNothing(patience)
}

func TestALargeLaunchLeaksAndDoublesNothing(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		nodes int
		flags []string
	}{
		"at 5 QPS":      {sized(10, 200), []string{"--kube-client-qps", "5", "--kube-client-burst", "10"}},
		"at full speed": {sized(40, 500), nil},
	} {
		t.Run(name, func(t *testing.T) {
			w := onePodToANode(t)
			d, seen, started := w.start(c.flags...), census{}, time.Now()
			w.scale("web", c.nodes)
			w.await("the pods run", sized(patience, 20*time.Minute), func() bool {
				time.Sleep(time.Second)
				seen.take(w)
				return w.running("web") == c.nodes && w.hasOpenNodes(c.nodes)
			})
			t.Logf("%d nodes were open after %s", c.nodes, time.Since(started).Round(time.Second))
			assert.Len(t, seen, c.nodes)
			exported, _ := fetch(d.metrics)
			assert.False(t, slices.ContainsFunc(strings.Split(exported, "\n"), func(line string) bool { return strings.Contains(line, "RequestLimitExceeded") }))

			require.NoError(t, d.Signal(syscall.SIGTERM))
			w.start()
			w.scale("web", 0)
			w.awaitNothing(sized(patience, 10*time.Minute))
		})
	}
}
