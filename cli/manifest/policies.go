package manifest

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/kubernetes"
)

// clusterFile stands in for the file of an object that was listed from the cluster.
const clusterFile = "the cluster"

// AddClusterPolicies adds the objects by which a cluster would change or reject the input's pods, except those that the
// input replaces. The daemon sees pods only once they are admitted, so its informers hold none of these. It also
// notes the templates that the input's workloads have now.
func (m *Manifests) AddClusterPolicies(ctx context.Context, client kubernetes.Interface) error {
	namespaces := m.podNamespaces()
	if len(namespaces) == 0 {
		return nil
	}
	addListed(ctx, m, "PriorityClass", client.SchedulingV1().PriorityClasses().List)
	addListed(ctx, m, "RuntimeClass", client.NodeV1().RuntimeClasses().List)
	// Many users may list only in their own namespaces.
	for _, namespace := range sets.List(namespaces) {
		addListed(ctx, m, "LimitRange", client.CoreV1().LimitRanges(namespace).List)
		addListed(ctx, m, "ResourceQuota", client.CoreV1().ResourceQuotas(namespace).List)
		addListed(ctx, m, "HorizontalPodAutoscaler", client.AutoscalingV2().HorizontalPodAutoscalers(namespace).List)
		addListed(ctx, m, "Deployment", client.AppsV1().Deployments(namespace).List)
		addListed(ctx, m, "StatefulSet", client.AppsV1().StatefulSets(namespace).List)
	}
	return m.resolveReferences()
}

func (m *Manifests) podNamespaces() sets.Set[string] {
	namespaces := sets.New[string]()
	for _, obj := range m.objects {
		if _, ok := workloadOf(obj.object); ok || obj.kind == "Pod" || obj.kind == "DaemonSet" {
			namespaces.Insert(obj.namespace)
		}
	}
	return namespaces
}

func addListed[List runtime.Object](ctx context.Context, m *Manifests, kind string, list func(context.Context, metav1.ListOptions) (List, error)) {
	found, err := list(ctx, metav1.ListOptions{})
	if err == nil {
		err = meta.EachListItem(found, func(item runtime.Object) error {
			object, err := meta.Accessor(item)
			if err == nil {
				m.addFromCluster(kind, object)
			}
			return err
		})
	}
	if err != nil {
		m.warn(fmt.Errorf("whether a %s of the cluster bears on the manifests could not be checked: %w", kind, err))
	}
}

func (m *Manifests) addFromCluster(kind string, object metav1.Object) {
	key := objectKey{kind, object.GetNamespace(), object.GetName()}
	if w, ok := workloadOf(object); ok {
		if w.templateField != "" && prepareTemplate(w.templateField, w.groups[0].template) == "" {
			m.templatesBefore[key] = w.groups[0].template
		}
		return
	}
	if edited, ok := find[*corev1.ResourceQuota](m, key); ok {
		edited.Status = object.(*corev1.ResourceQuota).Status // What is in use stays in use.
	}
	if _, replaced := m.index[key]; !replaced {
		m.index[key] = len(m.objects)
		m.objects = append(m.objects, fileObject{objectKey: key, object: object, file: clusterFile})
	}
}
