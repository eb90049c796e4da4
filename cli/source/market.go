package source

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/clock"

	"joiner.dev/joiner/api"
	v1 "joiner.dev/joiner/api/v1"
	"joiner.dev/joiner/cli"
	"joiner.dev/joiner/cloud"
	"joiner.dev/joiner/cloud/aws"
	"joiner.dev/joiner/cloud/catalog"
	"joiner.dev/joiner/cloud/sim"
	"joiner.dev/joiner/scheduler"
)

// market is where instance types and prices come from.
type market struct {
	description string
	catalog     *catalog.Catalog
	builtin     bool
	// account resolves node classes. Without it, every pool gets the catalog.
	account *aws.Provider
}

func (f *Flags) openMarket(ctx context.Context, streams cli.Streams) (*market, error) {
	switch {
	case f.catalog != "" && f.asksAWS():
		return nil, cli.Usagef("give --catalog or the AWS flags, not both")
	case f.asksAWS():
		defer streams.Progress("Asking AWS")()
		return f.openAccount(ctx, slog.New(slog.NewTextHandler(streams.Err, &slog.HandlerOptions{Level: slog.LevelWarn})))
	}
	offered, err := cli.LoadCatalog(f.catalog, f.aws.Overhead())
	if f.catalog != "" {
		return &market{description: "the catalog " + f.catalog, catalog: offered}, err
	}
	return &market{description: "the built-in catalog of " + catalog.TableRegion, catalog: offered, builtin: true}, err
}

// describe says where the prices come from, and which of them are guesses.
func (m *market) describe() string {
	if guesses := m.catalog.Guesses.String(); guesses != "" {
		return m.description + ", with " + guesses
	}
	return m.description
}

func (f *Flags) openAccount(ctx context.Context, log *slog.Logger) (*market, error) {
	m, config := &market{description: "the AWS account"}, f.aws
	config.ReadOnly = true
	reader, err := aws.NewCatalogReader(config, clock.RealClock{}, log)
	if err == nil && config.ClusterName != "" {
		m.account, err = aws.New(config, clock.RealClock{}, log)
	}
	if err != nil {
		return nil, cli.UsageError{Err: err}
	}
	m.catalog, err = reader.Read(ctx)
	return m, err
}

func (m *market) provider() cloud.Provider {
	if m.account != nil {
		return m.account
	}
	return sim.New(sim.Options{Catalog: m.catalog})
}

// moveTo offers the catalog in the zones of some nodes, unless it covers them already. Otherwise no pod
// with a volume or a zone of its own would find a machine.
func (m *market) moveTo(nodes []*scheduler.Node) {
	var zones []string
	for _, node := range nodes {
		if zone := node.Labels()[corev1.LabelTopologyZone]; zone != "" && !slices.Contains(zones, zone) {
			zones = append(zones, zone)
		}
	}
	if covered := m.catalog.Zones(nil); slices.ContainsFunc(zones, func(zone string) bool { return !slices.Contains(covered, zone) }) {
		m.catalog = m.catalog.In(zones)
		m.description += ", moved to the cluster's zones"
	}
}

// missedZones warns of pools that are sound, but written for zones that the catalog does not have.
func (m *market) missedZones(pools []scheduler.Pool) (warnings []string) {
	for _, pool := range pools {
		zones := m.catalog.Zones(pool.Spec)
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
func (m *market) price(node *scheduler.Node) float64 {
	labels, types := node.Labels(), m.catalog.InstanceTypes(nil)
	i, known := slices.BinarySearchFunc(types, labels[corev1.LabelInstanceTypeStable], func(t cloud.InstanceType, name string) int {
		return strings.Compare(t.Name, name)
	})
	if !known {
		return 0
	}
	capacityType, price := api.OnDemand, 0.0
	if labels[api.LabelCapacityType] == api.Spot || labels["eks.amazonaws.com/capacityType"] == "SPOT" {
		capacityType = api.Spot
	}
	for _, offering := range types[i].Offerings {
		if offering.CapacityType == capacityType && (price == 0 || offering.Zone == labels[corev1.LabelTopologyZone]) {
			price = offering.Price
		}
	}
	return price
}
