package informers

import (
	"context"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"joiner.dev/joiner/api"
)

// confirmInterval is how often the overlays are compared with the informers' stores.
const confirmInterval = 5 * time.Second

// Clients reach one cluster.
type Clients struct {
	Kube    kubernetes.Interface
	Dynamic dynamic.Interface
}

// NewClients returns clients with the given settings.
func NewClients(config *rest.Config) (Clients, error) {
	kube, err := kubernetes.NewForConfig(config)
	if err != nil {
		return Clients{}, err
	}
	custom, err := dynamic.NewForConfig(config)
	return Clients{kube, custom}, err
}

// Custom returns the client for one of Joiner's kinds.
func (c Clients) Custom(kind string) dynamic.ResourceInterface {
	return c.Dynamic.Resource(api.Resources[kind])
}

// Serves reports whether the CRD of one of Joiner's kinds is installed.
func (c Clients) Serves(ctx context.Context, kind string) (bool, error) {
	_, err := c.Custom(kind).List(ctx, metav1.ListOptions{Limit: 1})
	if apierrors.IsNotFound(err) {
		return false, nil
	}
	if err != nil {
		return false, fmt.Errorf("listing %s: %w", api.Resources[kind].GroupResource(), err)
	}
	return true, nil
}

func (c *Cluster) informers(clients Clients, needClaims bool) []anyInformer {
	core, storage, resource := clients.Kube.CoreV1(), clients.Kube.StorageV1(), clients.Kube.ResourceV1()
	claims := customInformer(c, clients, api.KindNodeClaim, c.claims, readClaim)
	claims.optional = !needClaims
	return []anyInformer{
		newInformer(c, "pods", core.Pods(""), c.pods, c.parser.Pod),
		newInformer(c, "nodes", core.Nodes(), c.nodes, trimNode),
		newInformer(c, "namespaces", core.Namespaces(), c.namespaces, trimNamespace),
		newInformer(c, "persistentvolumes", core.PersistentVolumes(), c.volumes, trimVolume),
		newInformer(c, "persistentvolumeclaims", core.PersistentVolumeClaims(""), c.volumeClaims, withoutHistory),
		newInformer(c, "storageclasses", storage.StorageClasses(), c.storageClasses, withoutHistory),
		newInformer(c, "csidrivers", storage.CSIDrivers(), c.csiDrivers, withoutHistory),
		newInformer(c, "csistoragecapacities", storage.CSIStorageCapacities(""), c.capacities, withoutHistory),
		newInformer(c, "csinodes", storage.CSINodes(), c.csiNodes, withoutHistory),
		newInformer(c, "volumeattachments", storage.VolumeAttachments(), c.attachments, withoutHistory),
		newInformer(c, "daemonsets", clients.Kube.AppsV1().DaemonSets(""), c.daemonSets, c.parser.DaemonSet),
		newInformer(c, "deployments", clients.Kube.AppsV1().Deployments(""), c.deployments, c.parser.Deployment),
		newInformer(c, "statefulsets", clients.Kube.AppsV1().StatefulSets(""), c.statefulSets, c.parser.StatefulSet),
		newInformer(c, "poddisruptionbudgets", clients.Kube.PolicyV1().PodDisruptionBudgets(""), c.budgets, withoutHistory),
		claims,
		customInformer(c, clients, api.KindNodePool, c.pools[api.KindNodePool], c.admitPool),
		customInformer(c, clients, api.KindProvisioner, c.pools[api.KindProvisioner], c.admitPool),
		customInformer(c, clients, api.KindEC2NodeClass, c.classes[api.KindEC2NodeClass], readClass),
		customInformer(c, clients, api.KindAWSNodeTemplate, c.classes[api.KindAWSNodeTemplate], readClass),
		customInformer(c, clients, api.KindNodeOverlay, c.nodeOverlays, readNodeOverlay).asAddOn(),
		customInformer(c, clients, api.KindProvisioningRequest, c.requests, readRequest).asAddOn(),
		customInformer(c, clients, api.KindCapacityBuffer, c.buffers, readBuffer).asAddOn(),
		newInformer(c, "podtemplates", core.PodTemplates(""), c.podTemplates, c.ParseTemplate).asAddOn(),
		newInformer(c, "podgroups", podGroupClient{clients.Dynamic}, c.podGroups, readPodGroup).asAddOn(),
		newInformer(c, "deviceclasses", resource.DeviceClasses(), c.deviceClasses, withoutHistory).asAddOn(),
		newInformer(c, "resourceclaims", resource.ResourceClaims(""), c.resourceClaims, withoutHistory).asAddOn(),
		newInformer(c, "resourceclaimtemplates", resource.ResourceClaimTemplates(""), c.claimTemplates, withoutHistory).asAddOn(),
		newInformer(c, "resourceslices", resource.ResourceSlices(), c.resourceSlices, withoutHistory).asAddOn(),
	}
}

func customInformer[T object](c *Cluster, clients Clients, kind string, to *overlay[T], read func(*unstructured.Unstructured) T,
) *informer[*unstructured.UnstructuredList, *unstructured.Unstructured, T] {
	custom := newInformer(c, api.Resources[kind].Resource, clients.Custom(kind), to, read)
	custom.optional = true
	return custom
}

// Load reads the cluster once. A kind whose CRD is missing has no objects.
func (c *Cluster) Load(ctx context.Context, clients Clients) error {
	for _, informer := range c.informers(clients, false) {
		if err := informer.load(ctx); err != nil {
			return err
		}
	}
	return nil
}

// Run keeps the cluster current until ctx ends. It calls synced once every kind has been listed.
func (c *Cluster) Run(ctx context.Context, clients Clients, synced func()) {
	c.locked(func() { c.watching = true })
	// Without its claims every machine would look leaked, so that kind is never taken as absent.
	all := c.informers(clients, true)
	var firstLists []<-chan struct{}
	for _, informer := range all {
		firstLists = append(firstLists, informer.start(ctx))
	}
	for _, listed := range firstLists {
		select {
		case <-listed:
		case <-ctx.Done():
			return
		}
	}
	c.locked(func() { c.steadySince = c.clock.Now() })
	synced()
	for {
		select {
		case <-c.clock.After(confirmInterval):
		case <-ctx.Done():
			return
		}
		for _, informer := range all {
			informer.dropMissedDeletions()
		}
	}
}
