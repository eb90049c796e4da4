package scheduler

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"joiner.dev/joiner/scheduler/internal/intern"
)

// The resources that nearly every node has, as indexes of amounts.common.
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

// amounts is a resource vector, with CPU in thousandths and the rest in whole units. It is a value:
// no operation writes to the slice that copies share.
type amounts struct {
	common [commonResources]int64
	other  []amount // sorted by name
}

type amount struct {
	name  corev1.ResourceName
	value int64
}

// toAmounts converts a list, reading negative quantities as zero and those above ceiling as ceiling.
func toAmounts(list corev1.ResourceList, ceiling int64) amounts {
	var a amounts
	for name, quantity := range list {
		value := toValue(name, quantity, ceiling)
		if i := slices.Index(commonNames[:], name); i >= 0 {
			a.common[i] = value
		} else if value > 0 {
			a.other = append(a.other, amount{name, value})
		}
	}
	slices.SortFunc(a.other, func(x, y amount) int { return cmp.Compare(x.name, y.name) })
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
func (a *amounts) all(yield func(corev1.ResourceName, int64) bool) {
	for i, value := range a.common {
		if value != 0 && !yield(commonNames[i], value) {
			return
		}
	}
	for _, other := range a.other {
		if other.value != 0 && !yield(other.name, other.value) {
			return
		}
	}
}

func (a *amounts) list() corev1.ResourceList {
	list := corev1.ResourceList{}
	for name, value := range a.all {
		list[name] = toQuantity(name, value)
	}
	return list
}

func (a *amounts) appendTo(key intern.Key) intern.Key {
	for name, value := range a.all {
		key = key.Strings(string(name)).Int(value)
	}
	return key.Strings()
}

func (a *amounts) get(name corev1.ResourceName) int64 {
	if i := slices.Index(commonNames[:], name); i >= 0 {
		return a.common[i]
	}
	return a.getOther(name)
}

func (a *amounts) getOther(name corev1.ResourceName) int64 {
	for _, other := range a.other {
		if other.name == name {
			return other.value
		}
	}
	return 0
}

// add adds b a number of times, which may be negative.
func (a *amounts) add(b *amounts, times int64) {
	for i, value := range b.common {
		a.common[i] = addTimes(a.common[i], value, times)
	}
	if len(b.other) == 0 {
		return
	}
	a.other = slices.Clone(a.other)
	for _, other := range b.other {
		i, found := slices.BinarySearchFunc(a.other, other.name, func(x amount, name corev1.ResourceName) int {
			return cmp.Compare(x.name, name)
		})
		if !found {
			a.other = slices.Insert(a.other, i, amount{name: other.name})
		}
		a.other[i].value = addTimes(a.other[i].value, other.value, times)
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
func (a *amounts) holds(used, request *amounts) bool {
	for i, value := range request.common {
		if value > 0 && used.common[i]+value > a.common[i] {
			return false
		}
	}
	for _, other := range request.other {
		if other.value > 0 && used.getOther(other.name)+other.value > a.getOther(other.name) {
			return false
		}
	}
	return true
}

// raise lifts each resource to at least what b has.
func (a *amounts) raise(b *amounts) {
	for i, value := range b.common {
		a.common[i] = max(a.common[i], value)
	}
	for _, other := range b.other {
		if short := other.value - a.getOther(other.name); short > 0 {
			a.add(&amounts{other: []amount{{other.name, short}}}, 1)
		}
	}
}
