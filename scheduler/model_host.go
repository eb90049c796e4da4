package scheduler

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// host is a node, real or planned, with what has been placed on it.
type host struct {
	location location
	// used includes the DaemonSets.
	used     amounts
	ports    []hostPort
	attached attachments
	placed   []placed
	// closed takes no pod, and slotsOnly only those of its slots.
	closed, slotsOnly bool

	// These are set for a node of the snapshot.
	node *Node
	view *view
	// avoided is set if kube-scheduler puts a pod there only for want of another node.
	avoided bool
	// slots are the unused ones, and held those among them whose room is counted in used.
	slots, held  map[slotKey]int32
	volumeLimits map[string]int32

	// These are set for a planned node.
	site  *site
	offer *offer
	// charge is what it counts for against limits.
	charge charge
	// load is what its pods take, and reaches are theirs.
	load    amounts
	reaches []*reach
	// fewerChoices is set once it has been let off minValues.
	fewerChoices bool
	// ceiling, if set, is the most room that it could get.
	ceiling *amounts
	// staging is set for the stand-in of a site, which never fills up.
	staging bool
}

// placed is a pod with the kind under which it found its place.
type placed struct {
	*entry
	as      *kind
	slotted bool
}

// step is one change to an engine: a placement, or else something with its own way back.
type step struct {
	host   *host
	revert func()
}

// checkpoint is a state to which undo can return.
type checkpoint int

func (e *engine) checkpoint() checkpoint { return checkpoint(len(e.journal)) }

// undo takes back every change since the checkpoint.
func (e *engine) undo(to checkpoint) {
	for _, s := range slices.Backward(e.journal[to:]) {
		if s.revert != nil {
			s.revert()
		} else {
			e.unplace(s.host)
		}
	}
	e.journal = e.journal[:to]
}

// change applies something now with 1, and on undo with -1.
func (e *engine) change(apply func(delta int32)) {
	apply(1)
	e.onUndo(func() { apply(-1) })
}

func (e *engine) onUndo(revert func()) { e.journal = append(e.journal, step{revert: revert}) }

// placements returns the placements since a checkpoint, in the order in which they were made.
func (e *engine) placements(since checkpoint) []placed {
	all := make([]placed, 0, len(e.journal)-int(since))
	later := map[*host]int{}
	for _, s := range slices.Backward(e.journal[since:]) {
		if s.host != nil {
			later[s.host]++
			all = append(all, s.host.placed[len(s.host.placed)-later[s.host]])
		}
	}
	slices.Reverse(all)
	return all
}

// place puts a pod on a host, without any check.
func (e *engine) place(h *host, p *entry, as *kind) {
	if h.held[p.slot] > 0 {
		e.hold(h, p, -1)
	}
	if h.site != nil && !h.staging && !slices.Contains(h.reaches, as.reach) {
		h.reaches = append(h.reaches, as.reach)
		e.onUndo(func() { h.reaches = h.reaches[:len(h.reaches)-1] })
	}
	added := placed{p, as, h.slots[p.slot] > 0}
	h.placed, p.host = append(h.placed, added), h
	e.account(h, added, 1)
	e.journal = append(e.journal, step{host: h})
}

func (e *engine) unplace(h *host) {
	last := h.placed[len(h.placed)-1]
	h.placed, last.host = h.placed[:len(h.placed)-1], nil
	e.account(h, last, -1)
}

func (e *engine) account(h *host, p placed, delta int32) {
	for _, c := range p.as.marks {
		if !h.staging || !c.perNode {
			c.add(c.domain(&h.location), delta)
		}
	}
	if h.staging {
		return
	}
	if p.slotted {
		bump(h.slots, p.slot, -delta)
	}
	if h.site != nil {
		h.load.add(&p.as.shape.requests, int64(delta))
	}
	e.occupy(h, p.as.shape, p.attached(), delta)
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

// attachments works out a host's volumes on first use, which most never see.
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
	if t := e.snapshot.instanceType(node, node.Labels()[corev1.LabelInstanceTypeStable]); t != nil {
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

// hold keeps the room of one slot for a pod that cannot take it yet, or with -1 gives it up.
func (e *engine) hold(h *host, p *entry, times int32) {
	if h.held == nil {
		h.held = map[slotKey]int32{}
	}
	e.change(func(delta int32) {
		bump(h.held, p.slot, delta*times)
		h.used.add(&p.Shape.requests, int64(delta*times))
	})
}

// reserve keeps a nominated pod's place. It can block other pods, but lets none in.
func (e *engine) reserve(h *host, p *entry) {
	e.change(func(delta int32) {
		e.occupy(h, p.Shape, p.attached(), delta)
		for _, c := range p.kind.marks {
			c.promise(c.domain(&h.location), delta)
		}
	})
}

// remove takes a pod off the node to which it is bound.
func (e *engine) remove(h *host, pod *Pod) {
	i := slices.IndexFunc(h.node.Pods, func(bound *Pod) bool { return bound == pod || bound.key() == pod.key() })
	if i < 0 || h.node.Pods[i].Finished() {
		return
	}
	bound := h.node.Pods[i]
	marks, attached := e.topology.marks(bound.identity, bound.Shape), e.storage.attachedBy(bound)
	if e.snapshot.Surges(bound) {
		// It runs on until its successor is Ready, so spread and anti-affinity still count it.
		marks = slices.DeleteFunc(slices.Clone(marks), func(c *counter) bool { return c.role != forAffinity })
	}
	e.change(func(delta int32) {
		e.occupy(h, bound.Shape, attached, -delta)
		count(e.shared.heldOn(h.node, bound), &h.location, -delta, false)
		count(marks, &h.location, -delta, bound.DeletionTimestamp != nil)
	})
}

// open plans an empty node, which has no machine until it is settled.
func (e *engine) open(s *site) *host {
	h := &host{site: s, used: s.overhead, ports: s.ports, location: e.topology.named(s.location, len(e.sites)+len(e.hosts))}
	e.hosts = append(e.hosts, h)
	e.onUndo(func() { e.hosts = e.hosts[:len(e.hosts)-1] })
	e.change(func(delta int32) {
		e.topology.addNode(&h.location, delta)
		count(s.marks, &h.location, delta, false)
	})
	return h
}

func (e *engine) existing() []*host { return e.hosts[:e.firstPlanned] }

func (e *engine) planned() []*host { return e.hosts[e.firstPlanned:] }
