# What the simulated cloud needs on the local cluster: its controls, and the permissions of its kubelets.
apiVersion: v1
kind: ConfigMap
metadata: {name: joiner-sim, namespace: kube-system}
data: {image: ami-1, out-of-stock: ""}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: joiner-sim}
rules:
  - {apiGroups: [""], resources: [configmaps], resourceNames: [joiner-sim, joiner-sim-machines], verbs: [get, update]}
  - {apiGroups: [""], resources: [nodes], verbs: [create, update]}
  - {apiGroups: [""], resources: [nodes/status, pods/status], verbs: [update]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create, patch]}
  - {apiGroups: [storage.k8s.io], resources: [csinodes], verbs: [create]}
  - {apiGroups: [resource.k8s.io], resources: [resourceslices], verbs: [create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: joiner-sim}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: joiner-sim}
subjects: [{kind: ServiceAccount, name: joiner, namespace: kube-system}]
