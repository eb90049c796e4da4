package scheduler

import (
	"maps"
	"slices"

	"joiner.dev/joiner/cloud"
)

// host is a node, real or planned, with what has been placed on it.
type host struct {
	location location
	// used includes the DaemonSets.
	used     resourceVector
	ports    []hostPort
	attached attachments
	// devices are the claims of the placed pods. Those of bound pods are allocated already.
	devices []deviceUse
	placed  []placed
	// closed is set if the host takes no pod, and slotsOnly if it takes only pods that have a slot on it.
	closed, slotsOnly bool

	// These are set for a node of the snapshot.
	node *Node
	view *nodeView
	// avoided is set if kube-scheduler puts a pod there only when no other node fits.
	avoided bool
	// slots counts the unused slots. heldSlots counts those among them whose room is already included in used.
	slots, heldSlots map[slotKey]int32
	volumeLimits     map[string]int32
	instanceType     *cloud.InstanceType
	typeKnown        bool

	// These are set for a planned node.
	group *offerGroup
	offer *offer
	*plannedState
	// isPlaceholder is set for an offerGroup's placeholder, which has unlimited room.
	isPlaceholder bool
}

// plannedState is separate from host, because a large cluster has thousands of hosts without it.
type plannedState struct {
	// usage is what the node counts for against limits.
	usage limitUsage
	// load is the sum of its pods' requests, and constraints has each of their node constraints once.
	load        resourceVector
	constraints []*nodeConstraint
	// belowMinValues is set once the best-effort policy has exempted it from minValues.
	belowMinValues bool
	// maxAllocatable, if set, is the most room that a larger instance type could give it.
	maxAllocatable *resourceVector
}

// placed is a pod on a host. placedAs is its class after any preferences that it gave up.
type placed struct {
	*pendingPod
	placedAs *podClass
	slotted  bool
}

// undoStep is one change to the engine: the last placement on host, or else a change that revert undoes.
type undoStep struct {
	host   *host
	revert func()
}

// checkpoint is a state to which undo can return.
type checkpoint int

func (e *engine) checkpoint() checkpoint { return checkpoint(len(e.undoLog)) }

// undo takes back every change since the checkpoint.
func (e *engine) undo(to checkpoint) {
	for _, s := range slices.Backward(e.undoLog[to:]) {
		if s.revert != nil {
			s.revert()
		} else {
			e.unplace(s.host)
		}
	}
	e.undoLog = e.undoLog[:to]
}

// change calls apply with 1 now, and with -1 on undo.
func (e *engine) change(apply func(delta int32)) {
	apply(1)
	e.onUndo(func() { apply(-1) })
}

func (e *engine) onUndo(revert func()) { e.undoLog = append(e.undoLog, undoStep{revert: revert}) }

// placements returns the placements since a checkpoint, in the order in which they were made.
func (e *engine) placements(since checkpoint) []placed {
	all := make([]placed, 0, len(e.undoLog)-int(since))
	later := map[*host]int{}
	for _, s := range slices.Backward(e.undoLog[since:]) {
		if s.host != nil {
			later[s.host]++
			all = append(all, s.host.placed[len(s.host.placed)-later[s.host]])
		}
	}
	slices.Reverse(all)
	return all
}

// place puts a pod on a host, without any check.
func (e *engine) place(h *host, p *pendingPod, class *podClass) {
	if h.heldSlots[p.slot] > 0 {
		e.holdSlot(h, p, -1)
	}
	if h.group != nil && !h.isPlaceholder && !slices.Contains(h.constraints, class.constraint) {
		h.constraints = append(h.constraints, class.constraint)
		e.onUndo(func() { h.constraints = h.constraints[:len(h.constraints)-1] })
	}
	added := placed{p, class, h.slots[p.slot] > 0}
	h.placed, p.host = append(h.placed, added), h
	e.addToCounts(h, added, 1)
	e.undoLog = append(e.undoLog, undoStep{host: h})
}

func (e *engine) unplace(h *host) {
	last := h.placed[len(h.placed)-1]
	h.placed, last.host = h.placed[:len(h.placed)-1], nil
	e.addToCounts(h, last, -1)
}

func (e *engine) addToCounts(h *host, p placed, delta int32) {
	for _, c := range p.placedAs.countedBy {
		if !h.isPlaceholder || !c.perNode {
			c.add(c.domain(&h.location), delta)
		}
	}
	if h.isPlaceholder {
		return
	}
	if p.slotted {
		addCount(h.slots, p.slot, -delta)
	}
	if h.group != nil {
		h.load.add(&p.placedAs.shape.requests, int64(delta))
	}
	e.occupy(h, p.placedAs.shape, p.attached(), delta)
	h.useDevices(p.placedAs.devices, delta)
}

