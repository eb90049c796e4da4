# A cluster whose Joiner ended between storing a launch and calling the simulated cloud.
apiVersion: karpenter.sh/v1
kind: NodePool
metadata: {name: default}
spec:
  disruption: {consolidationPolicy: WhenEmpty, consolidateAfter: 0s}
  template:
    spec:
      nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: default}
      requirements:
        - {key: node.kubernetes.io/instance-type, operator: In, values: [c6a.large, m6a.large]}
        - {key: karpenter.sh/capacity-type, operator: In, values: [on-demand]}
---
apiVersion: v1
kind: Pod
metadata: {name: web, labels: {app: web}}
spec:
  containers: [{name: web, image: web, resources: {requests: {cpu: "1", memory: 2Gi}}}]
---
apiVersion: karpenter.sh/v1
kind: NodeClaim
metadata:
  annotations:
    joiner.dev/launch: '{"version":1,"value":{"id":"do4m6oa5suwgiiqzgvanivd6td","attempt":1,"started":"2000-01-01T00:00:00.2Z","claims":["default-8h76t2"],"request":{"provisioner":{"Kind":"NodePool","Name":"default"},"choices":[{"type":"c6a.large","capacityType":"on-demand","zones":["us-east-1a","us-east-1b","us-east-1c"]},{"type":"m6a.large","capacityType":"on-demand","zones":["us-east-1a","us-east-1b","us-east-1c"]}],"labels":{"karpenter.k8s.aws/ec2nodeclass":"default","karpenter.sh/nodepool":"default"},"taints":[{"key":"karpenter.sh/not-ready","effect":"NoSchedule"}]}}}'
    joiner.dev/order: '{"version":1,"value":{"choices":[{"type":"c6a.large","capacityType":"on-demand","zones":["us-east-1a","us-east-1b","us-east-1c"]},{"type":"m6a.large","capacityType":"on-demand","zones":["us-east-1a","us-east-1b","us-east-1c"]}],"labels":{"karpenter.k8s.aws/instance-capability-flex":"false","karpenter.k8s.aws/instance-category":"c","karpenter.k8s.aws/instance-cpu":"2","karpenter.k8s.aws/instance-cpu-manufacturer":"amd","karpenter.k8s.aws/instance-cpu-sustained-clock-speed-mhz":"3600","karpenter.k8s.aws/instance-ebs-bandwidth":"10000","karpenter.k8s.aws/instance-encryption-in-transit-supported":"true","karpenter.k8s.aws/instance-family":"c6a","karpenter.k8s.aws/instance-generation":"6","karpenter.k8s.aws/instance-hypervisor":"nitro","karpenter.k8s.aws/instance-memory":"4096","karpenter.k8s.aws/instance-network-bandwidth":"781","karpenter.k8s.aws/instance-size":"large","karpenter.k8s.aws/nitro-sandbox":"false","karpenter.sh/capacity-type":"on-demand","karpenter.sh/nodepool":"default","kubernetes.io/arch":"amd64","kubernetes.io/os":"linux","node.kubernetes.io/instance-type":"c6a.large","topology.k8s.aws/zone-id":"use1-az1","topology.kubernetes.io/region":"us-east-1","topology.kubernetes.io/zone":"us-east-1a"},"allocatable":{"cpu":"1930m","ephemeral-storage":"17Gi","memory":"3114Mi","pods":"29","vpc.amazonaws.com/pod-eni":"9"},"capacity":{"cpu":"2","ephemeral-storage":"20Gi","memory":"7577Mi","pods":"29","vpc.amazonaws.com/pod-eni":"9"}}}'
    joiner.dev/purpose: for 1 pod of default/web
    joiner.dev/slots: '{"version":1,"value":{"1-5h61x7dkoa9r":1}}'
    joiner.dev/template-hash: 1:d016e00e382f4eb9
  creationTimestamp: "2000-01-01T00:00:00Z"
  finalizers:
  - karpenter.sh/termination
  labels:
    karpenter.k8s.aws/ec2nodeclass: default
    karpenter.sh/nodepool: default
  name: default-8h76t2
spec:
  expireAfter: 720h0m0s
  nodeClassRef:
    group: karpenter.k8s.aws
    kind: EC2NodeClass
    name: default
  requirements:
  - key: karpenter.sh/capacity-type
    operator: In
    values:
    - on-demand
  - key: node.kubernetes.io/instance-type
    operator: In
    values:
    - c6a.large
    - m6a.large
  - key: topology.kubernetes.io/zone
    operator: In
    values:
    - us-east-1a
    - us-east-1b
    - us-east-1c
  resources:
    requests:
      cpu: "1"
      memory: 2Gi
      pods: "1"
