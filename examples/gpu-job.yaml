# A job of two workers that each claim a GPU. It needs the node class of nodeclass.yaml.
# On EKS, NVIDIA's DRA driver brings the DeviceClass, and must tolerate the pool's taint.
apiVersion: karpenter.sh/v1
kind: NodePool
metadata:
  name: training
spec:
  template:
    spec:
      nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: default}
      taints:
        - {key: example.com/training, effect: NoSchedule}
      requirements:
        - {key: karpenter.k8s.aws/instance-gpu-manufacturer, operator: In, values: [nvidia]}
        - {key: kubernetes.io/arch, operator: In, values: [amd64]}
        - {key: karpenter.sh/capacity-type, operator: In, values: [on-demand]}
  limits:
    nvidia.com/gpu: 8
  disruption:
    consolidateAfter: 1m
---
apiVersion: resource.k8s.io/v1
kind: DeviceClass
metadata:
  name: gpu.nvidia.com
spec:
  selectors:
    - cel: {expression: "device.driver == 'gpu.nvidia.com'"}
---
apiVersion: resource.k8s.io/v1
kind: ResourceClaimTemplate
metadata:
  name: large-gpu
spec:
  spec:
    devices:
      requests:
        - name: gpu
          exactly:
            deviceClassName: gpu.nvidia.com
            selectors:
              - cel: {expression: "device.capacity['gpu.nvidia.com'].memory.compareTo(quantity('20Gi')) >= 0"}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: fine-tune
spec:
  completions: 2
  parallelism: 2
  template:
    metadata:
      annotations:
        sim.joiner.dev/run-for: 2m # Only the simulated cloud reads this.
    spec:
      restartPolicy: Never
      tolerations:
        - {key: example.com/training, operator: Exists}
      resourceClaims:
        - {name: gpu, resourceClaimTemplateName: large-gpu}
      containers:
        - name: train
          image: example.com/train:1
          resources:
            requests: {cpu: 2, memory: 8Gi}
            claims: [{name: gpu}]
