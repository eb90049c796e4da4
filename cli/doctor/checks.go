package doctor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"joiner.dev/joiner/api"
	v1 "joiner.dev/joiner/api/v1"
	"joiner.dev/joiner/cli"
	"joiner.dev/joiner/cli/report/text"
	"joiner.dev/joiner/cloud"
	"joiner.dev/joiner/cloud/aws"
	"joiner.dev/joiner/cloud/sim"
	"joiner.dev/joiner/controller/state"
	"joiner.dev/joiner/informers"
	"joiner.dev/joiner/lifecycle"
	"joiner.dev/joiner/scheduler"
)

// checkCRDs needs claims, and one of the two pairs of a pool and its node class.
func (d *doctor) checkCRDs(ctx context.Context) (findings []finding) {
	served := map[string]bool{}
	for _, kind := range []string{api.KindNodeClaim, api.KindNodePool, api.KindEC2NodeClass, api.KindProvisioner, api.KindAWSNodeTemplate} {
		var err error
		if served[kind], err = d.clients.Serves(ctx, kind); err != nil {
			return append(findings, finding{failed, kind, err.Error(), "use a kubeconfig that may list it"})
		} else if served[kind] {
			findings = append(findings, finding{verdict: passed, subject: kind})
		}
	}
	need := func(holds bool, otherwise verdict, subject string) {
		if !holds {
			findings = append(findings, finding{otherwise, subject, "is not installed", cli.InstallCRDs})
		}
	}
	need(served[api.KindNodeClaim], failed, api.KindNodeClaim)
	need(served[api.KindNodePool] || served[api.KindProvisioner], failed, "NodePool or Provisioner")
	need(served[api.KindEC2NodeClass] || !served[api.KindNodePool], warned, api.KindEC2NodeClass)
	need(served[api.KindAWSNodeTemplate] || !served[api.KindProvisioner], warned, api.KindAWSNodeTemplate)
	return findings
}

func (d *doctor) checkCluster(ctx context.Context) (findings []finding) {
	if err := d.cluster.Load(ctx, d.clients); err != nil {
		return []finding{{failed, "reading the cluster", err.Error(), "use a kubeconfig that may list what Joiner's role may"}}
	}
	for _, pool := range d.cluster.Pools() {
		findings = append(findings, d.checkPool(ctx, pool)...)
	}
	if findings == nil {
		findings = []finding{{warned, "pools", "there is no NodePool or Provisioner, so nothing is launched", "apply one, such as examples/nodepool.yaml"}}
	}
	return append(findings, d.checkDaemonSets())
}

// fixes says what to do about a pool's problem, by its reason.
var fixes = map[string]string{
	"Invalid":           "correct that field of the pool",
	"NodeClassNotFound": "create the node class, as in examples/nodeclass.yaml, or correct the reference to it",
	"AccessDenied":      "allow it in the controller's IAM policy, as deploy/cloudformation.yaml does",
}

// checkPool resolves a pool as the daemon would. Without AWS, only what it says can be checked.
func (d *doctor) checkPool(ctx context.Context, pool *informers.Pool) (findings []finding) {
	p, class := pool.Spec, d.cluster.ClassOf(pool.Spec)
	var provider cloud.Provider = sim.New(sim.Options{})
	if d.provider != nil {
		provider = d.provider
	}
	resolved, err := state.Resolve(ctx, provider, p, class)
	if problem, definite := errors.AsType[*cloud.ConfigError](err); definite {
		return []finding{{failed, p.String(), err.Error(), cmp.Or(fixes[problem.Reason], "correct the node class, or create what it selects")}}
	} else if err != nil {
		return []finding{{failed, p.String(), err.Error(), "see the AWS checks below"}}
	}
	if class == nil {
		findings = append(findings, finding{warned, p.String(), "has no node class, which only the simulated cloud allows", fixes["NodeClassNotFound"]})
	}
	if ready := v1.FindCondition(pool.Status.Conditions, v1.Ready); ready != nil && ready.Status == "False" {
		findings = append(findings, finding{failed, p.String(), "is reported as not Ready: " + ready.Message, "see its events, and docs/troubleshooting.md"})
	}
	for _, warning := range scheduler.PoolWarnings(scheduler.Pool{Spec: resolved.Spec, InstanceTypes: resolved.Types}) {
		findings = append(findings, finding{warned, p.String(), warning.Message, "correct its requirements"})
	}
	if findings == nil {
		return []finding{{verdict: passed, subject: fmt.Sprintf("%s and its node class", p.Ref)}}
	}
	return findings
}

func (d *doctor) checkDaemonSets() finding {
	var intolerant []string
	for _, set := range d.cluster.SnapshotWithoutNodes().DaemonSets {
		if !set.Tolerates(lifecycle.NoSchedule(api.TaintNotReady)) {
			intolerant = append(intolerant, set.Namespace+"/"+set.Name)
		}
	}
	if intolerant == nil {
		return finding{verdict: passed, subject: "every DaemonSet tolerates " + api.TaintNotReady}
	}
	slices.Sort(intolerant)
	return finding{
		warned, "DaemonSets that do not tolerate " + api.TaintNotReady,
		text.List(intolerant, 20) + ". They start after a node's other pods, and a node that needs one to come up waits for --bind-hold and is packed less tightly",
		"add the toleration {key: " + api.TaintNotReady + ", operator: Exists}",
	}
}

var verdicts = map[aws.Verdict]verdict{aws.Passed: passed, aws.Failed: failed, aws.Unchecked: unchecked}

func (d *doctor) checkAWS(ctx context.Context) (findings []finding) {
	if d.provider == nil {
		return []finding{{unchecked, "permissions, subnets, security groups and images", "there are no AWS settings", "give --cluster-name, and the controller's credentials"}}
	}
	var pools []*api.Pool
	for _, pool := range d.cluster.Pools() {
		if class := d.cluster.ClassOf(pool.Spec); class != nil && class.Problem == "" && pool.Spec.Problem == "" {
			pools = append(pools, pool.Spec.WithClass(class))
		}
	}
	for _, f := range d.provider.Check(ctx, pools) {
		findings = append(findings, finding{verdicts[f.Verdict], f.Subject, f.Problem, f.Fix})
	}
	return findings
}
