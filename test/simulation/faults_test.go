package simulation

import (
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"joiner.dev/joiner/api"
	v1 "joiner.dev/joiner/api/v1"
	"joiner.dev/joiner/api/v1alpha5"
	"joiner.dev/joiner/cloud"
	"joiner.dev/joiner/cloud/sim"
	"joiner.dev/joiner/sandbox"
	"joiner.dev/joiner/sandbox/standin"
)

// step is one entry of a fault schedule.
type step struct {
	at         time.Duration
	kind, name string
	play       func(*world)
}

// fault is what the dice made of one kind. One that lasts has an end.
type fault struct {
	detail     string
	begin, end func(*world)
	lasts      time.Duration
}

// A reach says which promises of promptness a fault suspends.
type reach int

const (
	// harmless faults are what users do.
	harmless reach = iota
	// supply faults keep nodes from coming up.
	supply
	// sight faults keep news from the controller.
	sight
	// action faults also hold its writes up, so that they rest on what it knew before.
	action
)

type faultKind struct {
	name  string
	reach reach
	roll  func(*rand.Rand, *scenario) fault
}

var faultKinds = []faultKind{
	{"crash", sight, crash}, {"crash", sight, crash}, {"lost lease", sight, loseLease}, {"freeze", action, freeze},
	{"late watch", sight, lateWatch}, {"late watch", sight, lateWatch}, {"dropped watches", sight, dropWatches},
	{"flaky API server", action, flakyAPI}, {"API outage", action, apiOutage}, {"flaky cloud", action, flakyCloud},
	{"stock-out", supply, stockOut}, {"duds", supply, duds}, {"broken template", supply, breakTemplate},
	{"partition", supply, partition}, {"spot reclaim", supply, reclaim}, {"sudden death", supply, suddenDeath},
	{"leaked machine", harmless, leak}, {"stalled scheduler", supply, stallScheduler},
	{"drift", harmless, drift}, {"new limits", harmless, relimit}, {"deleted pool", supply, deletePool},
	{"deleted node", harmless, deleteNode}, {"deleted claim", harmless, deleteClaim}, {"removed node", harmless, removeNode},
	{"node deleted at birth", sight, deleteNewborn}, {"scribbled stamp", harmless, scribble},
}

// newSchedule draws changes of scale, and faults. Half of those come just after such a change, when most is in flight.
func newSchedule(dice *rand.Rand, s *scenario) []step {
	var steps []step
	busy := []time.Duration{2 * time.Second}
	for range 1 + dice.IntN(4) {
		a, replicas, at := pick(dice, s.apps...), dice.Int32N(7), between(dice, 3*time.Second, storm-2*time.Minute)
		steps = append(steps, step{at, "scale", fmt.Sprintf("scale %s to %d", a.name, replicas), func(w *world) { w.scale(a, replicas) }})
		busy = append(busy, at)
	}
	for range dice.IntN(9) {
		kind, at := pick(dice, faultKinds...), between(dice, 2*time.Second, storm-2*time.Minute)
		if oneIn(dice, 2) {
			at = pick(dice, busy...) + between(dice, 0, pick(dice, 1500*time.Millisecond, 25*time.Second))
		}
		f := kind.roll(dice, s)
		steps = append(steps, step{at, kind.name, fmt.Sprintf("%s %s for %s", kind.name, f.detail, f.lasts), func(w *world) {
			w.disturb(kind.reach, f.lasts)
			f.begin(w)
		}})
		if busy = append(busy, at); f.end != nil {
			steps = append(steps, step{at + f.lasts, "ends", "end of " + kind.name, f.end})
		}
	}
	slices.SortStableFunc(steps, func(a, b step) int { return cmp.Compare(a.at, b.at) })
	return steps
}

// weather is the faults that are drawn call by call, or machine by machine.
type weather struct {
	mutex                           sync.Mutex
	dice                            *rand.Rand
	flakyAPI, apiOutage, flakyCloud time.Time
	duds                            time.Time
	// special has the quirks of the machines of a launch ID.
	special map[string]sim.Quirks
}

func (w *weather) locked(work func()) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	work()
}

var errUnreachable = errors.New("connection refused")

