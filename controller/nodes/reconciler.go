// Package nodes applies the lifecycle rules to each node, from its claim's creation to its machine's end.
package nodes

import (
	"context"
	"errors"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/clock"

	"joiner.dev/joiner/api"
	v1 "joiner.dev/joiner/api/v1"
	"joiner.dev/joiner/cloud"
	"joiner.dev/joiner/controller/events"
	"joiner.dev/joiner/controller/metrics"
	"joiner.dev/joiner/controller/remove"
	"joiner.dev/joiner/controller/state"
	"joiner.dev/joiner/controller/tuning"
	"joiner.dev/joiner/controller/write"
	"joiner.dev/joiner/informers"
	"joiner.dev/joiner/lifecycle"
	"joiner.dev/joiner/scheduler"
)

// recheck is the wait for something that no watch announces.
const recheck = 2 * time.Second

// Config is what a Reconciler depends on.
type Config struct {
	Options *tuning.Options
	Cluster *informers.Cluster
	State   *state.State
	Cloud   cloud.Provider
	Clients informers.Clients
	Write   *write.Writer
	Remove  remove.Func
	Events  *events.Recorder
	Metrics *metrics.Metrics
	Clock   clock.PassiveClock
	// OfferToBinder reports whether the binder is done with a node, and MayStop whether the evictor is.
	OfferToBinder func(informers.Key, *scheduler.Node) bool
	MayStop       func(scheduler.NodeInput) bool

	RequestPlan, WakeLauncher, WakeDisruptor, WakeEvictor, WakeStatus func()
	EnqueueMove                                                       func(id string)
}

// Reconciler is what the node workers run.
type Reconciler struct {
	Config

	mutex    sync.Mutex
	memories map[informers.Key]memory
	// started has the pods of each node whose start has been timed.
	started map[informers.Key][]types.UID
}

// memory spares repeated calls about a node. Nothing goes wrong when it is lost.
type memory struct {
	deleting, due, drifted bool
	// nextAdoption is when to ask the cloud again about a Node's machine.
	nextAdoption time.Time
	terminated   bool
}

// New returns a reconciler.
func New(config Config) *Reconciler {
	return &Reconciler{Config: config, memories: map[informers.Key]memory{}, started: map[informers.Key][]types.UID{}}
}

// Reconcile brings one node a step further.
func (r *Reconciler) Reconcile(ctx context.Context, key informers.Key) (time.Time, error) {
	node := r.Cluster.Node(key)
	r.timeStartups(key, node)
	r.mutex.Lock()
	m, known := r.memories[key]
	delete(r.memories, key)
	r.mutex.Unlock()
	if node == nil {
		if known {
			r.RequestPlan()
			r.WakeStatus()
			r.WakeDisruptor()
		}
		return time.Time{}, nil
	}
	facts := r.State.Facts(node)
	if facts == nil {
		return time.Time{}, nil
	}
	defer func() {
		r.mutex.Lock()
		defer r.mutex.Unlock()
		r.memories[key] = m
	}()
	r.wakeOthers(node, known)
	switch {
	case node.Claim != nil && informers.IsDraft(node.Claim):
		return time.Time{}, r.create(ctx, node.Claim)
	case lifecycle.Deleting(node.NodeInput):
		if !m.deleting {
			m.deleting = true
			r.RequestPlan()
		}
		return r.terminate(ctx, facts, &m)
	case node.Claim == nil:
		return r.reconcileUnclaimed(ctx, facts, &m)
	}
	if err := r.followOwner(ctx, facts); err != nil {
		return time.Time{}, err
	}
	facts.BinderDone = r.OfferToBinder(key, node)
	return r.applyRules(ctx, facts, lifecycle.Evaluate(facts), &m)
}

func (r *Reconciler) wakeOthers(node *scheduler.Node, known bool) {
	if !known || node.State != scheduler.Running || node.Claim != nil && node.Claim.Annotations[api.AnnotationSlots] != "" {
		r.WakeStatus()
	}
	if move, moving := lifecycle.MoveOf(node.NodeInput); moving {
		r.EnqueueMove(move.ID)
	}
	if lifecycle.Draining(node.NodeInput) {
		r.WakeEvictor()
	}
	if node.Claim == nil {
		return
	}
	if node.Claim.Status.ProviderID == "" {
		r.WakeLauncher()
	}
	if id := node.Claim.Annotations[api.AnnotationMove]; id != "" {
		r.EnqueueMove(id)
	}
}

