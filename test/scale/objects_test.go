package scale

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"joiner.dev/joiner/api"
	v1 "joiner.dev/joiner/api/v1"
	"joiner.dev/joiner/hack/fake-ec2/fakeec2"
	"joiner.dev/joiner/test/rig"
)

// Each node is full: two DaemonSets' pods, one of a StatefulSet with a volume, and 27 of Deployments.
const (
	podsPerNode  = 30
	instanceType = "c6a.4xlarge"
	replicas     = 50
	driver       = "ebs.csi.aws.com"
)

var daemons = []string{"cni", "logs"}

// objects generates a cluster at rest, object by object.
type objects struct {
	machines []fakeec2.Machine
	pool     *api.Pool
	born     metav1.Time
	cpu      string
}

func (o *objects) meta(kind, namespace, name string) metav1.ObjectMeta {
	// Real objects carry this much of field ownership.
	fields := `{"f:metadata":{` + strings.Repeat(`"f:some-field-that-a-manager-owns":{},`, 40) + `".":{}}}`
	return metav1.ObjectMeta{
		Namespace: namespace, Name: name, UID: uid(kind, name), ResourceVersion: "1", CreationTimestamp: o.born,
		ManagedFields: []metav1.ManagedFieldsEntry{
			{Manager: "kube-controller-manager", Operation: "Update", FieldsType: "FieldsV1", FieldsV1: metav1.NewFieldsV1(fields)},
			{Manager: "kubelet", Operation: "Update", Subresource: "status", FieldsType: "FieldsV1", FieldsV1: metav1.NewFieldsV1(fields)},
		},
	}
}

func uid(kind, name string) types.UID { return types.UID(fmt.Sprintf("%036s", kind+"-"+name)) }

func nodeName(i int) string { return fmt.Sprintf("ip-10-0-%d-%d.ec2.internal", i/250, i%250) }

func quantities(cpu, memory string) corev1.ResourceList {
	return corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(cpu), corev1.ResourceMemory: resource.MustParse(memory)}
}

func (o *objects) labels(i int) map[string]string {
	labels := map[string]string{
		api.LabelNodePool: o.pool.Name, api.LabelCapacityType: api.OnDemand, api.LabelEC2NodeClass: "default",
		corev1.LabelInstanceTypeStable: instanceType, corev1.LabelTopologyZone: o.machines[i].Zone, corev1.LabelTopologyRegion: fakeec2.Region,
		corev1.LabelOSStable: "linux", corev1.LabelArchStable: "amd64",
	}
	for key, value := range map[string]string{
		"category": "c", "family": "c6a", "generation": "6", "size": "4xlarge", "cpu": "16", "memory": "32768", "cpu-manufacturer": "amd",
		"hypervisor": "nitro", "network-bandwidth": "6250", "ebs-bandwidth": "10000", "encryption-in-transit-supported": "true",
	} {
		labels["karpenter.k8s.aws/instance-"+key] = value
	}
	return labels
}

func size(cpu, memory string) corev1.ResourceList {
	list := quantities(cpu, memory)
	list[corev1.ResourcePods], list[corev1.ResourceEphemeralStorage] = resource.MustParse("234"), resource.MustParse("18Gi")
	return list
}

func (o *objects) node(i int) *corev1.Node {
	node := &corev1.Node{ObjectMeta: o.meta("node", "", nodeName(i)), Spec: corev1.NodeSpec{ProviderID: o.machines[i].ProviderID}}
	node.Labels, node.Finalizers = o.labels(i), []string{api.Finalizer}
	node.Labels[corev1.LabelHostname], node.Labels[api.LabelRegistered], node.Labels[api.LabelInitialized] = node.Name, "true", "true"
	node.Annotations = map[string]string{"node.alpha.kubernetes.io/ttl": "0", "csi.volume.kubernetes.io/nodeid": `{"ebs.csi.aws.com":"` + o.machines[i].ID + `"}`}
	node.Status.Capacity, node.Status.Allocatable = size("16", "31Gi"), size("15890m", "27Gi")
	for kind, status := range map[corev1.NodeConditionType]corev1.ConditionStatus{
		corev1.NodeReady: "True", corev1.NodeMemoryPressure: "False", corev1.NodeDiskPressure: "False", corev1.NodePIDPressure: "False",
	} {
		node.Status.Conditions = append(node.Status.Conditions, corev1.NodeCondition{
			Type: kind, Status: status, Reason: "KubeletIsFine", Message: "the kubelet has all that it needs", LastHeartbeatTime: o.born, LastTransitionTime: o.born,
		})
	}
	for image := range 30 {
		node.Status.Images = append(node.Status.Images, corev1.ContainerImage{Names: []string{imageOf(strconv.Itoa(image))}, SizeBytes: 1 << 28})
	}
	return node
}

