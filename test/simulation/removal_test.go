package simulation

import (
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"joiner.dev/joiner/api"
	v1 "joiner.dev/joiner/api/v1"
)

var ownTaints = []string{api.TaintNotReady, api.TaintUnregistered, api.TaintDisrupted, api.TaintQueued, api.TaintAvoided}

func (j *judge) checkNode(author string, old, node *corev1.Node) {
	if old == nil && j.ledger.bought[node.Spec.ProviderID].ID != "" {
		j.require(hasTaint(node, api.TaintNotReady), "held until bound", "%s registers without the not-ready taint", node.Name)
	}
	if !isJoiner(author) {
		// Joiner buys for a deleted node's pods at once, even while the API server refuses to delete its claim.
		if old != nil && old.DeletionTimestamp == nil && node != nil && node.DeletionTimestamp != nil {
			j.noteLoss(node)
		}
		return
	}
	j.require(old.Name != foreignNode, "foreign node", "Joiner writes to it")
	machine, _ := j.fleet.Instance(old.Spec.ProviderID)
	if old.DeletionTimestamp == nil && (node == nil || node.DeletionTimestamp != nil) && machine.Live(time.Now()) {
		j.require(slices.Contains(old.Finalizers, api.Finalizer), "finalizer", "Joiner deletes %s before it has the finalizer", old.Name)
	}
	if node == nil {
		j.require(!machine.Live(time.Now()), "machine ends first", "the Node %s has gone while its machine runs", old.Name)
		return
	}
	for _, taint := range old.Spec.Taints {
		j.require(slices.Contains(ownTaints, taint.Key) || hasTaint(node, taint.Key), "others' taints", "Joiner takes %s off %s", taint.Key, node.Name)
	}
	j.require(!slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool {
		return api.Steers(t.Key) && t.Effect != corev1.TaintEffectPreferNoSchedule
	}), "soft taint", "%s takes no pods while it waits for its turn", node.Name)
	j.require(hasTaint(old, startupTaint) || !hasTaint(node, startupTaint), "others' taints", "Joiner puts the startup taint back on %s", node.Name)
	if hasTaint(old, api.TaintNotReady) && !hasTaint(node, api.TaintNotReady) {
		j.checkOpening(author, node)
	}
	if stamp := node.Annotations[api.AnnotationEmptySince]; stamp != "" && stamp != old.Annotations[api.AnnotationEmptySince] {
		j.require(isReady(node), "emptiness", "%s is stamped as empty while it is not Ready", node.Name)
		j.require(j.seemsEmpty(author, node), "emptiness", "%s is stamped as empty while pods run there", node.Name)
	}
	if move, moving := moveOf(node); moving && old.Annotations[api.AnnotationMove] == "" {
		j.noteLoss(node)
		j.ledger.moved[ownerOf(node)] = time.Now()
		j.total.count("moves: " + string(move.Cause))
		j.checkCause(author, node, move.Cause)
		j.checkBudget(author, node, move.Cause)
	}
}

// noteLoss allows for what a leaving node may cost, before any of its pods goes: a machine for each, or one in its place.
func (j *judge) noteLoss(node *corev1.Node) {
	j.ledger.setbacks += max(1, count(j.pods.now, func(pod *corev1.Pod) bool { return node != nil && pod.Spec.NodeName == node.Name && works(pod) }))
}

func (j *judge) seemsEmpty(replica string, node *corev1.Node) bool {
	return some(mayHaveSeen(j, replica, j.pods), func(pods map[string]*corev1.Pod) bool {
		return count(pods, func(pod *corev1.Pod) bool { return pod.Spec.NodeName == node.Name && works(pod) }) == 0
	})
}

// checkCause judges why a move begins.
func (j *judge) checkCause(replica string, node *corev1.Node, cause api.Cause) {
	ref, claim := ownerOf(node), j.claimOf(node.Spec.ProviderID)
	switch cause {
	case api.Empty:
		since, stamped := api.StoredTime(node.Annotations, api.AnnotationEmptySince)
		if !stamped {
			since = time.Now()
		}
		// The stamp may change between the decision and the taint, and the move is then called off.
		wasDue := some(mayHaveSeen(j, replica, j.nodes), func(nodes map[string]*corev1.Node) bool {
			if earlier := nodes[node.Name]; earlier != nil {
				if at, ok := api.StoredTime(earlier.Annotations, api.AnnotationEmptySince); ok {
					since = at
				}
			}
			return j.somePool(replica, ref, func(p *api.Pool) bool { return p.EmptyAfter != nil && time.Since(since) >= *p.EmptyAfter })
		})
		j.require(wasDue, "emptiness", "%s goes as empty after %s, before its pool lets it", node.Name, time.Since(since))
	case api.Expired:
		j.require(j.expired(replica, node, claim, 0), "expiry", "%s goes as expired before its time", node.Name)
	case api.Unhealthy:
		j.require(j.rules.Repair, "reason to go", "%s goes as unhealthy although repair is off", node.Name)
	case api.Underutilized:
		j.require(j.somePool(replica, ref, consolidates), "reason to go", "%s is consolidated although its pool does not allow that", node.Name)
	}
}

func consolidates(p *api.Pool) bool {
	return p.ConsolidateAfter != nil && p.Policy != v1.WhenEmpty
}

// expired reports whether a node's TTL ended at least some time ago.
func (j *judge) expired(replica string, node *corev1.Node, claim *v1.NodeClaim, ago time.Duration) bool {
	born := node.CreationTimestamp.Time
	if claim != nil && claim.CreationTimestamp.Time.Before(born) {
		born = claim.CreationTimestamp.Time
	}
	return j.somePool(replica, ownerOf(node), func(p *api.Pool) bool {
		ttl := p.ExpireAfter
		if claim != nil && p.Kind == api.KindNodePool {
			ttl, _ = api.ParseDuration(claim.Spec.ExpireAfter)
		}
		return ttl != nil && time.Since(born) >= *ttl+ago
	})
}

