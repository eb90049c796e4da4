# With false the chart installs nothing. A parent chart can name it as the dependency's condition.
enabled: true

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

# These three take what Karpenter's chart does, as docs/migration.md lists.
settings: {}
controller: {}
logLevel: ""

# The name of every object. The default is the release's name, or RELEASE-joiner in a subchart.
fullnameOverride: ""
# Labels for every object, and for the pods.
additionalLabels: {}

serviceAccount:
  create: true
  # The default is the name of the other objects.
  name: ""
  # For IRSA: eks.amazonaws.com/role-arn.
  annotations: {}

# One replica acts. The other stands by, on another node.
replicas: 2
# Made only for two replicas or more.
podDisruptionBudget:
  enabled: true
  maxUnavailable: 1

# Needs the Prometheus operator's CRDs.
serviceMonitor:
  enabled: false
  labels: {}
  relabelings: []
  metricRelabelings: []
  # More fields of the endpoint, such as interval.
  endpointConfig: {}
# The alerts of monitoring/alerts.yaml. Needs those CRDs too.
prometheusRule:
  enabled: false
  labels: {}
# monitoring/dashboard.json in a ConfigMap, which Grafana's sidecar finds by its label.
dashboard:
  enabled: false
  labels:
    grafana_dashboard: "1"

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
dnsConfig: {}
hostNetwork: false
nodeSelector:
  kubernetes.io/os: linux
tolerations:
  - key: CriticalAddonsOnly
    operator: Exists
# Pod affinity terms and spread constraints without a labelSelector get one for Joiner's pods.
# Whatever the node affinity says, Joiner keeps off the nodes of its own pools.
affinity:
  podAntiAffinity:
    requiredDuringSchedulingIgnoredDuringExecution:
      - topologyKey: kubernetes.io/hostname
topologySpreadConstraints:
  - topologyKey: topology.kubernetes.io/zone
    maxSkew: 1
    whenUnsatisfiable: ScheduleAnyway
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  seccompProfile:
    type: RuntimeDefault
extraVolumes: []
extraVolumeMounts: []
podLabels: {}
podAnnotations: {}
