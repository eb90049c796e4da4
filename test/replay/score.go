package replay

import (
	"fmt"
	"math"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"joiner.dev/joiner/api"
	v1 "joiner.dev/joiner/api/v1"
	"joiner.dev/joiner/cloud"
	"joiner.dev/joiner/cloud/catalog"
	"joiner.dev/joiner/sandbox"
	"joiner.dev/joiner/sandbox/store"
)

// Score is what a trace cost after its warm-up. DaemonSets' pods count nowhere.
type Score struct {
	// PricePerHour and Machines are means, over every machine from its launch until its claim has gone.
	PricePerHour   float64 `json:"pricePerHour"`
	OverFreshPlans float64 `json:"overFreshPlans"`
	Machines       float64 `json:"machines"`
	Launches       int     `json:"launches"`
	// Evictions counts the pods that gained the condition DisruptionTarget.
	Evictions   int `json:"evictions"`
	JobsEvicted int `json:"jobsEvicted"`
	// Pods counts those that were created, and WaitSeconds sums their times from creation to binding.
	Pods               int     `json:"pods"`
	WaitSeconds        float64 `json:"waitSeconds"`
	P99WaitSeconds     float64 `json:"p99WaitSeconds"`
	LongestWaitSeconds float64 `json:"longestWaitSeconds"`
	// ServicesOnOneNode is the mean share of replicated services that have all their pods on one node.
	ServicesOnOneNode float64 `json:"servicesOnOneNode"`
}

// sample is the cluster at one second.
type sample struct {
	price, machines, onOneNode float64
	evictions                  int
}

// scorer follows the cluster's changes. It counts launches, evictions and waits once it has been started.
type scorer struct {
	instanceTypes map[string]cloud.InstanceType

	mutex   sync.Mutex
	started bool
	samples []sample
	prices  map[types.UID]float64
	// services counts the pods of each app on each node, without those that are being deleted.
	services    map[string]map[string]int
	runningJobs map[string]bool
	// waiting is when each pod without a node was created.
	waiting map[types.UID]time.Time
	waits   []time.Duration

	launches, evictions, jobsEvicted int
}

func newScorer(offered *catalog.Catalog) *scorer {
	s := &scorer{
		instanceTypes: map[string]cloud.InstanceType{}, prices: map[types.UID]float64{},
		services: map[string]map[string]int{}, runningJobs: map[string]bool{}, waiting: map[types.UID]time.Time{},
	}
	for _, instanceType := range offered.InstanceTypes(nil) {
		s.instanceTypes[instanceType.Name] = instanceType
	}
	return s
}

func (s *scorer) start() {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.started = true
}

func (s *scorer) observe(change sandbox.Change) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	switch object := change.Object().(type) {
	case *v1.NodeClaim:
		s.observeClaim(object, change.New == nil)
	case *corev1.Pod:
		if !slices.ContainsFunc(object.OwnerReferences, func(owner metav1.OwnerReference) bool { return owner.Kind == "DaemonSet" }) {
			old, _ := change.Old.(*corev1.Pod)
			s.observePod(old, object, change.New == nil)
		}
	}
}

// observeClaim takes the price from the catalog, so that the controller does not score itself.
func (s *scorer) observeClaim(claim *v1.NodeClaim, gone bool) {
	instanceType, typed := s.instanceTypes[claim.Labels[corev1.LabelInstanceTypeStable]]
	switch _, known := s.prices[claim.UID]; {
	case gone:
		delete(s.prices, claim.UID)
	case !known && typed && claim.Status.ProviderID != "":
		offering, offered := instanceType.Offering(claim.Labels[corev1.LabelTopologyZone], claim.Labels[api.LabelCapacityType])
		if !offered {
			panic(fmt.Sprintf("the catalog has no price for the claim %s", claim.Name))
		}
		s.prices[claim.UID] = offering.Price
		if s.started {
			s.launches++
		}
	}
}

// observePod has a nil old pod for a creation.
func (s *scorer) observePod(old, pod *corev1.Pod, gone bool) {
	if old != nil {
		s.countReplica(old, -1)
	}
	if !gone {
		s.countReplica(pod, 1)
	}
	_, isJob := pod.Labels[labelJob]
	if isJob && !gone && pod.DeletionTimestamp == nil && pod.Status.Phase == corev1.PodRunning {
		s.runningJobs[pod.Name] = true
	} else {
		delete(s.runningJobs, pod.Name)
	}
	if !s.started {
		return
	}
	if old == nil {
		s.waiting[pod.UID] = time.Now()
	}
	if created, waits := s.waiting[pod.UID]; waits && (gone || pod.Spec.NodeName != "") {
		s.waits = append(s.waits, time.Since(created))
		delete(s.waiting, pod.UID)
	}
	if disrupted(pod) && (old == nil || !disrupted(old)) {
		s.evictions++
		if isJob {
			s.jobsEvicted++
		}
	}
}

func disrupted(pod *corev1.Pod) bool { return store.Condition(pod, corev1.DisruptionTarget).Type != "" }

func (s *scorer) countReplica(pod *corev1.Pod, change int) {
	app, node := pod.Labels[labelApp], pod.Spec.NodeName
	if app == "" || node == "" || pod.DeletionTimestamp != nil {
		return
	}
	if s.services[app] == nil {
		s.services[app] = map[string]int{}
	}
	s.services[app][node] += change
	if s.services[app][node] == 0 {
		delete(s.services[app], node)
	}
}

func (s *scorer) jobs() (running []string) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	for name := range s.runningJobs {
		running = append(running, name)
	}
	slices.Sort(running)
	return running
}

// takeSample records the present second.
func (s *scorer) takeSample() sample {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	now := sample{machines: float64(len(s.prices)), evictions: s.evictions}
	for _, price := range s.prices {
		now.price += price
	}
	var onSeveral, onOne float64
	for _, nodes := range s.services {
		for _, pods := range nodes {
			if len(nodes) > 1 {
				onSeveral++
				break
			}
			if pods > 1 {
				onOne++
			}
		}
	}
	now.onOneNode = onOne / max(1, onOne+onSeveral)
	s.samples = append(s.samples, now)
	return now
}

// score counts a pod that still has no node as waiting until now.
func (s *scorer) score(freshPlansPerHour float64) Score {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	var sum sample
	for _, one := range s.samples {
		sum.price += one.price
		sum.machines += one.machines
		sum.onOneNode += one.onOneNode
	}
	waits := slices.Clone(s.waits)
	for _, created := range s.waiting {
		waits = append(waits, time.Since(created))
	}
	slices.Sort(waits)
	var waited time.Duration
	for _, wait := range waits {
		waited += wait
	}
	seconds := float64(len(s.samples))
	score := Score{
		PricePerHour: round(sum.price/seconds, 3), OverFreshPlans: round(sum.price/seconds/freshPlansPerHour, 3),
		Machines: round(sum.machines/seconds, 1), Launches: s.launches, Evictions: s.evictions, JobsEvicted: s.jobsEvicted,
		Pods: len(waits), WaitSeconds: round(waited.Seconds(), 0), ServicesOnOneNode: round(sum.onOneNode/seconds, 3),
	}
	if len(waits) > 0 {
		score.P99WaitSeconds = round(waits[len(waits)*99/100].Seconds(), 1)
		score.LongestWaitSeconds = round(waits[len(waits)-1].Seconds(), 1)
	}
	return score
}

func round(value float64, digits int) float64 {
	return math.Round(value*math.Pow10(digits)) / math.Pow10(digits)
}
