package api

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	v1 "joiner.dev/joiner/api/v1"
	"joiner.dev/joiner/api/v1alpha1"
)

// Overlay is a validated NodeOverlay.
type Overlay struct {
	Name string
	// Problem names the fields that are wrong. An overlay with one is not applied.
	Problem string
	Weight  int32
	// Requirements have canonical keys.
	Requirements []v1.Requirement
	// Price is nil if it leaves prices alone.
	Price    *PriceChange
	Capacity corev1.ResourceList
}

// PriceChange multiplies a price by Factor, and then adds Amount.
type PriceChange struct{ Factor, Amount float64 }

// Of returns the changed price, which is never below 0.
func (c PriceChange) Of(price float64) float64 { return max(0, price*c.Factor+c.Amount) }

// These take six digits, so that no sum of prices overflows.
var (
	pricePattern      = regexp.MustCompile(`^[0-9]{1,6}(\.[0-9]+)?$`)
	adjustmentPattern = regexp.MustCompile(`^[+-]([0-9]{1,6}|[0-9]{0,6}\.[0-9]+)%?$`)
)

// FromNodeOverlay converts and validates an overlay.
func FromNodeOverlay(wire *v1alpha1.NodeOverlay) *Overlay {
	var check checker
	spec := wire.Spec
	o := &Overlay{Name: wire.Name, Weight: ptr.Deref(spec.Weight, 0), Capacity: spec.Capacity}
	within(&check, "spec.weight", spec.Weight, 1, 10000)
	check.atMost("spec.requirements", len(spec.Requirements), 100)
	for i, r := range spec.Requirements {
		requirement := v1.Requirement{Key: CanonicalLabel(r.Key), Operator: r.Operator, Values: r.Values}
		at := fmt.Sprintf("spec.requirements[%d]", i)
		check.key(at+".key", r.Key)
		check.require(!strings.HasPrefix(r.Key, awsLabelPrefix) || IsWellKnownLabel(r.Key), at+".key", "no such label exists in the domain karpenter.k8s.aws; check its spelling")
		check.comparison(at, requirement)
		o.Requirements = append(o.Requirements, requirement)
	}
	for _, name := range slices.Sorted(maps.Keys(spec.Capacity)) {
		amount, extended := spec.Capacity[name], strings.Contains(string(name), "/") || strings.HasPrefix(string(name), corev1.ResourceHugePagesPrefix)
		check.require(extended && IsResource(name), "spec.capacity."+string(name), "is not an extended resource such as example.com/device or hugepages-2Mi")
		check.require(amount.Sign() >= 0, "spec.capacity."+string(name), "must not be negative")
	}
	check.matches("spec.price", spec.Price, pricePattern, "an amount below a million, such as 0.25")
	check.matches("spec.priceAdjustment", spec.PriceAdjustment, adjustmentPattern, "a signed amount or percentage, such as +0.05 or -15%")
	check.require(spec.Price == "" || spec.PriceAdjustment == "", "spec.priceAdjustment", "must not be given together with price")
	text, isPercent := strings.CutSuffix(spec.Price+spec.PriceAdjustment, "%")
	switch number, _ := strconv.ParseFloat(text, 64); { // The patterns have checked it.
	case spec.Price != "":
		o.Price = &PriceChange{Amount: number}
	case isPercent:
		o.Price = &PriceChange{Factor: 1 + number/100}
		check.require(number >= -100, "spec.priceAdjustment", "takes off more than 100%")
	case text != "":
		o.Price = &PriceChange{Factor: 1, Amount: number}
	}
	o.Problem = check.problem()
	return o
}

// OverlayConflict says why an overlay is dropped in favour of another.
func OverlayConflict(winner string) string {
	return fmt.Sprintf("it is not applied, as the NodeOverlay %s has the same weight and sets the same for some machine; give one of them a higher weight", winner)
}
