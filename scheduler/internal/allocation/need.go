// Package allocation asks kube-scheduler's allocator whether claims fit on a set of devices. It remembers every
// answer, so that equal pods on equal machines cost one call, and bounds the work of each.
package allocation

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/dynamic-resource-allocation/cel"
	"k8s.io/dynamic-resource-allocation/structured"
	"k8s.io/utils/ptr"
)

// An API server accepts a feature's fields only where the feature is on, so all can be on here.
var features = structured.Features{
	AdminAccess: true, CompatibilityGroups: true, ConsumableCapacity: true, DerivedAttributes: true, DeviceBindingAndStatus: true, DeviceTaints: true,
	FractionalCapacityRange: true, ListTypeAttributes: true, OptionalNodeOperations: true, PartitionableDevices: true, PrioritizedList: true,
}

var compiled = sync.OnceValue(func() *cel.Cache {
	return cel.NewCache(512, cel.Features{EnableConsumableCapacity: true, EnableListTypeAttributes: true})
})

// Classes are the DeviceClasses by name.
type Classes map[string]*resourcev1.DeviceClass

// List is for the allocator.
func (c Classes) List() ([]*resourcev1.DeviceClass, error) {
	return slices.Collect(maps.Values(c)), nil
}

// Get is for the allocator.
func (c Classes) Get(name string) (*resourcev1.DeviceClass, error) {
	if class := c[name]; class != nil {
		return class, nil
	}
	return nil, fmt.Errorf("names the DeviceClass %q, which does not exist", name)
}

// Claim is a claim's requests, checked and with their defaults.
type Claim struct {
	object *resourcev1.ResourceClaim
	// requests has the alternatives of each request.
	requests [][]request
	// Resource is set for the claim that kube-scheduler makes for an extended resource.
	Resource corev1.ResourceName
	// failure is set once a selector has turned out too costly to evaluate.
	failure error
}

// request is what can be told of a request without the allocator.
type request struct {
	// selectors are those of the class, and then its own.
	selectors []string
	count     int64
	admin     bool
}

// NewClaim compiles a claim's spec. The error completes a sentence that begins with the claim.
func NewClaim(spec *resourcev1.DeviceClaim, classes Classes) (*Claim, error) {
	c := &Claim{object: &resourcev1.ResourceClaim{Spec: resourcev1.ResourceClaimSpec{Devices: *spec.DeepCopy()}}}
	for _, r := range c.object.Spec.Devices.Requests {
		var alternatives []request
		var errs []error
		add := func(class string, own []resourcev1.DeviceSelector, mode *resourcev1.DeviceAllocationMode, count *int64, admin bool) {
			if *mode == "" {
				*mode = resourcev1.DeviceAllocationModeExactCount
			}
			if *count == 0 && *mode == resourcev1.DeviceAllocationModeExactCount {
				*count = 1
			}
			selectors, err := selectorsOf(classes, class, own)
			alternatives, errs = append(alternatives, request{selectors, max(1, *count), admin}), append(errs, err, checkCount(*mode, *count))
		}
		if e := r.Exactly; e != nil {
			add(e.DeviceClassName, e.Selectors, &e.AllocationMode, &e.Count, ptr.Deref(e.AdminAccess, false))
		}
		for i := range r.FirstAvailable {
			e := &r.FirstAvailable[i]
			add(e.DeviceClassName, e.Selectors, &e.AllocationMode, &e.Count, false)
		}
		if (r.Exactly == nil) == (len(r.FirstAvailable) == 0) {
			return nil, fmt.Errorf("has a request %q that needs either exactly or firstAvailable", r.Name)
		}
		if i := slices.IndexFunc(errs, func(err error) bool { return err != nil }); i >= 0 {
			return nil, errs[i]
		}
		c.requests = append(c.requests, alternatives)
	}
	return c, nil
}

func checkCount(mode resourcev1.DeviceAllocationMode, count int64) error {
	switch {
	case mode != resourcev1.DeviceAllocationModeExactCount && mode != resourcev1.DeviceAllocationModeAll:
		return fmt.Errorf("has the allocationMode %q, which is neither ExactCount nor All", mode)
	case count < 0 || count > resourcev1.AllocationResultsMaxSize:
		return fmt.Errorf("asks for %d devices, and a claim may have from 1 to %d", count, resourcev1.AllocationResultsMaxSize)
	}
	return nil
}

func selectorsOf(classes Classes, name string, own []resourcev1.DeviceSelector) (expressions []string, err error) {
	class, err := classes.Get(name)
	if err != nil {
		return nil, err
	}
	for _, selector := range slices.Concat(class.Spec.Selectors, own) {
		if selector.CEL == nil {
			return nil, errors.New("has a selector without a CEL expression")
		}
		if len(selector.CEL.Expression) > resourcev1.CELSelectorExpressionMaxLength {
			return nil, fmt.Errorf("has a selector that is longer than %d bytes", resourcev1.CELSelectorExpressionMaxLength)
		}
		if problem := compiled().GetOrCompile(selector.CEL.Expression).Error; problem != nil {
			detail, _, _ := strings.Cut(problem.Error(), "\n")
			return nil, fmt.Errorf("has the selector %s, which is not valid: %s", quoted(selector.CEL.Expression), detail)
		}
		expressions = append(expressions, selector.CEL.Expression)
	}
	return expressions, nil
}

// quoted puts an expression on one short line.
func quoted(expression string) string {
	return fmt.Sprintf("`%.200s`", strings.Join(strings.Fields(expression), " "))
}

// Need is the claims that are allocated together, for one pod. Answers are remembered by its address.
type Need struct{ Claims []*Claim }

// maxSteps bounds the allocator's search. A claim that fits takes about one step for each device that it gets.
const maxSteps = 5000

var errTooHard = fmt.Errorf("no allocation was found in %d steps", maxSteps)

// stepLimit is a context that ends after a number of looks at it. The allocator looks once in each step, so the same
// question always gets the same answer, which a timeout would not give.
type stepLimit struct {
	context.Context
	left int
}

func (s *stepLimit) Err() error {
	if s.left--; s.left < 0 {
		return errTooHard
	}
	return nil
}
