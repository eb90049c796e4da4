// Package sim is a simulated cloud: a Fleet of machines, the kubelets that run on them, and a
// cloud.Provider on top. Tests can make each of the three misbehave.
package sim

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/utils/clock"

	"joiner.dev/joiner/api"
	"joiner.dev/joiner/api/awsv1"
	"joiner.dev/joiner/cloud"
	"joiner.dev/joiner/cloud/catalog"
	"joiner.dev/joiner/cloud/overlay"
	"joiner.dev/joiner/cloud/sizing"
)

// Options describe a simulated cloud. Each has a default.
type Options struct {
	// Catalog defaults to the built-in one.
	Catalog *catalog.Catalog
	// Client is needed by the kubelets and the ConfigMap. It should not share its rate limit.
	Client kubernetes.Interface
	// Namespace holds the ConfigMaps of a Provider's machines and controls. Without it machines are in memory only.
	Namespace string
	// Scheme starts provider IDs. The default is "sim".
	Scheme string
	// BootTime runs from launch to registration, and ReadyTime from there to Ready.
	BootTime, ReadyTime time.Duration
	// Heartbeat is how often a kubelet renews its Lease. The default is 15 seconds.
	Heartbeat time.Duration
	// ReadLag is how long a Provider's reads miss a new machine.
	ReadLag time.Duration
	Clock   clock.WithTicker
	Log     *slog.Logger
}

// Request describes equal machines.
type Request struct {
	Pool    api.Ref           `json:"provisioner"`
	Choices []api.Choice      `json:"choices,omitempty"`
	Labels  map[string]string `json:"labels,omitempty"`
	Taints  []corev1.Taint    `json:"taints,omitempty"`
	Kubelet *awsv1.Kubelet    `json:"kubelet,omitempty"`
	Class   sizing.Class      `json:"class,omitzero"`
	// Overlaid has, by instance type, further resources that the nodes report.
	Overlaid map[string]corev1.ResourceList `json:"overlaid,omitempty"`
}

// Instance is a machine with all that the simulation knows of it. Its maps and slices are shared.
type Instance struct {
	cloud.Machine
	// ID is the last segment of the provider ID.
	ID    string
	Price float64
	// EndsAt is when the machine ended or will end. It is zero until that is decided.
	EndsAt      time.Time `json:",omitzero"`
	Partitioned bool      `json:",omitzero"`
	Quirks      Quirks    `json:",omitzero"`

	// Request is without its choices.
	Request *Request            `json:"-"`
	Type    *cloud.InstanceType `json:"-"`
}

// Live reports whether the machine runs at the given time.
func (i *Instance) Live(now time.Time) bool { return i.EndsAt.IsZero() || now.Before(i.EndsAt) }

// NodeName is the name under which the machine's kubelet registers.
func (i *Instance) NodeName() string {
	return cmp.Or(i.Quirks.NodeName, "sim-"+strings.TrimPrefix(i.ID, "i-")[:12])
}

// launch is the answer to one launch ID.
type launch struct {
	At        time.Time
	Request   Request
	Instances []*Instance
	Failures  []cloud.Failure `json:",omitempty"`
}

// retention is how long a launch is remembered after its last machine ended.
const retention = time.Hour

// Fleet is the machines of a simulated cloud. It is safe for concurrent use. Its methods take a
// machine's ID or its provider ID, and always tell the truth.
type Fleet struct {
	options Options

	mutex     sync.Mutex
	launches  map[string]*launch
	instances map[string]*Instance
	shortages []Shortage
	controls  controls
	quirks    func(Instance) Quirks
	// revision counts changes, and changed hears of each.
	revision int
	changed  func(id string)
	notices  []cloud.Notice
	noticed  chan struct{}
}

// NewFleet returns a fleet without machines.
func NewFleet(options Options) *Fleet {
	if options.Catalog == nil {
		options.Catalog = catalog.Builtin()
	}
	options.Scheme = cmp.Or(options.Scheme, "sim")
	options.Heartbeat = cmp.Or(options.Heartbeat, 15*time.Second)
	options.Clock = cmp.Or[clock.WithTicker](options.Clock, clock.RealClock{})
	options.Log = cmp.Or(options.Log, slog.New(slog.DiscardHandler))
	return &Fleet{
		options: options, launches: map[string]*launch{}, instances: map[string]*Instance{}, noticed: make(chan struct{}, 1),
	}
}

// Start launches up to count machines of the first choices in stock, and returns them sorted by
// provider ID with the shortages that it met. An ID that was used before gives the same answer again.
func (f *Fleet) Start(launchID string, count int, request Request) ([]Instance, []cloud.Failure) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	l, repeated := f.launches[launchID]
	if !repeated {
		f.forgetEnded()
		l = f.start(launchID, count, request)
		f.launches[launchID] = l
		f.revision++
	}
	return sorted(l.Instances), l.Failures
}

