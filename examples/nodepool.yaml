# A general pool of on-demand machines. Every other example can be planned beside it:
#   joiner plan -f examples/nodepool.yaml -f examples/web.yaml
apiVersion: karpenter.sh/v1
kind: NodePool
metadata:
  name: default
spec:
  template:
    spec:
      nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: default}
      requirements:
        - {key: kubernetes.io/arch, operator: In, values: [amd64]}
        - {key: karpenter.sh/capacity-type, operator: In, values: [on-demand]}
        - {key: karpenter.k8s.aws/instance-category, operator: In, values: [c, m, r]}
        - {key: karpenter.k8s.aws/instance-generation, operator: NotIn, values: ["1", "2"]}
  limits:
    cpu: 1000
  disruption:
    consolidateAfter: 30s
