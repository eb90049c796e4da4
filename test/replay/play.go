package replay

import (
	"fmt"
	"io"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"joiner.dev/joiner/cloud/catalog"
	"joiner.dev/joiner/cloud/sim"
	"joiner.dev/joiner/controller/tuning"
	"joiner.dev/joiner/sandbox"
	"joiner.dev/joiner/test/rig"
)

// Setup is what a trace is played on.
type Setup struct {
	Catalog *catalog.Catalog
	// Options changes the controller's defaults, unless it is nil.
	Options func(*tuning.Options)
	// Log gets a line a minute and the controller's log, unless it is nil.
	Log io.Writer
}

// Play plays a trace and scores it. Goroutines interleave differently in each run, so scores vary.
func Play(t *testing.T, trace *Trace, setup Setup) (score Score) {
	// No machine fails in a trace, so heartbeats would only cost time.
	const heartbeat = 24 * time.Hour
	rig.Run(t, rig.Setup{
		Options: setup.Options, Log: setup.Log,
		Cloud: sim.Options{Catalog: setup.Catalog, Heartbeat: heartbeat}, Sandbox: sandbox.Options{NodeGrace: 2 * heartbeat},
	}, func(r *rig.Rig) {
		p := &player{rig: r, scorer: newScorer(setup.Catalog), jobSeconds: map[string]int{}, jobEnds: map[string]int{}}
		r.Observe(p.scorer.observe)
		for _, item := range trace.Items {
			require.NoError(r.T, r.Apply(string(item)))
		}
		r.Pass(time.Duration(trace.WarmUpSeconds) * time.Second)
		p.scorer.start()
		events := trace.Events
		for second := range trace.Seconds {
			if second > 0 {
				r.Pass(time.Second)
			}
			for ; len(events) > 0 && events[0].At <= second; events = events[1:] {
				p.apply(events[0])
			}
			p.endJobs(second)
			if now := p.scorer.takeSample(); setup.Log != nil && second%60 == 0 {
				fmt.Fprintf(setup.Log, "%3d min %8.3f USD/h %4.0f machines %5d evictions\n", second/60, now.price, now.machines, now.evictions)
			}
		}
		score = p.scorer.score(trace.FreshPlansPerHour)
	})
	return score
}

type player struct {
	rig    *rig.Rig
	scorer *scorer
	// jobEnds has a job's last second from when it is first seen running.
	jobSeconds, jobEnds map[string]int
}

func (p *player) apply(event Event) {
	switch {
	case event.Job != nil:
		p.jobSeconds[event.Job.Name] = event.Job.Seconds
		p.rig.Add(event.Job.pod())
	case event.Rollout != "":
		require.NoError(p.rig.T, sandbox.Edit(p.rig.Cluster, metav1.NamespaceDefault, event.Rollout, func(d *appsv1.Deployment) {
			metav1.SetMetaDataAnnotation(&d.Spec.Template.ObjectMeta, "release", strconv.Itoa(event.At))
		}))
	default:
		p.rig.Scale(event.Scale, *event.Replicas)
	}
}

func (p *player) endJobs(second int) {
	for _, name := range p.scorer.jobs() {
		if _, seen := p.jobEnds[name]; !seen {
			p.jobEnds[name] = second + p.jobSeconds[name]
		}
		if p.jobEnds[name] <= second {
			p.rig.Remove(&corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: name}})
		}
	}
}