// checkBudget counts the nodes that are in a move. A percentage is of the largest pool that the replica may have seen.
func (j *judge) checkBudget(replica string, node *corev1.Node, cause api.Cause) {
	ref := ownerOf(node)
	leaving := count(j.nodes.now, func(other *corev1.Node) bool { _, moving := moveOf(other); return moving && ownerOf(other) == ref })
	if cause == api.Expired && leaving == 1 && j.expired(replica, node, j.claimOf(node.Spec.ProviderID), j.rules.ExpiryDeadline) {
		return
	}
	size := 0
	for claims := range mayHaveSeen(j, replica, j.claims) {
		size = max(size, count(claims, func(claim *v1.NodeClaim) bool { return ownerOf(claim) == ref }))
	}
	size += count(j.nodes.now, func(other *corev1.Node) bool { return ownerOf(other) == ref && j.claimOf(other.Spec.ProviderID) == nil })
	j.require(j.somePool(replica, ref, func(p *api.Pool) bool {
		return !slices.ContainsFunc(p.Budgets, func(budget v1.Budget) bool {
			number, percent := strings.CutSuffix(budget.Nodes, "%")
			allowed, _ := strconv.Atoi(number)
			if percent {
				allowed = (allowed*size + 99) / 100
			}
			return leaving > allowed && (len(budget.Reasons) == 0 || slices.Contains(budget.Reasons, cause.BudgetReason()))
		})
	}), "budget", "with %s, %d of the %d nodes of %s are in a move", node.Name, leaving, size, ref)
}

// checkRemoval fails unless Joiner has one of the documented reasons to delete a claim.
func (j *judge) checkRemoval(replica string, claim *v1.NodeClaim) {
	reason := j.reasonToGo(replica, claim)
	j.total.count("removals: " + reason)
	j.require(reason != "", "reason to go", "Joiner deletes %s, %s old", claim.Name, time.Since(claim.CreationTimestamp.Time))
	if ref := ownerOf(claim); !claim.Is(v1.Initialized) && reason != "never came up" {
		j.ledger.lastDud[ref] = time.Now()
	} else if reason == "never came up" {
		born := claim.CreationTimestamp.Time
		// Claims that were on their way at the last failure count as part of it.
		if born.After(j.ledger.lastDud[ref]) && born.After(j.ledger.succeeded[ref]) && born.After(j.ledger.edited[ref]) && j.undisturbed(sight, born) {
			j.ledger.failed[ref] = time.Now()
		}
		j.ledger.lastDud[ref] = time.Now()
	}
}

func (j *judge) reasonToGo(replica string, claim *v1.NodeClaim) string {
	id, ref, age := claim.Status.ProviderID, ownerOf(claim), time.Since(claim.CreationTimestamp.Time)
	machine, _ := j.fleet.Instance(id)
	node, pool := nodeOf(j.nodes.now, id), j.settings[ref.Kind].now[ref.Name]
	move, moving := moveOf(node)
	switch {
	case pool == nil || pool.UID != claim.OwnerReferences[0].UID:
		return "pool deleted"
	case id == "" && (j.ledger.unserved[claim.Name] || age >= j.rules.LivenessTimeout || claim.Annotations[api.AnnotationAdopted] != ""):
		return "no machine to be had"
	case id != "" && !machine.EndsAt.IsZero():
		return "machine lost"
	case node != nil && node.DeletionTimestamp != nil, node == nil && j.everRegistered(id):
		return "Node deleted"
	case moving && move.Phase == api.Draining:
		j.checkProtection(node, claim, move.Cause)
		return "move"
	case claim.Annotations[api.AnnotationMove] != "" && (node == nil || j.seemsEmpty(replica, node)):
		return "move called off"
	case id != "" && !j.ledger.initialized[id] && time.Since(machine.LaunchedAt) >= j.rules.LivenessTimeout/5-time.Second && j.outdated(replica, claim):
		return "outdated before it came up"
	case node == nil && id != "" && time.Since(machine.LaunchedAt) >= j.rules.LivenessTimeout,
		node != nil && !j.ledger.initialized[id] && !isReady(node) && time.Since(machine.LaunchedAt) >= j.rules.InitializationTimeout,
		node != nil && !j.ledger.initialized[id] && hasTaint(node, startupTaint) && time.Since(machine.LaunchedAt) >= j.rules.InitializationTimeout:
		return "never came up"
	}
	return ""
}

func (j *judge) everRegistered(providerID string) bool {
	return slices.ContainsFunc(j.nodes.edits, func(r revision[*corev1.Node]) bool { return r.old != nil && r.old.Spec.ProviderID == providerID })
}

// outdated reports whether the claim's pool has had its template edited since.
func (j *judge) outdated(replica string, claim *v1.NodeClaim) bool {
	return j.somePool(replica, ownerOf(claim), func(p *api.Pool) bool {
		return p.TemplateHash().Differs(api.ParseHash(claim.Annotations[api.AnnotationTemplateHash]))
	})
}

// checkProtection fails if a move deletes a node under a protected pod, which only a terminationGracePeriod allows.
func (j *judge) checkProtection(node *corev1.Node, claim *v1.NodeClaim, cause api.Cause) {
	if claim.Spec.TerminationGracePeriod != "" && cause != api.Empty && cause != api.Underutilized {
		return
	}
	for _, pod := range j.pods.now {
		j.require(pod.Spec.NodeName != node.Name || !works(pod) || !isProtected(pod), "protection", "%s is removed under %s", node.Name, pod.Name)
	}
}
