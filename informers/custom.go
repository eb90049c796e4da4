package informers

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"joiner.dev/joiner/api"
	"joiner.dev/joiner/api/awsv1"
	"joiner.dev/joiner/api/awsv1alpha1"
	"joiner.dev/joiner/api/quantity"
	v1 "joiner.dev/joiner/api/v1"
	"joiner.dev/joiner/api/v1alpha1"
	"joiner.dev/joiner/api/v1alpha5"
)

// Pool is a NodePool or a Provisioner.
type Pool struct {
	metav1.ObjectMeta
	// Spec stays the same pointer for as long as the settings stay the same.
	Spec *api.Pool
	// Status has the fields that the object's kind shares with a NodePool.
	Status v1.NodePoolStatus
}

// Class is an EC2NodeClass or an AWSNodeTemplate.
type Class struct {
	metav1.ObjectMeta
	Class *api.NodeClass
	// Status has the fields that the object's kind shares with an EC2NodeClass.
	Status awsv1.EC2NodeClassStatus
}

// NodeOverlay is one as it is stored.
type NodeOverlay struct {
	metav1.ObjectMeta
	// Spec stays the same pointer for as long as the settings stay the same.
	Spec   *api.Overlay
	Status v1alpha1.NodeOverlayStatus
}

func readNodeOverlay(raw *unstructured.Unstructured) *NodeOverlay {
	o := withoutHistory(&NodeOverlay{ObjectMeta: readPart[metav1.ObjectMeta](raw, "metadata"), Status: readPart[v1alpha1.NodeOverlayStatus](raw, "status")})
	spec, problem := readSpec[v1alpha1.NodeOverlaySpec](raw)
	o.Spec = api.FromNodeOverlay(&v1alpha1.NodeOverlay{ObjectMeta: o.ObjectMeta, Spec: spec})
	o.Spec.Problem = cmp.Or(problem, o.Spec.Problem)
	return o
}

// readClaim keeps what ties a claim to its machine even if the rest cannot be read, so that the
// machine does not look leaked.
func readClaim(raw *unstructured.Unstructured) *v1.NodeClaim {
	claim := &v1.NodeClaim{ObjectMeta: readPart[metav1.ObjectMeta](raw, "metadata")}
	claim.Spec, claim.Status = readPart[v1.NodeClaimSpec](raw, "spec"), readPart[v1.NodeClaimStatus](raw, "status")
	claim.Status.ProviderID, _, _ = unstructured.NestedString(raw.Object, "status", "providerID")
	return withoutHistory(claim)
}

// admitPool reads a pool, and refuses one that uses a feature that is switched off.
func (c *Cluster) admitPool(raw *unstructured.Unstructured) *Pool {
	pool := readPool(raw)
	c.planner.Admit(pool.Spec)
	return pool
}

func readPool(raw *unstructured.Unstructured) *Pool {
	pool := withoutHistory(&Pool{ObjectMeta: readPart[metav1.ObjectMeta](raw, "metadata"), Status: readPart[v1.NodePoolStatus](raw, "status")})
	var problem string
	if raw.GetKind() == api.KindProvisioner {
		wire := v1alpha5.Provisioner{ObjectMeta: pool.ObjectMeta}
		wire.Spec, problem = readSpec[v1alpha5.ProvisionerSpec](raw)
		pool.Spec = api.FromProvisioner(&wire)
	} else {
		wire := v1.NodePool{ObjectMeta: pool.ObjectMeta}
		wire.Spec, problem = readSpec[v1.NodePoolSpec](raw)
		pool.Spec = api.FromNodePool(&wire)
	}
	if problem != "" {
		pool.Spec.Problem = problem
	}
	return pool
}

func readClass(raw *unstructured.Unstructured) *Class {
	class := withoutHistory(&Class{
		ObjectMeta: readPart[metav1.ObjectMeta](raw, "metadata"), Status: readPart[awsv1.EC2NodeClassStatus](raw, "status"),
	})
	var problem string
	if raw.GetKind() == api.KindAWSNodeTemplate {
		wire := awsv1alpha1.AWSNodeTemplate{ObjectMeta: class.ObjectMeta}
		wire.Spec, problem = readSpec[awsv1alpha1.AWSNodeTemplateSpec](raw)
		class.Class = api.FromAWSNodeTemplate(&wire)
	} else {
		wire := awsv1.EC2NodeClass{ObjectMeta: class.ObjectMeta}
		wire.Spec, problem = readSpec[awsv1.EC2NodeClassSpec](raw)
		class.Class = api.FromEC2NodeClass(&wire)
	}
	if problem != "" {
		class.Class.Problem = problem
	}
	return class
}

// readPart decodes as much of a top-level field as it can.
func readPart[P any](raw *unstructured.Unstructured, field string) P {
	var part P
	if content, ok := raw.Object[field].(map[string]any); ok {
		_ = runtime.DefaultUnstructuredConverter.FromUnstructured(content, &part)
	}
	return part
}

// readSpec decodes strictly. Someone else's CRD may let in fields that Joiner does not know, and
// those must not be ignored in silence.
func readSpec[S any](raw *unstructured.Unstructured) (spec S, problem string) {
	content, _ := raw.Object["spec"].(map[string]any)
	dropped := dropOutOfRange(content, "spec", false)
	err := runtime.DefaultUnstructuredConverter.FromUnstructuredWithValidation(content, &spec, true)
	if strict, ok := runtime.AsStrictDecodingError(err); ok {
		var faults []string
		for _, unknown := range strict.Errors() {
			faults = append(faults, "spec."+strings.Trim(strings.TrimPrefix(unknown.Error(), "unknown field "), `"`)+": is not supported")
		}
		return spec, strings.Join(faults, "; ")
	}
	if err != nil {
		return spec, "spec: " + err.Error()
	}
	slices.Sort(dropped)
	return spec, strings.Join(dropped, "; ")
}

var quantityFields = []string{"limits", "kubeReserved", "systemReserved", "volumeSize", "capacity"}

// dropOutOfRange takes out and names the quantities, such as 1e-999999999, that a CRD lets in and that
// would take minutes to decode.
func dropOutOfRange(value any, path string, inQuantities bool) (faults []string) {
	switch value := value.(type) {
	case []any:
		for i, item := range value {
			faults = append(faults, dropOutOfRange(item, fmt.Sprintf("%s[%d]", path, i), inQuantities)...)
		}
	case map[string]any:
		for key, field := range value {
			isQuantity := inQuantities || slices.Contains(quantityFields, key)
			if text, isText := field.(string); !isText {
				faults = append(faults, dropOutOfRange(field, path+"."+key, isQuantity)...)
			} else if _, err := quantity.Parse(text); isQuantity && errors.Is(err, quantity.ErrOutOfRange) {
				delete(value, key)
				faults = append(faults, path+"."+key+": "+err.Error())
			}
		}
	}
	return faults
}
