package api

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"joiner.dev/joiner/api/awsv1"
	"joiner.dev/joiner/api/quantity"
	v1 "joiner.dev/joiner/api/v1"
)

// checker collects what is wrong with one object, field by field.
type checker struct {
	faults []string
}

func (c *checker) fail(field, format string, args ...any) {
	c.faults = append(c.faults, field+": "+fmt.Sprintf(format, args...))
}

func (c *checker) require(holds bool, field, fault string) {
	if !holds {
		c.fail(field, "%s", fault)
	}
}

func (c *checker) atMost(field string, count, most int) {
	if count > most {
		c.fail(field, "has %d entries, and takes %d at most", count, most)
	}
}

// matches, oneOf and within pass a field that is not set.
func (c *checker) matches(field, value string, pattern *regexp.Regexp, what string) {
	if value != "" && !pattern.MatchString(value) {
		c.fail(field, "%q is not %s", value, what)
	}
}

func (c *checker) oneOf(field, value string, allowed ...string) {
	if value != "" && !slices.Contains(allowed, value) {
		c.fail(field, "%q is not one of %s", value, strings.Join(allowed, ", "))
	}
}

func within[N int32 | int64](c *checker, field string, value *N, least, most N) {
	if value != nil && (*value < least || *value > most) {
		c.fail(field, "%d is not from %d to %d", *value, least, most)
	}
}

func (c *checker) problem() string {
	const shown = 5
	if len(c.faults) > shown {
		return fmt.Sprintf("%s; and %d more", strings.Join(c.faults[:shown], "; "), len(c.faults)-shown)
	}
	return strings.Join(c.faults, "; ")
}

func (c *checker) key(field, key string) {
	if len(validation.IsQualifiedName(key)) > 0 {
		c.fail(field, "%q is not a valid key", key)
	}
}

func (c *checker) labelValue(field, value string) {
	if len(validation.IsValidLabelValue(value)) > 0 {
		c.fail(field, "%q is not a valid label value (at most 63 letters, digits and -_.)", value)
	}
}

func (c *checker) labelKey(field, key string) {
	c.key(field, key)
	switch key {
	case corev1.LabelHostname, LabelNodePool, LabelProvisioner, LabelRegistered, LabelInitialized:
		c.fail(field, "the label %s is set by Joiner or the kubelet", key)
	}
}

func (c *checker) labels(field string, labels map[string]string) map[string]string {
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		c.labelKey(field, key)
		c.labelValue(field+"."+key, labels[key])
	}
	return labels
}

func (c *checker) annotations(field string, annotations map[string]string) map[string]string {
	for _, key := range slices.Sorted(maps.Keys(annotations)) {
		c.key(field, strings.ToLower(key))
		if strings.HasPrefix(key, annotationPrefix) {
			c.fail(field, "%s belongs in the pool's own metadata.annotations", key)
		}
	}
	return annotations
}

func (c *checker) weight(weight *int32) int32 {
	if weight == nil {
		return 0
	}
	if *weight < 1 || *weight > 100 {
		c.fail("spec.weight", "%d is not from 1 to 100", *weight)
	}
	return *weight
}

func (c *checker) limits(field string, limits corev1.ResourceList) corev1.ResourceList {
	for _, name := range slices.Sorted(maps.Keys(limits)) {
		if limit := limits[name]; limit.Sign() < 0 {
			c.fail(field+"."+string(name), "must not be negative")
		} else if name != ResourceNodes && !IsResource(name) {
			// No node has it, so the limit that was meant would never hold.
			c.fail(field+"."+string(name), "is not cpu, memory, pods, ephemeral-storage, nodes or a resource such as nvidia.com/gpu")
		}
	}
	return limits
}

// classRef returns no class for a misspelled one of ours. Taken for another product's, it would have its
// pool passed over without a word.
func (c *checker) classRef(field string, ref v1.NodeClassRef) v1.NodeClassRef {
	resembles := strings.HasPrefix(ref.Group, awsv1.GroupVersion.Group) ||
		strings.EqualFold(ref.Kind, KindEC2NodeClass) || strings.EqualFold(ref.Kind, KindAWSNodeTemplate)
	if resembles && IsForeign(ref) {
		c.fail(field, "the kind %q of the group %q is not %s or %s of %s",
			ref.Kind, ref.Group, KindEC2NodeClass, KindAWSNodeTemplate, awsv1.GroupVersion.Group)
		return v1.NodeClassRef{}
	}
	return ref
}

func (c *checker) duration(field, text string) *time.Duration {
	duration, err := ParseDuration(text)
	if err != nil {
		c.fail(field, "%v", err)
	}
	return duration
}

// nodeRules checks the requirements and taints, and gives them to the pool.
func (c *checker) nodeRules(field string, p *Pool, spec v1.NodeSpec) {
	for i, requirement := range spec.Requirements {
		requirement.Key = CanonicalLabel(requirement.Key)
		at := fmt.Sprintf("%s.requirements[%d]", field, i)
		c.requirement(at, requirement)
		if value, labelled := p.Labels[requirement.Key]; labelled && !requirement.Allows(value, true) {
			c.fail(at, "rules out the pool's own label %s=%s", requirement.Key, value)
		}
		p.Requirements = append(p.Requirements, requirement)
	}
	seen := map[corev1.Taint]bool{}
	p.Taints = c.taints(field+".taints", spec.Taints, seen, TaintNotReady, TaintUnregistered, TaintDisrupted)
	// Joiner holds every new node with a taint of its own, which is all that these two ask for at startup.
	p.StartupTaints = slices.DeleteFunc(slices.Clone(c.taints(field+".startupTaints", spec.StartupTaints, seen, TaintDisrupted)),
		func(t corev1.Taint) bool { return t.Key == TaintUnregistered || t.Key == TaintNotReady })
}

