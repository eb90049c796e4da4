package disrupt

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"joiner.dev/joiner/api"
	v1 "joiner.dev/joiner/api/v1"
	"joiner.dev/joiner/controller/write"
	"joiner.dev/joiner/informers"
	"joiner.dev/joiner/lifecycle"
	"joiner.dev/joiner/lifecycle/moves"
	"joiner.dev/joiner/scheduler"
)

// poll is how often a move looks at what no event announces, such as a replacement that has vanished.
const poll = time.Second

// progress is what this process remembers of a move. Without it a move is resumed or called off.
type progress struct {
	// starting holds while the nodes are being tainted, and tainted is when that was over.
	starting bool
	tainted  time.Time
	// template is what the pool launched when the move began, if this process began it.
	template string
	// planned is the move with its replacements, until that is stored.
	planned *api.Move
	// draining is the move once its drain has begun, and pools are its nodes' pools.
	draining *api.Move
	pools    map[api.Ref]bool
	// drained is when the last node was seen deleted.
	drained time.Time
	ended   bool
	// calledOff is why the move is being undone.
	calledOff string
}

func (d *Disruptor) setProgress(id string, p *progress) {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	if p == nil {
		delete(d.progress, id)
	} else {
		d.progress[id] = p
	}
}

// underway is a move as the cluster shows it.
type underway struct {
	api.Move
	*progress
	// nodes carry the move, and staying are those of them that are not being deleted yet.
	nodes, staying []*scheduler.Node
	replacements   []*scheduler.Node
}

func (d *Disruptor) load(id string) *underway {
	d.mutex.Lock()
	if d.progress[id] == nil {
		d.progress[id] = &progress{tainted: d.Clock.Now()}
	}
	u := &underway{Move: api.Move{ID: id}, progress: d.progress[id]}
	d.mutex.Unlock()
	phases := []api.Phase{api.Settling, api.Launching, api.Draining}
	var carriers []*scheduler.Node
	carriers, u.replacements = d.Cluster.InMove(id)
	for _, node := range carriers {
		if move, ok := lifecycle.MoveOf(node.NodeInput); ok && d.State.Ours(node.NodeInput) {
			// The copies are written one by one, so the furthest is the latest.
			if slices.Index(phases, move.Phase) > slices.Index(phases, u.Phase) {
				u.Move = move
			}
			if u.nodes = append(u.nodes, node); !lifecycle.Deleting(node.NodeInput) {
				u.staying = append(u.staying, node)
			}
		}
	}
	return u
}

// Advance takes a move a step further.
func (d *Disruptor) Advance(ctx context.Context, id string) (time.Time, error) {
	u := d.load(id)
	if u.starting {
		return time.Time{}, nil
	}
	next, err := d.step(ctx, u)
	if errors.Is(err, write.ErrGone) {
		return d.Clock.Now(), nil
	}
	return next, err
}

func (d *Disruptor) step(ctx context.Context, u *underway) (time.Time, error) {
	if len(u.staying) == 0 {
		return d.finish(ctx, u)
	}
	if problem := d.problem(u); problem != "" {
		return d.callOff(ctx, u, problem)
	}
	switch u.Phase {
	case api.Settling:
		return d.settle(ctx, u)
	case api.Launching:
		return d.awaitReplacements(ctx, u)
	}
	// A node left in an earlier phase would lose the drain's record once the others had gone.
	if slices.ContainsFunc(u.staying, func(node *scheduler.Node) bool {
		move, _ := lifecycle.MoveOf(node.NodeInput)
		return move.Phase != api.Draining
	}) {
		return d.store(ctx, u, u.Move)
	}
	return d.drain(ctx, u)
}

// problem says what has gone wrong with a move in any phase, or returns "".
func (d *Disruptor) problem(u *underway) string {
	if u.calledOff != "" {
		return u.calledOff
	}
	for _, name := range u.Nodes {
		node := d.Cluster.NodeNamed(name)
		if node == nil || lifecycle.Deleting(node.NodeInput) {
			continue
		}
		if move, _ := lifecycle.MoveOf(node.NodeInput); move.ID != u.ID || !lifecycle.HasTaint(node.Node, api.TaintDisrupted) {
			return name + " is not tainted"
		}
		facts := d.State.Facts(node)
		if facts == nil {
			return name + " is no longer Joiner's"
		}
		if d.Options.PauseDisruption || facts.Pool != nil && facts.Pool.Settings.Paused {
			return "disruption is paused"
		}
		if blocker := moves.Blocker(facts, u.Cause, nil); blocker != "" {
			return blocker
		}
	}
	for _, name := range u.Replacements {
		if fault := d.faultOf(u, d.Cluster.Node(informers.Key{Claim: name})); fault != "" {
			// An edit since may be what mends the pool, so it starts no pause.
			if pool, _ := lifecycle.Owner(u.nodes[0].NodeInput); u.template == "" || u.template == d.templateOf(pool) {
				d.halt(u.nodes, u.Cause, fault, afterFailure)
			}
			return fault
		}
	}
	return ""
}

