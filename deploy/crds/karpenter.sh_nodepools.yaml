---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: nodepools.karpenter.sh
spec:
  group: karpenter.sh
  names:
    categories:
    - karpenter
    kind: NodePool
    listKind: NodePoolList
    plural: nodepools
    singular: nodepool
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.template.spec.nodeClassRef.name
      name: NodeClass
      type: string
    - jsonPath: .status.nodes
      name: Nodes
      type: integer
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
    name: v1
    schema:
      openAPIV3Schema:
        description: NodePool says which nodes may be launched for pending pods, and
          when they are removed.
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
            description: NodePoolSpec is a pool's settings.
            properties:
              disruption:
                default:
                  consolidateAfter: 0s
                description: Disruption governs the removal of healthy nodes.
                properties:
                  budgets:
                    default:
                    - nodes: 10%
                    description: Budgets cap how many nodes may be leaving at once.
                      The tightest active one holds.
                    items:
                      description: Budget caps how many of a pool's nodes may be leaving
                        at once.
                      properties:
                        duration:
                          description: Duration is how long the budget is active each
                            time its schedule fires.
                          pattern: ^((([0-9]+(h|m))|([0-9]+h[0-9]+m))(0s)?)$
                          type: string
                        nodes:
                          default: 10%
                          description: Nodes is a count, or a percentage of the pool
                            that is rounded up.
                          pattern: ^((100|[0-9]{1,2})%|[0-9]+)$
                          type: string
                        reasons:
                          description: Reasons narrows the budget. Without any it
                            covers all.
                          items:
                            description: DisruptionReason is why a healthy node is
                              removed.
                            enum:
                            - Underutilized
                            - Empty
                            - Drifted
                            type: string
                          maxItems: 50
                          type: array
                          x-kubernetes-list-type: set
                        schedule:
                          description: Schedule is a cron line in UTC. Without one
                            the budget is always active.
                          pattern: ^\s*(@(yearly|annually|monthly|weekly|daily|midnight|hourly)|\S+(\s+\S+){4})\s*$
                          type: string
                      required:
                      - nodes
                      type: object
                      x-kubernetes-validations:
                      - message: schedule and duration go together
                        rule: has(self.schedule) == has(self.duration)
                    maxItems: 50
                    type: array
                  consolidateAfter:
                    description: ConsolidateAfter is how long a node's pods must stay
                      unchanged before it may go, or Never.
                    pattern: ^(([0-9]+(s|m|h))+|Never)$
                    type: string
                  consolidationPolicy:
                    default: WhenEmptyOrUnderutilized
                    description: ConsolidationPolicy says which nodes may go to save
                      money.
                    enum:
                    - WhenEmpty
                    - WhenEmptyOrUnderutilized
                    - Balanced
                    type: string
                required:
                - consolidateAfter
                type: object
              limits:
                additionalProperties:
                  anyOf:
                  - type: integer
                  - type: string
                  pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                  x-kubernetes-int-or-string: true
                description: Limits cap the summed capacity of the pool's nodes. The
                  key "nodes" caps their number.
                type: object
              replicas:
                description: 'Replicas makes the pool static: it keeps this many nodes,
                  whatever pods are pending.'
                format: int64
                minimum: 0
                type: integer
              template:
                description: NodeTemplate describes the pool's nodes.
                properties:
                  metadata:
                    description: TemplateMetadata is copied to each claim and Node.
                    properties:
                      annotations:
                        additionalProperties:
                          type: string
                        type: object
                      labels:
                        additionalProperties:
                          maxLength: 63
                          pattern: ^([A-Za-z0-9]([-\w.]*[A-Za-z0-9])?)?$
                          type: string
                        maxProperties: 100
                        type: object
                        x-kubernetes-validations:
                        - message: kubernetes.io/hostname is set by the kubelet
                          rule: '!(''kubernetes.io/hostname'' in self)'
                        - message: the domain karpenter.sh is reserved, but for karpenter.sh/capacity-type
                          rule: self.all(key, !key.matches('^[^/]*karpenter[.]sh(/|$)')
                            || key in ['karpenter.sh/capacity-type'])
                        - message: no such label exists in the domain karpenter.k8s.aws;
                            check its spelling
                          rule: self.all(key, !key.matches('^[^/]*karpenter[.]k8s[.]aws(/|$)')
                            || key in ['karpenter.k8s.aws/capacity-reservation-id',
                            'karpenter.k8s.aws/capacity-reservation-interruptible',
                            'karpenter.k8s.aws/capacity-reservation-type', 'karpenter.k8s.aws/ec2nodeclass',
                            'karpenter.k8s.aws/instance-accelerator-count', 'karpenter.k8s.aws/instance-accelerator-manufacturer',
                            'karpenter.k8s.aws/instance-accelerator-name', 'karpenter.k8s.aws/instance-capability-flex',
                            'karpenter.k8s.aws/instance-category', 'karpenter.k8s.aws/instance-cpu',
                            'karpenter.k8s.aws/instance-cpu-manufacturer', 'karpenter.k8s.aws/instance-cpu-sustained-clock-speed-mhz',
                            'karpenter.k8s.aws/instance-ebs-bandwidth', 'karpenter.k8s.aws/instance-encryption-in-transit-supported',
                            'karpenter.k8s.aws/instance-family', 'karpenter.k8s.aws/instance-generation',
                            'karpenter.k8s.aws/instance-gpu-count', 'karpenter.k8s.aws/instance-gpu-manufacturer',
                            'karpenter.k8s.aws/instance-gpu-memory', 'karpenter.k8s.aws/instance-gpu-name',
                            'karpenter.k8s.aws/instance-hypervisor', 'karpenter.k8s.aws/instance-local-nvme',
                            'karpenter.k8s.aws/instance-memory', 'karpenter.k8s.aws/instance-network-bandwidth',
                            'karpenter.k8s.aws/instance-size', 'karpenter.k8s.aws/instance-tenancy',
                            'karpenter.k8s.aws/nitro-sandbox', 'karpenter.k8s.aws/placement-group-id',
                            'karpenter.k8s.aws/placement-group-partition'])
                    type: object
                  spec:
                    description: NodeSpec is what a pool's template and a claim have
                      in common.
                    properties:
                      expireAfter:
                        default: 720h
                        description: ExpireAfter is the age at which a node is replaced,
                          such as 720h, or Never.
                        pattern: ^(([0-9]+(s|m|h))+|Never)$
                        type: string
                      nodeClassRef:
                        description: NodeClassRef names the object that holds a node's
                          cloud settings.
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
                        description: Requirements limit the machines to choose from.
                          All must hold.
                        items:
                          description: Requirement limits the values that one node
                            label may take.
                          properties:
                            key:
                              description: Key is the label's name.
                              maxLength: 316
                              pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-\w.]*[A-Za-z0-9])?$
                              type: string
                              x-kubernetes-validations:
                              - message: kubernetes.io/hostname is set by the kubelet
                                rule: self != 'kubernetes.io/hostname'
                              - message: the domain karpenter.sh is reserved, but
                                  for karpenter.sh/capacity-type
                                rule: '!self.matches(''^[^/]*karpenter[.]sh(/|$)'')
                                  || self in [''karpenter.sh/capacity-type'', ''karpenter.sh/nodepool'']'
                              - message: no such label exists in the domain karpenter.k8s.aws;
                                  check its spelling
                                rule: '!self.matches(''^[^/]*karpenter[.]k8s[.]aws(/|$)'')
                                  || self in [''karpenter.k8s.aws/capacity-reservation-id'',
                                  ''karpenter.k8s.aws/capacity-reservation-interruptible'',
                                  ''karpenter.k8s.aws/capacity-reservation-type'',
                                  ''karpenter.k8s.aws/ec2nodeclass'', ''karpenter.k8s.aws/instance-accelerator-count'',
                                  ''karpenter.k8s.aws/instance-accelerator-manufacturer'',
                                  ''karpenter.k8s.aws/instance-accelerator-name'',
                                  ''karpenter.k8s.aws/instance-capability-flex'',
                                  ''karpenter.k8s.aws/instance-category'', ''karpenter.k8s.aws/instance-cpu'',
                                  ''karpenter.k8s.aws/instance-cpu-manufacturer'',
                                  ''karpenter.k8s.aws/instance-cpu-sustained-clock-speed-mhz'',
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
                              description: MinValues is how many different values
                                a launch must be able to choose from.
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
                              description: Values are what the label is compared with.
                                A comparison takes one integer.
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
                            rule: self.operator != 'In' || !has(self.minValues) ||
                              !has(self.values) || self.minValues <= size(self.values)
                        maxItems: 100
                        type: array
                      startupTaints:
                        description: StartupTaints are on a new node until an agent
                          removes them. Pods need not tolerate them.
                        items:
                          description: Taint keeps off a node the pods that do not
                            tolerate it.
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
                          description: Taint keeps off a node the pods that do not
                            tolerate it.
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
                        description: TerminationGracePeriod is the longest a drain
                          may take, whatever protects the pods.
                        pattern: ^([0-9]+(s|m|h))+$
                        type: string
                    required:
                    - nodeClassRef
                    - requirements
                    type: object
                    x-kubernetes-validations:
                    - message: the group and kind of nodeClassRef cannot be edited
                      rule: self.nodeClassRef.group == oldSelf.nodeClassRef.group
                        && self.nodeClassRef.kind == oldSelf.nodeClassRef.kind
                    - message: a requirement cannot name karpenter.sh/nodepool, which
                        is the pool's own name
                      rule: self.requirements.all(r, r.key != 'karpenter.sh/nodepool')
                required:
                - spec
                type: object
              weight:
                description: Weight ranks pools. A pod goes to the heaviest one that
                  can hold it.
                format: int32
                maximum: 100
                minimum: 1
                type: integer
            required:
            - template
            type: object
            x-kubernetes-validations:
            - message: a pool cannot gain or lose replicas; create another pool
              rule: has(self.replicas) == has(oldSelf.replicas)
            - message: a pool with replicas takes no weight
              rule: '!has(self.replicas) || !has(self.weight)'
            - message: a pool with replicas takes no limit but nodes
              rule: '!has(self.replicas) || !has(self.limits) || size(self.limits)
                == (''nodes'' in self.limits ? 1 : 0)'
          status:
            description: NodePoolStatus says whether the pool works and how much it
              holds.
            properties:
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
              nodeClassObservedGeneration:
                format: int64
                type: integer
              nodes:
                default: 0
                description: Nodes counts the pool's nodes, launches in flight included.
                format: int64
                type: integer
              resources:
                additionalProperties:
                  anyOf:
                  - type: integer
                  - type: string
                  pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                  x-kubernetes-int-or-string: true
                description: Resources is the summed capacity of those nodes.
                type: object
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      scale:
        specReplicasPath: .spec.replicas
        statusReplicasPath: .status.nodes
      status: {}
