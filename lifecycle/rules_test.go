package lifecycle

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"pgregory.net/rapid"

	"joiner.dev/joiner/api"
	v1 "joiner.dev/joiner/api/v1"
	"joiner.dev/joiner/scheduler"
	"joiner.dev/joiner/test/scenario"
)

var birth = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

// readyNode returns the facts of a Ready, empty Node without a claim, at some age.
func readyNode(age time.Duration) *Facts {
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{
		Name: "node", CreationTimestamp: metav1.NewTime(birth), Labels: map[string]string{api.LabelProvisioner: "default"},
	}}
	f := &Facts{
		NodeInput: scheduler.NodeInput{Node: node}, Pool: &api.Pool{Ref: api.Ref{Kind: api.KindProvisioner, Name: "default"}},
		Cluster: &scheduler.Snapshot{}, SteadySince: birth, Now: birth.Add(age),
		Timing: Timing{
			BindHold: 30 * time.Second, SlotLapse: time.Minute, LivenessTimeout: 5 * time.Minute,
			InitializationTimeout: 15 * time.Minute, ExpiryDeadline: time.Hour,
		},
	}
	setReady(f, corev1.ConditionTrue, "KubeletReady")
	return f
}

func setReady(f *Facts, status corev1.ConditionStatus, reason string) {
	f.Node.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: status, Reason: reason, LastTransitionTime: metav1.NewTime(birth)}}
}

func claimWith(conditions ...string) *v1.NodeClaim {
	claim := &v1.NodeClaim{ObjectMeta: metav1.ObjectMeta{
		Name: "claim", CreationTimestamp: metav1.NewTime(birth), Labels: map[string]string{api.LabelProvisioner: "default", "team": "a"},
		Annotations: map[string]string{api.AnnotationSlots: api.Encode(api.Slots{})},
	}}
	claim.Status.ProviderID = "sim:///zone/machine"
	for _, kind := range conditions {
		claim.Status.Conditions = v1.WithCondition(claim.Status.Conditions, trueCondition(kind), birth)
	}
	return claim
}

func podOf(ownerKind string, phase corev1.PodPhase) *scheduler.Pod {
	return scheduler.NewParser().Pod(&corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: "pod", OwnerReferences: []metav1.OwnerReference{{Kind: ownerKind, Name: "owner", Controller: new(true)}}},
		Status:     corev1.PodStatus{Phase: phase},
	})
}

func anyFacts(t *rapid.T) *Facts {
	maybe := func(what string) bool { return rapid.Bool().Draw(t, what) }
	f := readyNode(time.Duration(rapid.IntRange(0, 90).Draw(t, "minutes")) * time.Minute)
	f.Pool.EmptyAfter, f.Pool.ExpireAfter = new(10*time.Minute), new(20*time.Minute)
	f.Awaited, f.BinderDone, f.RepairAfter = maybe("awaited"), maybe("released"), 30*time.Minute
	if maybe("not ready") {
		setReady(f, corev1.ConditionUnknown, rapid.SampledFrom([]string{reasonNeverUpdated, "NodeStatusUnknown"}).Draw(t, "reason"))
	}
	for _, key := range []string{api.TaintNotReady, api.TaintUnregistered, api.TaintDisrupted, "other"} {
		if maybe(key) {
			f.Node.Spec.Taints = append(f.Node.Spec.Taints, NoSchedule(key))
		}
	}
	if maybe("stamped") {
		f.Node.Annotations = map[string]string{api.AnnotationEmptySince: rapid.SampledFrom([]string{"soon", api.EncodeTime(birth)}).Draw(t, "stamp")}
	}
	if maybe("occupied") {
		f.Pods = []*scheduler.Pod{podOf("ReplicaSet", corev1.PodRunning)}
	}
	if maybe("claimed") {
		f.Claim = claimWith([]string{v1.Launched, v1.Registered, v1.Initialized}[:rapid.IntRange(1, 3).Draw(t, "conditions")]...)
		f.Claim.Spec.Taints, f.Template = []corev1.Taint{NoSchedule("pool")}, &Template{Hash: f.Pool.TemplateHash()}
	}
	return f
}

