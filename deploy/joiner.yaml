# Rendered from deploy/chart by: go test ./test/install -run Current -update
# Fill in IMAGE, CLUSTER_NAME, AWS_REGION and INTERRUPTION_QUEUE with envsubst. See docs/eks.md.
---
# Source: joiner/templates/poddisruptionbudget.yaml
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  namespace: "kube-system"
  name: "joiner"
  labels:
    app.kubernetes.io/instance: joiner
    app.kubernetes.io/name: joiner
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: joiner
      app.kubernetes.io/instance: "joiner"
---
# Source: joiner/templates/rbac.yaml
apiVersion: v1
kind: ServiceAccount
metadata:
  namespace: "kube-system"
  name: "joiner"
  labels:
    app.kubernetes.io/instance: joiner
    app.kubernetes.io/name: joiner
---
# Source: joiner/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: "joiner"
  labels:
    app.kubernetes.io/instance: joiner
    app.kubernetes.io/name: joiner
rules:
  # What plans are made from.
  - apiGroups: [""]
    resources: [pods, nodes, namespaces, persistentvolumes, persistentvolumeclaims]
    verbs: [list, watch]
  - apiGroups: [storage.k8s.io]
    resources: [storageclasses, csidrivers, csinodes, csistoragecapacities, volumeattachments]
    verbs: [list, watch]
  - apiGroups: [apps]
    resources: [daemonsets, deployments, statefulsets]
    verbs: [list, watch]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [list, watch]
  - apiGroups: [karpenter.sh]
    resources: [nodepools, provisioners, nodeclaims, nodeoverlays]
    verbs: [get, list, watch]
  - apiGroups: [karpenter.k8s.aws]
    resources: [ec2nodeclasses, awsnodetemplates]
    verbs: [list, watch]
  # Device claims, gangs and buffers. Joiner runs without these rules, and then does without those features.
  - apiGroups: [resource.k8s.io]
    resources: [deviceclasses, resourceclaims, resourceclaimtemplates, resourceslices]
    verbs: [list, watch]
  - apiGroups: [scheduling.k8s.io]
    resources: [podgroups]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [podtemplates]
    verbs: [list, watch]
  - apiGroups: [autoscaling.x-k8s.io]
    resources: [provisioningrequests, capacitybuffers]
    verbs: [list, watch]
  - apiGroups: [autoscaling.x-k8s.io]
    resources: [provisioningrequests/status, capacitybuffers/status]
    verbs: [patch]
  # Nodes and their claims.
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get, patch, delete]
  - apiGroups: [karpenter.sh]
    resources: [nodeclaims]
    verbs: [create, patch, delete]
  - apiGroups: [karpenter.sh]
    resources: [nodepools/status, provisioners/status, nodeclaims/status, nodeoverlays/status]
    verbs: [patch]
  - apiGroups: [karpenter.k8s.aws]
    resources: [ec2nodeclasses, ec2nodeclasses/status, awsnodetemplates/status]
    verbs: [patch]
  # A claim's owner reference blocks its pool's deletion.
  - apiGroups: [karpenter.sh]
    resources: [nodepools/finalizers, provisioners/finalizers]
    verbs: [update]
  # Binding and draining. A patch releases a single replica from its ReplicaSet.
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, patch, delete]
  - apiGroups: [""]
    resources: [pods/binding, pods/eviction]
    verbs: [create]
  - apiGroups: [""]
    resources: [events]
    verbs: [create, patch]
  # Joiner waits while Karpenter leads in another namespace.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [karpenter-leader-election]
    verbs: [list]
---
# Source: joiner/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: "joiner"
  labels:
    app.kubernetes.io/instance: joiner
    app.kubernetes.io/name: joiner
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: "joiner"
subjects:
  - kind: ServiceAccount
    namespace: "kube-system"
    name: "joiner"
---
# Source: joiner/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  namespace: "kube-system"
  name: "joiner"
  labels:
    app.kubernetes.io/instance: joiner
    app.kubernetes.io/name: joiner
