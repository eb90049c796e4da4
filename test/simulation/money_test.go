package simulation

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"joiner.dev/joiner/api"
	v1 "joiner.dev/joiner/api/v1"
	"joiner.dev/joiner/cloud"
	"joiner.dev/joiner/cloud/sim"
)

// ledger is what the judge remembers of purchases.
type ledger struct {
	// bought has the launch of each machine that Joiner started, and held the claim that recorded it.
	bought map[string]api.Launch
	held   map[string]string
	// unserved are claims for which the cloud had no machine, and initialized the machines that came up.
	unserved, initialized map[string]bool
	// terminated are the machines that Joiner ended, and widened the claims that gained slots.
	terminated, widened map[string]bool
	// allowed has, for each claim, the loosest limits that its purchase can have rested on.
	allowed map[string]corev1.ResourceList
	// These are when each pool was last edited, had a node come up, lost one that had not, and
	// lost one for which it must back off.
	edited, succeeded, lastDud, failed map[api.Ref]time.Time
	// moved is when a move last began in each pool, and scaled when each workload was last scaled.
	moved  map[api.Ref]time.Time
	scaled map[string]time.Time
	// protected is when each claim was last seen with a pod that must not be disrupted.
	protected             map[string]time.Time
	podsCreated, setbacks int
}

func newLedger() ledger {
	return ledger{
		bought: map[string]api.Launch{}, held: map[string]string{}, unserved: map[string]bool{}, initialized: map[string]bool{},
		terminated: map[string]bool{}, widened: map[string]bool{}, lastDud: map[api.Ref]time.Time{},
		moved: map[api.Ref]time.Time{}, scaled: map[string]time.Time{}, protected: map[string]time.Time{},
		allowed: map[string]corev1.ResourceList{}, edited: map[api.Ref]time.Time{}, succeeded: map[api.Ref]time.Time{}, failed: map[api.Ref]time.Time{},
	}
}

func (j *judge) checkClaim(author string, old, claim *v1.NodeClaim) {
	if old != nil && claim != nil && old.Annotations[api.AnnotationSlots] != claim.Annotations[api.AnnotationSlots] {
		j.ledger.widened[claim.Name] = true
	}
	switch {
	case old == nil:
		j.checkPurchase(author, claim)
	case claim == nil:
		machine, known := j.fleet.Instance(old.Status.ProviderID)
		j.require(!known || !machine.Live(time.Now()), "machine ends first", "the claim %s has gone while its machine runs", old.Name)
	case old.DeletionTimestamp == nil && claim.DeletionTimestamp != nil:
		if isJoiner(author) {
			j.ledger.setbacks++
			j.checkRemoval(author, claim)
		} else {
			j.noteLoss(nodeOf(j.nodes.now, claim.Status.ProviderID))
		}
	case old.Status.ProviderID != claim.Status.ProviderID:
		id := claim.Status.ProviderID
		j.require(old.Status.ProviderID == "", "one machine per claim", "%s had %s and now has %s", claim.Name, old.Status.ProviderID, id)
		machine, _ := j.fleet.Instance(id)
		j.require(j.ledger.held[id] == "" || !machine.Live(time.Now()), "one claim per machine", "%s is given to %s and to %s", id, j.ledger.held[id], claim.Name)
		j.ledger.held[id] = claim.Name
	case !old.Is(v1.Initialized) && claim.Is(v1.Initialized):
		j.ledger.initialized[claim.Status.ProviderID], j.ledger.succeeded[ownerOf(claim)] = true, time.Now()
	}
}

// checkPurchase judges a new claim.
func (j *judge) checkPurchase(replica string, claim *v1.NodeClaim) {
	if claim.Annotations[api.AnnotationAdopted] != "" {
		j.total.count("adoptions")
		return
	}
	ref := ownerOf(claim)
	j.ledger.allowed[claim.Name] = j.loosestLimits(replica, ref)
	failed := j.ledger.failed[ref]
	spared := j.ledger.edited[ref].After(failed) || j.ledger.succeeded[ref].After(failed) || !j.undisturbed(sight, failed)
	j.require(spared || time.Since(failed) >= j.rules.BackoffBase || failed.Equal(time.Now()), "back-off",
		"%s is bought %s after a machine of its pool failed to join", claim.Name, time.Since(failed))
	if claim.Annotations[api.AnnotationMove] == "" {
		for key := range slotsOf(claim) {
			j.checkDemand(replica, claim, key)
		}
	}
}

