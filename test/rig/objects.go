package rig

import (
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"joiner.dev/joiner/api"
	v1 "joiner.dev/joiner/api/v1"
	"joiner.dev/joiner/sandbox"
)

// Add creates objects.
func (r *Rig) Add(objects ...sandbox.Object) {
	r.T.Helper()
	require.NoError(r.T, r.Create(objects...))
}

// Remove deletes objects.
func (r *Rig) Remove(objects ...sandbox.Object) {
	r.T.Helper()
	require.NoError(r.T, r.Delete(objects...))
}

// Scale sets the replicas of a Deployment in the default namespace.
func (r *Rig) Scale(name string, replicas int32) {
	r.T.Helper()
	require.NoError(r.T, sandbox.Edit(r.Cluster, "default", name, func(d *appsv1.Deployment) { d.Spec.Replicas = &replicas }))
}

// EditPool changes a NodePool.
func (r *Rig) EditPool(name string, change func(*v1.NodePool)) {
	r.T.Helper()
	require.NoError(r.T, sandbox.Edit(r.Cluster, "", name, change))
}

// EditNode changes a Node.
func (r *Rig) EditNode(name string, change func(*corev1.Node)) {
	r.T.Helper()
	require.NoError(r.T, sandbox.Edit(r.Cluster, "", name, change))
}

// In returns the requirement that a label has one of some values.
func In(key string, values ...string) v1.Requirement {
	return v1.Requirement{Key: key, Operator: v1.In, Values: values}
}

// Pool returns a NodePool of on-demand machines, of the given types or any, that removes only empty nodes.
func Pool(name string, instanceTypes ...string) *v1.NodePool {
	pool := &v1.NodePool{ObjectMeta: metav1.ObjectMeta{Name: name}}
	pool.Spec.Disruption = &v1.Disruption{ConsolidationPolicy: v1.WhenEmpty, ConsolidateAfter: "0s"}
	spec := &pool.Spec.Template.Spec
	spec.NodeClassRef = v1.NodeClassRef{Group: api.Resources[api.KindEC2NodeClass].Group, Kind: api.KindEC2NodeClass, Name: "default"}
	spec.Requirements = []v1.Requirement{In(api.LabelCapacityType, api.OnDemand)}
	if len(instanceTypes) > 0 {
		spec.Requirements = append(spec.Requirements, In(corev1.LabelInstanceTypeStable, instanceTypes...))
	}
	return pool
}

// Selector selects an app's pods.
func Selector(app string) *metav1.LabelSelector {
	return &metav1.LabelSelector{MatchLabels: map[string]string{"app": app}}
}

// Template returns an app's pod, which asks for some CPU and 128Mi.
func Template(app, cpu string) corev1.PodTemplateSpec {
	requests := corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(cpu), corev1.ResourceMemory: resource.MustParse("128Mi")}
	return corev1.PodTemplateSpec{
		ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{"app": app}},
		Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: app, Image: app, Resources: corev1.ResourceRequirements{Requests: requests}}}},
	}
}

// Deployment returns an app's Deployment, after some changes to its pod.
func Deployment(app string, replicas int32, cpu string, changes ...func(*corev1.PodTemplateSpec)) *appsv1.Deployment {
	return &appsv1.Deployment{
		ObjectMeta: metav1.ObjectMeta{Name: app, Namespace: "default"},
		Spec:       appsv1.DeploymentSpec{Replicas: &replicas, Selector: Selector(app), Template: changed(Template(app, cpu), changes)},
	}
}

// DaemonSet returns an app's DaemonSet, after some changes to its pod.
func DaemonSet(app, cpu string, changes ...func(*corev1.PodTemplateSpec)) *appsv1.DaemonSet {
	return &appsv1.DaemonSet{
		ObjectMeta: metav1.ObjectMeta{Name: app, Namespace: "default"},
		Spec:       appsv1.DaemonSetSpec{Selector: Selector(app), Template: changed(Template(app, cpu), changes)},
	}
}

func changed(template corev1.PodTemplateSpec, changes []func(*corev1.PodTemplateSpec)) corev1.PodTemplateSpec {
	for _, change := range changes {
		change(&template)
	}
	return template
}

// PDB returns a budget for an app's pods.
func PDB(app string, maxUnavailable int) *policyv1.PodDisruptionBudget {
	return &policyv1.PodDisruptionBudget{
		ObjectMeta: metav1.ObjectMeta{Name: app, Namespace: "default"},
		Spec:       policyv1.PodDisruptionBudgetSpec{Selector: Selector(app), MaxUnavailable: new(intstr.FromInt(maxUnavailable))},
	}
}

// Spread makes a pod's app spread evenly over a label's values.
func Spread(key string) func(*corev1.PodTemplateSpec) {
	return func(pod *corev1.PodTemplateSpec) {
		pod.Spec.TopologySpreadConstraints = append(pod.Spec.TopologySpreadConstraints, corev1.TopologySpreadConstraint{
			TopologyKey: key, MaxSkew: 1, WhenUnsatisfiable: corev1.DoNotSchedule, LabelSelector: Selector(pod.Labels["app"]),
		})
	}
}

// OnPool keeps a pod to one NodePool.
func OnPool(name string) func(*corev1.PodTemplateSpec) {
	return func(pod *corev1.PodTemplateSpec) { pod.Spec.NodeSelector = map[string]string{api.LabelNodePool: name} }
}

// Protected gives a pod the annotation do-not-disrupt.
func Protected(pod *corev1.PodTemplateSpec) {
	pod.Annotations = map[string]string{api.AnnotationDoNotDisrupt: "true"}
}

// PreStop makes a pod take some seconds to stop.
func PreStop(seconds int64) func(*corev1.PodTemplateSpec) {
	return func(pod *corev1.PodTemplateSpec) {
		pod.Spec.TerminationGracePeriodSeconds = new(seconds + 10)
		pod.Spec.Containers[0].Lifecycle = &corev1.Lifecycle{PreStop: &corev1.LifecycleHandler{Sleep: &corev1.SleepAction{Seconds: seconds}}}
	}
}

// ReadyAfter makes a pod take some seconds to turn Ready.
func ReadyAfter(seconds int32) func(*corev1.PodTemplateSpec) {
	return func(pod *corev1.PodTemplateSpec) {
		pod.Spec.Containers[0].ReadinessProbe = &corev1.Probe{InitialDelaySeconds: seconds}
	}
}

// StatefulSet returns an app's StatefulSet, after some changes to its pod.
func StatefulSet(app string, replicas int32, cpu string, changes ...func(*corev1.PodTemplateSpec)) *appsv1.StatefulSet {
	return &appsv1.StatefulSet{
		ObjectMeta: metav1.ObjectMeta{Name: app, Namespace: "default"},
		Spec:       appsv1.StatefulSetSpec{Replicas: &replicas, Selector: Selector(app), Template: changed(Template(app, cpu), changes)},
	}
}
