# Values as a user of Karpenter's chart would have them.
settings:
  clusterName: prod
  interruptionQueue: prod-events
  clusterEndpoint: ""
  batchMaxDuration: 20s
  isolatedVPC: false
  reservedENIs: "1"
  vmMemoryOverheadPercent: 0.05
  featureGates: {spotToSpotConsolidation: true, nodeRepair: false}
logLevel: debug
controller:
  resources: {requests: {cpu: "1", memory: 2Gi}}
  env: [{name: BIND, value: "false"}]
  extraVolumeMounts: [{name: certificates, mountPath: /certificates}]
  metrics: {port: 9090}
extraVolumes: [{name: certificates, emptyDir: {}}]
fullnameOverride: autoscaler
additionalLabels: {team: platform}
hostNetwork: true
podSecurityContext: {fsGroup: 1000}
serviceMonitor: {enabled: true, additionalLabels: {release: prometheus}}
affinity:
  nodeAffinity:
    requiredDuringSchedulingIgnoredDuringExecution:
      nodeSelectorTerms:
        - matchExpressions: [{key: role, operator: In, values: [system]}]
        - matchExpressions: [{key: karpenter.sh/nodepool, operator: DoesNotExist}]
  podAntiAffinity:
    preferredDuringSchedulingIgnoredDuringExecution:
      - {weight: 1, podAffinityTerm: {topologyKey: rack}}
topologySpreadConstraints: [{maxSkew: 2, topologyKey: rack, whenUnsatisfiable: DoNotSchedule}]
