package scheduler

import (
	"encoding/json"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"joiner.dev/joiner/api"
	"joiner.dev/joiner/cloud"
	"joiner.dev/joiner/cloud/sizing"
	"joiner.dev/joiner/scheduler/internal/allocation"
	"joiner.dev/joiner/scheduler/internal/bitset"
)

// deviceSets has the devices of nodes and instance types. An engine has one only if some pod has claims.
type deviceSets struct {
	snapshot *Snapshot
	// extended has a claim for each extended resource that a pod requests and a DeviceClass serves.
	extended map[corev1.ResourceName]*allocation.Claim
	// byContent lets types with equal devices share a set, and so its answers.
	byContent map[string]*allocation.Set
	byNode    map[*Node]*allocation.Set
}

func newDeviceSets(snapshot *Snapshot, extended map[resourceAmount]*compiledClaim) *deviceSets {
	d := &deviceSets{snapshot, map[corev1.ResourceName]*allocation.Claim{}, map[string]*allocation.Set{}, map[*Node]*allocation.Set{}}
	for amount, claim := range extended {
		if claim.Claim != nil {
			d.extended[amount.name] = claim.Claim
		}
	}
	return d
}

// expected returns the devices of a pool's next machine of a type. What the pool's own nodes have published overrides what
// any others have, and that what is listed. A node with fewer devices than listed is broken, and one with more has
// them partitioned, which says nothing of another pool.
func (d *deviceSets) expected(pool api.Ref, t *cloud.InstanceType) []api.Devices {
	listed, learned := sizing.DevicesOf(t), d.snapshot.LearnedDevices
	all := slices.Clone(listed)
	for _, teacher := range append(slices.Sorted(maps.Keys(learned)), pool.String()) {
		for _, published := range learned[teacher][t.Name] {
			switch i := slices.IndexFunc(all, func(known api.Devices) bool { return known.Driver == published.Driver }); {
			case i < 0:
				all = append(all, published)
			case i >= len(listed) || len(published.Devices) == len(listed[i].Devices),
				teacher == pool.String() && len(published.Devices) > len(listed[i].Devices):
				all[i] = published
			}
		}
	}
	return all
}

// equip gives a catalog's types their devices.
func (d *deviceSets) equip(catalog *poolCatalog) {
	for _, t := range catalog.instanceTypes {
		expected := d.expected(catalog.Spec.Ref, t.InstanceType)
		text, _ := json.Marshal(expected)
		if d.byContent[string(text)] == nil {
			d.byContent[string(text)] = allocation.NewSet(d.snapshot.devices().Classes, expectedSlices(expected), nil, noPlugin)
		}
		t.devices = d.byContent[string(text)]
		d.addExtended(&t.allocatable, t.devices)
	}
	seen := map[*allocation.Set]bool{}
	for _, o := range catalog.offers {
		if !seen[o.instanceType.devices] {
			seen[o.instanceType.devices], catalog.byDevices = true, append(catalog.byDevices, o)
		}
	}
}

// mayGetDevices reports whether some offer up to a price has the devices for a planned node's pods and one more.
func (h *host) mayGetDevices(class *podClass, price float64) bool {
	for _, o := range h.group.byDevices {
		if o.idlePrice > price {
			break
		}
		if allocate(o.instanceType.devices, h.devices, class.devices) != nil {
			return true
		}
	}
	return false
}

// addExtended adds the extended resources that a node's devices serve, which its allocatable never shows.
func (d *deviceSets) addExtended(allocatable *resourceVector, set *allocation.Set) {
	for name, claim := range d.extended {
		allocatable.raise(&resourceVector{other: []resourceAmount{{name, set.Serves(claim)}}})
	}
}

// of returns a node's devices. While planning, a node that is starting also has those that are yet to be published.
func (d *deviceSets) of(node *Node, planning bool) *allocation.Set {
	if d.byNode[node] != nil {
		return d.byNode[node]
	}
	published := CompleteSlices(node.Slices)
	if planning && node.starting() {
		if t := d.snapshot.TypeOf(node); t != nil {
			missing := slices.DeleteFunc(d.expected(node.owner, t), func(known api.Devices) bool { return hasDriver(published, known.Driver) })
			published = append(published, expectedSlices(missing)...)
		}
	}
	cluster := d.snapshot.devices()
	d.byNode[node] = allocation.NewSet(cluster.Classes, published, cluster.allocated, func(name corev1.ResourceName) bool { return node.actual.allocatable.get(name) > 0 })
	return d.byNode[node]
}