func TestRulesGiveTheSameResultInAnyOrder(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		f := anyFacts(t)
		node, claim := f.Node.DeepCopy(), f.Claim.DeepCopy()
		require.Equal(t, Evaluate(f), apply(f, rapid.Permutation(rules).Draw(t, "order")...))
		require.Equal(t, node, f.Node)
		require.Equal(t, claim, f.Claim)
	})
}

func TestEveryPermutationOfTheFiveBasicRulesAgrees(t *testing.T) {
	f := readyNode(time.Minute)
	f.Pool.EmptyAfter, f.Pool.ExpireAfter = new(time.Minute), new(30*time.Second)
	f.Node.Spec.Taints = []corev1.Taint{NoSchedule(api.TaintNotReady)}
	basic := []rule{finalizer, hold, liveness, emptiness, expiry}
	want, orders := apply(f, basic...), 0
	var permute func(chosen, left []rule)
	permute = func(chosen, left []rule) {
		if len(left) == 0 {
			orders++
			assert.Equal(t, want, apply(f, chosen...))
		}
		for i := range left {
			permute(append(slices.Clip(chosen), left[i]), slices.Concat(left[:i], left[i+1:]))
		}
	}
	permute(nil, basic)
	assert.Equal(t, 120, orders)
	assert.Equal(t, api.Expired, want.Due)
}

func TestRulesComeToRest(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		f := anyFacts(t)
		step := func() {
			changes := Evaluate(f)
			if f.Node = changes.ApplyToNode(f.Node); f.Claim != nil {
				f.Claim = changes.ApplyToClaim(f)
			}
		}
		for range 4 {
			step()
		}
		before := f.NodeInput
		step()
		require.Equal(t, before, f.NodeInput)
	})
}

func TestANodeThatIsBeingDeletedGetsNoFinalizer(t *testing.T) {
	f := readyNode(0)
	assert.True(t, Evaluate(f).Node.AddFinalizer)
	f.Node.DeletionTimestamp = new(metav1.NewTime(birth))
	assert.False(t, Evaluate(f).Node.AddFinalizer)
}

func TestWhichNodesAreEmpty(t *testing.T) {
	running := func(kind string, phase corev1.PodPhase) func(*Facts) {
		return func(f *Facts) { f.Pods = []*scheduler.Pod{podOf(kind, phase)} }
	}
	for name, c := range map[string]struct {
		change func(*Facts)
		empty  bool
	}{
		"no pod":           {func(*Facts) {}, true},
		"DaemonSet pod":    {running("DaemonSet", corev1.PodRunning), true},
		"static pod":       {running("Node", corev1.PodRunning), true},
		"finished pod":     {running("Job", corev1.PodSucceeded), true},
		"unreadable stamp": {func(f *Facts) { f.Node.Annotations = map[string]string{api.AnnotationEmptySince: "yesterday"} }, true},
		"running pod":      {running("Job", corev1.PodRunning), false},
		"not Ready":        {func(f *Facts) { setReady(f, corev1.ConditionFalse, "") }, false},
		"pods on the way":  {func(f *Facts) { f.Awaited = true }, false},
		"no TTL":           {func(f *Facts) { f.Pool.EmptyAfter = nil }, false},
	} {
		t.Run(name, func(t *testing.T) {
			f := readyNode(time.Hour)
			f.Pool.EmptyAfter = new(time.Minute)
			c.change(f)
			changes := Evaluate(f)
			stamp, stamped := changes.ApplyToNode(f.Node).Annotations[api.AnnotationEmptySince]
			require.Equal(t, c.empty, stamped)
			assert.Empty(t, changes.Due)
			if c.empty {
				assert.Equal(t, "2026-01-01T01:00:00Z", stamp)
				assert.Equal(t, f.Now.Add(time.Minute), changes.Next)
			}
		})
	}
}