func (j *judge) loosestLimits(replica string, ref api.Ref) corev1.ResourceList {
	var loosest corev1.ResourceList
	j.somePool(replica, ref, func(pool *api.Pool) bool {
		if loosest == nil {
			loosest = pool.Limits.DeepCopy()
		}
		for name, limit := range loosest {
			if other, limited := pool.Limits[name]; !limited {
				delete(loosest, name)
			} else if other.Cmp(limit) > 0 {
				loosest[name] = other
			}
		}
		if len(loosest) == 0 {
			loosest = nil
		}
		return loosest == nil
	})
	return loosest
}

// checkDemand fails if more nodes are on their way for a kind of pod than there are such pods. Pods that
// are tied to a zone are left out, as a node on its way may be in the wrong one by now.
func (j *judge) checkDemand(replica string, claim *v1.NodeClaim, key string) {
	coming := count(j.claims.now, func(other *v1.NodeClaim) bool {
		return other.DeletionTimestamp == nil && !other.Is(v1.Initialized) && other.Annotations[api.AnnotationMove] == "" && slotsOf(other)[key] > 0 &&
			(other.Name == claim.Name || j.stillComing(other))
	})
	if coming < 2 {
		return
	}
	enough := some(mayHaveSeen(j, replica, j.pods), func(pods map[string]*corev1.Pod) bool {
		wanting := 0
		for _, pod := range pods {
			if node := j.nodes.now[pod.Spec.NodeName]; isDaemon(pod) || j.slotKey(pod) != key {
				continue
			} else if zonal(pod) {
				return true
			} else if node == nil || node.DeletionTimestamp != nil || hasTaint(node, api.TaintDisrupted) || j.claimDeleted(node) {
				wanting++
			}
		}
		return wanting >= coming
	})
	j.require(enough, "bought twice", "with %s, %d nodes are on their way for fewer pods", claim.Name, coming)
}

func (j *judge) claimDeleted(node *corev1.Node) bool {
	claim := j.claimOf(node.Spec.ProviderID)
	return claim != nil && claim.DeletionTimestamp != nil
}

// stillComing is false for a claim whose Node is being deleted, or was, and for one whose room has
// since been promised to other pods too.
func (j *judge) stillComing(claim *v1.NodeClaim) bool {
	if j.ledger.widened[claim.Name] {
		return false
	}
	node := nodeOf(j.nodes.now, claim.Status.ProviderID)
	return node == nil && !claim.Is(v1.Registered) || node != nil && node.DeletionTimestamp == nil
}

func (j *judge) slotKey(pod *corev1.Pod) string { return j.parser.Pod(pod.DeepCopy()).SlotKey() }

func zonal(pod *corev1.Pod) bool {
	return len(pod.Spec.Volumes) > 0 || slices.ContainsFunc(pod.Spec.TopologySpreadConstraints, func(c corev1.TopologySpreadConstraint) bool {
		return c.TopologyKey == corev1.LabelTopologyZone
	})
}

// checkLaunch judges a call that the cloud has just served.
func (j *judge) checkLaunch(replica string, launch api.Launch, outcome cloud.Outcome) {
	j.mutex.Lock()
	defer j.mutex.Unlock()
	j.checkLeads(replica)
	for _, name := range launch.Claims {
		j.ledger.unserved[name] = j.ledger.unserved[name] || len(outcome.Machines) < len(launch.Claims)
	}
	if len(outcome.Machines) == 0 || j.ledger.bought[outcome.Machines[0].ProviderID].ID != "" {
		return
	}
	for _, machine := range outcome.Machines {
		j.total.count("machines")
		j.events.add("cloud: starts " + lastSegment(machine.ProviderID))
		j.ledger.bought[machine.ProviderID] = launch
	}
	for _, name := range launch.Claims {
		var stored api.Launch
		if claim := j.claims.now[name]; claim != nil {
			stored, _ = api.Stored[api.Launch](claim.Annotations, api.AnnotationLaunch)
		}
		j.require(stored.ID == launch.ID, "intent first", "machines are launched for %s, which does not record the call", name)
	}
	j.require(len(j.ledger.bought) <= j.ledger.podsCreated+j.ledger.setbacks, "bounded launches",
		"%d machines for %d pods and %d moved or displaced pods and lost claims", len(j.ledger.bought), j.ledger.podsCreated, j.ledger.setbacks)
	j.checkLimits(outcome.Machines[0].Pool)
}