// create stores a draft. One that the API server will not take is dropped, and its pool backs off.
func (r *Reconciler) create(ctx context.Context, draft *v1.NodeClaim) error {
	err := r.Write.CreateClaim(ctx, draft)
	// A broken webhook fails every try with an internal error. Had one got through, the watch would have shown it by now.
	overdue := min(r.Clock.Since(draft.CreationTimestamp.Time), r.Clock.Since(r.Cluster.SteadySince())) > r.Options.LivenessTimeout
	if write.Refused(err) || apierrors.IsInternalError(err) && overdue {
		r.Cluster.ForgetClaim(draft)
		ref, _ := api.Owner(draft.Labels)
		r.State.Failed(ref, draft.CreationTimestamp.Time, "ClaimRefused", err.Error())
		return nil
	}
	if err == nil && draft.Annotations[api.AnnotationAdopted] == "" {
		r.Metrics.ClaimCreated(draft, r.causeOfMove(draft.Annotations[api.AnnotationMove]))
	}
	return err
}

// causeOfMove returns "" if no node carries the move.
func (r *Reconciler) causeOfMove(id string) api.Cause {
	if id == "" {
		return ""
	}
	nodes, _ := r.Cluster.InMove(id)
	if len(nodes) == 0 {
		return ""
	}
	move, _ := lifecycle.MoveOf(nodes[0].NodeInput)
	return move.Cause
}

// patch makes the changes to the Node and the claim, and leaves the results in facts.
func (r *Reconciler) patch(ctx context.Context, facts *lifecycle.Facts, changes lifecycle.Changes) (err error) {
	if facts.Node != nil {
		if facts.Node, err = r.Write.Node(ctx, facts.Node, changes.ApplyToNode(facts.Node)); err != nil {
			return err
		}
	}
	if facts.Claim != nil {
		facts.Claim, err = r.Write.Claim(ctx, facts.Claim, changes.ApplyToClaim(facts))
	}
	return err
}

func (r *Reconciler) applyRules(ctx context.Context, facts *lifecycle.Facts, changes lifecycle.Changes, m *memory) (time.Time, error) {
	before := facts.Claim
	if err := r.patch(ctx, facts, changes); err != nil {
		return changes.Next, err
	}
	reached := func(condition string) bool {
		return before != nil && before.Annotations[api.AnnotationAdopted] == "" && !before.Is(condition) && facts.Claim.Is(condition)
	}
	if reached(v1.Registered) {
		r.Metrics.NodeRegistered(facts.Claim)
	}
	if reached(v1.Initialized) {
		ref, _ := lifecycle.Owner(facts.NodeInput)
		r.State.Succeeded(ref)
		r.Metrics.JoinSeconds.WithLabelValues().Observe(facts.Now.Sub(facts.Claim.CreationTimestamp.Time).Seconds())
	}
	for _, warning := range changes.Warnings {
		r.Events.Warn(events.Node(facts.NodeInput), warning.Reason, "Not initialised: "+warning.Message)
	}
	if due := changes.Due != ""; due != m.due {
		m.due = due
		r.WakeDisruptor()
	}
	if drifted := facts.Claim != nil && facts.Claim.Is(v1.ConditionDrifted); drifted != m.drifted {
		m.drifted = drifted
		r.WakeStatus()
	}
	if changes.Removal != nil {
		return r.remove(ctx, facts, changes.Removal)
	}
	return changes.Next, nil
}

func (r *Reconciler) remove(ctx context.Context, facts *lifecycle.Facts, removal *lifecycle.Removal) (time.Time, error) {
	if removal.Failed {
		if behind, err := r.cacheIsBehind(ctx, facts); behind || err != nil {
			return facts.Now.Add(recheck), err
		}
		// The back-off comes first, so that the plan which the removal sets off knows of it.
		ref, _ := lifecycle.Owner(facts.NodeInput)
		r.State.Failed(ref, lifecycle.Born(facts.NodeInput), removal.Reason, removal.Message)
	}
	return time.Time{}, r.Remove(ctx, facts.NodeInput, removal.Reason, removal.Message)
}

// cacheIsBehind reports whether the API server knows more of a node that seems not to have come up.
func (r *Reconciler) cacheIsBehind(ctx context.Context, facts *lifecycle.Facts) (bool, error) {
	if facts.Node != nil {
		if err := r.Write.RefreshNode(ctx, facts.Node); err != nil {
			return errors.Is(err, write.ErrGone), err
		}
		current := r.Cluster.NodeNamed(facts.Node.Name)
		return current == nil || current.Node.ResourceVersion != facts.Node.ResourceVersion, nil
	}
	providerID := facts.Claim.Status.ProviderID
	if providerID == "" || !r.holdsMachine(facts) {
		return false, nil
	}
	joined, err := r.Clients.LiveNodeIDs(ctx, "!"+api.LabelInitialized)
	return joined[providerID], err
}

// holdsMachine is false for a second Node or claim that names another's machine.
func (r *Reconciler) holdsMachine(facts *lifecycle.Facts) bool {
	holder := r.Cluster.NodeOfMachine(lifecycle.ProviderID(facts.NodeInput))
	if holder == nil {
		return false
	}
	if facts.Claim != nil {
		return holder.Claim != nil && holder.Claim.Name == facts.Claim.Name
	}
	return holder.Claim == nil && holder.Name == facts.Node.Name
}
