---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: provisioners.karpenter.sh
spec:
  group: karpenter.sh
  names:
    categories:
    - karpenter
    kind: Provisioner
    listKind: ProvisionerList
    plural: provisioners
    singular: provisioner
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.providerRef.name
      name: Template
      type: string
    - jsonPath: .status.resources.nodes
      name: Nodes
      type: string
    - jsonPath: .status.resources.cpu
      name: CPU
      type: string
    - jsonPath: .status.resources.memory
      name: Memory
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .spec.weight
      name: Weight
      priority: 1
      type: integer
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      priority: 1
      type: string
    - jsonPath: .status.conditions[?(@.type=="NodesCurrent")].message
      name: Rollout
      type: string
    name: v1alpha5
    schema:
      openAPIV3Schema:
        description: Provisioner is the older form of a NodePool.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            description: ProvisionerSpec is a provisioner's settings.
            properties:
              annotations:
                additionalProperties:
                  type: string
                description: Annotations go on every node.
                type: object
              consolidation:
                description: Consolidation says whether empty and wasteful nodes go
                  to save money.
                properties:
                  enabled:
                    type: boolean
                type: object
              kubeletConfiguration:
                description: KubeletConfiguration holds the settings of the same names
                  in the kubelet's own configuration.
                properties:
                  clusterDNS:
                    items:
                      type: string
                    type: array
                  containerRuntime:
                    description: ContainerRuntime can only be containerd.
                    type: string
                  cpuCFSQuota:
                    type: boolean
                  evictionHard:
                    additionalProperties:
                      type: string
                    type: object
                  evictionMaxPodGracePeriod:
                    format: int32
                    type: integer
                  evictionSoft:
                    additionalProperties:
                      type: string
                    type: object
                  evictionSoftGracePeriod:
                    additionalProperties:
                      type: string
                    type: object
                  imageGCHighThresholdPercent:
                    format: int32
                    maximum: 100
                    minimum: 0
                    type: integer
                  imageGCLowThresholdPercent:
                    format: int32
                    maximum: 100
                    minimum: 0
                    type: integer
                  kubeReserved:
                    additionalProperties:
                      anyOf:
                      - type: integer
                      - type: string
                      pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                      x-kubernetes-int-or-string: true
                    description: ResourceList is a set of (resource name, quantity)
                      pairs.
                    type: object
                  maxPods:
                    format: int32
                    minimum: 0
                    type: integer
                  podsPerCore:
                    format: int32
                    minimum: 0
                    type: integer
                  systemReserved:
                    additionalProperties:
                      anyOf:
                      - type: integer
                      - type: string
                      pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                      x-kubernetes-int-or-string: true
                    description: ResourceList is a set of (resource name, quantity)
                      pairs.
                    type: object
                type: object
              labels:
                additionalProperties:
                  type: string
                description: Labels go on every node.
                type: object
              limits:
                description: Limits caps the summed capacity of a provisioner's nodes.
                properties:
                  resources:
                    additionalProperties:
                      anyOf:
                      - type: integer
                      - type: string
                      pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                      x-kubernetes-int-or-string: true
                    description: Resources may have the key "nodes", which caps their
                      number.
                    type: object
                type: object
              provider:
                description: Provider holds the fields of an AWSNodeTemplate's spec
                  in place of a providerRef.
                type: object
                x-kubernetes-preserve-unknown-fields: true
              providerRef:
                description: ProviderRef names an AWSNodeTemplate.
                properties:
                  apiVersion:
                    type: string
                  kind:
                    type: string
                  name:
                    type: string
                required:
                - name
                type: object
              requirements:
                description: Requirements limit the machines to choose from. All must
                  hold.
                items:
                  description: |-
                    A node selector requirement is a selector that contains values, a key, and an operator
                    that relates the key and values.
                  properties:
                    key:
                      description: The label key that the selector applies to.
                      type: string
                    operator:
                      description: |-
                        Represents a key's relationship to a set of values.
                        Valid operators are In, NotIn, Exists, DoesNotExist. Gt, and Lt.
                      type: string
                    values:
                      description: |-
                        An array of string values. If the operator is In or NotIn,
                        the values array must be non-empty. If the operator is Exists or DoesNotExist,
                        the values array must be empty. If the operator is Gt or Lt, the values
                        array must have a single element, which will be interpreted as an integer.
                        This array is replaced during a strategic merge patch.
                      items:
                        type: string
                      type: array
                      x-kubernetes-list-type: atomic
                  required:
                  - key
                  - operator
                  type: object
                type: array
              startupTaints:
                description: StartupTaints are on a new node until an agent removes
                  them. Pods need not tolerate them.
                items:
                  description: |-
                    The node this Taint is attached to has the "effect" on
                    any pod that does not tolerate the Taint.
                  properties:
                    effect:
                      description: |-
                        Required. The effect of the taint on pods
                        that do not tolerate the taint.
                        Valid effects are NoSchedule, PreferNoSchedule and NoExecute.
                      type: string
                    key:
                      description: Required. The taint key to be applied to a node.
                      type: string
                    timeAdded:
                      description: TimeAdded represents the time at which the taint
                        was added.
                      format: date-time
                      type: string
                    value:
                      description: The taint value corresponding to the taint key.
                      type: string
                  required:
                  - effect
                  - key
                  type: object
                type: array
              taints:
                description: Taints stay on the node.
                items:
                  description: |-
                    The node this Taint is attached to has the "effect" on
                    any pod that does not tolerate the Taint.
                  properties:
                    effect:
                      description: |-
                        Required. The effect of the taint on pods
                        that do not tolerate the taint.
                        Valid effects are NoSchedule, PreferNoSchedule and NoExecute.
                      type: string
                    key:
                      description: Required. The taint key to be applied to a node.
                      type: string
                    timeAdded:
                      description: TimeAdded represents the time at which the taint
                        was added.
                      format: date-time
                      type: string
                    value:
                      description: The taint value corresponding to the taint key.
                      type: string
                  required:
                  - effect
                  - key
                  type: object
                type: array
              ttlSecondsAfterEmpty:
                description: TTLSecondsAfterEmpty is how long a node may stand empty.
                  Without it, empty nodes stay.
                format: int64
                minimum: 0
                type: integer
              ttlSecondsUntilExpired:
                description: TTLSecondsUntilExpired is the age at which a node is
                  replaced. Without it, nodes do not expire.
                format: int64
                minimum: 0
                type: integer
              weight:
                description: Weight ranks provisioners. A pod goes to the heaviest
                  one that can hold it.
                format: int32
                maximum: 100
                minimum: 1
                type: integer
            type: object
            x-kubernetes-validations:
            - message: set ttlSecondsAfterEmpty or consolidation.enabled, not both
              rule: '!(has(self.ttlSecondsAfterEmpty) && has(self.consolidation) &&
                has(self.consolidation.enabled) && self.consolidation.enabled)'
          status:
            description: ProvisionerStatus says whether the provisioner works and
              how much it holds.
            properties:
              conditions:
                items:
                  description: Condition is one fact about a provisioner.
                  properties:
                    lastTransitionTime:
                      format: date-time
                      type: string
                    message:
                      type: string
                    reason:
                      type: string
                    severity:
                      type: string
                    status:
                      type: string
                    type:
                      type: string
                  required:
                  - status
                  - type
                  type: object
                type: array
              lastScaleTime:
                description: LastScaleTime is when the number of nodes last changed.
                format: date-time
                type: string
              resources:
                additionalProperties:
                  anyOf:
                  - type: integer
                  - type: string
                  pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                  x-kubernetes-int-or-string: true
                description: Resources is the summed capacity of the nodes, and their
                  number under "nodes".
                type: object
            type: object
        type: object
    served: true
    storage: true
    subresources:
      status: {}