func (w *weather) apiFault(request sandbox.Request) sandbox.Fault {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	if time.Now().Before(w.apiOutage) {
		return sandbox.Fault{Err: errUnreachable}
	}
	if !time.Now().Before(w.flakyAPI) || !oneIn(w.dice, 3) {
		return sandbox.Fault{}
	}
	delay := between(w.dice, 0, 3*time.Second)
	faults := []sandbox.Fault{
		{Err: apierrors.NewTooManyRequests("too many requests", 1)}, {Err: apierrors.NewInternalError(errors.New("etcd is slow"))},
		{Err: errUnreachable}, {LoseReply: true}, {Delay: delay}, {ReplyDelay: delay}, {Delay: delay, LoseReply: true},
	}
	if request.Verb == "patch" || request.Verb == "update" || request.Verb == "delete" {
		conflict := apierrors.NewConflict(schema.GroupResource{Resource: request.Resource}, request.Name, errors.New("the object has been modified"))
		faults = append(faults, sandbox.Fault{Err: conflict})
	}
	return pick(w.dice, faults...)
}

func (w *weather) cloudFault() sim.Fault {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	if !time.Now().Before(w.flakyCloud) || oneIn(w.dice, 3) {
		return sim.Fault{}
	}
	delay := between(w.dice, 0, 5*time.Second)
	return pick(w.dice, sim.Fault{Err: errUnreachable}, sim.Fault{LoseReply: true}, sim.Fault{Delay: delay}, sim.Fault{Delay: delay, LoseReply: true})
}

func (w *weather) quirks(machine sim.Instance) sim.Quirks {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	if quirks, ok := w.special[machine.LaunchID]; ok {
		return quirks
	}
	quirks := sim.Quirks{
		BootTime: between(w.dice, 10*time.Second, 25*time.Second), ReadyTime: between(w.dice, 0, 5*time.Second),
		Taints: []corev1.Taint{{Key: "example.com/note", Effect: corev1.TaintEffectPreferNoSchedule}},
		Agents: []sim.Agent{{TaintKey: startupTaint, After: between(w.dice, 0, 8*time.Second)}},
	}
	if time.Now().Before(w.duds) {
		quirks.NeverJoin, quirks.NeverReady = oneIn(w.dice, 2), oneIn(w.dice, 2)
	}
	return quirks
}

func span(dice *rand.Rand) time.Duration { return between(dice, 5*time.Second, 100*time.Second) }

// spell is a fault that holds until a time in the weather.
func spell(lasts time.Duration, until func(*weather) *time.Time) fault {
	return fault{lasts: lasts, begin: func(w *world) { w.weather.locked(func() { *until(&w.weather) = time.Now().Add(lasts) }) }}
}

func (w *world) eachReplica(do func(*replica)) {
	for _, r := range w.replicas {
		do(r)
	}
}

func crash(dice *rand.Rand, _ *scenario) fault {
	calls, after := 1+dice.IntN(pick(dice, 4, 25)), oneIn(dice, 2)
	return fault{
		detail: fmt.Sprintf("at write %d from now (served: %t)", calls, after),
		begin:  func(w *world) { w.leader().crashAt(calls, after) },
	}
}

func loseLease(dice *rand.Rand, _ *scenario) fault {
	return fault{
		lasts: leaseDuration + span(dice), begin: func(w *world) { w.leader().leases.Cut() },
		end: func(w *world) { w.eachReplica(func(r *replica) { r.leases.Restore() }) },
	}
}

func freeze(dice *rand.Rand, _ *scenario) fault {
	lasts := span(dice)
	return fault{
		lasts: lasts, begin: func(w *world) { w.leader().freeze(lasts) },
		end: func(w *world) { w.eachReplica(func(r *replica) { r.client.LagWatches("", 0) }) },
	}
}

func lateWatch(dice *rand.Rand, _ *scenario) fault {
	resource, lag := pick(dice, "", "pods", "pods", "nodes", "nodeclaims", "nodepools"), between(dice, 0, pick(dice, 3*time.Second, 40*time.Second))
	set := func(lag time.Duration) func(*world) {
		return func(w *world) { w.eachReplica(func(r *replica) { r.client.LagWatches(resource, lag) }) }
	}
	return fault{detail: fmt.Sprintf("of %q by %s", resource, lag), lasts: span(dice), begin: set(lag), end: set(0)}
}

func dropWatches(dice *rand.Rand, _ *scenario) fault {
	compact := oneIn(dice, 2)
	return fault{detail: fmt.Sprintf("(history lost: %t)", compact), begin: func(w *world) {
		if compact {
			w.Compact()
		}
		w.leader().client.DropWatches()
	}}
}

func flakyAPI(dice *rand.Rand, _ *scenario) fault {
	return spell(span(dice), func(w *weather) *time.Time { return &w.flakyAPI })
}

func apiOutage(dice *rand.Rand, _ *scenario) fault {
	f := spell(span(dice), func(w *weather) *time.Time { return &w.apiOutage })
	refuse := f.begin
	f.begin = func(w *world) {
		refuse(w)
		w.eachReplica(func(r *replica) { r.client.DropWatches() })
	}
	return f
}

