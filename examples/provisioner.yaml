# The older kind of pool, here for Arm machines, and a workload that selects it.
apiVersion: karpenter.sh/v1alpha5
kind: Provisioner
metadata:
  name: arm
spec:
  requirements:
    - {key: kubernetes.io/arch, operator: In, values: [arm64]}
  taints:
    - {key: arm, effect: NoSchedule}
  ttlSecondsAfterEmpty: 30
  ttlSecondsUntilExpired: 604800
  provider:
    amiFamily: AL2023
    instanceProfile: KarpenterNodeInstanceProfile-my-cluster
    subnetSelector: {karpenter.sh/discovery: my-cluster}
    securityGroupSelector: {karpenter.sh/discovery: my-cluster}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: worker
spec:
  replicas: 5
  selector:
    matchLabels: {app: worker}
  template:
    metadata:
      labels: {app: worker}
    spec:
      nodeSelector: {kubernetes.io/arch: arm64}
      tolerations:
        - {key: arm, operator: Exists}
      containers:
        - name: worker
          image: busybox
          args: [sleep, infinity]
          resources:
            requests: {cpu: 500m, memory: 512Mi}
