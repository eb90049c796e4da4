package simulation

import (
	"fmt"
	"iter"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"joiner.dev/joiner/api"
	v1 "joiner.dev/joiner/api/v1"
	"joiner.dev/joiner/api/v1alpha5"
	"joiner.dev/joiner/cloud/sim"
	"joiner.dev/joiner/controller/leader"
	"joiner.dev/joiner/controller/tuning"
	"joiner.dev/joiner/sandbox"
	"joiner.dev/joiner/scheduler"
)

// aftermath is how long a fault may still be felt: the longest pause before a retry or a new list, and a lease.
const aftermath = time.Minute + leaseDuration

// judge sees every change to the cluster and the cloud, and keeps the first violation.
type judge struct {
	fleet  *sim.Fleet
	total  *tally
	began  time.Time
	events eventLog
	parser *scheduler.Parser

	mutex     sync.Mutex
	rules     tuning.Options
	violation string
	version   int64
	holder    string
	pods      *timeline[*corev1.Pod]
	nodes     *timeline[*corev1.Node]
	claims    *timeline[*v1.NodeClaim]
	settings  map[string]*timeline[*api.Pool]
	sights    map[string]*view
	troubles  []trouble
	ledger    ledger
	// stranded has since when each released pod has been seen on a node that is not being drained.
	stranded map[string]time.Time
	// lastWrite is the latest request of Joiner's to change something other than its lease.
	lastWrite   sandbox.Request
	lastWriteAt time.Time
}

// view is what a replica has been told in its term: all up to a version, and then each resource's news.
type view struct {
	floor int64
	marks map[string][]mark
}

type mark struct {
	at      time.Time
	version int64
}

type trouble struct {
	reach       reach
	from, until time.Time
}

func newJudge(fleet *sim.Fleet, options tuning.Options, total *tally) *judge {
	return &judge{
		fleet: fleet, rules: options, total: total, began: time.Now(), events: eventLog{began: time.Now()}, parser: scheduler.NewParser(),
		pods: newTimeline[*corev1.Pod]("pods"), nodes: newTimeline[*corev1.Node]("nodes"), claims: newTimeline[*v1.NodeClaim]("nodeclaims"),
		settings: map[string]*timeline[*api.Pool]{
			api.KindNodePool: newTimeline[*api.Pool]("nodepools"), api.KindProvisioner: newTimeline[*api.Pool]("provisioners"),
		},
		sights: map[string]*view{}, ledger: newLedger(),
	}
}

func (j *judge) judging(work func()) {
	j.mutex.Lock()
	defer j.mutex.Unlock()
	work()
}

// require fails the named check unless ok.
func (j *judge) require(ok bool, check, format string, args ...any) {
	if !ok && j.violation == "" {
		j.violation = fmt.Sprintf("[%s] at %.3f s: %s", check, time.Since(j.began).Seconds(), fmt.Sprintf(format, args...))
		j.events.close()
	}
}

func (j *judge) firstViolation() (violation string) {
	j.judging(func() { violation = j.violation })
	return violation
}

func (j *judge) leaseHolder() (holder string) {
	j.judging(func() { holder = j.holder })
	return holder
}

// beginTerm returns the options of a term, whose first lists show all that has happened.
func (j *judge) beginTerm(replica string) (options tuning.Options) {
	j.judging(func() { options, j.sights[replica] = j.rules, &view{j.version, map[string][]mark{}} })
	j.total.count("terms")
	return options
}

func (j *judge) noteSeen(replica, resource string, version int64) {
	j.judging(func() {
		marks := j.sights[replica].marks
		marks[resource] = append(marks[resource], mark{time.Now(), version})
	})
}

func (j *judge) noteWrite(request sandbox.Request) {
	j.judging(func() { j.lastWrite, j.lastWriteAt = request, time.Now() })
}

func (j *judge) noteInvalid(request *http.Request) {
	j.judging(func() {
		j.require(false, "valid writes", "%s %s is refused as invalid", request.Method, request.URL.Path)
	})
}

func (j *judge) disturb(reach reach, lasts time.Duration) {
	j.judging(func() { j.troubles = append(j.troubles, trouble{reach, time.Now(), time.Now().Add(lasts)}) })
}

// undisturbed reports whether no fault of some reach or more has been felt since a time.
func (j *judge) undisturbed(reach reach, since time.Time) bool {
	return !slices.ContainsFunc(j.troubles, func(t trouble) bool { return t.reach >= reach && t.until.Add(aftermath).After(since) })
}

// decided returns the earliest time at which a write that arrives now can have been decided on. That is
// now, unless writes are being held up.
func (j *judge) decided() time.Time {
	at := time.Now()
	for _, t := range slices.Backward(j.troubles) {
		if t.reach == action && t.until.Add(j.rules.BindHold).After(at) && t.from.Before(at) {
			at = t.from
		}
	}
	return at
}

