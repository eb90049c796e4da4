package scheduler

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"joiner.dev/joiner/scheduler/internal/allocation"
	"joiner.dev/joiner/scheduler/internal/intern"
)

// deviceNeeds is what a pod's resource claims ask of a node.
type deviceNeeds struct {
	// filter is the nodes that reach the devices which are allocated already, or are not tied to a node.
	filter nodeFilter
	// portable is set if the pod was given some of the latter.
	portable bool
	// uses are to be allocated from the node's own devices.
	uses []deviceUse
	// id is the same for equal needs, and sharing for the same shared claims.
	id, sharing string
}

// deviceUse is one allocation on a node. Pods that name the same shared claim make it once between them.
type deviceUse struct {
	need   *allocation.Need
	shared string
	// optional is set for a DaemonSet's, whose pod merely stays pending where there are no such devices.
	optional bool
}

// claimIndex resolves resource claims. Equal claims share one allocation.Claim, and equal pods one Need.
type claimIndex struct {
	*Devices
	bySpec   map[*resourcev1.DeviceClaim]*compiledClaim
	byText   map[string]*compiledClaim
	extended map[resourceAmount]*compiledClaim
	needs    map[string]*allocation.Need
	// users counts the pods to be placed that name each claim.
	users map[types.NamespacedName]int
	// portable are the devices that are not tied to a node, and assigned the named claims that got some.
	portable []*portableDevices
	assigned map[types.NamespacedName]nodeFilter
	matches  func(nodeFilter) bool
}

type compiledClaim struct {
	*allocation.Claim
	err    error
	serial int
}

// portableDevices are those that the same nodes reach. They go to the first pods that ask.
type portableDevices struct {
	filter nodeFilter
	slices []*resourcev1.ResourceSlice
	state  *allocation.State
}

// resolveClaims gives each pod its deviceNeeds, and rejects those whose claims keep them from every node.
func (e *engine) resolveClaims() {
	claims := func(p *pendingPod) bool {
		return len(p.Shape.resourceClaims) > 0 || e.snapshot.mayNeedAllocation(p.Pod)
	}
	if !slices.ContainsFunc(e.pending, claims) {
		return
	}
	x := &claimIndex{
		Devices: e.snapshot.devices(), bySpec: map[*resourcev1.DeviceClaim]*compiledClaim{}, byText: map[string]*compiledClaim{},
		extended: map[resourceAmount]*compiledClaim{}, needs: map[string]*allocation.Need{}, users: map[types.NamespacedName]int{},
		assigned: map[types.NamespacedName]nodeFilter{}, matches: e.nodeAvailability(),
	}
	x.findPortable()
	for _, p := range e.pending {
		for _, c := range p.Shape.resourceClaims {
			x.users[types.NamespacedName{Namespace: p.Namespace, Name: ptr.Deref(c.ResourceClaimName, "")}]++
		}
	}
	rejected := map[*pendingPod]bool{}
	for _, last := range []bool{false, true} {
		for _, p := range e.pending {
			if !claims(p) || e.options.askLast[p.Pod] != last {
				continue
			}
			var problem string
			if p.devices, problem = x.resolve(p.Pod); problem != "" {
				rejected[p], e.rejected = true, append(e.rejected, Refusal{Pod: p.Pod, Code: DeviceUnavailable, reason: problem})
			}
		}
	}
	e.pending = slices.DeleteFunc(e.pending, func(p *pendingPod) bool { return rejected[p] })
	for _, d := range e.daemons {
		d.devices = x.daemonUses(d.pod)
	}
	e.devices = newDeviceSets(e.snapshot, x.extended)
	for _, catalog := range e.catalogs {
		e.devices.equip(catalog)
	}
}

func (x *claimIndex) findPortable() {
	for _, slice := range CompleteSlices(x.Slices) {
		if ptr.Deref(slice.Spec.PerDeviceNodeSelection, false) {
			continue
		}
		filter := reachableFrom(slice.Spec.NodeSelector)
		i := slices.IndexFunc(x.portable, func(p *portableDevices) bool { return p.filter.String() == filter.String() })
		if i < 0 {
			i, x.portable = len(x.portable), append(x.portable, &portableDevices{filter: filter})
		}
		x.portable[i].slices = append(x.portable[i].slices, slice)
	}
	for _, p := range x.portable {
		p.state = allocation.NewSet(x.Classes, p.slices, x.allocated, noPlugin).Start
	}
}

