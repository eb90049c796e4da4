package daemon

import (
	"context"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/transport"
	"k8s.io/client-go/util/flowcontrol"

	"joiner.dev/joiner/api"
	"joiner.dev/joiner/cli"
	"joiner.dev/joiner/controller/leader"
	"joiner.dev/joiner/informers"
)

// clients are the daemon's connections to the cluster. The lease, events, evictions and simulated kubelets each have
// a rate limit of their own, so that none of them waits for the others.
type clients struct {
	requests, watchers, evictions informers.Clients
	leases, kubelets              kubernetes.Interface
	// events is nil in a dry run.
	events typedcorev1.EventsGetter
}

func newClients(base *rest.Config, s *Settings, mayWrite func() error, count transport.WrapperFunc) (c *clients, err error) {
	config := rest.CopyConfig(base)
	config.UserAgent, config.ContentType = "joiner", runtime.ContentTypeProtobuf
	config.QPS, config.Burst, config.Timeout = float32(s.kubeQPS), s.kubeBurst, s.kubeTimeout

	c = &clients{}
	leases := rest.CopyConfig(config)
	leases.QPS, leases.Burst, leases.Timeout = 5, 10, s.lease.Duration/3
	if c.leases, err = kubernetes.NewForConfig(leases); err != nil {
		return nil, err
	}
	config.Wrap(leader.FenceRequests(mayWrite))
	kubelets := rest.CopyConfig(config)
	kubelets.UserAgent, kubelets.QPS, kubelets.Timeout = "joiner-sim-kubelet", -1, 0
	if c.kubelets, err = kubernetes.NewForConfig(kubelets); err != nil {
		return nil, err
	}
	if !s.controller.DryRun {
		if c.events, err = typedcorev1.NewForConfig(config); err != nil {
			return nil, err
		}
	}
	config.Wrap(count)
	if c.evictions, err = informers.NewClients(config); err != nil {
		return nil, err
	}
	config.RateLimiter = flowcontrol.NewTokenBucketRateLimiter(config.QPS, config.Burst)
	if c.requests, err = informers.NewClients(config); err != nil {
		return nil, err
	}
	config.Timeout = 0
	c.watchers, err = informers.NewClients(config)
	return c, err
}

// preflight refuses a cluster that Joiner cannot work on.
func preflight(ctx context.Context, clients informers.Clients, simulated bool) error {
	served := map[string]bool{}
	for _, kind := range []string{api.KindNodeClaim, api.KindNodePool, api.KindProvisioner} {
		var err error
		if served[kind], err = clients.Serves(ctx, kind); err != nil {
			return fmt.Errorf("cannot read the cluster: %w", err)
		}
	}
	switch {
	case !served[api.KindNodeClaim]:
		return cli.Usagef("the NodeClaim CRD is not installed; run: %s", cli.InstallCRDs)
	case !served[api.KindNodePool] && !served[api.KindProvisioner]:
		return cli.Usagef("neither the NodePool nor the Provisioner CRD is installed; run: %s", cli.InstallCRDs)
	case simulated:
		return refuseRealClaims(ctx, clients)
	}
	return nil
}

func refuseRealClaims(ctx context.Context, clients informers.Clients) error {
	claims, err := clients.Custom(api.KindNodeClaim).List(ctx, metav1.ListOptions{})
	if err != nil {
		return fmt.Errorf("cannot read the cluster: %w", err)
	}
	real := slices.IndexFunc(claims.Items, func(claim unstructured.Unstructured) bool {
		providerID, _, _ := unstructured.NestedString(claim.Object, "status", "providerID")
		return providerID != "" && !strings.HasPrefix(providerID, "sim://")
	})
	if real >= 0 {
		return cli.Usagef("--cloud sim refuses a cluster with real machines, and the NodeClaim %s has one", claims.Items[real].GetName())
	}
	return nil
}