func flakyCloud(dice *rand.Rand, _ *scenario) fault {
	return spell(span(dice), func(w *weather) *time.Time { return &w.flakyCloud })
}

func duds(dice *rand.Rand, _ *scenario) fault {
	return spell(span(dice), func(w *weather) *time.Time { return &w.duds })
}

func stockOut(dice *rand.Rand, _ *scenario) fault {
	shortage := sim.Shortage{Limit: dice.IntN(3), Failure: cloud.Failure{
		Kind:         pick(dice, cloud.OutOfStock, cloud.OutOfStock, cloud.Quota, cloud.Transient, cloud.Refused),
		InstanceType: pick(dice, "", "", sizes[0], sizes[1]), Zone: pick(dice, "", "", zones[0]), CapacityType: pick(dice, "", "", api.Spot),
	}}
	return fault{
		detail: fmt.Sprint(shortage), lasts: span(dice),
		begin: func(w *world) { w.Cloud.SetShortages(shortage) }, end: func(w *world) { w.Cloud.SetShortages() },
	}
}

// onMachine draws a fault for one of the machines that Joiner may end, if there is any by then.
func onMachine(dice *rand.Rand, hit func(*world, sim.Instance)) fault {
	choice := dice.IntN(1000)
	return fault{begin: func(w *world) {
		machines := slices.DeleteFunc(w.Cloud.Instances(), func(m sim.Instance) bool { return m.LaunchID == foreignNode || m.LaunchID == strayNode })
		slices.SortStableFunc(machines, func(a, b sim.Instance) int { return a.LaunchedAt.Compare(b.LaunchedAt) })
		if len(machines) > 0 {
			machine := machines[choice%len(machines)]
			w.events.add("-- it hits " + machine.NodeName())
			hit(w, machine)
		}
	}}
}

func partition(dice *rand.Rand, _ *scenario) fault {
	var id string
	f := onMachine(dice, func(w *world, machine sim.Instance) {
		id = machine.ID
		w.Cloud.Partition(id, true)
	})
	f.lasts, f.end = time.Minute+2*span(dice), func(w *world) { w.Cloud.Partition(id, false) }
	return f
}

func reclaim(dice *rand.Rand, _ *scenario) fault {
	warning := pick(dice, 20*time.Second, 2*time.Minute)
	return onMachine(dice, func(w *world, machine sim.Instance) { w.Cloud.Reclaim(machine.ID, warning) })
}

func suddenDeath(dice *rand.Rand, _ *scenario) fault {
	return onMachine(dice, func(w *world, machine sim.Instance) { w.Cloud.Stop(machine.ID) })
}

func leak(dice *rand.Rand, s *scenario) fault {
	id, p := fmt.Sprint("leak-", dice.Uint32()), pick(dice, s.pools...)
	return fault{begin: func(w *world) { w.startMachine(id, p.ref(), sim.Quirks{NeverJoin: true}, nil) }}
}

func stallScheduler(dice *rand.Rand, _ *scenario) fault {
	lasts := span(dice)
	return fault{lasts: lasts, end: func(w *world) { w.Resume(standin.Scheduler) }, begin: func(w *world) {
		w.Pause(standin.Scheduler)
		// To Joiner this can look like a scheduler that refuses the pods, for each of which it then tries one new node.
		w.judging(func() {
			if lasts > time.Minute {
				w.ledger.setbacks += count(w.pods.now, func(pod *corev1.Pod) bool { return pod.Spec.NodeName == "" && works(pod) })
			}
		})
	}}
}

func edit(p *pool, change func(*pool)) func(*world) { return func(w *world) { w.editPool(p, change) } }

func breakTemplate(dice *rand.Rand, s *scenario) fault {
	p := pick(dice, s.pools...)
	return fault{
		detail: p.name, lasts: 2*time.Minute + span(dice),
		begin: edit(p, func(p *pool) { p.broken = true }), end: edit(p, func(p *pool) { p.broken = false }),
	}
}

func drift(dice *rand.Rand, s *scenario) fault {
	p, spot := pick(dice, s.pools...), oneIn(dice, 2)
	return fault{detail: p.name, begin: edit(p, func(p *pool) { p.revision, p.spot = p.revision+1, spot })}
}

func relimit(dice *rand.Rand, s *scenario) fault {
	p, nodes, budget := pick(dice, s.pools...), dice.IntN(5), pick(dice, "0", "1", "100%")
	return fault{
		detail: fmt.Sprintf("%s: %d nodes, budget %s", p.name, nodes, budget),
		begin:  edit(p, func(p *pool) { p.maxNodes, p.budget = nodes, budget }),
	}
}

