package scheduler

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"joiner.dev/joiner/scheduler/internal/intern"
)

// The resources that nearly every node has, as indexes of resourceVector.common.
const (
	cpu = iota
	memory
	podCount
	storage
	commonResources
)

var commonNames = [commonResources]corev1.ResourceName{
	corev1.ResourceCPU, corev1.ResourceMemory, corev1.ResourcePods, corev1.ResourceEphemeralStorage,
}

const (
	// maxRoom caps what a node offers, and maxAmount what a pod asks for, so that an absurd request
	// fits nowhere. Both are exact as floats.
	maxRoom   = 1 << 51
	maxAmount = 1 << 52
	// maxSum is where sums stop growing, far enough from overflow to add a few of them.
	maxSum = 1 << 60
)

// resourceVector holds CPU in thousandths and other resources in whole units. It may be copied: no method writes to
// the slice that copies share.
type resourceVector struct {
	common [commonResources]int64
	other  []resourceAmount // sorted by name
}

type resourceAmount struct {
	name  corev1.ResourceName
	value int64
}

// toVector converts a list, reading negative quantities as zero and those above ceiling as ceiling.
func toVector(list corev1.ResourceList, ceiling int64) resourceVector {
	var a resourceVector
	for name, quantity := range list {
		value := toValue(name, quantity, ceiling)
		if i := slices.Index(commonNames[:], name); i >= 0 {
			a.common[i] = value
		} else if value > 0 {
			a.other = append(a.other, resourceAmount{name, value})
		}
	}
	slices.SortFunc(a.other, func(x, y resourceAmount) int { return cmp.Compare(x.name, y.name) })
	return a
}

func toValue(name corev1.ResourceName, quantity resource.Quantity, ceiling int64) int64 {
	scale, unit := resource.Scale(0), 1.0
	if name == corev1.ResourceCPU {
		scale, unit = resource.Milli, 1000
	}
	switch {
	case quantity.Sign() <= 0:
		return 0
	case !(quantity.AsApproximateFloat64()*unit < float64(ceiling)):
		return ceiling
	default:
		return quantity.ScaledValue(scale)
	}
}

func toQuantity(name corev1.ResourceName, value int64) resource.Quantity {
	switch {
	case name == corev1.ResourceCPU:
		return *resource.NewMilliQuantity(value, resource.DecimalSI)
	case isBytes(name):
		return *resource.NewQuantity(value, resource.BinarySI)
	default:
		return *resource.NewQuantity(value, resource.DecimalSI)
	}
}

func isBytes(name corev1.ResourceName) bool {
	return name == corev1.ResourceMemory || name == corev1.ResourceEphemeralStorage ||
		strings.HasPrefix(string(name), corev1.ResourceHugePagesPrefix)
}

// all yields the resources that are not zero, in a fixed order.
func (v *resourceVector) all(yield func(corev1.ResourceName, int64) bool) {
	for i, value := range v.common {
		if value != 0 && !yield(commonNames[i], value) {
			return
		}
	}
	for _, other := range v.other {
		if other.value != 0 && !yield(other.name, other.value) {
			return
		}
	}
}

func (v *resourceVector) list() corev1.ResourceList {
	list := corev1.ResourceList{}
	for name, value := range v.all {
		list[name] = toQuantity(name, value)
	}
	return list
}

func (v *resourceVector) appendTo(key intern.Key) intern.Key {
	for name, value := range v.all {
		key = key.Strings(string(name)).Int(value)
	}
	return key.Strings()
}

func (v *resourceVector) get(name corev1.ResourceName) int64 {
	if i := slices.Index(commonNames[:], name); i >= 0 {
		return v.common[i]
	}
	return v.getOther(name)
}

func (v *resourceVector) getOther(name corev1.ResourceName) int64 {
	for _, other := range v.other {
		if other.name == name {
			return other.value
		}
	}
	return 0
}

// add adds b a number of times, which may be negative.
func (v *resourceVector) add(b *resourceVector, times int64) {
	for i, value := range b.common {
		v.common[i] = addTimes(v.common[i], value, times)
	}
	if len(b.other) == 0 {
		return
	}
	v.other = slices.Clone(v.other)
	for _, other := range b.other {
		i, found := slices.BinarySearchFunc(v.other, other.name, func(x resourceAmount, name corev1.ResourceName) int {
			return cmp.Compare(x.name, name)
		})
		if !found {
			v.other = slices.Insert(v.other, i, resourceAmount{name: other.name})
		}
		v.other[i].value = addTimes(v.other[i].value, other.value, times)
	}
}

func addTimes(sum, value, times int64) int64 {
	switch product := float64(value) * float64(times); {
	case product > maxSum:
		return maxSum
	case product < -maxSum:
		return -maxSum
	default:
		return max(-maxSum, min(maxSum, sum+value*times))
	}
}

// holds reports whether there is room for a request on top of what is used. As in kube-scheduler,
// only the resources that the request names are looked at.
func (v *resourceVector) holds(used, request *resourceVector) bool {
	for i, value := range request.common {
		if value > 0 && used.common[i]+value > v.common[i] {
			return false
		}
	}
	for _, other := range request.other {
		if other.value > 0 && used.getOther(other.name)+other.value > v.getOther(other.name) {
			return false
		}
	}
	return true
}

// raise sets each resource to the larger of its own and b's.
func (v *resourceVector) raise(b *resourceVector) {
	for i, value := range b.common {
		v.common[i] = max(v.common[i], value)
	}
	for _, other := range b.other {
		if short := other.value - v.getOther(other.name); short > 0 {
			v.add(&resourceVector{other: []resourceAmount{{other.name, short}}}, 1)
		}
	}
}