func (c *checker) requirement(field string, r v1.Requirement) {
	c.labelKey(field+".key", r.Key)
	c.comparison(field, r)
}

// comparison checks all of a requirement but its key.
func (c *checker) comparison(field string, r v1.Requirement) {
	switch r.Operator {
	case v1.In, v1.NotIn:
		if r.Operator == v1.In && len(r.Values) == 0 {
			c.fail(field+".values", "In needs at least one value")
		}
		for _, value := range r.Values {
			c.labelValue(field+".values", value)
		}
	case v1.Exists, v1.DoesNotExist:
		if len(r.Values) > 0 {
			c.fail(field+".values", "%s takes no values", r.Operator)
		}
	case v1.Gt, v1.Lt, v1.Gte, v1.Lte:
		if _, err := strconv.ParseUint(strings.Join(r.Values, " "), 10, 63); err != nil {
			c.fail(field+".values", "%s takes one whole number", r.Operator)
		}
	default:
		c.fail(field+".operator", "%q is not In, NotIn, Exists, DoesNotExist, Gt, Lt, Gte or Lte", r.Operator)
	}
	switch {
	case r.MinValues == nil:
	case *r.MinValues < 1 || *r.MinValues > 50:
		c.fail(field+".minValues", "%d is not from 1 to 50", *r.MinValues)
	case r.Operator == v1.In && int(*r.MinValues) > len(r.Values):
		c.fail(field+".minValues", "%d is more than the %d values listed", *r.MinValues, len(r.Values))
	}
}

func (c *checker) taints(field string, taints []corev1.Taint, seen map[corev1.Taint]bool, reserved ...string) []corev1.Taint {
	effects := []corev1.TaintEffect{corev1.TaintEffectNoSchedule, corev1.TaintEffectPreferNoSchedule, corev1.TaintEffectNoExecute}
	for i, taint := range taints {
		at := fmt.Sprintf("%s[%d]", field, i)
		c.key(at+".key", taint.Key)
		c.labelValue(at+".value", taint.Value)
		if slices.Contains(reserved, taint.Key) {
			c.fail(at+".key", "the taint %s is set by Joiner", taint.Key)
		}
		if !slices.Contains(effects, taint.Effect) {
			c.fail(at+".effect", "%q is not NoSchedule, PreferNoSchedule or NoExecute", taint.Effect)
		}
		identity := corev1.Taint{Key: taint.Key, Effect: taint.Effect}
		if seen[identity] {
			c.fail(at, "%s is listed twice", identity.ToString())
		}
		seen[identity] = true
	}
	return taints
}

func (c *checker) budgets(field string, budgets []v1.Budget) {
	for i, budget := range budgets {
		if _, err := parseBudget(budget); err != nil {
			c.fail(fmt.Sprintf("%s[%d]", field, i), "%v", err)
		}
	}
}

func (c *checker) kubelet(field string, kubelet *awsv1.Kubelet) {
	if kubelet == nil {
		return
	}
	c.amounts(field+".kubeReserved", kubelet.KubeReserved, awsv1.Reservable, false)
	c.amounts(field+".systemReserved", kubelet.SystemReserved, awsv1.Reservable, false)
	c.amounts(field+".evictionHard", kubelet.EvictionHard, awsv1.EvictionSignals, true)
	c.amounts(field+".evictionSoft", kubelet.EvictionSoft, awsv1.EvictionSignals, true)
	for _, signal := range slices.Sorted(maps.Keys(kubelet.EvictionSoft)) {
		if _, err := time.ParseDuration(kubelet.EvictionSoftGracePeriod[signal]); err != nil {
			c.fail(field+".evictionSoftGracePeriod."+signal, "needs a duration, or the kubelet will not start")
		}
	}
	if high, low := kubelet.ImageGCHighThresholdPercent, kubelet.ImageGCLowThresholdPercent; high != nil && low != nil && *high <= *low {
		c.fail(field+".imageGCHighThresholdPercent", "must be above imageGCLowThresholdPercent")
	}
	within(c, field+".imageGCHighThresholdPercent", kubelet.ImageGCHighThresholdPercent, 0, 100)
	within(c, field+".imageGCLowThresholdPercent", kubelet.ImageGCLowThresholdPercent, 0, 100)
	if text := kubelet.ReservedSystemCPUs; text != nil {
		_, readable := awsv1.CountCPUs(*text)
		c.require(readable, field+".reservedSystemCPUs", "is not a list of CPUs such as 0-1,4")
	}
	if kubelet.MaxPods != nil && *kubelet.MaxPods < 0 {
		c.fail(field+".maxPods", "must not be negative")
	}
	if kubelet.PodsPerCore != nil && *kubelet.PodsPerCore < 0 {
		c.fail(field+".podsPerCore", "must not be negative")
	}
}

func (c *checker) amounts(field string, amounts map[string]string, keys []string, percentAllowed bool) {
	for _, name := range slices.Sorted(maps.Keys(amounts)) {
		text := amounts[name]
		if !slices.Contains(keys, name) {
			c.fail(field+"."+name, "is not one of %s", strings.Join(keys, ", "))
		} else if number, isPercent := strings.CutSuffix(text, "%"); isPercent && percentAllowed {
			if percent, err := strconv.ParseFloat(number, 64); err != nil || !(percent >= 0 && percent <= 100) {
				c.fail(field+"."+name, "%q is not from 0%% to 100%%", text)
			}
		} else if _, err := quantity.Parse(text); err != nil {
			c.fail(field+"."+name, "%q is not a quantity such as 100Mi", text)
		}
	}
}