rules:
  # Creation cannot be limited to a name.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [karpenter-leader-election]
    verbs: [get, update]
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [create]
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [joiner-state]
    verbs: [get, update, patch]
---
# Source: joiner/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  namespace: "kube-system"
  name: "joiner"
  labels:
    app.kubernetes.io/instance: joiner
    app.kubernetes.io/name: joiner
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: "joiner"
subjects:
  - kind: ServiceAccount
    namespace: "kube-system"
    name: "joiner"
---
# Source: joiner/templates/monitoring.yaml
apiVersion: v1
kind: Service
metadata:
  namespace: "kube-system"
  name: "joiner"
  labels:
    app.kubernetes.io/instance: joiner
    app.kubernetes.io/name: joiner
spec:
  selector:
    app.kubernetes.io/name: joiner
    app.kubernetes.io/instance: "joiner"
  ports:
    - name: metrics
      port: 8080
      targetPort: metrics
---
# Source: joiner/templates/deployment.yaml
apiVersion: apps/v1
kind: Deployment
metadata:
  namespace: "kube-system"
  name: "joiner"
  labels:
    app.kubernetes.io/instance: joiner
    app.kubernetes.io/name: joiner
spec:
  replicas: 2
  # Replicas keep apart, so a rollout must free a node before it can use one.
  strategy:
    rollingUpdate:
      maxUnavailable: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: joiner
      app.kubernetes.io/instance: "joiner"
  template:
    metadata:
      labels:
        app.kubernetes.io/instance: joiner
        app.kubernetes.io/name: joiner
    spec:
      serviceAccountName: "joiner"
      priorityClassName: "system-cluster-critical"
      dnsPolicy: Default
      # Variables for the namespace's services could be mistaken for flags, such as METRICS_PORT.
      enableServiceLinks: false
      securityContext:
        fsGroup: 65532
        runAsGroup: 65532
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: joiner
          image: "${IMAGE}"
          imagePullPolicy: IfNotPresent
          env:
            - name: SYSTEM_NAMESPACE
              valueFrom:
                fieldRef:
                  fieldPath: metadata.namespace
            - name: SERVICE_ACCOUNT
              valueFrom:
                fieldRef:
                  fieldPath: spec.serviceAccountName
            - name: CLUSTER_NAME
              value: "${CLUSTER_NAME}"
            - name: AWS_REGION
              value: "${AWS_REGION}"
            - name: INTERRUPTION_QUEUE
              value: "${INTERRUPTION_QUEUE}"
            - name: METRICS_PORT
              value: "8080"
            - name: HEALTH_PROBE_PORT
              value: "8081"
          ports:
            - name: metrics
              containerPort: 8080
            - name: health
              containerPort: 8081
          livenessProbe:
            httpGet:
              path: /healthz
              port: health
            initialDelaySeconds: 30
            timeoutSeconds: 10
          readinessProbe:
            httpGet:
              path: /readyz
              port: health
            timeoutSeconds: 10
          resources:
            limits:
              memory: 1Gi
            requests:
              cpu: 500m
              memory: 1Gi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
      nodeSelector:
        kubernetes.io/os: linux
      tolerations:
        - key: CriticalAddonsOnly
          operator: Exists
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
            - matchExpressions:
              - key: karpenter.sh/nodepool
                operator: DoesNotExist
              - key: karpenter.sh/provisioner-name
                operator: DoesNotExist
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
          - labelSelector:
              matchLabels:
                app.kubernetes.io/instance: joiner
                app.kubernetes.io/name: joiner
            topologyKey: kubernetes.io/hostname
      topologySpreadConstraints:
        - labelSelector:
            matchLabels:
              app.kubernetes.io/instance: joiner
              app.kubernetes.io/name: joiner
          maxSkew: 1
          topologyKey: topology.kubernetes.io/zone
          whenUnsatisfiable: ScheduleAnyway
