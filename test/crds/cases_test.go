package crds

import (
	"fmt"
	"strings"
)

// Each case is a merge patch to a valid spec.

func times(count int, format string) string {
	entries := make([]string, count)
	for i := range entries {
		entries[i] = fmt.Sprintf(format, i)
	}
	return strings.Join(entries, ", ")
}

// The cases of a node's spec hold for a pool's template and for a claim.
var (
	goodNodes = []string{
		`{}`, `{expireAfter: Never, terminationGracePeriod: 1h30m0s}`,
		`{requirements: [{key: karpenter.k8s.aws/instance-cpu, operator: Gte, values: ["0"]}, {key: example.com/A_b, operator: Exists}]}`,
		`{requirements: [{key: a, operator: In, values: [x, z], minValues: 2}, {key: b, operator: NotIn, values: [""]}]}`,
		`{taints: [{key: example.com/a, value: B_1, effect: NoSchedule}], startupTaints: [{key: b, effect: NoExecute}]}`,
	}
	badNodes = []string{
		`{expireAfter: 1.5h}`, `{expireAfter: 500ms}`, `{terminationGracePeriod: Never}`,
		`{nodeClassRef: {group: example.com/v1, kind: Other}}`, `{nodeClassRef: {name: ""}}`, `{nodeClassRef: {kind: ""}}`,
		`{requirements: [{key: karpenter.k8s.aws/instance-catgory, operator: NotIn, values: [t]}]}`,
		`{requirements: [{key: karpenter.sh/capacitytype, operator: Exists}]}`,
		`{requirements: [{key: my.karpenter.sh/a, operator: Exists}]}`,
		`{requirements: [{key: kubernetes.io/hostname, operator: Exists}]}`,
		`{requirements: [{key: "a b", operator: Exists}]}`,
		`{requirements: [{key: a, operator: Is}]}`,
		`{requirements: [{key: a, operator: In, values: []}]}`,
		`{requirements: [{key: a, operator: Gt, values: ["-1"]}]}`,
		`{requirements: [{key: a, operator: Lt, values: [x]}]}`,
		`{requirements: [{key: a, operator: Lte, values: ["1", "2"]}]}`,
		`{requirements: [{key: a, operator: In, values: [x], minValues: 2}]}`,
		`{requirements: [{key: a, operator: Exists, minValues: 51}]}`,
		`{requirements: [` + times(101, "{key: k%d, operator: Exists}") + `]}`,
		`{taints: [{key: "", effect: NoSchedule}]}`, `{taints: [{key: "a b", effect: NoSchedule}]}`, `{taints: [{key: a, effect: Noschedule}]}`,
		`{taints: [{key: a, value: "-", effect: NoSchedule}]}`, `{startupTaints: [{key: a}]}`,
	}
)

var (
	goodPools = []string{
		`{replicas: 2, limits: {nodes: 3}}`, `{weight: 100, limits: {cpu: 10}}`,
		`{template: {metadata: {labels: {karpenter.sh/capacity-type: spot, karpenter.k8s.aws/instance-size: large, team: ""}}}}`,
		`{disruption: {consolidateAfter: Never, budgets: [{nodes: "0", schedule: "0 9 * * mon-fri", duration: 1h30m, reasons: [Empty, Drifted]}]}}`,
		`{disruption: {consolidateAfter: 0s, budgets: [{nodes: 100%, schedule: "@daily", duration: 10m0s}]}}`,
	}
	badPools = []string{
		`{replicas: 2, weight: 1}`, `{replicas: 2, limits: {nodes: 3, cpu: 1}}`, `{replicas: -1}`, `{weight: 101}`,
		`{template: {spec: {requirements: [{key: karpenter.sh/nodepool, operator: Exists}]}}}`,
		`{template: {metadata: {labels: {karpenter.sh/nodepool: a}}}}`,
		`{template: {metadata: {labels: {karpenter.sh/team: a}}}}`,
		`{template: {metadata: {labels: {karpenter.k8s.aws/team: a}}}}`,
		`{template: {metadata: {labels: {kubernetes.io/hostname: a}}}}`,
		`{template: {metadata: {labels: {team: "a b"}}}}`,
		`{template: {metadata: {labels: {team: ` + strings.Repeat("a", 64) + `}}}}`,
		`{template: {metadata: {labels: {` + times(101, "k%d: a") + `}}}}`,
		`{disruption: {consolidateAfter: 0.5s}}`,
		`{disruption: {consolidateAfter: 0s, consolidationPolicy: WhenUnderutilized}}`,
		`{disruption: {consolidateAfter: 0s, budgets: [{nodes: 101%}]}}`,
		`{disruption: {consolidateAfter: 0s, budgets: [{nodes: "1", schedule: "@daily"}]}}`,
		`{disruption: {consolidateAfter: 0s, budgets: [{nodes: "1", schedule: "0 9 * *", duration: 1h}]}}`,
		`{disruption: {consolidateAfter: 0s, budgets: [{nodes: "1", schedule: "@daily", duration: 30s}]}}`,
		`{disruption: {consolidateAfter: 0s, budgets: [{nodes: "1", reasons: [Empty, Empty]}]}}`,
		`{disruption: {consolidateAfter: 0s, budgets: [` + times(51, `{nodes: "%d"}`) + `]}}`,
	}
)

