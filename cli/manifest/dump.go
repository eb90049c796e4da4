package manifest

import (
	"slices"

	"joiner.dev/joiner/api"
)

// HasNodes reports whether the files hold a Node, as a dump does.
func (m *Manifests) HasNodes() bool {
	return slices.ContainsFunc(m.objects, func(obj fileObject) bool { return obj.kind == "Node" })
}

// TakeEdits undoes the replacements in a dump that would roll its pods or nodes, and returns them to be applied after it,
// as to a live cluster. It returns nil if there are none.
func (m *Manifests) TakeEdits() (*Manifests, error) {
	if len(m.replaced) == 0 || !m.HasNodes() {
		return nil, nil
	}
	edits := newManifests(m.parser, m.options)
	rolling := []string{"DaemonSet", api.KindNodePool, api.KindProvisioner, api.KindEC2NodeClass, api.KindAWSNodeTemplate}
	for i, obj := range m.objects {
		original, edited := m.replaced[obj.objectKey]
		if w, ok := workloadOf(obj.object); edited && (ok && w.templateField != "" || slices.Contains(rolling, obj.kind)) {
			m.objects[i], edits.index[obj.objectKey], edits.objects = original, len(edits.objects), append(edits.objects, obj)
		}
	}
	if len(edits.objects) == 0 {
		return nil, nil
	}
	if err := m.resolveReferences(); err != nil {
		return nil, err
	}
	return edits, edits.AddPoliciesOf(m)
}

// AddPoliciesOf is AddClusterPolicies for a cluster that was read from a dump.
func (m *Manifests) AddPoliciesOf(dump *Manifests) error {
	namespaces := m.podNamespaces().Insert("")
	policies := []string{"PriorityClass", "RuntimeClass", "LimitRange", "ResourceQuota", "HorizontalPodAutoscaler", "ScaledObject"}
	for _, obj := range dump.objects {
		if _, isWorkload := workloadOf(obj.object); namespaces.Has(obj.namespace) && (isWorkload || slices.Contains(policies, obj.kind)) {
			m.addFromCluster(obj.kind, obj.object)
		}
	}
	return m.resolveReferences()
}
