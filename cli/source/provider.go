package source

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/clock"

	"joiner.dev/joiner/api"
	v1 "joiner.dev/joiner/api/v1"
	"joiner.dev/joiner/cli"
	"joiner.dev/joiner/cloud"
	"joiner.dev/joiner/cloud/aws"
	"joiner.dev/joiner/cloud/catalog"
	"joiner.dev/joiner/cloud/sim"
	"joiner.dev/joiner/informers"
	"joiner.dev/joiner/scheduler"
)

// typeSource is where instance types and prices come from.
type typeSource struct {
	description string
	catalog     *catalog.Catalog
	// builtin is set for that catalog, and moved once it is offered in other zones than its own.
	builtin, moved bool
	// account resolves node classes. Without it, every pool gets the catalog.
	account *aws.Provider
}

func (f *Flags) openTypeSource(ctx context.Context, streams cli.Streams) (*typeSource, error) {
	switch {
	case f.catalog != "" && f.asksAWS():
		return nil, cli.Usagef("give --catalog or the AWS flags, not both")
	case f.asksAWS():
		defer streams.Progress("Asking AWS")()
		return f.openAccount(ctx, slog.New(slog.NewTextHandler(streams.Err, &slog.HandlerOptions{Level: slog.LevelWarn})))
	}
	offered, err := cli.LoadCatalog(f.catalog, f.aws.Overhead())
	if f.catalog != "" {
		return &typeSource{description: "the catalog " + f.catalog, catalog: offered}, err
	}
	return &typeSource{description: "the built-in catalog of " + catalog.TableRegion, catalog: offered, builtin: true}, err
}

// describe says where the prices come from, and which of them are guesses.
func (ts *typeSource) describe() string {
	if guesses := ts.catalog.Guesses.String(); guesses != "" {
		return ts.description + ", with " + guesses
	}
	return ts.description
}

func (f *Flags) openAccount(ctx context.Context, log *slog.Logger) (*typeSource, error) {
	ts, config := &typeSource{description: "the AWS account"}, f.aws
	config.ReadOnly = true
	reader, err := aws.NewCatalogReader(config, clock.RealClock{}, log)
	if err == nil && config.ClusterName != "" {
		ts.account, err = aws.New(config, clock.RealClock{}, log)
	}
	if err != nil {
		return nil, cli.UsageError{Err: err}
	}
	ts.catalog, err = reader.Read(ctx)
	return ts, err
}

func (ts *typeSource) provider() cloud.Provider {
	if ts.account != nil {
		return ts.account
	}
	return sim.New(sim.Options{Catalog: ts.catalog})
}

// moveTo offers the built-in catalog in a cluster's zones, unless it covers those of the nodes already. Otherwise no
// pod with a volume or a zone of its own would find a machine.
func (ts *typeSource) moveTo(cluster *informers.Cluster) {
	zones := sets.New[string]()
	for _, node := range cluster.Nodes() {
		zones.Insert(node.Labels()[corev1.LabelTopologyZone])
	}
	if zones.Delete(""); !ts.builtin || !ts.moved && sets.New(ts.catalog.Zones(nil)...).IsSuperset(zones) {
		return
	}
	for _, pool := range cluster.Pools() {
		for _, r := range pool.Spec.Requirements {
			if r.Key == corev1.LabelTopologyZone && r.Operator == v1.In {
				zones.Insert(r.Values...)
			}
		}
	}
	if ts.catalog = ts.catalog.In(sets.List(zones)); !ts.moved {
		ts.moved, ts.description = true, ts.description+", moved to the cluster's zones"
	}
}

// missedZones warns of pools that are sound, but written for zones that the catalog does not have.
func (ts *typeSource) missedZones(pools []*informers.Pool) (warnings []string) {
	if !ts.builtin {
		return nil
	}
	for _, pool := range pools {
		zones := ts.catalog.Zones(pool.Spec)
		if slices.ContainsFunc(pool.Spec.Requirements, func(r v1.Requirement) bool {
			return r.Key == corev1.LabelTopologyZone && !slices.ContainsFunc(zones, func(zone string) bool { return r.Allows(zone, true) })
		}) {
			warnings = append(warnings, fmt.Sprintf("%s allows none of the built-in catalog's zones (%s); for others, give --aws-region or --catalog",
				pool.Spec.Ref, strings.Join(zones, ", ")))
		}
	}
	return warnings
}

// price looks a node up by its labels, whoever launched it. It returns 0 if the type is not known.
func (ts *typeSource) price(node *scheduler.Node) float64 {
	labels, types := node.Labels(), ts.catalog.InstanceTypes(nil)
	i, known := slices.BinarySearchFunc(types, labels[corev1.LabelInstanceTypeStable], func(t cloud.InstanceType, name string) int {
		return strings.Compare(t.Name, name)
	})
	if !known {
		return 0
	}
	capacityType, price := api.OnDemand, 0.0
	if node.CapacityType() == api.Spot {
		capacityType = api.Spot
	}
	for _, offering := range types[i].Offerings {
		if offering.CapacityType == capacityType && (price == 0 || offering.Zone == labels[corev1.LabelTopologyZone]) {
			price = types[i].Price(offering, new(node.Requests()).Cpu().MilliValue()).Total()
		}
	}
	return price
}
