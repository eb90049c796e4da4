package allocation

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/dynamic-resource-allocation/cel"
	"k8s.io/dynamic-resource-allocation/structured"
	"k8s.io/utils/ptr"
)

// Set is the devices that one node can reach. It is for one goroutine.
type Set struct {
	classes Classes
	slices  []*resourcev1.ResourceSlice
	devices []device
	// fromPlugin reports whether a device plugin serves an extended resource here, in which case no claim is made for it.
	fromPlugin func(corev1.ResourceName) bool
	matched    map[string][]match
	// Start is the state before anything is planned.
	Start *State
}

type device struct {
	id structured.DeviceID
	cel.Device
}

// match is a selector's verdict on one device.
type match struct {
	selected bool
	err      error
}

// State is a set with some of its devices allocated. It never changes.
type State struct {
	set       *Set
	allocated structured.AllocatedState
	// Taken counts, by driver, the whole devices of the last step. A driver that it only shares has 0.
	Taken map[string]int
	next  map[*Need]*State
}

// NewSet returns the devices of some slices, without those of the allocations, which may be of any devices.
func NewSet(classes Classes, published []*resourcev1.ResourceSlice, allocated Allocated, fromPlugin func(corev1.ResourceName) bool) *Set {
	s := &Set{classes: classes, fromPlugin: fromPlugin, matched: map[string][]match{}}
	var taken []resourcev1.DeviceRequestAllocationResult
	for _, slice := range published {
		// The caller has found that the node reaches them.
		reached := *slice
		reached.Spec.NodeName, reached.Spec.NodeSelector, reached.Spec.AllNodes = nil, nil, new(true)
		s.slices = append(s.slices, &reached)
		for _, d := range slice.Spec.Devices {
			id := structured.MakeDeviceID(slice.Spec.Driver, slice.Spec.Pool.Name, d.Name)
			s.devices = append(s.devices, device{id, cel.Device{
				Driver: slice.Spec.Driver, AllowMultipleAllocations: d.AllowMultipleAllocations, Attributes: d.Attributes, Capacity: d.Capacity,
			}})
			taken = append(taken, allocated[id]...)
		}
	}
	s.Start = (&State{set: s}).with(taken)
	return s
}

// Allocated has the allocations of each device.
type Allocated map[structured.DeviceID][]resourcev1.DeviceRequestAllocationResult

// Add records a claim's allocation.
func (a Allocated) Add(allocation *resourcev1.AllocationResult) {
	for _, r := range allocation.Devices.Results {
		id := structured.MakeDeviceID(r.Driver, r.Pool, r.Device)
		a[id] = append(a[id], r)
	}
}

// Empty reports whether the set has no device.
func (s *Set) Empty() bool { return len(s.devices) == 0 }

// Free returns how many of a driver's devices nobody has taken whole.
func (st *State) Free(driver string) (count int) {
	for i := range st.set.devices {
		if d := &st.set.devices[i]; d.Driver == driver && !st.allocated.AllocatedDevices.Has(d.id) {
			count++
		}
	}
	return count
}

// Serves returns how much of a claim's extended resource the set gives in place of a device plugin.
func (s *Set) Serves(c *Claim) int64 {
	if s.fromPlugin(c.Resource) {
		return 0
	}
	return s.selectable(c, c.requests[0][0].selectors, nil)
}

// maxSelectorCost is about a hundred times what a long selector costs.
const maxSelectorCost = 20_000

func (s *Set) matches(c *Claim, selector string) []match {
	verdicts, known := s.matched[selector]
	if known {
		return verdicts
	}
	verdicts = make([]match, len(s.devices))
	for i := 0; i < len(s.devices) && c.failure == nil; i++ {
		selected, details, err := compiled().GetOrCompile(selector).DeviceMatches(context.Background(), s.devices[i].Device)
		if verdicts[i] = (match{selected, err}); details != nil && ptr.Deref(details.ActualCost(), 0) > maxSelectorCost {
			c.failure = fmt.Errorf("the selector %s costs more than %d to evaluate; simplify it", quoted(selector), maxSelectorCost)
		}
	}
	if c.failure == nil {
		s.matched[selector] = verdicts
	}
	return verdicts
}