const claimSource = "resource claim"

func reachableFrom(selector *corev1.NodeSelector) nodeFilter {
	if selector == nil {
		return nil
	}
	return nodeFilter{compileTerms(claimSource, selector.NodeSelectorTerms...)}
}

func (x *claimIndex) resolve(pod *Pod) (*deviceNeeds, string) {
	needs := &deviceNeeds{}
	var own []*compiledClaim
	for _, c := range pod.Shape.resourceClaims {
		name := types.NamespacedName{Namespace: pod.Namespace, Name: ptr.Deref(c.ResourceClaimName, "")}
		spec, allocated, err := x.lookUp(pod, c)
		if allocated != nil {
			needs.filter = append(needs.filter, reachableFrom(allocated.NodeSelector)...)
			continue
		}
		if err == nil {
			err = x.compile(spec).err
		}
		if err != nil {
			return nil, fmt.Sprintf("its resource claim %s %v", c.Name, err)
		}
		for i, claim := range x.parts(spec) {
			part := types.NamespacedName{Namespace: fmt.Sprint(name.Namespace, "/", i), Name: name.Name}
			if filter, found := x.takePortable(part, claim, slices.Concat(pod.Shape.nodes, needs.filter)); found {
				needs.filter, needs.portable = append(needs.filter, filter...), true
			} else if name.Name != "" && x.users[name] > 1 {
				x.addUse(needs, part.String(), claim)
			} else {
				own = append(own, claim)
			}
		}
	}
	if made := x.generated[generatedClaim{pod: pod.UID}]; made != nil && made.Status.Allocation != nil && pod.NodeName == "" {
		needs.filter = append(needs.filter, reachableFrom(made.Status.Allocation.NodeSelector)...)
	} else {
		own = append(own, x.extendedClaims(pod)...)
	}
	if len(own) > 0 {
		x.addUse(needs, "", own...)
	}
	return needs, ""
}

// daemonUses returns what a DaemonSet's templates claim on each node.
func (x *claimIndex) daemonUses(pod *Pod) (uses []deviceUse) {
	for _, c := range pod.Shape.resourceClaims {
		if spec, _, _ := x.lookUp(pod, c); spec != nil && c.ResourceClaimName == nil && x.compile(spec).err == nil {
			need, _ := x.needOf(x.compile(spec))
			uses = append(uses, deviceUse{need: need, optional: true})
		}
	}
	return uses
}

// lookUp returns either the allocation that a pod has to reach, or the requests that are still to be allocated. A pod
// that is on a node stands for its successor, which gets devices of its own unless the old ones are shared or portable.
func (d *Devices) lookUp(pod *Pod, c corev1.PodResourceClaim) (*resourcev1.DeviceClaim, *resourcev1.AllocationResult, error) {
	claim := d.generated[generatedClaim{pod.UID, c.Name}]
	if c.ResourceClaimName != nil {
		if claim = d.Claims[types.NamespacedName{Namespace: pod.Namespace, Name: *c.ResourceClaimName}]; claim == nil || claim.DeletionTimestamp != nil {
			return nil, nil, fmt.Errorf("names the ResourceClaim %s, which does not exist or is being deleted", *c.ResourceClaimName)
		}
	}
	if claim == nil {
		name := ptr.Deref(c.ResourceClaimTemplateName, "")
		template := d.Templates[types.NamespacedName{Namespace: pod.Namespace, Name: name}]
		if template == nil {
			return nil, nil, fmt.Errorf("names the ResourceClaimTemplate %q, which does not exist", name)
		}
		return &template.Spec.Spec.Devices, nil, nil
	}
	other := func(user resourcev1.ResourceClaimConsumerReference) bool { return user.UID != pod.UID }
	if a := claim.Status.Allocation; a != nil && (pod.NodeName == "" || isPortable(a) || slices.ContainsFunc(claim.Status.ReservedFor, other)) {
		return nil, a, nil
	}
	return &claim.Spec.Devices, nil, nil
}

