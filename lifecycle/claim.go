package lifecycle

import (
	"crypto/sha256"
	"encoding/hex"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"joiner.dev/joiner/api"
	v1 "joiner.dev/joiner/api/v1"
	"joiner.dev/joiner/cloud"
	"joiner.dev/joiner/cloud/sizing"
	"joiner.dev/joiner/scheduler"
)

// NewClaim returns the claim for a planned node.
func NewClaim(planned *scheduler.PlannedNode, name, purpose string, now time.Time) *v1.NodeClaim {
	p, order := planned.Pool, planned.Order()
	claim := claimOf(p, name, now)
	maps.Copy(claim.Labels, planned.Labels)
	maps.Copy(claim.Annotations, p.Annotations)
	maps.Copy(claim.Annotations, map[string]string{
		api.AnnotationOrder: api.Encode(order), api.AnnotationSlots: api.Encode(planned.Slots()),
		api.AnnotationTemplateHash: p.TemplateHash().String(), api.AnnotationPurpose: purpose,
	})
	if p.Class != nil && p.Class.Spec.AMIFamily == sizing.Custom {
		claim.Annotations[api.AnnotationCustomUserData] = "true"
	}
	if planned.Gang != nil {
		claim.Annotations[api.AnnotationGang] = planned.Gang.String()
	}
	if len(planned.Drivers) > 0 {
		claim.Annotations[api.AnnotationDrivers] = strings.Join(planned.Drivers, ",")
	}
	claim.Spec.Requirements = requirementsOf(order.Choices)
	claim.Spec.Taints, claim.Spec.StartupTaints = p.Taints, p.StartupTaints
	claim.Spec.Resources.Requests = planned.Requests
	return claim
}

// AdoptionName returns the name of the claim that adopts a machine. It is always the same, so that no
// machine is adopted twice.
func AdoptionName(owner api.Ref, providerID string) string {
	sum := sha256.Sum256([]byte(providerID))
	return owner.Name + "-" + hex.EncodeToString(sum[:5])
}

// AdoptingClaim returns the claim for a Node whose machine has none.
func AdoptingClaim(node *corev1.Node, machine cloud.Machine, p *api.Pool, now time.Time) *v1.NodeClaim {
	claim := claimOf(p, AdoptionName(p.Ref, machine.ProviderID), now)
	claim.Annotations[api.AnnotationAdopted] = machine.ProviderID
	claim.Annotations[api.AnnotationPurpose] = "to adopt the node " + node.Name + ", which was there already"
	claim.Spec.Requirements = []v1.Requirement{}
	if HasTaint(node, api.TaintUnregistered) {
		// Nothing runs there yet, and it would have been given these at registration.
		maps.Copy(claim.Labels, p.Labels)
		claim.Spec.Taints = p.Taints
	}
	return claim
}

// OwnerReference returns the reference by which a claim is deleted with its pool.
func OwnerReference(p *api.Pool) metav1.OwnerReference {
	return metav1.OwnerReference{
		APIVersion: api.Resources[p.Kind].GroupVersion().String(), Kind: p.Kind, Name: p.Name, UID: p.UID, BlockOwnerDeletion: new(true),
	}
}

func claimOf(p *api.Pool, name string, now time.Time) *v1.NodeClaim {
	claim := &v1.NodeClaim{ObjectMeta: metav1.ObjectMeta{
		Name: name, CreationTimestamp: metav1.NewTime(now), Finalizers: []string{api.Finalizer},
		Labels: map[string]string{p.Label(): p.Name}, Annotations: map[string]string{},
		OwnerReferences: []metav1.OwnerReference{OwnerReference(p)},
	}}
	if class, ok := p.FixedLabel(api.LabelEC2NodeClass); ok {
		claim.Labels[api.LabelEC2NodeClass] = class
	}
	claim.Spec.NodeClassRef, claim.Spec.ExpireAfter = p.ClassRef, api.FormatDuration(p.ExpireAfter)
	if p.TerminationGrace != nil {
		claim.Spec.TerminationGracePeriod = api.FormatDuration(p.TerminationGrace)
	}
	return claim
}

// requirementsOf sums an order up for people and for Karpenter. The order itself decides the launch.
func requirementsOf(choices []api.Choice) []v1.Requirement {
	var types, capacityTypes, zones []string
	for _, choice := range choices {
		types, capacityTypes = append(types, choice.InstanceType), append(capacityTypes, choice.CapacityType)
		zones = append(zones, choice.Zones...)
	}
	in := func(key string, values []string) v1.Requirement {
		slices.Sort(values)
		return v1.Requirement{Key: key, Operator: v1.In, Values: slices.Compact(values)}
	}
	return []v1.Requirement{
		in(api.LabelCapacityType, capacityTypes), in(corev1.LabelInstanceTypeStable, types), in(corev1.LabelTopologyZone, zones),
	}
}
