package scheduler

import (
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
)

// controllerID names the controller of a pod.
type controllerID struct{ namespace, kind, name string }

func (c controllerID) String() string { return c.namespace + "/" + c.kind + "/" + c.name }

// controller returns the zero value for a pod without one. A pod that was made from a Deployment's
// manifest counts with the ReplicaSet that it would join.
func (m *podMeta) controller() controllerID {
	if len(m.owners) == 0 {
		return controllerID{}
	}
	owner := m.owners[0]
	if hash, ok := m.labels[appsv1.DefaultDeploymentUniqueLabelKey]; ok && owner.Kind == "Deployment" {
		return controllerID{m.namespace, "ReplicaSet", owner.Name + "-" + hash}
	}
	return controllerID{m.namespace, owner.Kind, owner.Name}
}

// hasReplicas is false for controllers whose pods do not stand in for each other.
func (c controllerID) hasReplicas() bool {
	return !slices.Contains([]string{"", "Job", "CronJob", "Pod"}, c.kind)
}

// replicaCounts counts where the replicas of one controller are, running or planned.
type replicaCounts struct {
	total  int
	onNode map[*host]int
	inZone map[string]int
}

const (
	// singleNodeRisk outweighs any gain in evenness.
	singleNodeRisk = 8
	// zoneRisk is what sharing a zone counts for, where sharing a node counts for 1.
	zoneRisk = 0.25
)

// add counts more replicas on a node, or fewer. It returns the change in risk, which grows with the chance that two
// replicas share a node or a zone.
func (r *replicaCounts) add(h *host, zone string, delta int) float64 {
	if r == nil {
		return 0
	}
	before := r.onNode[h]
	r.onNode[h] = before + delta
	return r.risk(before+delta, 0) - r.risk(before, 0) + r.addToZone(zone, delta)
}

func (r *replicaCounts) addToZone(zone string, delta int) float64 {
	if r == nil {
		return 0
	}
	before := r.inZone[zone]
	r.inZone[zone] = before + delta
	return r.risk(0, before+delta) - r.risk(0, before)
}

// risk is what one node and one zone with so many replicas contribute.
func (r *replicaCounts) risk(onNode, inZone int) float64 {
	risk := (float64(onNode*(onNode-1)) + zoneRisk*float64(inZone*(inZone-1))) / float64(r.total*(r.total-1))
	if onNode == r.total {
		risk += singleNodeRisk
	}
	return risk
}

// riskOfMove is how the risk would change if one replica went from one node to another.
func (r *replicaCounts) riskOfMove(from, to *host) float64 {
	if r == nil {
		return 0
	}
	a, b, inA, inB, moved := r.onNode[from], r.onNode[to], 0, 0, 0
	if from.offer.Zone != to.offer.Zone {
		inA, inB, moved = r.inZone[from.offer.Zone], r.inZone[to.offer.Zone], 1
	}
	return r.risk(a-1, inA-moved) - r.risk(a, inA) + r.risk(b+1, inB+moved) - r.risk(b, inB)
}

// move counts a replica on another planned node, and returns the change in risk.
func (r *replicaCounts) move(from, to *host) float64 {
	return r.add(from, from.offer.Zone, -1) + r.add(to, to.offer.Zone, 1)
}

// countsByMeta finds a pod's replicaCounts. It has only controllers with several replicas, one of them on a planned node.
type countsByMeta map[*podMeta]*replicaCounts

func (h *host) zone() string {
	if h.group != nil {
		return h.offer.Zone
	}
	return h.view.labels[corev1.LabelTopologyZone]
}

// countReplicas counts the replicas of the controllers that have pods on planned nodes.
func (e *engine) countReplicas() countsByMeta {
	byMeta, byController := countsByMeta{}, map[controllerID]*replicaCounts{}
	var wanted labelBits
	count := func(meta *podMeta, h *host, delta int) {
		r, known := byMeta[meta]
		if !known {
			controller := meta.controller()
			if r = byController[controller]; r == nil && h.group != nil && controller.hasReplicas() {
				r = &replicaCounts{onNode: map[*host]int{}, inZone: map[string]int{}}
				byController[controller] = r
				wanted |= controller.bit()
			}
			byMeta[meta] = r
		}
		if r != nil {
			r.total += delta
			r.onNode[h] += delta
			r.inZone[h.zone()] += delta
		}
	}
	serves := func(h *host) bool { return h != nil && h.node.State != Leaving && h.node.State != Unavailable }
	existing := e.existing()
	for _, h := range slices.Concat(e.planned(), existing) {
		for _, p := range h.placed {
			count(p.meta, h, 1)
		}
	}
	if len(byController) == 0 {
		return countsByMeta{}
	}
	for _, h := range existing {
		for pods := range h.node.boundMatching(wanted) {
			if !pods.terminating && serves(h) {
				count(pods.meta, h, int(pods.count))
			}
		}
	}
	// A pod that is placed anew leaves its node.
	for _, p := range e.pending {
		if h := e.byName[p.NodeName]; p.host != nil && p.DeletionTimestamp == nil && serves(h) {
			count(p.meta, h, -1)
		}
	}
	for meta, r := range byMeta {
		if r == nil || r.total < 2 {
			delete(byMeta, meta)
		}
	}
	return byMeta
}

// count adds the pods of some planned nodes to their replicaCounts, or with -1 subtracts them.
func (sets countsByMeta) count(hosts []*host, delta int) {
	for _, h := range hosts {
		for _, p := range h.placed {
			sets[p.meta].add(h, h.offer.Zone, delta)
		}
	}
}