func (x *claimIndex) compile(spec *resourcev1.DeviceClaim) *compiledClaim {
	if x.bySpec[spec] == nil {
		// The drivers' configuration has no bearing on which devices fit.
		bare := &resourcev1.DeviceClaim{Requests: spec.Requests, Constraints: spec.Constraints}
		text, _ := json.Marshal(bare)
		if x.byText[string(text)] == nil {
			claim, err := allocation.NewClaim(bare, x.Classes)
			x.byText[string(text)] = &compiledClaim{claim, err, len(x.byText) + len(x.extended)}
		}
		x.bySpec[spec] = x.byText[string(text)]
	}
	return x.bySpec[spec]
}

// parts splits a claim into its requests if some may be met by portable devices and others by a node's own.
func (x *claimIndex) parts(spec *resourcev1.DeviceClaim) (parts []*compiledClaim) {
	if len(x.portable) == 0 || len(spec.Constraints) > 0 || len(spec.Requests) < 2 {
		return []*compiledClaim{x.compile(spec)}
	}
	for i := range spec.Requests {
		parts = append(parts, x.compile(&resourcev1.DeviceClaim{Requests: spec.Requests[i : i+1]}))
	}
	return parts
}

func (x *claimIndex) extendedClaims(pod *Pod) (claims []*compiledClaim) {
	for _, amount := range pod.Shape.requests.other {
		if x.extended[amount] == nil {
			x.extended[amount] = &compiledClaim{Claim: x.extendedClaim(amount), serial: len(x.byText) + len(x.extended)}
		}
		if x.extended[amount].Claim != nil {
			claims = append(claims, x.extended[amount])
		}
	}
	return claims
}

func (x *claimIndex) needOf(claims ...*compiledClaim) (*allocation.Need, string) {
	var id intern.Key
	need := &allocation.Need{}
	for _, claim := range claims {
		id, need.Claims = id.Int(int64(claim.serial)), append(need.Claims, claim.Claim)
	}
	if x.needs[string(id)] == nil {
		x.needs[string(id)] = need
	}
	return x.needs[string(id)], string(id)
}

func (x *claimIndex) addUse(needs *deviceNeeds, shared string, claims ...*compiledClaim) {
	need, id := x.needOf(claims...)
	needs.uses, needs.id = append(needs.uses, deviceUse{need: need, shared: shared}), string(intern.Key(needs.id).Strings(id))
	needs.sharing += shared + ","
}

// takePortable allocates a claim from the first devices that are not tied to a node, and that one of the pod's possible nodes reaches.
func (x *claimIndex) takePortable(name types.NamespacedName, claim *compiledClaim, where nodeFilter) (nodeFilter, bool) {
	if filter, done := x.assigned[name]; done || len(x.portable) == 0 {
		return filter, done
	}
	need, _ := x.needOf(claim)
	for _, p := range x.portable {
		if next := p.state.Allocate(need); next != nil && x.matches(slices.Concat(where, p.filter)) {
			if p.state = next; name.Name != "" {
				x.assigned[name] = p.filter
			}
			return p.filter, true
		}
	}
	return nil, false
}

// wastedPortable returns the pods that were given portable devices and found no place, beside those that were before.
// It returns nil if there is no new one, or no other pod that could use the devices.
func (e *engine) wastedPortable(plan *Plan) (wasted map[*Pod]bool) {
	if !slices.ContainsFunc(plan.Unschedulable, func(r Refusal) bool { return r.Code == DeviceUnavailable }) {
		return nil
	}
	wasted = map[*Pod]bool{}
	maps.Copy(wasted, e.options.askLast)
	for _, p := range e.pending {
		if p.host == nil && p.devices != nil && p.devices.portable && p.NominatedNodeName == "" {
			wasted[p.Pod] = true
		}
	}
	if len(wasted) == len(e.options.askLast) {
		return nil
	}
	return wasted
}
