package metrics_test

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"sigs.k8s.io/yaml"

	v1 "joiner.dev/joiner/api/v1"
	"joiner.dev/joiner/cloud"
	"joiner.dev/joiner/controller/metrics"
	"joiner.dev/joiner/controller/tuning"
	"joiner.dev/joiner/test/rig"
)

func read[T any](t *testing.T, path string) (content T) {
	text, err := os.ReadFile("../../deploy/chart/monitoring/" + path)
	require.NoError(t, err)
	require.NoError(t, yaml.Unmarshal(text, &content))
	return content
}

type rule struct{ Alert, Expr string }

func alerts(t *testing.T) []rule {
	return read[struct{ Groups []struct{ Rules []rule } }](t, "alerts.yaml").Groups[0].Rules
}

func queries(t *testing.T) (all []string) {
	for _, r := range alerts(t) {
		all = append(all, r.Expr)
	}
	// Prometheus adds this label, so it is not among the exported ones.
	const ofCluster = `{cluster=~"$cluster"}`
	for _, panel := range read[struct{ Panels []struct{ Targets []rule } }](t, "dashboard.json").Panels {
		for _, target := range panel.Targets {
			require.Equal(t, strings.Count(target.Expr, "joiner_"), strings.Count(target.Expr, ofCluster), target.Expr)
			all = append(all, strings.ReplaceAll(target.Expr, ofCluster, ""))
		}
	}
	return all
}

// busyDay returns what /metrics says after launches, a refusal, a drift, an overdue node and an interruption.
func busyDay(t *testing.T) (exported page) {
	rig.Run(t, rig.Setup{Options: func(o *tuning.Options) { o.ExpiryDeadline = time.Minute }}, func(r *rig.Rig) {
		pool := rig.Pool("default")
		pool.Spec.Limits = corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("100")}
		other := rig.Pool("other")
		other.Spec.Template.Spec.ExpireAfter = "10m"
		r.Add(pool, other, rig.Deployment("web", 3, "1", rig.OnPool("default")), rig.Deployment("huge", 1, "900"),
			rig.Deployment("kept", 1, "1", rig.OnPool("other"), rig.Protected))
		r.Pass(3 * time.Minute)
		r.Cloud.Announce(cloud.Notice{Kind: cloud.SpotInterruption, MachineID: r.Cloud.Instances()[0].ID})
		r.Pass(10 * time.Minute)
		for _, name := range []string{"default", "other"} {
			r.EditPool(name, func(pool *v1.NodePool) { pool.Spec.Template.Metadata.Labels = map[string]string{"team": "a"} })
		}
		r.Pass(10 * time.Minute)
		// The simulated cloud makes no calls.
		r.Metrics.ObserveCloudCall("ec2", "CreateFleet", "", time.Second)
		exported = scrape(t, r.Metrics)
	})
	return exported
}

func TestDashboardAndAlertsUseOnlyWhatIsExported(t *testing.T) {
	exported := strings.Split(string(busyDay(t)), "\n")
	names, labels := regexp.MustCompile(`joiner_\w+`), regexp.MustCompile(`by \(([^)]+)\)|\{(\w+)!?=`)
	for _, query := range queries(t) {
		require.Regexp(t, names, query)
		for _, name := range names.FindAllString(query, -1) {
			i := slices.IndexFunc(exported, func(line string) bool { return strings.HasPrefix(line, name+"{") || strings.HasPrefix(line, name+" ") })
			require.NotEqual(t, -1, i, "%s is not exported", name)
			for _, match := range labels.FindAllStringSubmatch(query, -1) {
				for label := range strings.SplitSeq(match[1]+match[2], ", ") {
					require.Regexp(t, `[{,]`+label+`="`, exported[i], query)
				}
			}
		}
	}
}

func TestNoLabelGrowsWithTheCluster(t *testing.T) {
	bounded := []string{"pool", "capacity_type", "resource", "reason", "result", "cause", "kind", "purpose", "queue", "service", "operation", "method", "code",
		"zone", "nodepool", "resource_type", "termination_mode", "decision", "consolidation_type", "message_type", "controller", "name", "version", "goversion", "goarch"}
	m := metrics.New()
	for _, metric := range slices.Concat(m.Reference, m.KarpenterReference) {
		require.Subset(t, bounded, append(metric.Labels, "pool"), metric.Name)
	}
}

func TestEachAlertHasAdvice(t *testing.T) {
	manual, err := os.ReadFile("../../docs/troubleshooting.md")
	require.NoError(t, err)
	for _, r := range alerts(t) {
		require.Contains(t, string(manual), "`"+r.Alert+"`")
	}
}