// horizon is the version up to which a replica had been told of a resource before it decided on a write.
func (j *judge) horizon(replica, resource string) int64 {
	view, decided := j.sights[replica], j.decided()
	for _, mark := range slices.Backward(view.marks[resource]) {
		if mark.at.Before(decided) {
			return max(view.floor, mark.version)
		}
	}
	return view.floor
}

// mayHaveSeen yields every state of a kind that a replica's write can rest on. This is all that a late
// watch excuses: a write is wrong if it is wrong in each of them.
func mayHaveSeen[T comparable](j *judge, replica string, t *timeline[T]) iter.Seq[map[string]T] {
	return t.back(j.horizon(replica, t.resource), nil)
}

// somePool reports whether a condition holds for a version of a pool that a replica may have seen.
func (j *judge) somePool(replica string, ref api.Ref, holds func(*api.Pool) bool) bool {
	return some(mayHaveSeen(j, replica, j.settings[ref.Kind]), func(pools map[string]*api.Pool) bool {
		return pools[ref.Name] != nil && holds(pools[ref.Name])
	})
}

func isJoiner(author string) bool { return strings.HasPrefix(author, "joiner-") }

func (j *judge) observe(change sandbox.Change) {
	j.mutex.Lock()
	defer j.mutex.Unlock()
	j.version = change.Version
	switch object := change.Object().(type) {
	case *coordinationv1.Lease:
		if holder, _, _ := strings.Cut(ptr.Deref(object.Spec.HolderIdentity, ""), "/"); object.Name == leader.LeaseName {
			j.holder = holder
		}
		return
	case *corev1.Pod:
		j.events.append(event{change: change})
		pod, _ := change.New.(*corev1.Pod)
		j.checkPod(change, j.pods.record(change, pod), pod)
	case *corev1.Node:
		j.events.append(event{change: change})
		node, _ := change.New.(*corev1.Node)
		j.checkNode(change.Author, j.nodes.record(change, node), node)
	case *v1.NodeClaim:
		j.events.append(event{change: change})
		claim, _ := change.New.(*v1.NodeClaim)
		j.checkClaim(change.Author, j.claims.record(change, claim), claim)
	case *v1.NodePool:
		j.recordPool(change, api.FromNodePool(object))
	case *v1alpha5.Provisioner:
		j.recordPool(change, api.FromProvisioner(object))
	}
	if isJoiner(change.Author) {
		j.checkLeads(change.Author)
	}
}

func (j *judge) recordPool(change sandbox.Change, pool *api.Pool) {
	if change.Author == sandbox.Author {
		j.ledger.edited[pool.Ref] = time.Now()
	}
	if pools := j.settings[pool.Kind]; change.New == nil {
		pools.record(change, nil)
	} else {
		pools.record(change, pool)
	}
}

func (j *judge) checkLeads(replica string) {
	j.require(j.holder == replica || j.holder == "", "one leader", "%s acts while %s holds the lease", replica, j.holder)
}

func (j *judge) claimOf(providerID string) *v1.NodeClaim {
	for _, claim := range j.claims.now {
		if claim.Status.ProviderID == providerID {
			return claim
		}
	}
	return nil
}

func nodeOf(nodes map[string]*corev1.Node, providerID string) *corev1.Node {
	for _, node := range nodes {
		if node.Spec.ProviderID == providerID {
			return node
		}
	}
	return nil
}

func ownerOf(object metav1.Object) api.Ref {
	if name, ok := object.GetLabels()[api.LabelNodePool]; ok {
		return api.Ref{Kind: api.KindNodePool, Name: name}
	}
	return api.Ref{Kind: api.KindProvisioner, Name: object.GetLabels()[api.LabelProvisioner]}
}

func isReady(node *corev1.Node) bool {
	return slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
	})
}

func hasTaint(node *corev1.Node, key string) bool {
	return node != nil && slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.Key == key })
}

func isDaemon(pod *corev1.Pod) bool { return pod.OwnerReferences[0].Kind == "DaemonSet" }

func isProtected(pod *corev1.Pod) bool { return pod.Annotations[api.AnnotationDoNotDisrupt] == "true" }

// works reports whether a pod is a workload's that is neither finished nor on its way out.
func works(pod *corev1.Pod) bool {
	return !isDaemon(pod) && pod.DeletionTimestamp == nil && pod.Status.Phase != corev1.PodFailed
}

func moveOf(node *corev1.Node) (api.Move, bool) {
	if node == nil {
		return api.Move{}, false
	}
	return api.Stored[api.Move](node.Annotations, api.AnnotationMove)
}

func slotsOf(claim metav1.Object) api.Slots {
	slots, _ := api.Stored[api.Slots](claim.GetAnnotations(), api.AnnotationSlots)
	return slots
}
