imagePullSecrets: [{name: registry}]
region: us-east-1
interruptionQueue: events
flags: {isolated-vpc: true, aws-rate-share: 0.5, aws-read-lag: 6m, aws-retries: 1000000}
env: [{name: GOMEMLIMIT, value: 900MiB}]
serviceAccount:
  name: karpenter
  annotations: {eks.amazonaws.com/role-arn: "arn:aws:iam::111122223333:role/karpenter"}
serviceMonitor:
  enabled: true
  labels: {release: prometheus}
  relabelings: [{targetLabel: job, replacement: karpenter}]
  endpointConfig: {interval: 15s}
prometheusRule: {enabled: true}
dashboard: {enabled: true}
additionalLabels: {team: platform}
extraVolumes: [{name: scratch, emptyDir: {}}]
extraVolumeMounts: [{name: scratch, mountPath: /scratch}]
podLabels: {team: platform}
podAnnotations: {example.com/note: "a: b"}
