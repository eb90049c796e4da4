package parity

import (
	"fmt"
	"math/rand/v2"
	"strings"

	v1 "joiner.dev/joiner/api/v1"
	"joiner.dev/joiner/test/rig"
)

// randomCluster mixes what plan and the daemon could see differently: floors, headroom, limits and node classes.
type randomCluster struct {
	*rand.Rand
	workloads int
	static    bool
}

func newRandomCluster(seed uint64) *randomCluster {
	c := &randomCluster{Rand: rand.New(rand.NewPCG(seed, 0))}
	c.workloads, c.static = 1+c.IntN(4), c.IntN(3) == 0
	return c
}

func (c *randomCluster) pick(values ...string) string { return values[c.IntN(len(values))] }

func pool(name, annotations, families, template, spec string) string {
	return fmt.Sprintf(`---
{apiVersion: karpenter.sh/v1, kind: NodePool, metadata: {name: %s, annotations: {%s}}, spec: {%s, template: {spec: {%s
  nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: default},
  requirements: [{key: karpenter.sh/capacity-type, operator: In, values: [on-demand]}, {key: karpenter.k8s.aws/instance-family, operator: In, values: [%s]}]}}}}
`, name, annotations, spec, template, families)
}

func workload(kind, name, spec, requests, podSpec string) string {
	return fmt.Sprintf(`---
{apiVersion: apps/v1, kind: %s, metadata: {name: %s, namespace: default}, spec: {%s selector: {matchLabels: {app: %[2]s}},
  template: {metadata: {labels: {app: %[2]s}}, spec: {%[5]s containers: [{name: main, image: main, resources: {requests: {%[4]s}}}]}}}}
`, kind, name, spec, requests, podSpec)
}

func nodeClass(spec string) string {
	return fmt.Sprintf(`{apiVersion: karpenter.k8s.aws/v1, kind: EC2NodeClass, metadata: {name: default}, spec: {%s role: node,
  amiSelectorTerms: [{alias: al2023@latest}], subnetSelectorTerms: [{tags: {a: b}}], securityGroupSelectorTerms: [{tags: {a: b}}]}}
`, spec)
}

func (c *randomCluster) manifests() string {
	var text strings.Builder
	text.WriteString(nodeClass(c.pick("", "kubelet: {maxPods: 4},", "instanceStorePolicy: RAID0,", "blockDeviceMappings: [{deviceName: /dev/xvda, ebs: {volumeSize: 200Gi}}],")))
	text.WriteString(pool("main",
		c.pick("", "", `joiner.dev/min-nodes: "4"`, `joiner.dev/headroom: "cpu=3"`), c.pick("m5, c5", "m6id, r5", "c6a, m6a, r6a"),
		c.pick("", "", "expireAfter: 30m,"),
		c.pick("", "", "limits: {cpu: 12}, ")+"disruption: {consolidateAfter: 0s, budgets: [{nodes: "+c.pick(`"1"`, "100%")+"}]}"))
	if c.static {
		text.WriteString(pool("static", "", "m5", "", "replicas: 3"))
	}
	if c.IntN(2) == 0 {
		text.WriteString(workload("DaemonSet", "agent", "", "cpu: 200m", ""))
	}
	for i := range c.workloads {
		name := fmt.Sprint("app", i)
		spread := func(key string) string {
			return "topologySpreadConstraints: [{maxSkew: 1, whenUnsatisfiable: DoNotSchedule, topologyKey: " + key + ", labelSelector: {matchLabels: {app: " + name + "}}}],"
		}
		text.WriteString(workload("Deployment", name, fmt.Sprintf("replicas: %d,", 1+c.IntN(8)),
			c.pick("cpu: 500m", "cpu: 1, memory: 6Gi", "cpu: 3", "cpu: 250m, ephemeral-storage: 15Gi"),
			c.pick("", "", spread("topology.kubernetes.io/zone"))))
	}
	return text.String()
}

// change gives the daemon a reason to remove nodes.
func (c *randomCluster) change(r *rig.Rig) {
	switch choice := c.IntN(4); {
	case c.static && choice < 2:
		r.EditPool("static", func(pool *v1.NodePool) { pool.Spec.Replicas = new(int64(1)) })
	case choice == 0:
		r.EditPool("main", func(pool *v1.NodePool) { pool.Spec.Template.Metadata.Labels = map[string]string{"edition": "2"} })
	default:
		for i := range c.workloads {
			r.Scale(fmt.Sprint("app", i), c.Int32N(2))
		}
	}
}
