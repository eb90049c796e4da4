package scheduler

import (
	"cmp"
	"maps"
	"slices"
)

// engine is a model of the cluster in which placements can be tried and undone.
type engine struct {
	snapshot *Snapshot
	options  Options
	topology *topology
	storage  *storageIndex
	shared   sharedVolumes
	daemons  []*daemon
	// devices is nil unless a pod may need some allocated.
	devices *deviceSets
	// hasGangTopology is set if a pod must be in the same domain as its gang.
	hasGangTopology bool

	// pending is sorted by priority and then by age. rejected has the pods that no node can take, whatever is bought.
	pending     []*pendingPod
	rejected    []Refusal
	classes     []*podClass
	constraints []*nodeConstraint

	// catalogs is sorted by falling weight.
	catalogs   []*poolCatalog
	variants   []*labelVariant
	groups     []*offerGroup
	totalUsage clusterUsage
	coverage   *coverage

	// hosts are the snapshot's nodes and then the planned ones, which start at firstPlanned.
	hosts        []*host
	firstPlanned int
	byName       map[string]*host
	bySlot       map[slotKey][]*host
	undoLog      []undoStep
}

// newEngine builds the model for placing some pods. With planning it has the nodes as they will be, and what the pools
// can buy. Without, it has only the Node objects as kube-scheduler sees them.
func newEngine(snapshot *Snapshot, pods []*Pod, options Options, planning bool) *engine {
	e := &engine{
		snapshot: snapshot, options: options,
		topology: newTopology(snapshot, planning), storage: &storageIndex{Snapshot: snapshot},
		byName: make(map[string]*host, len(snapshot.Nodes)), bySlot: map[slotKey][]*host{},
	}
	nodes := slices.Clone(snapshot.Nodes)
	slices.SortFunc(nodes, compareNodes)
	e.addPending(pods)
	e.registerExistingAntiAffinity(nodes)
	if planning {
		e.buildCatalogs()
		e.sumUsage()
	}
	e.resolveClaims()
	e.findSharedVolumes()
	e.classify()
	e.groupOffers()
	e.hosts = make([]*host, 0, len(nodes)+1)
	for _, node := range nodes {
		if planning || node.Node != nil {
			e.addExisting(node)
		}
	}
	e.firstPlanned = len(e.hosts)
	e.addPoolDomains()
	return e
}

// addPending adds each pod to pending, or to rejected. It skips DaemonSet, static and finished pods.
func (e *engine) addPending(pods []*Pod) {
	pods = slices.DeleteFunc(slices.Clone(pods), func(p *Pod) bool { return p.IsDaemon() || p.IsStatic() || p.Finished() })
	slices.SortFunc(pods, func(a, b *Pod) int {
		if a.Priority != b.Priority {
			return cmp.Compare(b.Priority, a.Priority)
		}
		return compareAge(a, b)
	})
	pending := make([]pendingPod, len(pods))
	e.pending = make([]*pendingPod, 0, len(pods))
	for i, pod := range pods {
		p := &pending[i]
		p.Pod = pod
		if code, reason := e.precheck(p); reason != "" {
			e.rejected = append(e.rejected, Refusal{Pod: pod, Code: code, reason: reason})
		} else {
			e.pending = append(e.pending, p)
		}
	}
}

// precheck resolves a pod's volumes, and says why no node can take it, if so.
func (e *engine) precheck(p *pendingPod) (code Code, reason string) {
	switch {
	case p.gated:
		return Gated, "it has a scheduling gate"
	case p.Shape.problem != "":
		return Invalid, p.Shape.problem
	case len(p.Claims) > 0:
		p.volumes, reason = e.storage.resolve(p.Pod)
	}
	// A claim is half bound for a moment while kube-scheduler binds it for the node that it has chosen.
	if reason != "" && e.nominatedToOpenNode(p.Pod) {
		return "", ""
	}
	return VolumeUnavailable, reason
}

func (e *engine) nominatedToOpenNode(pod *Pod) bool {
	return pod.NodeName == "" && pod.NominatedNodeName != "" && slices.ContainsFunc(e.snapshot.Nodes, func(n *Node) bool {
		return n.Name == pod.NominatedNodeName && n.State == Running
	})
}