// allocate returns the state after some uses, in their order, or nil if they do not fit.
func allocate(set *allocation.Set, lists ...[]deviceUse) *allocation.State {
	state := set.Start
	var shared []string
	for _, uses := range lists {
		for _, use := range uses {
			if use.shared != "" {
				if slices.Contains(shared, use.shared) {
					continue
				}
				shared = append(shared, use.shared)
			}
			if next := state.Allocate(use.need); next != nil || !use.optional {
				state = next
			}
		}
	}
	return state
}

// hasDevices reports whether a host has the devices for one more pod of the class.
func (e *engine) hasDevices(h *host, class *podClass) bool {
	switch {
	case len(class.devices) == 0:
		return true
	case h.group != nil:
		return allocate(h.offer.instanceType.devices, h.devices, class.devices) != nil
	default:
		return allocate(e.devices.of(h.node, e.topology.planning), h.devices, class.devices) != nil
	}
}

// holds reports whether an empty machine of the type has the devices for some uses.
func (t *instanceType) holds(uses []deviceUse) bool {
	return len(uses) == 0 || allocate(t.devices, uses) != nil
}

// withDevices returns the offers whose types hold some uses.
func (cat *poolCatalog) withDevices(uses []deviceUse) bitset.Set {
	set := bitset.New(len(cat.offers))
	holds := make([]bool, len(cat.instanceTypes))
	for i, t := range cat.instanceTypes {
		holds[i] = t.holds(uses)
	}
	for _, o := range cat.offers {
		if holds[o.instanceType.index] {
			set.Add(o.index)
		}
	}
	return set
}

// useDevices adds a pod's uses to a host, or with -1 takes them off again.
func (h *host) useDevices(uses []deviceUse, delta int32) {
	if delta > 0 {
		h.devices = append(h.devices, uses...)
		return
	}
	for _, use := range slices.Backward(uses) {
		for i, there := range slices.Backward(h.devices) {
			if there == use {
				h.devices = slices.Delete(h.devices, i, i+1)
				break
			}
		}
	}
}

// claimedDrivers lists the drivers whose devices a planned node's pods claim. An extended resource may as well come
// from a device plugin.
func (h *host) claimedDrivers() []string {
	drivers := sets.New[string]()
	for _, use := range h.devices {
		claims := slices.DeleteFunc(slices.Clone(use.need.Claims), func(c *allocation.Claim) bool { return c.Resource != "" })
		need := use.need
		if len(claims) < len(need.Claims) {
			need = &allocation.Need{Claims: claims}
		}
		if state := h.offer.instanceType.devices.Start.Allocate(need); state != nil && !use.optional {
			drivers.Insert(state.Drivers()...)
		}
	}
	return sets.List(drivers)
}

// lacksDevices says why none of the offers that pass the class's filter has the devices for one of its pods. It
// returns "" if there are no such offers.
func (e *engine) lacksDevices(catalog *poolCatalog, class *podClass) string {
	var all []*allocation.Set
	for _, variant := range catalog.variants {
		allowed := variant.matching(class.constraint.filter)
		for _, o := range catalog.offers {
			if set := o.instanceType.devices; allowed.Has(o.index) && variant.launchable.Has(o.index) && !slices.Contains(all, set) {
				all = append(all, set)
			}
		}
	}
	if len(all) == 0 {
		return ""
	}
	whole := &allocation.Need{}
	for _, use := range class.devices {
		whole.Claims = append(whole.Claims, use.need.Claims...)
	}
	miss := allocation.Explain(whole, all)
	if !miss.Unknown {
		return miss.Message
	}
	cluster := e.snapshot.devices()
	if portable := allocation.NewSet(cluster.Classes, CompleteSlices(cluster.Slices), nil, noPlugin); !allocation.Explain(whole, append(all, portable)).Unknown {
		return "the devices that match its claim are not tied to a node, and are in use or out of its nodes' reach"
	}
	return miss.Message + "; correct it, allow other types, or teach Joiner: run one node of such a type with its driver, or list its devices in a catalog file"
}
