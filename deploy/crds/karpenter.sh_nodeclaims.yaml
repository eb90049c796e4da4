---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: nodeclaims.karpenter.sh
spec:
  group: karpenter.sh
  names:
    categories:
    - karpenter
    kind: NodeClaim
    listKind: NodeClaimList
    plural: nodeclaims
    singular: nodeclaim
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .metadata.labels.node\.kubernetes\.io/instance-type
      name: Type
      type: string
    - jsonPath: .metadata.labels.karpenter\.sh/capacity-type
      name: Capacity
      type: string
    - jsonPath: .metadata.labels.topology\.kubernetes\.io/zone
      name: Zone
      type: string
    - jsonPath: .metadata.annotations.joiner\.dev/price
      name: Price
      type: string
    - jsonPath: .status.nodeName
      name: Node
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      priority: 1
      type: string
    - jsonPath: .status.providerID
      name: ID
      priority: 1
      type: string
    name: v1
    schema:
      openAPIV3Schema:
        description: NodeClaim records one machine, from the decision to buy it until
          it is terminated.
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
            description: NodeClaimSpec says what kind of machine was asked for.
            properties:
              expireAfter:
                default: 720h
                description: ExpireAfter is the age at which a node is replaced, such
                  as 720h, or Never.
                pattern: ^(([0-9]+(s|m|h))+|Never)$
                type: string
              nodeClassRef:
                description: NodeClassRef names the object that holds a node's cloud
                  settings.
                properties:
                  group:
                    minLength: 1
                    pattern: ^[^/]*$
                    type: string
                  kind:
                    minLength: 1
                    type: string
                  name:
                    minLength: 1
                    type: string
                required:
                - group
                - kind
                - name
                type: object
              requirements:
                description: Requirements limit the machines to choose from. All must
                  hold.
                items:
                  description: Requirement limits the values that one node label may
                    take.
                  properties:
                    key:
                      description: Key is the label's name.
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-\w.]*[A-Za-z0-9])?$
                      type: string
                      x-kubernetes-validations:
                      - message: kubernetes.io/hostname is set by the kubelet
                        rule: self != 'kubernetes.io/hostname'
                      - message: the domain karpenter.sh is reserved, but for karpenter.sh/capacity-type
                        rule: '!self.matches(''^[^/]*karpenter[.]sh(/|$)'') || self
                          in [''karpenter.sh/capacity-type'', ''karpenter.sh/nodepool'']'
                      - message: no such label exists in the domain karpenter.k8s.aws;
                          check its spelling
                        rule: '!self.matches(''^[^/]*karpenter[.]k8s[.]aws(/|$)'')
                          || self in [''karpenter.k8s.aws/capacity-reservation-id'',
                          ''karpenter.k8s.aws/capacity-reservation-interruptible'',
                          ''karpenter.k8s.aws/capacity-reservation-type'', ''karpenter.k8s.aws/ec2nodeclass'',
                          ''karpenter.k8s.aws/instance-accelerator-count'', ''karpenter.k8s.aws/instance-accelerator-manufacturer'',
                          ''karpenter.k8s.aws/instance-accelerator-name'', ''karpenter.k8s.aws/instance-capability-flex'',
                          ''karpenter.k8s.aws/instance-category'', ''karpenter.k8s.aws/instance-cpu'',
                          ''karpenter.k8s.aws/instance-cpu-manufacturer'', ''karpenter.k8s.aws/instance-cpu-sustained-clock-speed-mhz'',
                          ''karpenter.k8s.aws/instance-ebs-bandwidth'', ''karpenter.k8s.aws/instance-encryption-in-transit-supported'',
                          ''karpenter.k8s.aws/instance-family'', ''karpenter.k8s.aws/instance-generation'',
                          ''karpenter.k8s.aws/instance-gpu-count'', ''karpenter.k8s.aws/instance-gpu-manufacturer'',
                          ''karpenter.k8s.aws/instance-gpu-memory'', ''karpenter.k8s.aws/instance-gpu-name'',
                          ''karpenter.k8s.aws/instance-hypervisor'', ''karpenter.k8s.aws/instance-local-nvme'',
                          ''karpenter.k8s.aws/instance-memory'', ''karpenter.k8s.aws/instance-network-bandwidth'',
                          ''karpenter.k8s.aws/instance-size'', ''karpenter.k8s.aws/instance-tenancy'',
                          ''karpenter.k8s.aws/nitro-sandbox'', ''karpenter.k8s.aws/placement-group-id'',
                          ''karpenter.k8s.aws/placement-group-partition'']'
                    minValues:
                      description: MinValues is how many different values a launch
                        must be able to choose from.
                      format: int32
                      maximum: 50
                      minimum: 1
                      type: integer
                    operator:
                      description: Operator compares a label with a requirement's
                        values.
                      enum:
                      - In
                      - NotIn
                      - Exists
                      - DoesNotExist
                      - Gt
                      - Lt
                      - Gte
                      - Lte
                      type: string
                    values:
                      description: Values are what the label is compared with. A comparison
                        takes one integer.
                      items:
                        maxLength: 63
                        pattern: ^([A-Za-z0-9]([-\w.]*[A-Za-z0-9])?)?$
                        type: string
                      type: array
                  required:
                  - key
                  - operator
                  type: object
                  x-kubernetes-validations:
                  - message: In needs at least one value
                    rule: self.operator != 'In' || (has(self.values) && size(self.values)
                      > 0)
                  - message: a comparison takes one whole number
                    rule: '!(self.operator in [''Gt'', ''Lt'', ''Gte'', ''Lte''])
                      || (has(self.values) && size(self.values) == 1 && self.values[0].matches(''^[0-9]{1,18}$''))'
                  - message: minValues is more than the number of values listed
                    rule: self.operator != 'In' || !has(self.minValues) || !has(self.values)
                      || self.minValues <= size(self.values)
                maxItems: 100
                type: array
              resources:
                description: Resources is what the pods that a machine was bought
                  for need.
                properties:
                  requests:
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
              startupTaints:
                description: StartupTaints are on a new node until an agent removes
                  them. Pods need not tolerate them.
                items:
                  description: Taint keeps off a node the pods that do not tolerate
                    it.
                  properties:
                    effect:
                      enum:
                      - NoSchedule
                      - PreferNoSchedule
                      - NoExecute
                      type: string
                    key:
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-\w.]*[A-Za-z0-9])?$
                      type: string
                    timeAdded:
                      format: date-time
                      type: string
                    value:
                      maxLength: 63
                      pattern: ^([A-Za-z0-9]([-\w.]*[A-Za-z0-9])?)?$
                      type: string
                  required:
                  - effect
                  - key
                  type: object
                type: array
              taints:
                description: Taints stay on the node.
                items:
                  description: Taint keeps off a node the pods that do not tolerate
                    it.
                  properties:
                    effect:
                      enum:
                      - NoSchedule
                      - PreferNoSchedule
                      - NoExecute
                      type: string
                    key:
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-\w.]*[A-Za-z0-9])?$
                      type: string
                    timeAdded:
                      format: date-time
                      type: string
                    value:
                      maxLength: 63
                      pattern: ^([A-Za-z0-9]([-\w.]*[A-Za-z0-9])?)?$
                      type: string
                  required:
                  - effect
                  - key
                  type: object
                type: array
              terminationGracePeriod:
                description: TerminationGracePeriod is the longest a drain may take,
                  whatever protects the pods.
                pattern: ^([0-9]+(s|m|h))+$
                type: string
            required:
            - nodeClassRef
            - requirements
            type: object
            x-kubernetes-validations:
            - message: a claim's spec cannot be edited
              rule: self == oldSelf
          status:
            description: NodeClaimStatus says which machine and Node the claim became.
            properties:
              allocatable:
                additionalProperties:
                  anyOf:
                  - type: integer
                  - type: string
                  pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                  x-kubernetes-int-or-string: true
                description: Allocatable is the room that the machine is expected
                  to offer to pods.
                type: object
              capacity:
                additionalProperties:
                  anyOf:
                  - type: integer
                  - type: string
                  pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                  x-kubernetes-int-or-string: true
                description: Capacity is the machine's size, which counts against
                  its pool's limits.
                type: object
              conditions:
                items:
                  description: |-
                    Condition is one fact about an object. Unlike metav1.Condition it accepts the empty reasons that
                    stored claims may have.
                  properties:
                    lastTransitionTime:
                      format: date-time
                      type: string
                    message:
                      type: string
                    observedGeneration:
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      type: string
                    status:
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      type: string
                  required:
                  - lastTransitionTime
                  - status
                  - type
                  type: object
                type: array
              imageID:
                description: ImageID is the image that the machine booted from.
                type: string
              lastPodEventTime:
                description: LastPodEventTime is when a pod last came to the node
                  or left it.
                format: date-time
                type: string
              nodeName:
                type: string
              providerID:
                description: ProviderID ties the claim to its machine and its Node.
                type: string
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