func imageOf(app string) string {
	return "registry.example.com/team/" + app + "@sha256:" + strings.Repeat("0123456789abcdef", 4)
}

func (o *objects) claim(i int) *v1.NodeClaim {
	claim := &v1.NodeClaim{ObjectMeta: o.meta("claim", "", fmt.Sprint("default-", i))}
	claim.APIVersion, claim.Kind = v1.GroupVersion.String(), api.KindNodeClaim
	claim.Labels, claim.Finalizers = o.labels(i), []string{api.Finalizer}
	claim.Annotations = map[string]string{
		api.AnnotationTemplateHash: o.pool.TemplateHash().String(), api.AnnotationPrice: "0.612", api.AnnotationOpened: api.EncodeTime(o.born.Time),
		api.AnnotationPurpose: "for 28 pods of team-1/service-1, team-2/service-2, team-3/service-3 and 25 more",
	}
	claim.OwnerReferences = []metav1.OwnerReference{{APIVersion: v1.GroupVersion.String(), Kind: api.KindNodePool, Name: o.pool.Name, UID: o.pool.UID}}
	claim.Spec.NodeClassRef, claim.Spec.ExpireAfter = o.pool.ClassRef, "720h"
	claim.Spec.Requirements = []v1.Requirement{
		rig.In(api.LabelCapacityType, api.OnDemand), rig.In(corev1.LabelInstanceTypeStable, instanceType), rig.In(corev1.LabelTopologyZone, o.machines[i].Zone),
	}
	claim.Status = v1.NodeClaimStatus{
		ProviderID: o.machines[i].ProviderID, NodeName: nodeName(i), Capacity: size("16", "31Gi"), Allocatable: size("15890m", "27Gi"),
	}
	for _, kind := range []string{v1.Launched, v1.Registered, v1.Initialized, v1.Ready} {
		claim.Status.Conditions = v1.WithCondition(claim.Status.Conditions, v1.Condition{Type: kind, Status: metav1.ConditionTrue, Reason: kind}, o.born.Time)
	}
	return claim
}

func (o *objects) csiNode(i int) *storagev1.CSINode {
	return &storagev1.CSINode{ObjectMeta: o.meta("csinode", "", nodeName(i)), Spec: storagev1.CSINodeSpec{Drivers: []storagev1.CSINodeDriver{
		{Name: driver, NodeID: o.machines[i].ID, Allocatable: &storagev1.VolumeNodeResources{Count: new(int32(26))}},
	}}}
}

func (o *objects) volumeClaim(i int) *corev1.PersistentVolumeClaim {
	claim := &corev1.PersistentVolumeClaim{ObjectMeta: o.meta("pvc", "data", fmt.Sprint("disk-", i))}
	claim.Annotations = map[string]string{"pv.kubernetes.io/bind-completed": "yes"}
	claim.Spec.VolumeName, claim.Status.Phase = fmt.Sprint("volume-", i), corev1.ClaimBound
	return claim
}

func (o *objects) volume(i int) *corev1.PersistentVolume {
	volume := &corev1.PersistentVolume{ObjectMeta: o.meta("pv", "", fmt.Sprint("volume-", i))}
	volume.Spec.CSI = &corev1.CSIPersistentVolumeSource{Driver: driver, VolumeHandle: volume.Name}
	volume.Spec.NodeAffinity = &corev1.VolumeNodeAffinity{Required: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{
		MatchExpressions: []corev1.NodeSelectorRequirement{{Key: corev1.LabelTopologyZone, Operator: "In", Values: []string{o.machines[i].Zone}}},
	}}}}
	return volume
}

func (o *objects) attachment(i int) *storagev1.VolumeAttachment {
	return &storagev1.VolumeAttachment{ObjectMeta: o.meta("attachment", "", fmt.Sprint("csi-", i)), Spec: storagev1.VolumeAttachmentSpec{
		Attacher: driver, NodeName: nodeName(i), Source: storagev1.VolumeAttachmentSource{PersistentVolumeName: new(fmt.Sprint("volume-", i))},
	}}
}

