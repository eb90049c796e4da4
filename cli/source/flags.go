// Package source gathers what plan and explain work on: a live cluster, manifests, or manifests applied to a cluster.
package source

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/pflag"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"

	"joiner.dev/joiner/api"
	"joiner.dev/joiner/cli"
	"joiner.dev/joiner/cloud/aws"
	"joiner.dev/joiner/controller/state"
	"joiner.dev/joiner/controller/tuning"
)

// Flags say where the objects and the prices come from.
type Flags struct {
	// Namespace is that of -n. Manifests that name another are refused, unless OtherNamespaces is set.
	Namespace       string
	OtherNamespaces bool
	// Base has the paths of the manifests or the dump to compare with.
	Base []string
	// IgnoreDrift is for a command that says nothing of drift, and so need not warn of what hides it.
	IgnoreDrift bool
	// StockOuts makes the daemon's count. They last minutes, so they explain a wait but must not change a price.
	StockOuts bool

	paths      []string
	recursive  bool
	kubeconfig cli.Kubeconfig
	catalog    string
	live       bool
	aws        aws.Config
	planner    *cli.Planner
	daemon     tuning.Options
	groups     []cli.Group
}

// Groups declares the flags, with those for the input first.
func (f *Flags) Groups() []cli.Group {
	f.daemon = tuning.DefaultOptions()
	account := cli.NewGroup("AWS, for an account's own types and prices", f.aws.AddFlags).Only("cluster-name", "cluster-version",
		"aws-region", "aws-endpoint", "isolated-vpc", "vm-memory-overhead-percent", "reserved-enis", "default-instance-profile",
		"aws-commitment-share", "enable-zonal-shift")
	account.Flags.Lookup("cluster-name").Usage = "the cluster's `name`; with it, node classes are resolved too"
	f.groups = []cli.Group{
		cli.NewGroup("Input", f.addInputFlags),
		account,
		cli.NewGroup("Planning, as in the daemon", func(flags *pflag.FlagSet) { f.planner = cli.PlannerFlags(flags) }),
		cli.NewGroup("Removing nodes, as in the daemon", f.daemon.AddRemovalFlags).Only("steer", "node-repair", "node-repair-after", "pause-disruption",
			"liveness-timeout", "metal-liveness-timeout", "initialization-timeout", "expiry-deadline", "surge-timeout"),
	}
	return f.groups
}

// sharedAWSFlags size and price nodes. The others would have a command call AWS unasked.
var sharedAWSFlags = []string{"vm-memory-overhead-percent", "reserved-enis", "aws-commitment-share", "enable-zonal-shift"}

// shared returns the flag of that name if the daemon has it too and it bears on decisions, or else nil.
func (f *Flags) shared(name string) *pflag.Flag {
	if slices.Contains(sharedAWSFlags, name) {
		return f.groups[1].Flags.Lookup(name)
	}
	return cmp.Or(f.groups[2].Flags.Lookup(name), f.groups[3].Flags.Lookup(name))
}

// DaemonFlags returns those of a daemon's given flags that the commands share with it.
func DaemonFlags(parsed *pflag.FlagSet) api.Flags {
	var f Flags
	f.Groups()
	given := api.Flags{}
	parsed.Visit(func(flag *pflag.Flag) {
		if f.shared(flag.Name) != nil {
			given[flag.Name] = flag.Value.String()
		}
	})
	return given
}

// adoptDaemonFlags sets the flags that the daemon has stored and the user has not given, and says which those are.
func (f *Flags) adoptDaemonFlags(records map[string]string) (notes []string) {
	stored, _ := api.Stored[api.Flags](records, state.FlagsKey)
	var adopted []string
	for _, name := range slices.Sorted(maps.Keys(stored)) {
		switch flag := f.shared(name); {
		case flag != nil && flag.Changed:
		case flag == nil || flag.Value.Set(stored[name]) != nil:
			notes = append(notes, "The daemon's --"+name+" is left out, as this version does not understand it.")
		default:
			adopted = append(adopted, "--"+name)
		}
	}
	if len(adopted) > 0 {
		notes = append(notes, "Taken from the daemon: "+strings.Join(adopted, ", ")+".")
	}
	return notes
}

func (f *Flags) addInputFlags(flags *pflag.FlagSet) {
	flags.StringArrayVarP(&f.paths, "filename", "f", nil, "`path` of a manifest or a directory of them, or - for standard input; may be repeated")
	flags.BoolVarP(&f.recursive, "recursive", "R", false, "read the directories within a directory too")
	flags.StringVarP(&f.Namespace, "namespace", "n", "", "`namespace` of what is named without one, instead of the context's or default")
	f.kubeconfig.AddFlags(flags)
	flags.Lookup("kubeconfig").Usage = "read the cluster of this `file`, and lay any manifests over it"
	flags.Lookup("kube-context").Usage = "the same for the context of this `name`"
	flags.BoolVar(&f.live, "live", false, "the same for the cluster of KUBECONFIG, the pod's service account or ~/.kube/config")
	flags.StringVar(&f.catalog, "catalog", "", "`file` of instance types and prices, instead of the built-in ones")
}

// DefaultNamespace is that of -n, or else that of the context if a cluster is read.
func (f *Flags) DefaultNamespace() string {
	if f.Namespace != "" || !f.readsCluster() {
		return cmp.Or(f.Namespace, metav1.NamespaceDefault)
	}
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath, rules.MigrationRules = f.kubeconfig.Path, nil
	// Connecting reports what is wrong with a kubeconfig.
	namespace, _, _ := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &clientcmd.ConfigOverrides{CurrentContext: f.kubeconfig.Context}).Namespace()
	return cmp.Or(namespace, metav1.NamespaceDefault)
}

// Empty reports whether neither a cluster nor a manifest was named. Load then reads the usual cluster.
func (f *Flags) Empty() bool { return len(f.paths) == 0 && !f.NamesCluster() }

// Paths returns those of -f.
func (f *Flags) Paths() []string { return f.paths }

// NamesCluster reports whether a flag names a cluster.
func (f *Flags) NamesCluster() bool { return f.kubeconfig != cli.Kubeconfig{} || f.live }

func (f *Flags) readsCluster() bool { return len(f.paths) == 0 || f.NamesCluster() }

func (f *Flags) asksAWS() bool {
	return slices.ContainsFunc([]string{f.aws.ClusterName, f.aws.Region, f.aws.Endpoint}, func(setting string) bool { return setting != "" })
}
