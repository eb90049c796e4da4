apiVersion: karpenter.sh/v1
kind: NodePool
metadata: {name: default}
spec:
  template:
    metadata: {labels: {team: shop}, annotations: {owner: shop}}
    spec:
      nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: default}
      requirements: []
      taints: [{key: team, value: shop, effect: NoSchedule}]
      startupTaints: [{key: agent, effect: NoExecute}]
      expireAfter: 168h
      terminationGracePeriod: 1h
---
apiVersion: karpenter.k8s.aws/v1
kind: EC2NodeClass
metadata: {name: default}
spec:
  role: nodes
  amiSelectorTerms: [{alias: al2023@latest}]
  subnetSelectorTerms: [{tags: {discovery: prod}}]
  securityGroupSelectorTerms: [{tags: {discovery: prod}}]
  tags: {cost-center: "7"}
  userData: "#!/bin/sh\necho hello\n"
  detailedMonitoring: true
  kubelet: {maxPods: 58, kubeReserved: {cpu: 100m}}
  metadataOptions: {httpPutResponseHopLimit: 2}
  blockDeviceMappings: [{deviceName: /dev/xvda, ebs: {volumeSize: 50Gi, volumeType: gp3, encrypted: true}}]
---
apiVersion: karpenter.sh/v1alpha5
kind: Provisioner
metadata: {name: default}
spec:
  providerRef: {name: default}
  labels: {team: shop}
  taints: [{key: team, value: shop, effect: NoSchedule}]
  kubeletConfiguration: {maxPods: 58}
  ttlSecondsUntilExpired: 3600
---
apiVersion: karpenter.k8s.aws/v1alpha1
kind: AWSNodeTemplate
metadata: {name: default}
spec:
  amiFamily: Bottlerocket
  instanceProfile: nodes
  subnetSelector: {discovery: prod}
  securityGroupSelector: {discovery: prod}