func (o *objects) pod(i int) *corev1.Pod {
	node, place := i%len(o.machines), i/len(o.machines)
	app, kind, namespace, requests := fmt.Sprint("service-", i/replicas), "ReplicaSet", fmt.Sprint("team-", i/replicas%100), quantities(o.cpu, fmt.Sprint(500+i/replicas%400, "Mi"))
	switch {
	case place < len(daemons):
		app, kind, namespace, requests = daemons[place], "DaemonSet", "default", quantities("100m", "128Mi")
	case place == len(daemons):
		kind, namespace = "StatefulSet", "data"
	}
	pod := &corev1.Pod{ObjectMeta: o.meta("pod", namespace, fmt.Sprintf("%s-7c9f8d6b5d-%d", app, i))}
	pod.Labels = map[string]string{"app": app, "app.kubernetes.io/name": app, "app.kubernetes.io/version": "1.42.0", "team": namespace, "pod-template-hash": "7c9f8d6b5d"}
	pod.Annotations = map[string]string{"prometheus.io/scrape": "true", "checksum/config": strings.Repeat("0123456789abcdef", 4)}
	pod.OwnerReferences = []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: kind, Name: app, UID: uid(kind, app), Controller: new(true)}}
	token := fmt.Sprint("kube-api-access-", i)
	container := corev1.Container{
		Name: app, Image: imageOf(app), Resources: corev1.ResourceRequirements{Requests: requests, Limits: requests},
		Ports: []corev1.ContainerPort{{Name: "http", ContainerPort: 8080}}, VolumeMounts: []corev1.VolumeMount{{Name: token, MountPath: "/var/run/secrets"}},
		ReadinessProbe: &corev1.Probe{ProbeHandler: corev1.ProbeHandler{HTTPGet: &corev1.HTTPGetAction{Path: "/ready"}}},
	}
	for variable := range 15 {
		container.Env = append(container.Env, corev1.EnvVar{Name: fmt.Sprint("SOME_SETTING_", variable), Value: "https://service.example.com/a/value"})
	}
	sidecar := corev1.Container{Name: "proxy", Image: imageOf("proxy"), Env: container.Env}
	pod.Spec = corev1.PodSpec{
		NodeName: nodeName(node), SchedulerName: corev1.DefaultSchedulerName, Containers: []corev1.Container{container, sidecar},
		Volumes: []corev1.Volume{{Name: token, VolumeSource: corev1.VolumeSource{Projected: &corev1.ProjectedVolumeSource{}}}},
	}
	for _, key := range []string{corev1.TaintNodeNotReady, corev1.TaintNodeUnreachable} {
		pod.Spec.Tolerations = append(pod.Spec.Tolerations, corev1.Toleration{Key: key, Operator: "Exists", Effect: "NoExecute", TolerationSeconds: new(int64(300))})
	}
	if kind == "StatefulSet" {
		pod.Labels["statefulset.kubernetes.io/pod-name"] = pod.Name
		pod.Spec.Volumes = append(pod.Spec.Volumes, corev1.Volume{Name: "disk", VolumeSource: corev1.VolumeSource{
			PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: fmt.Sprint("disk-", node)},
		}})
	} else if kind == "ReplicaSet" && i/replicas%4 == 0 {
		pod.Spec.TopologySpreadConstraints = []corev1.TopologySpreadConstraint{
			{TopologyKey: corev1.LabelTopologyZone, MaxSkew: 1, WhenUnsatisfiable: corev1.DoNotSchedule, LabelSelector: rig.Selector(app)},
		}
	}
	pod.Status = corev1.PodStatus{Phase: corev1.PodRunning, PodIP: "10.1.2.3", HostIP: "10.0.2.3", StartTime: &o.born}
	for _, kind := range []corev1.PodConditionType{corev1.PodScheduled, corev1.PodInitialized, corev1.ContainersReady, corev1.PodReady} {
		pod.Status.Conditions = append(pod.Status.Conditions, corev1.PodCondition{Type: kind, Status: "True", LastTransitionTime: o.born})
	}
	for _, c := range pod.Spec.Containers {
		pod.Status.ContainerStatuses = append(pod.Status.ContainerStatuses, corev1.ContainerStatus{
			Name: c.Name, Ready: true, Image: c.Image, ImageID: c.Image, ContainerID: "containerd://" + strings.Repeat("0123456789abcdef", 4), Resources: &c.Resources,
		})
	}
	return pod
}

func dayOld() metav1.Time { return metav1.NewTime(time.Now().Add(-24 * time.Hour)).Rfc3339Copy() }