// faultOf says why no pod should be moved to a replacement, which is nil if it has gone, or returns "".
func (d *Disruptor) faultOf(u *underway, replacement *scheduler.Node) string {
	switch {
	case replacement == nil || lifecycle.Deleting(replacement.NodeInput):
		return "a replacement did not come up"
	case !replacement.Claim.Is(v1.Initialized):
		return ""
	case !lifecycle.IsReady(replacement.Node) && (u.Phase == api.Draining || d.Clock.Since(u.Since) >= d.Options.InitializationTimeout):
		return "a replacement did not stay Ready"
	}
	if facts := d.State.Facts(replacement); facts != nil && u.Cause == api.Drifted {
		// It would be the next to go, and if each is so from the start, the rollout would never end.
		if drift := facts.Outdated(); drift != nil {
			return "a replacement is drifted itself: " + drift.Message
		}
	}
	return ""
}

// settle waits until no pod can still be on its way to the nodes, checks the move again, and buys.
func (d *Disruptor) settle(ctx context.Context, u *underway) (time.Time, error) {
	if due := u.tainted.Add(d.Options.SettleTime); d.Clock.Now().Before(due) {
		return due, nil
	}
	if u.planned != nil {
		return d.store(ctx, u, *u.planned)
	}
	if len(u.replacements) > 0 {
		return d.callOff(ctx, u, "Joiner restarted while it bought the replacements")
	}
	if unseen, err := d.unseenPod(ctx, u.staying); err != nil {
		return time.Time{}, err
	} else if unseen != "" {
		return d.callOff(ctx, u, unseen)
	}
	move, problem, err := d.buy(ctx, u)
	if err != nil {
		return time.Time{}, err
	}
	if d.noteCheck(u, problem); problem != "" {
		return d.callOff(ctx, u, problem)
	}
	if move.Phase, move.Since = api.Launching, d.Clock.Now(); len(move.Replacements) == 0 {
		move.Phase = api.Draining
	}
	u.planned = &move
	return d.store(ctx, u, move)
}

// unseenPod names a pod that is on one of the nodes and that the watch has yet to show, or returns "".
func (d *Disruptor) unseenPod(ctx context.Context, nodes []*scheduler.Node) (string, error) {
	for _, node := range nodes {
		live, err := d.Write.LivePods(ctx, node.Name)
		if err != nil {
			return "", err
		}
		current := d.Cluster.NodeNamed(node.Name)
		for _, pod := range live {
			known := current != nil && slices.ContainsFunc(current.Pods, func(p *scheduler.Pod) bool { return p.UID == pod.UID })
			if !known && !pod.IsDaemon() && !pod.Finished() {
				return fmt.Sprintf("the pod %s/%s has just come to %s", pod.Namespace, pod.Name, node.Name), nil
			}
		}
	}
	return "", nil
}

// store writes a move's next phase to its nodes.
func (d *Disruptor) store(ctx context.Context, u *underway, move api.Move) (time.Time, error) {
	for _, node := range u.staying {
		record := lifecycle.Edit{Annotations: map[string]string{api.AnnotationMove: api.Encode(move)}}
		if err := d.patch(ctx, node, lifecycle.Changes{Node: record}); err != nil {
			return time.Time{}, err
		}
	}
	return d.Clock.Now(), nil
}

// awaitReplacements needs no deadline of its own: the liveness rule removes one that does not come up.
func (d *Disruptor) awaitReplacements(ctx context.Context, u *underway) (time.Time, error) {
	for _, node := range u.staying {
		if facts := d.State.Facts(node); facts != nil {
			if lapsed := moves.Lapsed(facts, u.Cause); lapsed != "" {
				return d.callOff(ctx, u, lapsed)
			}
		}
	}
	for _, node := range u.replacements {
		if !node.Claim.Is(v1.Initialized) || !lifecycle.IsReady(node.Node) {
			return d.Clock.Now().Add(poll), nil
		}
	}
	move := u.Move
	move.Phase, move.Since = api.Draining, d.Clock.Now()
	return d.store(ctx, u, move)
}
