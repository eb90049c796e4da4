package simulation

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"joiner.dev/joiner/api"
	v1 "joiner.dev/joiner/api/v1"
	"joiner.dev/joiner/sandbox"
)

const (
	// quiet is how long Joiner must write nothing to be at rest. It is longer than any of its waits.
	quiet = 150 * time.Second
	// patience is how long the cluster may take to come to rest.
	patience = 30 * time.Minute
)

// checkDeadlines fails if Joiner is late although nothing has been in its way.
func (j *judge) checkDeadlines() {
	j.mutex.Lock()
	defer j.mutex.Unlock()
	const slack = 5 * time.Second
	starting := false
	for _, claim := range j.claims.now {
		if claim.DeletionTimestamp != nil {
			continue
		}
		node, born := nodeOf(j.nodes.now, claim.Status.ProviderID), claim.CreationTimestamp.Time
		starting = starting || node == nil || hasTaint(node, api.TaintNotReady) || !claim.Is(v1.Initialized)
		if !j.undisturbed(sight, born) {
			continue
		}
		j.require(node != nil || time.Since(born) < j.rules.LivenessTimeout+slack, "liveness", "%s has had no Node for %s", claim.Name, time.Since(born))
		j.require(claim.Is(v1.Initialized) || time.Since(born) < j.rules.InitializationTimeout+slack, "liveness", "%s has not come up", claim.Name)
		if node != nil && j.holder != "" {
			j.checkOverdue(node, claim)
		}
	}
	j.checkReleased()
	if starting || j.limited() {
		return
	}
	for _, pod := range j.pods.now {
		if pod.Spec.NodeName == "" && works(pod) && pod.Labels["app"] != tooBig && j.undisturbed(supply, pod.CreationTimestamp.Add(-2*j.rules.InitializationTimeout)) {
			j.require(time.Since(pod.CreationTimestamp.Time) < 90*time.Second, "prompt launch", "%s waits, and no node is on its way", pod.Name)
		}
	}
}

// checkOverdue fails if nothing has stood in the way of a node that is past its deadline, and no move has come of it.
func (j *judge) checkOverdue(node *corev1.Node, claim *v1.NodeClaim) {
	ref, long := ownerOf(claim), j.rules.ExpiryDeadline
	leaving := count(j.nodes.now, func(other *corev1.Node) bool { return ownerOf(other) == ref && hasTaint(other, api.TaintDisrupted) })
	protected := count(j.pods.now, func(pod *corev1.Pod) bool { return pod.Spec.NodeName == node.Name && isProtected(pod) })
	if protected > 0 {
		j.ledger.protected[claim.Name] = time.Now()
	}
	if leaving > 0 || j.limited() || !j.undisturbed(supply, j.began) || time.Since(j.ledger.edited[ref]) < long ||
		time.Since(j.ledger.protected[claim.Name]) < tick+2*j.rules.DisruptionInterval {
		return
	}
	j.require(!j.expired(j.holder, node, claim, 2*long) || time.Since(j.ledger.moved[ref]) < 2*j.rules.BackoffMax, "expiry",
		"%s is still there long past its deadline", claim.Name)
}

// limited reports whether there has been a limit or a cap within the last plan's interval.
func (j *judge) limited() bool {
	for _, pools := range j.settings {
		if count(pools.now, func(p *api.Pool) bool { return len(p.Limits) > 0 || time.Since(j.ledger.edited[p.Ref]) < tick }) > 0 {
			return true
		}
	}
	return j.rules.Planner.MaxNodes > 0
}

// comeToRest ends the faults, takes away what rightly keeps pods waiting or nodes turning over, and waits.
func (w *world) comeToRest() bool {
	w.events.add("-- the faults are over")
	w.eachReplica(func(r *replica) { r.crashAt(0, false) })
	for _, p := range w.pools {
		if p.maxNodes > 0 || p.maxCPU > 0 || p.expireAfter >= 0 || p.budget == "0" {
			w.editPool(p, func(p *pool) { p.maxNodes, p.maxCPU, p.expireAfter, p.budget = 0, 0, -1, "2" })
		}
	}
	if w.options.Planner.MaxNodes > 0 {
		w.judging(func() { w.rules.Planner.MaxNodes = 0 })
		w.leader().crash()
	}
	return w.await(func() (check, problem string) {
		w.releaseProtectedPods()
		w.judging(func() { check, problem = w.unrest() })
		return check, problem
	})
}

// await fails the check that unrest still names when patience has run out.
func (w *world) await(unrest func() (check, problem string)) bool {
	for deadline := time.Now().Add(patience); w.pass(tick); {
		check, problem := unrest()
		if problem == "" {
			return true
		}
		w.judging(func() { w.require(time.Now().Before(deadline), check, "%s", problem) })
	}
	return false
}

// releaseProtectedPods is the operator who lets a pod go that holds up a node's deletion.
func (w *world) releaseProtectedPods() {
	for _, node := range w.Nodes() {
		for _, pod := range sandbox.PodsOn(w.Cluster, node.Name) {
			if node.DeletionTimestamp != nil && isProtected(pod) {
				_ = sandbox.Edit(w.Cluster, pod.Namespace, pod.Name, func(pod *corev1.Pod) { pod.Annotations = nil })
			}
		}
	}
}

