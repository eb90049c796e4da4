package sim

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"joiner.dev/joiner/cloud"
)

const (
	// LabelFault, among a pool's labels, breaks its machines: "never-join", "never-ready", "no-devices",
	// "no-device-plugin" or "breaks-pods".
	LabelFault = "sim.joiner.dev/fault"
	// LabelPrice holds a node's price in USD per hour, where eks-node-viewer looks for it.
	LabelPrice = "eks-node-viewer/instance-price"
	// AnnotationRunFor, on a pod, is the duration after which it succeeds.
	AnnotationRunFor = "sim.joiner.dev/run-for"
)

// Shortage makes launches of the offerings that its Failure covers fail, once Limit such machines
// are live. The kind defaults to OutOfStock. One that names no offering refuses every launch.
type Shortage struct {
	cloud.Failure
	Limit int
}

// SetShortages replaces the shortages.
func (f *Fleet) SetShortages(shortages ...Shortage) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	f.shortages = shortages
}

func (f *Fleet) shortage(o offer) (cloud.Failure, bool) {
	for _, s := range slices.Concat(f.shortages, f.controls.shortages) {
		if !s.Covers(o.instanceType.Name, o.Offering) {
			continue
		}
		used := 0
		for _, instance := range f.live() {
			if s.Covers(instance.InstanceType, cloud.Offering{Zone: instance.Zone, CapacityType: instance.CapacityType}) {
				used++
			}
		}
		if used >= s.Limit {
			s.Kind = cmp.Or(s.Kind, cloud.OutOfStock)
			s.Message = cmp.Or(s.Message, "the simulated cloud has no such machine to give")
			return s.Failure, true
		}
	}
	return cloud.Failure{}, false
}

// Quirks are the ways in which one machine differs from a good one. Pods have theirs in their spec:
// a readiness probe's initial delay and a preStop sleep take as long as they say.
type Quirks struct {
	NeverJoin  bool `json:",omitzero"`
	NeverReady bool `json:",omitzero"`
	// BreaksPods makes a node on which no pod turns Ready.
	BreaksPods bool `json:",omitzero"`
	// BootTime and ReadyTime replace those of the Options.
	BootTime  time.Duration `json:",omitzero"`
	ReadyTime time.Duration `json:",omitzero"`
	// NodeName may be that of a Node that exists. The kubelet then takes it over, provider ID and all.
	NodeName string `json:",omitzero"`
	// Allocatable replaces the type's, resource by resource.
	Allocatable corev1.ResourceList `json:",omitempty"`
	// DevicePlugin names a DaemonSet. The node has no devices until that one's pod runs there.
	DevicePlugin string `json:",omitzero"`
	NoDevices    bool   `json:",omitzero"`
	// NoDevicePlugin makes a node whose devices are in its ResourceSlices alone.
	NoDevicePlugin bool `json:",omitzero"`
	// Taints are registered beside those of the launch.
	Taints []corev1.Taint `json:",omitempty"`
	Agents []Agent        `json:",omitempty"`
}

// Agent removes a taint from its node, once.
type Agent struct {
	TaintKey string
	// After runs from registration.
	After time.Duration
}

// SetQuirks has a function decide the quirks of each machine launched from now on. It must not call the fleet.
func (f *Fleet) SetQuirks(decide func(Instance) Quirks) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	f.quirks = decide
}

func (f *Fleet) quirksOf(instance Instance) (quirks Quirks) {
	if f.quirks != nil {
		quirks = f.quirks(instance)
	}
	switch instance.Request.Labels[LabelFault] {
	case "never-join":
		quirks.NeverJoin = true
	case "never-ready":
		quirks.NeverReady = true
	case "breaks-pods":
		quirks.BreaksPods = true
	case "no-device-plugin":
		quirks.NoDevicePlugin = true
	case "no-devices":
		quirks.NoDevices = true
	}
	return quirks
}

// Partition cuts a machine's kubelet off from the API server, or lets it through again.
func (f *Fleet) Partition(id string, cut bool) {
	f.edit(id, func(instance *Instance) { instance.Partitioned = cut })
}

// Announce queues a notice for the Provider's Run, and ends the machine at the deadline if there is one.
func (f *Fleet) Announce(notice cloud.Notice) {
	notice.MachineID = machineID(notice.MachineID)
	if !notice.Deadline.IsZero() {
		f.endAt(notice.MachineID, notice.Deadline)
	}
	f.queueNotice(notice)
	select {
	case f.noticed <- struct{}{}:
	default:
	}
}

// Reclaim announces a spot interruption, and ends the machine when the warning has run out.
func (f *Fleet) Reclaim(id string, warning time.Duration) {
	f.Announce(cloud.Notice{Kind: cloud.SpotInterruption, MachineID: id, Deadline: f.options.Clock.Now().Add(warning)})
}

func (f *Fleet) queueNotice(notice cloud.Notice) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	f.notices = append(f.notices, notice)
}

func (f *Fleet) takeNotices() []cloud.Notice {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	notices := f.notices
	f.notices = nil
	return notices
}

// Call names a method of the Provider.
type Call string

// The calls that can be made to fail.
const (
	CallInstanceTypes Call = "InstanceTypes"
	CallPrepare       Call = "Prepare"
	CallLaunch        Call = "Launch"
	CallMachines      Call = "Machines"
	CallMachine       Call = "Machine"
	CallTerminate     Call = "Terminate"
)

// Fault is what happens to one call. The zero value lets it through.
type Fault struct {
	// Delay passes before the call takes effect.
	Delay time.Duration
	// Err fails the call before it takes effect.
	Err error
	// LoseReply fails the call after it took effect.
	LoseReply bool
}

// Intercept has a function decide the fate of each call from now on. It runs in the caller's goroutine.
func (p *Provider) Intercept(decide func(Call) Fault) { p.intercept.Store(&decide) }
