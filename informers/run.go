package informers

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"joiner.dev/joiner/api"
	"joiner.dev/joiner/scheduler"
)

// crdPoll is how often a missing CRD is looked for.
const crdPoll = 30 * time.Second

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

func (c *Cluster) builtinSources(clients Clients) []source {
	core, storage := clients.Kube.CoreV1(), clients.Kube.StorageV1()
	return []source{
		newFeed(c, "pods", core.Pods(""), c.pods, c.parser.Pod),
		newFeed(c, "nodes", core.Nodes(), c.nodes, trimNode),
		newFeed(c, "namespaces", core.Namespaces(), c.namespaces, trimNamespace),
		newFeed(c, "persistentvolumes", core.PersistentVolumes(), c.volumes, trimVolume),
		newFeed(c, "persistentvolumeclaims", core.PersistentVolumeClaims(""), c.volumeClaims, withoutHistory),
		newFeed(c, "storageclasses", storage.StorageClasses(), c.storageClasses, withoutHistory),
		newFeed(c, "csidrivers", storage.CSIDrivers(), c.csiDrivers, withoutHistory),
		newFeed(c, "csistoragecapacities", storage.CSIStorageCapacities(""), c.capacities, withoutHistory),
		newFeed(c, "csinodes", storage.CSINodes(), c.csiNodes, withoutHistory),
		newFeed(c, "volumeattachments", storage.VolumeAttachments(), c.attachments, withoutHistory),
		newFeed(c, "daemonsets", clients.Kube.AppsV1().DaemonSets(""), c.daemonSets, c.parser.DaemonSet),
		newFeed(c, "deployments", clients.Kube.AppsV1().Deployments(""), c.deployments, scheduler.ParseDeployment),
		newFeed(c, "statefulsets", clients.Kube.AppsV1().StatefulSets(""), c.statefulSets, scheduler.ParseStatefulSet),
		newFeed(c, "poddisruptionbudgets", clients.Kube.PolicyV1().PodDisruptionBudgets(""), c.budgets, withoutHistory),
	}
}

func (c *Cluster) customSources(clients Clients) map[string]source {
	sources := map[string]source{api.KindNodeClaim: customFeed(c, clients, api.KindNodeClaim, c.claims, readClaim)}
	for kind, pools := range c.pools {
		sources[kind] = customFeed(c, clients, kind, pools, c.admitPool)
	}
	for kind, classes := range c.classes {
		sources[kind] = customFeed(c, clients, kind, classes, readClass)
	}
	return sources
}

func customFeed[T object](c *Cluster, clients Clients, kind string, to *table[T], read func(*unstructured.Unstructured) T) source {
	return newFeed(c, api.Resources[kind].Resource, clients.Custom(kind), to, read)
}

// Load reads the cluster once. A kind whose CRD is missing has no objects.
func (c *Cluster) Load(ctx context.Context, clients Clients) error {
	for _, source := range c.builtinSources(clients) {
		if err := source.load(ctx); err != nil {
			return err
		}
	}
	for _, source := range c.customSources(clients) {
		if err := source.load(ctx); err != nil && !apierrors.IsNotFound(err) {
			return err
		}
	}
	return nil
}

// Run keeps the cluster current until ctx ends. It calls synced once every kind has been listed.
func (c *Cluster) Run(ctx context.Context, clients Clients, synced func()) {
	var group sync.WaitGroup
	defer group.Wait()
	builtin := c.builtinSources(clients)
	for _, source := range builtin {
		group.Go(func() { source.follow(ctx) })
	}
	missing := map[source]chan struct{}{}
	awaited := slices.Clone(builtin)
	for kind, source := range c.customSources(clients) {
		absent := make(chan struct{})
		missing[source], awaited = absent, append(awaited, source)
		group.Go(func() {
			// Without its claims every machine would look leaked, so that kind is never taken as absent.
			if kind == api.KindNodeClaim {
				source.follow(ctx)
				return
			}
			noteAbsent := sync.OnceFunc(func() { close(absent) })
			for c.awaitCRD(ctx, clients, kind, noteAbsent) {
				source.followWhileServed(ctx)
				if !c.pause(ctx, time.Second) {
					return
				}
			}
		})
	}
	for _, source := range awaited {
		select {
		case <-source.synced():
		case <-missing[source]:
		case <-ctx.Done():
			return
		}
	}
	c.noteTrouble()
	synced()
}

// awaitCRD reports true once the kind is served, and false if ctx ends first.
func (c *Cluster) awaitCRD(ctx context.Context, clients Clients, kind string, absent func()) bool {
	for {
		served, err := clients.Serves(ctx, kind)
		if served {
			return true
		}
		wait := time.Second
		if err == nil {
			absent()
			wait = crdPoll
		} else if !errors.Is(err, context.Canceled) {
			c.log.Warn("cannot tell whether a CRD is installed", "kind", kind, "error", err)
		}
		if !c.pause(ctx, wait) {
			return false
		}
	}
}

// pause reports false if ctx ends first.
func (c *Cluster) pause(ctx context.Context, wait time.Duration) bool {
	select {
	case <-c.clock.After(wait):
		return true
	case <-ctx.Done():
		return false
	}
}