// Users' deletions below may find the object gone already, and their creations may find it there.

func deletePool(dice *rand.Rand, s *scenario) fault {
	p := pick(dice, s.pools...)
	return fault{
		detail: p.name, lasts: between(dice, 0, pick(dice, time.Second, time.Minute)),
		begin: func(w *world) { _ = w.Delete(p.object()) }, end: func(w *world) { _ = w.Create(p.object()) },
	}
}

func deleteNode(dice *rand.Rand, _ *scenario) fault {
	return onMachine(dice, func(w *world, machine sim.Instance) {
		if node := w.Node(machine.NodeName()); node != nil {
			_ = w.Delete(node)
		}
	})
}

// removeNode takes a Node away past its finalizer, which leaves its pods on a Node that does not exist.
func removeNode(dice *rand.Rand, _ *scenario) fault {
	return onMachine(dice, func(w *world, machine sim.Instance) {
		if node := w.Node(machine.NodeName()); node != nil {
			_ = w.Delete(node)
			_ = sandbox.Edit(w.Cluster, "", node.Name, func(node *corev1.Node) { node.Finalizers = nil })
		}
	})
}

func deleteClaim(dice *rand.Rand, _ *scenario) fault {
	choice := dice.IntN(1000)
	return fault{begin: func(w *world) {
		if claims := w.Claims(); len(claims) > 0 {
			_ = w.Delete(claims[choice%len(claims)])
		}
	}}
}

// deleteNewborn deletes the Nodes that registered while the controller could not see them. Someone else's
// finalizer may keep them for a while.
func deleteNewborn(dice *rand.Rand, _ *scenario) fault {
	const othersFinalizer = "example.com/hold"
	lasts, held := 25*time.Second, oneIn(dice, 2)
	return fault{
		lasts: lasts, begin: func(w *world) { w.eachReplica(func(r *replica) { r.client.LagWatches("nodes", lasts) }) },
		end: func(w *world) {
			newborn := slices.DeleteFunc(w.Nodes(), func(node *corev1.Node) bool {
				return len(node.Finalizers) > 0 || node.Name == foreignNode || node.Name == strayNode
			})
			for _, node := range newborn {
				if held {
					_ = sandbox.Edit(w.Cluster, "", node.Name, func(node *corev1.Node) { node.Finalizers = append(node.Finalizers, othersFinalizer) })
				}
				_ = w.Delete(node)
			}
			w.eachReplica(func(r *replica) { r.client.LagWatches("nodes", 0) })
			w.Pass(time.Second)
			for _, node := range newborn {
				_ = sandbox.Edit(w.Cluster, "", node.Name, func(node *corev1.Node) {
					node.Finalizers = slices.DeleteFunc(node.Finalizers, func(name string) bool { return name == othersFinalizer })
				})
			}
		},
	}
}

func scribble(*rand.Rand, *scenario) fault {
	return fault{begin: (*world).scribbleOnStamps}
}

func (w *world) scribbleOnStamps() {
	for _, node := range w.Nodes() {
		if _, stamped := node.Annotations[api.AnnotationEmptySince]; stamped {
			_ = sandbox.Edit(w.Cluster, "", node.Name, func(node *corev1.Node) {
				metav1.SetMetaDataAnnotation(&node.ObjectMeta, api.AnnotationEmptySince, "yesterday")
			})
		}
	}
}

// interruptSurge pauses every pool for a while, the first time that it finds a released pod.
func (w *world) interruptSurge() {
	pause := func(value string) {
		for _, p := range w.pools {
			annotations := map[string]string{api.AnnotationPause: value}
			if p.kind == api.KindNodePool {
				_ = sandbox.Edit(w.Cluster, "", p.name, func(o *v1.NodePool) { o.Annotations = annotations })
			} else {
				_ = sandbox.Edit(w.Cluster, "", p.name, func(o *v1alpha5.Provisioner) { o.Annotations = annotations })
			}
		}
	}
	if w.resume != nil && time.Now().After(w.resumeAt) {
		w.resume()
		w.resume = nil
	}
	if w.pausesSurge && slices.ContainsFunc(sandbox.List[*corev1.Pod](w.Cluster), isReleased) {
		w.events.add("-- disruption is paused")
		w.total.count("fault: pause during a surge")
		pause("true")
		w.pausesSurge, w.resume, w.resumeAt = false, func() { pause("false") }, time.Now().Add(3*tick)
	}
}