// registerExistingAntiAffinity registers the anti-affinity with which DaemonSets and bound pods may keep a pending pod away.
func (e *engine) registerExistingAntiAffinity(nodes []*Node) {
	t := e.topology
	e.daemons = findDaemons(e.snapshot.DaemonSets, nodes, t.planning)
	var shapes []*Shape
	for _, d := range e.daemons {
		shapes = append(shapes, d.pod.Shape)
	}
	t.pending = anyPod
	for _, p := range e.pending {
		t.pending |= p.meta.bits
		t.addToFamilies(p.Shape)
	}
	seen := map[*Shape]bool{}
	for _, node := range nodes {
		for _, pods := range node.antiAffinityAgainst(t.pending) {
			if !seen[pods.shape] {
				seen[pods.shape], shapes = true, append(shapes, pods.shape)
			}
		}
	}
	for _, shape := range shapes {
		t.addToFamilies(shape)
	}
	for _, shape := range shapes {
		t.registerAntiAffinity(shape)
	}
}

func (e *engine) addExisting(node *Node) {
	h := &host{node: node, view: &node.actual, used: node.used, ports: slices.Clip(node.ports), slots: maps.Clone(node.slots), avoided: node.Avoided()}
	if e.topology.planning {
		h.view = &node.expected
	}
	if e.devices != nil && len(e.devices.extended) > 0 {
		h.view = new(*h.view)
		e.devices.addExtended(&h.view.allocatable, e.devices.of(node, e.topology.planning))
	}
	h.closed = node.State == Leaving || node.State == Unavailable
	h.slotsOnly = node.State == Ordered || node.isUnfilledReplacement() && node.starting()
	h.location = e.topology.locate(h.view.domain, func(i int) bool {
		s := e.topology.scopes[i]
		return s.tolerates(h.view.taints) && s.filter.matches(h.view)
	})
	e.topology.addNode(&h.location, 1)
	e.topology.countBoundPods(node, &h.location)
	addToCounters(e.shared.heldOn(node, nil), &h.location, 1, false)
	e.countGangMembers(h, node.Pods, 1)
	if !h.closed && (node.starting() || len(node.slots) > 0 && !e.topology.planning || node.tainted) {
		e.expectDaemons(h)
	}
	for key := range node.slots {
		e.bySlot[key] = append(e.bySlot[key], h)
	}
	e.hosts, e.byName[node.Name] = append(e.hosts, h), h
}

// expectDaemons keeps room on a new node for the DaemonSet pods that are not there yet.
func (e *engine) expectDaemons(h *host) {
	taints := h.view.taints
	if h.node.Claim != nil {
		taints = h.node.Claim.Spec.Taints
	}
	for _, d := range e.daemons {
		shape := d.pod.Shape
		present := slices.ContainsFunc(h.node.daemons, func(p daemonPod) bool { return d.Owns(p.Pod) })
		if present || !shape.tolerations.pass(taints, false) || !shape.nodes.matches(&h.node.expected) {
			continue
		}
		h.used.add(d.requestsOn(h.node.owner, h.node.capacity.common[cpu]), 1)
		h.ports, h.devices = append(h.ports, shape.ports...), append(h.devices, d.devices...)
		for _, c := range e.topology.countedBy(d.pod.meta, shape) {
			if e.topology.planning {
				c.add(c.domain(&h.location), 1)
			} else {
				c.addExpected(c.domain(&h.location), 1)
			}
		}
	}
}

// addPoolDomains gives each spread constraint the domains of the pools that its pods can use.
func (e *engine) addPoolDomains() {
	for _, eligible := range e.topology.eligible {
		for _, catalog := range e.catalogs {
			usable := eligible.shape.tolerations.pass(catalog.Spec.Taints, false) &&
				slices.ContainsFunc(catalog.variants, func(variant *labelVariant) bool { return variant.matching(eligible.shape.nodes).Count() > 0 })
			if !usable {
				continue
			}
			for _, variant := range catalog.variants {
				for _, group := range variant.groups {
					eligible.add(eligible.domain(&group.location), 1)
				}
			}
		}
	}
	e.markGroupsAddingDomains()
}

func (e *engine) markGroupsAddingDomains() {
	for _, group := range e.groups {
		group.addsDomain = slices.ContainsFunc(e.topology.eligible, func(eligible *eligibleDomains) bool {
			domain := eligible.domain(&group.location)
			return eligible.hard && domain != noDomain && eligible.nodeCounts[domain] == 0
		})
	}
}