func TestTheClaimsTTLDecidesForANodePoolAndTheCurrentOneForAProvisioner(t *testing.T) {
	for kind, want := range map[string]time.Duration{api.KindNodePool: time.Hour, api.KindProvisioner: time.Minute} {
		f := readyNode(0)
		f.Pool.Kind, f.Pool.ExpireAfter, f.Claim = kind, new(time.Minute), claimWith()
		f.Claim.Spec.ExpireAfter = "1h"
		expires, _ := f.Expires()
		assert.Equal(t, birth.Add(want), expires, kind)
	}
}

func TestWhenANodeThatDidNotComeUpIsRemoved(t *testing.T) {
	const never = 0
	for name, c := range map[string]struct {
		change func(*Facts)
		after  time.Duration
	}{
		"no Node":            {func(f *Facts) { f.Node, f.Claim = nil, claimWith(v1.Launched) }, 5 * time.Minute},
		"no Ready condition": {func(f *Facts) { f.Node.Status.Conditions = nil }, 5 * time.Minute},
		"never updated":      {func(f *Facts) { setReady(f, corev1.ConditionUnknown, reasonNeverUpdated) }, 5 * time.Minute},
		"never Ready":        {func(f *Facts) { setReady(f, corev1.ConditionFalse, "KubeletNotReady") }, 15 * time.Minute},
		"lost contact":       {func(f *Facts) { setReady(f, corev1.ConditionUnknown, "NodeStatusUnknown") }, never},
		"once initialised": {func(f *Facts) {
			f.Claim = claimWith(v1.Launched, v1.Registered, v1.Initialized)
			setReady(f, corev1.ConditionFalse, "KubeletNotReady")
		}, never},
		"after an outage": {func(f *Facts) { f.Node.Status.Conditions, f.SteadySince = nil, birth.Add(time.Hour) }, 61*time.Minute - time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			f := readyNode(c.after)
			c.change(f)
			assert.Nil(t, Evaluate(f).Removal)
			if f.Now = f.Now.Add(time.Second); c.after == never {
				f.Now = f.Now.Add(1000 * time.Hour)
			}
			assert.Equal(t, c.after != never, Evaluate(f).Removal != nil)
		})
	}
}

func TestARunningPodIsDrainedEvenIfItsNodeNeverReported(t *testing.T) {
	f := readyNode(time.Minute)
	f.Node.Status.Conditions, f.Pods = nil, []*scheduler.Pod{podOf("DaemonSet", corev1.PodPending)}
	assert.True(t, f.NeverRan())
	f.Pods = append(f.Pods, podOf("ReplicaSet", corev1.PodRunning))
	assert.False(t, f.NeverRan())
}

func TestStartupTaintsAreAddedOnlyWhereTheUserDataIsNotOurs(t *testing.T) {
	own, startup := corev1.Taint{Key: "own", Effect: corev1.TaintEffectPreferNoSchedule}, NoSchedule("startup")
	for _, c := range []struct {
		family, doNotSync string
		want              []corev1.Taint
	}{{"AL2023", "", []corev1.Taint{own}}, {"Custom", "", []corev1.Taint{own, startup}}, {"Custom", "true", nil}} {
		f := readyNode(time.Minute)
		pool := scenario.Pool("default", scenario.Type("only", 4, 16, 1, "a"))
		pool.Spec.Class, pool.Spec.Taints, pool.Spec.StartupTaints = &api.NodeClass{}, []corev1.Taint{own}, []corev1.Taint{startup}
		pool.Spec.Class.Spec.AMIFamily = c.family
		f.Claim = NewClaim(scenario.New(pool).Add(scenario.Pods("web", 1, "1")).Solve().Nodes[0], "claim", "", birth)
		f.Node.Labels[api.LabelDoNotSyncTaints] = c.doNotSync
		changes := Evaluate(f)
		assert.Equal(t, c.want, changes.ApplyToNode(f.Node).Spec.Taints, c)
		assert.Equal(t, !slices.Contains(c.want, startup), changes.ApplyToClaim(f).Is(v1.Initialized), c)
	}
}