func (f *Fleet) start(launchID string, count int, request Request) *launch {
	l := &launch{At: f.options.Clock.Now(), Request: request}
	l.Request.Choices = nil
	offers := f.offers(request)
	if len(offers) == 0 {
		l.Failures = []cloud.Failure{{Kind: cloud.Refused, Message: "the catalog has none of the requested offerings"}}
	}
	for len(l.Instances) < count && len(offers) > 0 {
		best := offers[0]
		if failure, short := f.shortage(best); short {
			if !slices.Contains(l.Failures, failure) {
				l.Failures = append(l.Failures, failure)
			}
			offers = offers[1:]
			continue
		}
		// IDs follow from the launch, so that a simulation can be replayed.
		sum := sha256.Sum256(fmt.Appendf(nil, "%s/%d", launchID, len(l.Instances)))
		id := "i-" + hex.EncodeToString(sum[:])[:17]
		instance := &Instance{ID: id, Price: best.Price, Request: &l.Request, Type: best.instanceType, Machine: cloud.Machine{
			ProviderID: f.options.Scheme + ":///" + best.Zone + "/" + id, Pool: request.Pool,
			LaunchID: launchID, LaunchedAt: l.At, InstanceType: best.instanceType.Name, Zone: best.Zone, CapacityType: best.CapacityType,
			ImageID: f.controls.image,
		}}
		instance.Quirks = f.quirksOf(*instance)
		l.Instances = append(l.Instances, instance)
		f.instances[id] = instance
		f.touch(id)
	}
	return l
}

type offer struct {
	instanceType *cloud.InstanceType
	cloud.Offering
}

// offers lists what a request accepts in its own order, as the plan knows prices that the cloud does not.
func (f *Fleet) offers(request Request) []offer {
	var offers []offer
	for _, choice := range request.Choices {
		instanceType := f.instanceType(choice.InstanceType, &request)
		for _, zone := range choice.Zones {
			if offering, ok := instanceType.Offering(zone, choice.CapacityType); ok {
				offers = append(offers, offer{instanceType, offering})
			}
		}
	}
	return offers
}

// instanceType has no size and no offerings if the catalog has none of the name.
func (f *Fleet) instanceType(name string, request *Request) *cloud.InstanceType {
	listed := f.options.Catalog.InstanceType(name, sizing.Settings{Class: request.Class, Kubelet: request.Kubelet})
	if listed.Capacity == nil {
		return &listed
	}
	return new(overlay.WithResources(listed, request.Overlaid[name]))
}

func (f *Fleet) forgetEnded() {
	horizon := f.options.Clock.Now().Add(-retention)
	for id, l := range f.launches {
		if l.At.After(horizon) || slices.ContainsFunc(l.Instances, func(i *Instance) bool { return i.Live(horizon) }) {
			continue
		}
		delete(f.launches, id)
		for _, instance := range l.Instances {
			delete(f.instances, instance.ID)
		}
	}
}

func (f *Fleet) touch(id string) {
	f.revision++
	if f.changed != nil {
		f.changed(id)
	}
}

// Instances returns the live machines, sorted by provider ID.
func (f *Fleet) Instances() []Instance {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	return sorted(f.live())
}

func (f *Fleet) live() []*Instance {
	now := f.options.Clock.Now()
	return slices.DeleteFunc(slices.Collect(maps.Values(f.instances)), func(i *Instance) bool { return !i.Live(now) })
}

func sorted(instances []*Instance) []Instance {
	copies := make([]Instance, len(instances))
	for i, instance := range instances {
		copies[i] = *instance
	}
	slices.SortFunc(copies, func(a, b Instance) int { return cmp.Compare(a.ProviderID, b.ProviderID) })
	return copies
}

func machineID(id string) string { return id[strings.LastIndexByte(id, '/')+1:] }

// Instance returns a machine that is live or has lately ended.
func (f *Fleet) Instance(id string) (Instance, bool) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	if instance, ok := f.instances[machineID(id)]; ok {
		return *instance, true
	}
	return Instance{}, false
}

// Stop ends a machine, and reports whether the fleet knows it. Its Node is left behind.
func (f *Fleet) Stop(id string) bool { return f.endAt(id, f.options.Clock.Now()) }

func (f *Fleet) endAt(id string, when time.Time) bool {
	return f.edit(id, func(instance *Instance) {
		if instance.Live(when) {
			instance.EndsAt = when
		}
	})
}

func (f *Fleet) edit(id string, change func(*Instance)) bool {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	instance, ok := f.instances[machineID(id)]
	if ok {
		change(instance)
		f.touch(instance.ID)
	}
	return ok
}

// subscribe tells one listener of every machine now, and of each one that changes from now on.
func (f *Fleet) subscribe(changed func(id string)) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	f.changed = changed
	for id := range f.instances {
		changed(id)
	}
}
