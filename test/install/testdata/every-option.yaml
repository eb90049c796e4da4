imagePullSecrets: [{name: registry}]
region: us-east-1
interruptionQueue: events
flags: {isolated-vpc: true, aws-rate-share: 0.5, aws-read-lag: 6m, aws-retries: 1000000}
env: [{name: GOMEMLIMIT, value: 900MiB}]
serviceAccount:
  name: karpenter
  annotations: {eks.amazonaws.com/role-arn: "arn:aws:iam::111122223333:role/karpenter"}
replicas: 2
serviceMonitor: {enabled: true, labels: {release: prometheus}}
podLabels: {team: platform}
podAnnotations: {example.com/note: "a: b"}