const primary = `{networkCardIndex: 0, deviceIndex: 0, interfaceType: interface}`

var (
	goodClasses = []string{
		`{}`, `{role: null, instanceProfile: nodes}`, `{amiFamily: AL2023}`, `{amiFamily: Custom}`,
		`{amiFamily: Windows2022, amiSelectorTerms: [{alias: windows2022@latest}]}`,
		`{amiFamily: AL2, amiSelectorTerms: [{id: ami-1}, {name: a, owner: self, tags: {a: "*"}}, {ssmParameter: /a}]}`,
		`{subnetSelectorTerms: [{id: subnet-1}, {id: subnet-2, tags: {a: b}}], securityGroupSelectorTerms: [{name: a}, {id: sg-1}]}`,
		`{capacityReservationSelectorTerms: [{id: cr-1}, {tags: {a: b}, ownerID: "012345678901"}, {instanceMatchCriteria: open}]}`,
		`{blockDeviceMappings: [{rootVolume: true, ebs: {volumeSize: 59000Gi}}, {ebs: {snapshotID: snap-1, volumeInitializationRate: 100}}, {ebs: {volumeSize: 64T}}]}`,
		`{networkInterfaces: [` + primary + `, {networkCardIndex: 0, deviceIndex: 1, interfaceType: efa-only}, {networkCardIndex: 1, deviceIndex: 0, interfaceType: efa-only}]}`,
		`{placementGroupSelector: {id: pg-1}, connectionTracking: {udpTimeout: 30}, tags: {team: "", karpenter.sh/discovery: a}}`,
		`{kubelet: {kubeReserved: {pid: "1"}, evictionSoft: {memory.available: 5%}, evictionSoftGracePeriod: {memory.available: 1m}}}`,
	}
	badClasses = []string{
		`{role: null}`, `{role: ""}`, `{instanceProfile: nodes}`, `{role: null, instanceProfile: ""}`,
		`{amiFamily: AL2}`, `{amiFamily: AL2023, amiSelectorTerms: [{alias: al2@latest}]}`,
		`{amiSelectorTerms: [{id: ami-1}]}`, `{amiFamily: Ubuntu, amiSelectorTerms: [{id: ami-1}]}`,
		`{amiFamily: AL2, amiSelectorTerms: []}`, `{amiFamily: AL2, amiSelectorTerms: [{owner: self}]}`,
		`{amiFamily: AL2, amiSelectorTerms: [{id: ami-1, name: a}]}`, `{amiFamily: AL2, amiSelectorTerms: [{id: image}]}`,
		`{amiFamily: AL2, amiSelectorTerms: [{tags: {a: ""}}]}`,
		`{amiSelectorTerms: [{alias: al2023}]}`, `{amiSelectorTerms: [{alias: ubuntu@latest}]}`, `{amiSelectorTerms: [{alias: windows2022@v1}]}`,
		`{amiSelectorTerms: [{alias: al2023@` + strings.Repeat("1", 24) + `}]}`,
		`{amiSelectorTerms: [{alias: al2023@latest, owner: self}]}`, `{amiSelectorTerms: [{alias: al2023@latest}, {id: ami-1}]}`,
		`{subnetSelectorTerms: null}`, `{subnetSelectorTerms: []}`, `{subnetSelectorTerms: [{}]}`, `{subnetSelectorTerms: [{id: sg-1}]}`,
		`{subnetSelectorTerms: [{id: subnet-1, tags: {a: b}}]}`, `{subnetSelectorTerms: [{tags: {"": b}}]}`,
		`{subnetSelectorTerms: [{tags: {` + times(21, "k%d: a") + `}}]}`, `{subnetSelectorTerms: [` + times(31, "{id: subnet-%d}") + `]}`,
		`{securityGroupSelectorTerms: []}`, `{securityGroupSelectorTerms: [{}]}`, `{securityGroupSelectorTerms: [{id: subnet-1}]}`,
		`{securityGroupSelectorTerms: [{id: sg-1, tags: {a: b}}]}`, `{securityGroupSelectorTerms: [{name: a, tags: {a: b}}]}`,
		`{securityGroupSelectorTerms: [{tags: {a: ""}}]}`,
		`{capacityReservationSelectorTerms: [{ownerID: "012345678901"}]}`, `{capacityReservationSelectorTerms: [{id: cr-1, tags: {a: b}}]}`,
		`{capacityReservationSelectorTerms: [{id: r-1}]}`, `{capacityReservationSelectorTerms: [{tags: {a: b}, ownerID: self}]}`,
		`{capacityReservationSelectorTerms: [{instanceMatchCriteria: any}]}`, `{capacityReservationSelectorTerms: [{tags: {a: ""}}]}`,
		`{blockDeviceMappings: [{rootVolume: true}, {rootVolume: true}]}`, `{blockDeviceMappings: [{ebs: {volumeType: gp3}}]}`,
		`{blockDeviceMappings: [{ebs: {volumeSize: 500Mi}}]}`, `{blockDeviceMappings: [{ebs: {volumeSize: 59001Gi}}]}`,
		`{blockDeviceMappings: [{ebs: {volumeSize: 59Ti}}]}`, `{blockDeviceMappings: [{ebs: {volumeSize: 0Gi}}]}`,
		`{blockDeviceMappings: [{ebs: {volumeSize: 1Gi, volumeType: gp4}}]}`,
		`{blockDeviceMappings: [{ebs: {volumeSize: 1Gi, volumeInitializationRate: 100}}]}`,
		`{blockDeviceMappings: [{ebs: {snapshotID: snap-1, volumeInitializationRate: 99}}]}`,
		`{networkInterfaces: [{networkCardIndex: 0, deviceIndex: 0, interfaceType: efa-only}]}`,
		`{networkInterfaces: [` + primary + `, ` + primary + `]}`,
		`{networkInterfaces: [` + primary + `, ` + times(2, "{networkCardIndex: 1, deviceIndex: %d, interfaceType: efa-only}") + `]}`,
		`{networkInterfaces: [` + primary + `, {networkCardIndex: 1, deviceIndex: 0, interfaceType: efa}]}`,
		`{placementGroupSelector: {}}`, `{placementGroupSelector: {id: pg-1, name: a}}`, `{placementGroupSelector: {id: a}}`, `{placementGroupSelector: {name: ""}}`,
		`{connectionTracking: {}}`, `{connectionTracking: {udpTimeout: 61}}`, `{cpuOptions: {nestedVirtualization: "on"}}`,
		`{instanceStorePolicy: RAID1}`, `{ipPrefixCount: -1}`, `{metadataOptions: {httpTokens: needed}}`, `{metadataOptions: {httpPutResponseHopLimit: 65}}`,
		`{tags: {"": a}}`, `{tags: {kubernetes.io/cluster/a: owned}}`, `{tags: {"eks:eks-cluster-name": a}}`, `{tags: {karpenter.sh/nodepool: a}}`,
		`{tags: {karpenter.sh/nodeclaim: a}}`, `{tags: {karpenter.k8s.aws/ec2nodeclass: a}}`,
		`{kubelet: {kubeReserved: {memroy: 1Gi}}}`, `{kubelet: {systemReserved: {cpu: "-1"}}}`, `{kubelet: {evictionHard: {memory: 1Gi}}}`,
		`{kubelet: {evictionSoft: {memory.available: 1Gi}}}`, `{kubelet: {imageGCHighThresholdPercent: 50, imageGCLowThresholdPercent: 50}}`,
		`{kubelet: {imageGCHighThresholdPercent: 101}}`,
	}
)