// unrest names what is not yet as it must be at rest.
func (j *judge) unrest() (check, problem string) {
	for _, machine := range j.fleet.Instances() {
		if machine.LaunchID != foreignNode && machine.LaunchID != strayNode && j.claimOf(machine.ProviderID) == nil {
			return "no leak", machine.ID + " has no claim"
		}
	}
	for id := range j.ledger.bought {
		if j.ledger.held[id] == "" && j.ledger.terminated[id] {
			return "bought twice", id + " never had a claim"
		}
	}
	for _, claim := range j.claims.now {
		machine, known := j.fleet.Instance(claim.Status.ProviderID)
		if !known || !machine.Live(time.Now()) || claim.DeletionTimestamp != nil || nodeOf(j.nodes.now, machine.ProviderID) == nil {
			return "no leftovers", "the claim " + claim.Name + " is left: " + describe(claim)
		}
		for _, key := range []string{api.AnnotationMove, api.AnnotationSlots, api.AnnotationLaunch} {
			if _, left := claim.Annotations[key]; left {
				return "no leftovers", claim.Name + " still has " + key
			}
		}
	}
	for _, node := range j.nodes.now {
		if check, problem := j.nodeUnrest(node); problem != "" {
			return check, node.Name + " " + problem
		}
	}
	for _, pod := range j.pods.now {
		if isReleased(pod) {
			return "no released pod is left", pod.Name + " is released"
		}
		if works(pod) && pod.Labels["app"] != tooBig && pod.Status.Phase != corev1.PodRunning {
			return "every pod runs", pod.Name + " does not run"
		}
	}
	if time.Since(j.lastWriteAt) < quiet {
		return "comes to rest", fmt.Sprintf("Joiner still writes: %s %s %s", j.lastWrite.Verb, j.lastWrite.Resource, j.lastWrite.Name)
	}
	return "", ""
}

func (j *judge) nodeUnrest(node *corev1.Node) (check, problem string) {
	if node.Name == foreignNode {
		return "", ""
	}
	ref := ownerOf(node)
	pool := j.settings[ref.Kind].now[ref.Name]
	_, stamped := node.Annotations[api.AnnotationEmptySince]
	there := func(pod *corev1.Pod) bool { return pod.Spec.NodeName == node.Name && works(pod) }
	empty := count(j.pods.now, there) == 0
	protected := count(j.pods.now, func(pod *corev1.Pod) bool { return there(pod) && isProtected(pod) }) > 0
	switch {
	case !slices.Contains(node.Finalizers, api.Finalizer):
		return "finalizer", "lacks the finalizer"
	case node.Name == strayNode:
		return "", ""
	case node.DeletionTimestamp != nil || j.claimOf(node.Spec.ProviderID) == nil || pool == nil || node.Annotations[api.AnnotationMove] != "" ||
		node.Spec.Unschedulable || slices.ContainsFunc(ownTaints, func(key string) bool { return key != api.TaintAvoided && hasTaint(node, key) }):
		return "no leftovers", "is left: " + describe(node)
	case stamped && !empty, empty && pool.EmptyAfter != nil:
		return "emptiness", fmt.Sprintf("is left, empty: %t, stamped: %t", empty, stamped)
	case node.Labels[labelRevision] != pool.Labels[labelRevision] && !protected && j.ledger.bought[node.Spec.ProviderID].ID != "":
		return "drift", "was built from an old template"
	}
	return "", ""
}

// tearDown deletes the workloads, and then whatever has no TTL to end it. Only the foreign node may stay.
func (w *world) tearDown() {
	w.events.add("-- the workloads are deleted")
	for _, a := range w.apps {
		w.Remove(a.object())
	}
	w.pass(2 * tick)
	w.judging(func() {
		w.require(count(w.pods.now, func(pod *corev1.Pod) bool { return isReleased(pod) && works(pod) }) == 0, "no released pod is left", "one outlives its Deployment")
	})
	w.scribbleOnStamps()
	emptied := w.await(func() (check, problem string) {
		w.judging(func() {
			for _, node := range w.nodes.now {
				if ref := ownerOf(node); ref.Name != "" && w.settings[ref.Kind].now[ref.Name].EmptyAfter != nil {
					check, problem = "emptiness", node.Name+" stays although it is empty"
				}
			}
		})
		return check, problem
	})
	if !emptied {
		return
	}
	w.events.add("-- the pools are deleted")
	for _, p := range w.pools {
		w.Remove(p.object())
	}
	if w.stray {
		w.Remove(w.Node(strayNode))
	}
	foreign := 0
	if w.foreign {
		foreign = 1
	}
	w.await(func() (check, problem string) {
		if machines, claims, nodes := len(w.Cloud.Instances()), len(w.Claims()), len(w.Nodes()); machines != foreign || nodes != foreign || claims > 0 {
			problem = fmt.Sprintf("%d machines, %d claims and %d Nodes are left", machines, claims, nodes)
		}
		return "no leak", problem
	})
}