// selectable counts the devices that all of some selectors match, other than the taken ones.
func (s *Set) selectable(c *Claim, selectors []string, taken sets.Set[structured.DeviceID]) (count int64) {
	for i := range s.devices {
		if !taken.Has(s.devices[i].id) && !slices.ContainsFunc(selectors, func(selector string) bool { return !s.matches(c, selector)[i].selected }) {
			count++
		}
	}
	if c.failure != nil {
		return 0
	}
	return count
}

// Allocate returns the state after one more need is met, or nil if it cannot be. The state may be nil.
func (st *State) Allocate(need *Need) *State {
	if st == nil {
		return nil
	}
	next, known := st.next[need]
	if !known {
		next, _ = st.allocate(need)
		st.next[need] = next
	}
	return next
}

func (st *State) allocate(need *Need) (*State, error) {
	s := st.set
	var claims []*resourcev1.ResourceClaim
	for _, c := range need.Claims {
		if c.Resource != "" && s.Serves(c) == 0 {
			continue // The node's allocatable decides.
		}
		// Counting spares the allocator a search through all combinations.
		if slices.ContainsFunc(c.requests, func(alternatives []request) bool { return !st.hasEnough(c, alternatives) }) {
			return nil, c.failure
		}
		claims = append(claims, c.object)
	}
	ctx := &stepLimit{context.Background(), maxSteps}
	allocator, err := structured.NewAllocator(ctx, features, st.allocated, s.classes, s.slices, compiled())
	if err != nil {
		return nil, err
	}
	results, err := allocator.Allocate(ctx, &corev1.Node{}, claims)
	if ctx.left < 0 {
		return nil, errTooHard
	} else if err != nil || len(results) < len(claims) {
		return nil, err
	}
	var taken []resourcev1.DeviceRequestAllocationResult
	for i := range results {
		taken = append(taken, results[i].Devices.Results...)
	}
	return st.with(taken), nil
}

func (st *State) hasEnough(c *Claim, alternatives []request) bool {
	return slices.ContainsFunc(alternatives, func(r request) bool {
		if r.admin {
			return st.set.selectable(c, r.selectors, nil) >= r.count
		}
		return st.set.selectable(c, r.selectors, st.allocated.AllocatedDevices) >= r.count
	})
}

func (st *State) with(results []resourcev1.DeviceRequestAllocationResult) *State {
	next := &State{set: st.set, Taken: map[string]int{}, next: map[*Need]*State{}, allocated: structured.AllocatedState{
		AllocatedDevices: st.allocated.AllocatedDevices.Clone(), AllocatedSharedDeviceIDs: st.allocated.AllocatedSharedDeviceIDs.Clone(),
		AggregatedCapacity: st.allocated.AggregatedCapacity.Clone(),
	}}
	for _, r := range results {
		id := structured.MakeDeviceID(r.Driver, r.Pool, r.Device)
		switch next.Taken[r.Driver] += 0; {
		case ptr.Deref(r.AdminAccess, false):
		case r.ShareID != nil:
			share := types.UID(strconv.Itoa(len(next.allocated.AllocatedSharedDeviceIDs)))
			next.allocated.AllocatedSharedDeviceIDs.Insert(structured.MakeSharedDeviceID(id, &share))
			next.allocated.AggregatedCapacity.Insert(structured.NewDeviceConsumedCapacity(id, r.ConsumedCapacity))
		default:
			next.allocated.AllocatedDevices.Insert(id)
			next.Taken[r.Driver]++
		}
	}
	return next
}

// Drivers lists those whose devices the last step uses.
func (st *State) Drivers() []string { return slices.Sorted(maps.Keys(st.Taken)) }