// checkLimits adds up the running machines that Joiner bought. They must fit the limits that one of their claims was bought under.
func (j *judge) checkLimits(ref api.Ref) {
	machines := slices.DeleteFunc(j.fleet.Instances(), func(m sim.Instance) bool { return j.ledger.bought[m.ProviderID].ID == "" })
	limit := j.rules.Planner.MaxNodes
	j.require(limit == 0 || len(machines) <= limit, "limits", "%d machines run under a cap of %d", len(machines), limit)
	used := map[corev1.ResourceName]int64{}
	var claims []string
	for _, machine := range machines {
		if machine.Pool == ref {
			used[api.ResourceNodes]++
			used[corev1.ResourceCPU] += machine.Type.Capacity.Cpu().Value()
			claims = append(claims, j.ledger.bought[machine.ProviderID].Claims...)
		}
	}
	// The latest purchase counted all the others.
	var latest time.Time
	for _, name := range claims {
		if claim := j.claims.now[name]; claim != nil && claim.CreationTimestamp.After(latest) {
			latest = claim.CreationTimestamp.Time
		}
	}
	for resource, sum := range used {
		j.require(slices.ContainsFunc(claims, func(name string) bool {
			limit, limited := j.ledger.allowed[name][resource]
			claim := j.claims.now[name]
			return claim != nil && claim.CreationTimestamp.Time.Equal(latest) && (!limited || sum <= limit.Value())
		}), "limits", "the machines of %s have %d %s", ref, sum, resource)
	}
}

// checkTermination judges a call that is about to end a machine.
func (j *judge) checkTermination(replica, providerID string) {
	j.mutex.Lock()
	defer j.mutex.Unlock()
	j.checkLeads(replica)
	machine, known := j.fleet.Instance(providerID)
	if !known || !machine.Live(time.Now()) {
		return
	}
	j.ledger.terminated[providerID] = true
	j.events.add("cloud: is asked to end " + machine.ID)
	claim, node := j.claimOf(providerID), nodeOf(j.nodes.now, providerID)
	j.require(machine.LaunchID != foreignNode, "foreign node", "its machine is terminated")
	j.require(claim == nil || claim.DeletionTimestamp != nil, "deletion first", "%s is terminated under a claim that is not deleted", machine.ID)
	if node == nil || !slices.Contains(node.Finalizers, api.Finalizer) && node.DeletionTimestamp != nil || j.pressed(node, 0) {
		return
	}
	for _, pod := range j.pods.now {
		j.require(pod.Spec.NodeName != node.Name || !works(pod) || pod.Status.Phase != corev1.PodRunning, "drain first",
			"%s is terminated under the pod %s", machine.ID, pod.Name)
	}
}

// pressed reports whether a node's machine is lost anyway, or its terminationGracePeriod ends within some time.
func (j *judge) pressed(node *corev1.Node, within time.Duration) bool {
	if machine, _ := j.fleet.Instance(node.Spec.ProviderID); !machine.EndsAt.IsZero() && time.Until(machine.EndsAt) <= within+time.Second {
		return true
	}
	if node.DeletionTimestamp == nil {
		return false
	}
	deleted, grace := node.DeletionTimestamp.Time, (*time.Duration)(nil)
	if claim := j.claimOf(node.Spec.ProviderID); claim != nil {
		if grace, _ = api.ParseDuration(claim.Spec.TerminationGracePeriod); claim.DeletionTimestamp.Before(node.DeletionTimestamp) {
			deleted = claim.DeletionTimestamp.Time
		}
	} else if ref := ownerOf(node); j.settings[ref.Kind].now[ref.Name] != nil {
		grace = j.settings[ref.Kind].now[ref.Name].TerminationGrace
	}
	return grace != nil && time.Until(deleted.Add(*grace)) <= within
}