// occupy takes or frees a pod's room, ports and volume attachments.
func (e *engine) occupy(h *host, shape *Shape, attached []attachment, delta int32) {
	h.used.add(&shape.requests, int64(delta))
	for _, port := range shape.ports {
		if delta > 0 {
			h.ports = append(h.ports, port)
		} else if i := slices.Index(h.ports, port); i >= 0 {
			h.ports = slices.Concat(h.ports[:i], h.ports[i+1:])
		}
	}
	if len(attached) > 0 {
		e.attachments(h).add(attached, delta)
	}
}

// attachments returns a host's attached volumes. They are computed on first use, because most plans need none.
func (e *engine) attachments(h *host) attachments {
	if h.attached == nil {
		h.attached = attachments{}
		if h.node != nil {
			h.attached.add(e.storage.attachedTo(h.node), 1)
			h.volumeLimits = e.volumeLimits(h.node)
		}
	}
	return h.attached
}

// volumeLimits falls back on the instance type, because a CSINode is filled in only after Ready.
func (e *engine) volumeLimits(node *Node) map[string]int32 {
	limits := map[string]int32{}
	if t := e.snapshot.TypeOf(node); t != nil {
		maps.Copy(limits, t.VolumeLimits)
	}
	if node.CSINode != nil {
		for _, driver := range node.CSINode.Spec.Drivers {
			delete(limits, driver.Name)
			if driver.Allocatable != nil && driver.Allocatable.Count != nil {
				limits[driver.Name] = *driver.Allocatable.Count
			}
		}
	}
	return limits
}

// holdSlot keeps the room of one slot for a pod that cannot take it yet, or with -1 gives it up.
func (e *engine) holdSlot(h *host, p *pendingPod, times int32) {
	if h.heldSlots == nil {
		h.heldSlots = map[slotKey]int32{}
	}
	e.change(func(delta int32) {
		addCount(h.heldSlots, p.slot, delta*times)
		h.used.add(&p.Shape.requests, int64(delta*times))
	})
}

// reserveForNominated keeps a nominated pod's place. It can block other pods, but lets none in.
func (e *engine) reserveForNominated(h *host, p *pendingPod) {
	e.change(func(delta int32) {
		e.occupy(h, p.Shape, p.attached(), delta)
		for _, c := range p.class.countedBy {
			c.addExpected(c.domain(&h.location), delta)
		}
	})
}

// removeBound takes a pod off the node to which it is bound.
func (e *engine) removeBound(h *host, pod *Pod) {
	i := slices.IndexFunc(h.node.Pods, func(bound *Pod) bool { return bound == pod || bound.key() == pod.key() })
	if i < 0 || h.node.Pods[i].Finished() {
		return
	}
	bound := h.node.Pods[i]
	countedBy, attached := e.topology.countedBy(bound.meta, bound.Shape), e.storage.attachmentsOf(bound.claimKeys())
	// On a healthy node, a pod that is still starting may be Ready when its turn comes.
	if e.snapshot.surgesIfReady(bound) && (bound.Ready || h.node.Node != nil && !notReady(h.node.Node)) {
		// It runs on until its successor is Ready, so spread and anti-affinity still count it.
		countedBy = slices.DeleteFunc(slices.Clone(countedBy), func(c *counter) bool { return c.role != forAffinity })
	}
	e.change(func(delta int32) {
		e.occupy(h, bound.Shape, attached, -delta)
		addToCounters(e.shared.heldOn(h.node, bound), &h.location, -delta, false)
		e.countGangMembers(h, h.node.Pods[i:i+1], -delta)
		addToCounters(countedBy, &h.location, -delta, bound.DeletionTimestamp != nil)
	})
}

// addPlanned adds an empty planned node. It has no instance type until it is given an offer.
func (e *engine) addPlanned(group *offerGroup) *host {
	h := &host{
		group: group, plannedState: &plannedState{}, used: group.overhead, ports: group.ports, devices: slices.Clone(group.devices),
		location: e.topology.withHostname(group.location, len(e.groups)+len(e.hosts)),
	}
	e.hosts = append(e.hosts, h)
	e.onUndo(func() { e.hosts = e.hosts[:len(e.hosts)-1] })
	e.change(func(delta int32) {
		e.topology.addNode(&h.location, delta)
		addToCounters(group.countedBy, &h.location, delta, false)
	})
	return h
}

func (e *engine) existing() []*host { return e.hosts[:e.firstPlanned] }

func (e *engine) planned() []*host { return e.hosts[e.firstPlanned:] }
