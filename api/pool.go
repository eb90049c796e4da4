package api

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"joiner.dev/joiner/api/awsv1"
	v1 "joiner.dev/joiner/api/v1"
)

// The kinds that Joiner reads.
const (
	KindProvisioner     = "Provisioner"
	KindNodePool        = "NodePool"
	KindNodeClaim       = "NodeClaim"
	KindNodeOverlay     = "NodeOverlay"
	KindEC2NodeClass    = "EC2NodeClass"
	KindAWSNodeTemplate = "AWSNodeTemplate"
)

// Ref names a pool or a node class. The kind matters: a Provisioner and a NodePool may share
// a name.
type Ref struct {
	Kind string
	Name string
}

func (r Ref) String() string { return r.Kind + "/" + r.Name }

// Label returns the key of the label whose value, the pool's name, marks its nodes.
func (r Ref) Label() string {
	if r.Kind == KindProvisioner {
		return LabelProvisioner
	}
	return LabelNodePool
}

// Owner returns the pool that a Node's or claim's labels name. The label's presence decides,
// even with an empty value.
func Owner(labels map[string]string) (Ref, bool) {
	if name, ok := labels[LabelNodePool]; ok {
		return Ref{KindNodePool, name}, true
	}
	if name, ok := labels[LabelProvisioner]; ok {
		return Ref{KindProvisioner, name}, true
	}
	return Ref{}, false
}

// Pool is a v1alpha5 Provisioner or a NodePool with its defaults filled in.
// +kubebuilder:object:generate=true
type Pool struct {
	Ref
	UID        types.UID
	Generation int64
	Deleting   bool
	// Problem names the fields that are wrong. A pool with one launches nothing and keeps
	// its nodes.
	Problem string

	Weight int32
	// Labels go on every node. They include the pool's own label.
	Labels        map[string]string
	Annotations   map[string]string
	Taints        []corev1.Taint
	StartupTaints []corev1.Taint
	// Requirements have canonical keys. A key may appear more than once; all must hold.
	Requirements []v1.Requirement
	Limits       corev1.ResourceList
	// Replicas is set for a static pool, which pending pods do not grow.
	Replicas *int64

	// ClassRef points at the Provisioner itself if its provider is inline or absent.
	ClassRef v1.NodeClassRef
	// Class is nil until the node class is found; see WithClass.
	Class *NodeClass
	// Kubelet comes from a Provisioner or from an EC2NodeClass. It may be nil.
	Kubelet *awsv1.Kubelet

	// A nil duration means never.
	EmptyAfter       *time.Duration
	ExpireAfter      *time.Duration
	ConsolidateAfter *time.Duration
	TerminationGrace *time.Duration
	Policy           v1.ConsolidationPolicy
	Budgets          []v1.Budget
	Settings         Settings

	KarpenterHash StoredHash
}

// NodeClass is an EC2NodeClass, an AWSNodeTemplate or an inline provider, in the first one's terms.
// +kubebuilder:object:generate=true
type NodeClass struct {
	Ref
	UID        types.UID
	Generation int64
	Deleting   bool
	// Problem names the fields that are wrong or unsupported.
	Problem string
	// Spec always has an AMIFamily and MetadataOptions. A legacy class may have neither a role nor
	// an instance profile, and then takes the daemon's default.
	Spec awsv1.EC2NodeClassSpec

	KarpenterHash StoredHash
}

// WithClass returns a copy of the pool joined with its node class.
func (p *Pool) WithClass(class *NodeClass) *Pool {
	joined := p.DeepCopy()
	joined.Class = class.DeepCopy()
	if class != nil && joined.Kubelet == nil {
		joined.Kubelet = joined.Class.Spec.Kubelet
	}
	return joined
}

// NodeClass names the pool's node class.
func (p *Pool) NodeClass() Ref { return Ref{Kind: p.ClassRef.Kind, Name: p.ClassRef.Name} }
