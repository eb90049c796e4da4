package api

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"joiner.dev/joiner/api/awsv1"
)

// AnnotationTemplateHash holds, on a claim, the TemplateHash that its node was built from.
const AnnotationTemplateHash = "joiner.dev/template-hash"

// templateHashVersion must change with any change to what TemplateHash gives for an existing
// manifest. Hashes of different versions are not compared, so an upgrade drifts nothing.
const templateHashVersion = "1"

// StoredHash is a hash of a template with the version of the method that made it.
type StoredHash struct {
	Version string
	Sum     string
}

func (h StoredHash) String() string { return h.Version + ":" + h.Sum }

// Comparable reports whether both hashes exist and were made by the same method.
func (h StoredHash) Comparable(other StoredHash) bool {
	return h.Sum != "" && other.Sum != "" && h.Version == other.Version
}

// Differs reports whether the two hashes prove that a template changed.
func (h StoredHash) Differs(other StoredHash) bool {
	return h.Comparable(other) && h.Sum != other.Sum
}

// ParseHash is the inverse of String.
func ParseHash(text string) StoredHash {
	version, sum, _ := strings.Cut(text, ":")
	return StoredHash{version, sum}
}

// KarpenterHash returns the hash of a NodePool or EC2NodeClass that Karpenter left on that object
// or on a claim.
func KarpenterHash(annotations map[string]string, kind string) StoredHash {
	key := "karpenter.sh/nodepool-hash"
	if kind == KindEC2NodeClass {
		key = "karpenter.k8s.aws/ec2nodeclass-hash"
	}
	return StoredHash{annotations[key+"-version"], annotations[key]}
}

// TemplateHash covers what is fixed into a node at launch. Requirements and selectors are left out:
// a node drifts from those only when it no longer matches them.
func (p *Pool) TemplateHash() StoredHash {
	template := struct {
		Labels           map[string]string      `json:"labels,omitempty"`
		Annotations      map[string]string      `json:"annotations,omitempty"`
		Taints           []string               `json:"taints,omitempty"`
		StartupTaints    []string               `json:"startupTaints,omitempty"`
		Kubelet          *awsv1.Kubelet         `json:"kubelet,omitempty"`
		ClassName        string                 `json:"className"`
		Class            awsv1.EC2NodeClassSpec `json:"class,omitzero"`
		ExpireAfter      string                 `json:"expireAfter,omitempty"`
		TerminationGrace string                 `json:"terminationGrace"`
	}{
		Labels: p.Labels, Annotations: p.Annotations, Taints: taintTexts(p.Taints), StartupTaints: taintTexts(p.StartupTaints),
		Kubelet: p.Kubelet, ClassName: p.ClassRef.Name, TerminationGrace: FormatDuration(p.TerminationGrace),
	}
	if p.Kind == KindNodePool {
		template.ExpireAfter = FormatDuration(p.ExpireAfter)
	}
	if p.Class != nil {
		class := *p.Class.Spec.DeepCopy()
		class.AMISelectorTerms, class.SubnetSelectorTerms = nil, nil
		class.SecurityGroupSelectorTerms, class.CapacityReservationSelectorTerms = nil, nil
		slices.SortFunc(class.BlockDeviceMappings, func(a, b awsv1.BlockDeviceMapping) int { return cmp.Compare(a.DeviceName, b.DeviceName) })
		template.Class = class
	}
	text, err := json.Marshal(template)
	if err != nil {
		panic(fmt.Sprintf("hashing %s: %v", p.Ref, err))
	}
	sum := sha256.Sum256(text)
	return StoredHash{templateHashVersion, hex.EncodeToString(sum[:8])}
}

func taintTexts(taints []corev1.Taint) []string {
	var texts []string
	for _, taint := range taints {
		texts = append(texts, taint.ToString())
	}
	slices.Sort(texts)
	return texts
}
