package scheduler

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"joiner.dev/joiner/api"
	"joiner.dev/joiner/scheduler/internal/allocation"
)

// Devices are a cluster's objects of dynamic resource allocation, bar the slices of single nodes. They never change.
type Devices struct {
	Classes   map[string]*resourcev1.DeviceClass
	Claims    map[types.NamespacedName]*resourcev1.ResourceClaim
	Templates map[types.NamespacedName]*resourcev1.ResourceClaimTemplate
	// Slices are those that are not tied to one node.
	Slices []*resourcev1.ResourceSlice

	once      sync.Once
	allocated allocation.Allocated
	// generated has the claims that were made for a pod.
	generated map[generatedClaim]*resourcev1.ResourceClaim
}

// generatedClaim names one of a pod's claims. The claim for its extended resources has no name.
type generatedClaim struct {
	pod  types.UID
	name string
}

var noDevices = &Devices{}

func (s *Snapshot) devices() *Devices {
	d := cmp.Or(s.Devices, noDevices)
	d.once.Do(func() {
		d.allocated, d.generated = allocation.Allocated{}, map[generatedClaim]*resourcev1.ResourceClaim{}
		for _, claim := range d.Claims {
			if claim.Status.Allocation != nil {
				d.allocated.Add(claim.Status.Allocation)
			}
			name, fromTemplate := claim.Annotations[resourcev1.PodResourceClaimAnnotation]
			if owner := metav1.GetControllerOfNoCopy(claim); owner != nil && owner.UID != "" &&
				(fromTemplate || claim.Annotations[resourcev1.ExtendedResourceClaimAnnotation] == "true") {
				d.generated[generatedClaim{owner.UID, name}] = claim
			}
		}
	})
	return d
}

// Unallocated returns the same objects without the allocations that tie claims to a node. It may be called on nil.
func (d *Devices) Unallocated() *Devices {
	if d == nil {
		return nil
	}
	free := &Devices{Classes: d.Classes, Claims: maps.Clone(d.Claims), Templates: d.Templates, Slices: d.Slices}
	for name, claim := range free.Claims {
		if a := claim.Status.Allocation; a != nil && !isPortable(a) {
			free.Claims[name] = &resourcev1.ResourceClaim{ObjectMeta: claim.ObjectMeta, Spec: claim.Spec}
		}
	}
	return free
}

func isGPU(driverOrClass string) bool { return strings.HasPrefix(driverOrClass, "gpu.") }

// GPUDevices counts the devices that GPU drivers publish for the node.
func (n *Node) GPUDevices() (count int) {
	for _, d := range n.Devices {
		if isGPU(d.Driver) {
			count += len(d.Devices)
		}
	}
	return count
}

// ClaimedGPUs returns a pod's share of the GPUs of its claims, or what they ask for if they are not allocated.
func (s *Snapshot) ClaimedGPUs(pod *Pod) (gpus float64) {
	for _, c := range pod.Shape.resourceClaims {
		claim := s.devices().generated[generatedClaim{pod.UID, c.Name}]
		if c.ResourceClaimName != nil {
			claim = s.devices().Claims[types.NamespacedName{Namespace: pod.Namespace, Name: *c.ResourceClaimName}]
		}
		if claim != nil && claim.Status.Allocation != nil {
			for _, result := range claim.Status.Allocation.Devices.Results {
				if isGPU(result.Driver) && !ptr.Deref(result.AdminAccess, false) {
					gpus += 1 / float64(max(1, len(claim.Status.ReservedFor)))
				}
			}
		} else if spec, _, _ := s.devices().lookUp(pod, c); spec != nil {
			for _, r := range spec.Requests {
				if r.Exactly != nil && isGPU(r.Exactly.DeviceClassName) {
					gpus += float64(max(1, r.Exactly.Count))
				}
			}
		}
	}
	return gpus
}

// classFor returns the DeviceClass that serves an extended resource, or nil. The newest wins, as with kube-scheduler.
func (d *Devices) classFor(name corev1.ResourceName) (found *resourcev1.DeviceClass) {
	if class, implicit := strings.CutPrefix(string(name), resourcev1.ResourceDeviceClassPrefix); implicit {
		return d.Classes[class]
	}
	for _, class := range d.Classes {
		if ptr.Deref(class.Spec.ExtendedResourceName, "") == string(name) && (found == nil ||
			cmp.Or(found.CreationTimestamp.Compare(class.CreationTimestamp.Time), cmp.Compare(class.Name, found.Name)) < 0) {
			found = class
		}
	}
	return found
}

// extendedClaim returns the claim that kube-scheduler makes for an amount of an extended resource, or nil.
func (d *Devices) extendedClaim(amount resourceAmount) *allocation.Claim {
	class := d.classFor(amount.name)
	if class == nil {
		return nil
	}
	exactly := &resourcev1.ExactDeviceRequest{DeviceClassName: class.Name, Count: min(amount.value, resourcev1.AllocationResultsMaxSize)}
	claim, err := allocation.NewClaim(&resourcev1.DeviceClaim{Requests: []resourcev1.DeviceRequest{{Name: "extended", Exactly: exactly}}}, d.Classes)
	if err != nil {
		return nil
	}
	claim.Resource = amount.name
	return claim
}

// mayNeedAllocation reports whether kube-scheduler may have to allocate devices for one of the pod's extended resources.
func (s *Snapshot) mayNeedAllocation(pod *Pod) bool {
	return slices.ContainsFunc(pod.Shape.requests.other, func(a resourceAmount) bool { return s.devices().classFor(a.name) != nil })
}

