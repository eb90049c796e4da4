# Required: the image that you built from the Dockerfile, with its tag or digest.
image: ""
imagePullPolicy: IfNotPresent
imagePullSecrets: []

# Required: the EKS cluster's name.
clusterName: ""
# Needed unless EKS sets AWS_REGION in the pod: Joiner does not ask the metadata service.
region: ""
# The SQS queue with interruption events. Without it, spot nodes go without warning.
interruptionQueue: ""
# Any other flag by its name, such as `isolated-vpc: true`.
flags: {}
# More environment variables, in a container's form.
env: []

serviceAccount:
  create: true
  # The default is the release's name.
  name: ""
  # For IRSA: eks.amazonaws.com/role-arn.
  annotations: {}

# A second replica stands by, on another node.
replicas: 1
# Made only for two replicas or more.
podDisruptionBudget:
  enabled: true
# Needs the Prometheus operator's CRDs.
serviceMonitor:
  enabled: false
  labels: {}

metricsPort: 8080
healthProbePort: 8081

resources:
  requests:
    cpu: 500m
    memory: 1Gi
  limits:
    memory: 1Gi
priorityClassName: system-cluster-critical
# Default uses the node's resolver, so that Joiner can launch the nodes that CoreDNS waits for.
dnsPolicy: Default
nodeSelector:
  kubernetes.io/os: linux
tolerations:
  - key: CriticalAddonsOnly
    operator: Exists
podLabels: {}
podAnnotations: {}
