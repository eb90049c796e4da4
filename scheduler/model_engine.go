package scheduler

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// engine is a cluster on which placements can be tried and taken back.
type engine struct {
	snapshot *Snapshot
	options  Options
	topology *topology
	storage  *storageIndex
	shared   sharedVolumes
	daemons  []*daemon

	// entries come by priority and then by age. barred are the pods that no node can take.
	entries []*entry
	barred  []Refusal
	kinds   []*kind
	reaches []*reach

	// markets come by weight.
	markets   []*market
	templates []*template
	sites     []*site
	ledger    ledger

	// hosts are the snapshot's nodes and then the planned ones, which start at firstPlanned.
	hosts        []*host
	firstPlanned int
	byName       map[string]*host
	bySlot       map[slotKey][]*host
	journal      []step
}

// newEngine prepares to place pods. It plans on nodes as they will be and on what can be bought, or
// else takes kube-scheduler's view of the Nodes that exist.
func newEngine(snapshot *Snapshot, pods []*Pod, options Options, planning bool) *engine {
	e := &engine{
		snapshot: snapshot, options: options,
		topology: newTopology(snapshot, planning), storage: &storageIndex{Snapshot: snapshot},
		byName: make(map[string]*host, len(snapshot.Nodes)), bySlot: map[slotKey][]*host{},
	}
	nodes := slices.Clone(snapshot.Nodes)
	slices.SortFunc(nodes, func(a, b *Node) int {
		if a.State != b.State {
			return cmp.Compare(b.State, a.State)
		}
		return strings.Compare(a.Name, b.Name)
	})
	e.admit(pods)
	e.registerResidents(nodes)
	if planning {
		e.openMarkets()
		e.openLedger()
	}
	e.findSharedVolumes()
	e.classify()
	e.divideMarkets()
	e.hosts = make([]*host, 0, len(nodes)+1)
	for _, node := range nodes {
		if planning || node.Node != nil {
			e.addExisting(node)
		}
	}
	e.firstPlanned = len(e.hosts)
	e.offerDomains()
	return e
}

// admit makes entries of the pods that some node could take.
func (e *engine) admit(pods []*Pod) {
	pods = slices.DeleteFunc(slices.Clone(pods), func(p *Pod) bool { return p.IsDaemon() || p.IsStatic() || p.Finished() })
	slices.SortFunc(pods, func(a, b *Pod) int {
		if a.Priority != b.Priority {
			return cmp.Compare(b.Priority, a.Priority)
		}
		return compareAge(a, b)
	})
	entries := make([]entry, len(pods))
	e.entries = make([]*entry, 0, len(pods))
	for i, pod := range pods {
		p := &entries[i]
		p.Pod = pod
		if code, reason := e.bars(p); reason != "" {
			e.barred = append(e.barred, Refusal{Pod: pod, Code: code, reason: reason})
		} else {
			e.entries = append(e.entries, p)
		}
	}
}

// bars resolves a pod's volumes, and says why no node can take it, if so.
func (e *engine) bars(p *entry) (code Code, reason string) {
	switch {
	case p.gated:
		return Gated, "it has a scheduling gate"
	case p.Shape.resourceClaims:
		return Unsupported, "it has resource claims, and dynamic resource allocation is not supported"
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

// registerResidents registers the anti-affinity with which DaemonSets and bound pods may keep a pending pod away.
func (e *engine) registerResidents(nodes []*Node) {
	t := e.topology
	e.daemons = findDaemons(e.snapshot.DaemonSets, nodes, t.planning)
	var shapes []*Shape
	for _, d := range e.daemons {
		shapes = append(shapes, d.pod.Shape)
	}
	t.pending = anyPod
	for _, p := range e.entries {
		t.pending |= p.identity.bits
		t.addToFamilies(p.Shape)
	}
	seen := map[*Shape]bool{}
	for _, node := range nodes {
		for _, r := range node.repellersOf(t.pending) {
			if !seen[r.shape] {
				seen[r.shape], shapes = true, append(shapes, r.shape)
			}
		}
	}
	for _, shape := range shapes {
		t.addToFamilies(shape)
	}
	for _, shape := range shapes {
		t.carry(shape)
	}
}

func (e *engine) addExisting(node *Node) {
	h := &host{node: node, view: &node.actual, used: node.used, ports: slices.Clip(node.ports), slots: maps.Clone(node.slots), avoided: node.Avoided()}
	if e.topology.planning {
		h.view = &node.expected
	}
	h.closed = node.State == Leaving || node.State == Unavailable
	h.slotsOnly = node.State == Ordered || node.awaitsMove() && node.starting()
	h.location = e.topology.locate(h.view.domain, func(i int) bool {
		s := e.topology.scopes[i]
		return s.tolerates(h.view.taints) && s.filter.matches(h.view)
	})
	e.topology.addNode(&h.location, 1)
	e.topology.addResidents(node, &h.location)
	count(e.shared.heldOn(node, nil), &h.location, 1, false)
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
	var taints []corev1.Taint
	if h.node.Claim != nil {
		taints = h.node.Claim.Spec.Taints
	} else {
		taints = h.view.taints
	}
	for _, d := range e.daemons {
		shape := d.pod.Shape
		if slices.ContainsFunc(h.node.daemons, d.Owns) || !shape.tolerations.pass(taints, false) || !shape.nodes.matches(&h.node.expected) {
			continue
		}
		h.used.add(d.requestsOn(h.node.owner, h.node.capacity.common[cpu]), 1)
		h.ports = append(h.ports, shape.ports...)
		for _, c := range e.topology.marks(d.pod.identity, shape) {
			if e.topology.planning {
				c.add(c.domain(&h.location), 1)
			} else {
				c.promise(c.domain(&h.location), 1)
			}
		}
	}
}

// offerDomains gives each spread constraint the domains of the pools that its pods can use.
func (e *engine) offerDomains() {
	for _, set := range e.topology.sets {
		for _, m := range e.markets {
			usable := set.shape.tolerations.pass(m.Spec.Taints, false) &&
				slices.ContainsFunc(m.templates, func(t *template) bool { return t.matching(set.shape.nodes).Count() > 0 })
			if !usable {
				continue
			}
			for _, t := range m.templates {
				for _, s := range t.sites {
					set.add(set.domain(&s.location), 1)
				}
			}
		}
	}
	e.markForeign()
}

func (e *engine) markForeign() {
	for _, s := range e.sites {
		s.foreign = slices.ContainsFunc(e.topology.sets, func(set *domainSet) bool {
			domain := set.domain(&s.location)
			return set.hard && domain != noDomain && set.support[domain] == 0
		})
	}
}