// ResourceClaims returns the names of the ResourceClaims and templates that the pod refers to.
func (p *Pod) ResourceClaims() (names []string) {
	for _, c := range p.Shape.resourceClaims {
		names = append(names, ptr.Deref(cmp.Or(c.ResourceClaimName, c.ResourceClaimTemplateName), c.Name))
	}
	return names
}

// ServesByDevices reports whether a node's slices have devices that a DeviceClass offers as the extended resource.
func (s *Snapshot) ServesByDevices(node NodeInput, name corev1.ResourceName) bool {
	claim := s.devices().extendedClaim(resourceAmount{name, 1})
	return claim != nil && allocation.NewSet(s.devices().Classes, CompleteSlices(node.Slices), nil, noPlugin).Serves(claim) > 0
}

func noPlugin(corev1.ResourceName) bool { return false }

// holdsSharedDevices reports whether a pod has devices that its successor may need: those of a named claim, or those
// that are not tied to a node.
func (s *Snapshot) holdsSharedDevices(pod *Pod) bool {
	return slices.ContainsFunc(pod.Shape.resourceClaims, func(c corev1.PodResourceClaim) bool {
		claim := s.devices().generated[generatedClaim{pod.UID, c.Name}]
		return c.ResourceClaimName != nil || claim != nil && isPortable(claim.Status.Allocation)
	})
}

// isPortable reports whether there is an allocation whose devices more than one node can reach.
func isPortable(a *resourcev1.AllocationResult) bool {
	return a != nil && (a.NodeSelector == nil || !slices.ContainsFunc(a.NodeSelector.NodeSelectorTerms,
		func(term corev1.NodeSelectorTerm) bool { return len(term.MatchFields) > 0 }))
}

// CompleteSlices returns, in a fixed order, the slices of each pool's latest generation if all of them are there.
func CompleteSlices(all []*resourcev1.ResourceSlice) []*resourcev1.ResourceSlice {
	type pool struct{ driver, name string }
	latest, count := map[pool]int64{}, map[pool]int64{}
	for _, s := range all {
		key := pool{s.Spec.Driver, s.Spec.Pool.Name}
		if generation := s.Spec.Pool.Generation; generation > latest[key] {
			latest[key], count[key] = generation, 1
		} else if generation == latest[key] {
			count[key]++
		}
	}
	complete := slices.DeleteFunc(slices.Clone(all), func(s *resourcev1.ResourceSlice) bool {
		key := pool{s.Spec.Driver, s.Spec.Pool.Name}
		return s.Spec.Pool.Generation != latest[key] || count[key] < s.Spec.Pool.ResourceSliceCount
	})
	slices.SortFunc(complete, func(a, b *resourcev1.ResourceSlice) int {
		return cmp.Or(cmp.Compare(a.Spec.Driver, b.Spec.Driver), cmp.Compare(a.Name, b.Name))
	})
	return complete
}

// Publishes reports whether a driver has published devices for the node.
func (n NodeInput) Publishes(driver string) bool { return hasDriver(CompleteSlices(n.Slices), driver) }

func hasDriver(all []*resourcev1.ResourceSlice, driver string) bool {
	return slices.ContainsFunc(all, func(s *resourcev1.ResourceSlice) bool { return s.Spec.Driver == driver && len(s.Spec.Devices) > 0 })
}

// devicesOf returns what another machine of the same type would publish. Taints are about these very devices.
func devicesOf(published []*resourcev1.ResourceSlice) (all []api.Devices) {
	for _, s := range CompleteSlices(published) {
		if len(all) == 0 || all[len(all)-1].Driver != s.Spec.Driver {
			all = append(all, api.Devices{Driver: s.Spec.Driver})
		}
		last := &all[len(all)-1]
		last.SharedCounters = append(last.SharedCounters, s.Spec.SharedCounters...)
		for _, device := range s.Spec.Devices {
			// Names are unique only within a pool, and a driver may have several.
			for slices.ContainsFunc(last.Devices, func(other resourcev1.Device) bool { return other.Name == device.Name }) {
				device.Name += "-x"
			}
			device.Taints, device.Attributes = nil, withOtherIdentity(device.Attributes)
			last.Devices = append(last.Devices, device)
		}
	}
	return slices.DeleteFunc(all, func(d api.Devices) bool { return len(d.Devices) == 0 })
}

// withOtherIdentity changes the attributes that name one piece of hardware, so that nothing is bought for a claim that
// selects it. Values that were equal stay so, as a constraint may compare them.
func withOtherIdentity(attributes map[resourcev1.QualifiedName]resourcev1.DeviceAttribute) map[resourcev1.QualifiedName]resourcev1.DeviceAttribute {
	attributes = maps.Clone(attributes)
	for name, value := range attributes {
		if value.StringValue != nil && identityAttribute.MatchString(string(name)) {
			attributes[name] = resourcev1.DeviceAttribute{StringValue: new(*value.StringValue + "-other")}
		}
	}
	return attributes
}

var identityAttribute = regexp.MustCompile(`(?i)(uuid|guid|serial(number)?|mac(address)?)$`)

// expectedSlices returns the slices in which a machine that is yet to start will publish its devices.
func expectedSlices(all []api.Devices) (expected []*resourcev1.ResourceSlice) {
	for _, d := range all {
		pool := resourcev1.ResourcePool{Name: newNodeName, ResourceSliceCount: 1}
		add := func(spec resourcev1.ResourceSliceSpec) {
			spec.Driver, spec.Pool = d.Driver, pool
			expected = append(expected, &resourcev1.ResourceSlice{Spec: spec})
		}
		if len(d.SharedCounters) > 0 {
			pool.ResourceSliceCount++
			add(resourcev1.ResourceSliceSpec{SharedCounters: d.SharedCounters})
		}
		add(resourcev1.ResourceSliceSpec{Devices: d.Devices})
	}
	return expected
}
