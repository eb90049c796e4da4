apiVersion: v1
kind: Pod
metadata: {name: bare, namespace: default}
spec:
  containers: [{name: c, image: c}]
---
apiVersion: v1
kind: Pod
metadata:
  name: replica
  namespace: shop
  labels: {app: web}
  ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: web-5d4f, uid: "1", controller: true}]
spec:
  priority: 100
  nodeSelector: {kubernetes.io/arch: arm64}
  tolerations: [{key: team, operator: Equal, value: shop, effect: NoSchedule}]
  topologySpreadConstraints:
    - {topologyKey: topology.kubernetes.io/zone, maxSkew: 1, whenUnsatisfiable: DoNotSchedule, labelSelector: {matchLabels: {app: web}}}
  affinity:
    nodeAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
        nodeSelectorTerms: [{matchExpressions: [{key: karpenter.sh/capacity-type, operator: In, values: [spot]}]}]
    podAntiAffinity:
      requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: web}}}]
  initContainers: [{name: proxy, image: proxy, restartPolicy: Always, resources: {requests: {cpu: 100m}}}]
  containers: [{name: web, image: web, ports: [{containerPort: 80, hostPort: 8080}], resources: {requests: {cpu: 500m, memory: 1Gi}}}]
---
apiVersion: v1
kind: Pod
metadata:
  name: member
  namespace: data
  ownerReferences: [{apiVersion: apps/v1, kind: StatefulSet, name: db, uid: "2", controller: true}]
spec:
  volumes: [{name: data, persistentVolumeClaim: {claimName: data-db-0}}]
  containers: [{name: db, image: db, resources: {requests: {cpu: "4", nvidia.com/gpu: "1"}}}]
