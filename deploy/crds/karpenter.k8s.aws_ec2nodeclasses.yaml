---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: ec2nodeclasses.karpenter.k8s.aws
spec:
  group: karpenter.k8s.aws
  names:
    categories:
    - karpenter
    kind: EC2NodeClass
    listKind: EC2NodeClassList
    plural: ec2nodeclasses
    shortNames:
    - ec2nc
    - ec2ncs
    singular: ec2nodeclass
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .spec.role
      name: Role
      priority: 1
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      priority: 1
      type: string
    name: v1
    schema:
      openAPIV3Schema:
        description: EC2NodeClass holds the EC2 settings of the nodes of the pools
          that refer to it.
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
            description: EC2NodeClassSpec is a node class's settings. In each list
              of selector terms, any term may match.
            properties:
              amiFamily:
                description: AMIFamily decides the form of the user data. An alias
                  implies it.
                enum:
                - AL2
                - AL2023
                - Bottlerocket
                - Custom
                - Windows2019
                - Windows2022
                - Windows2025
                type: string
              amiSelectorTerms:
                items:
                  description: AMISelectorTerm finds images.
                  properties:
                    alias:
                      description: Alias is family@version, such as al2023@latest.
                      type: string
                    id:
                      type: string
                    name:
                      type: string
                    owner:
                      type: string
                    ssmParameter:
                      description: SSMParameter names a parameter whose value is an
                        image ID.
                      type: string
                    tags:
                      additionalProperties:
                        type: string
                      type: object
                  type: object
                maxItems: 30
                minItems: 1
                type: array
              associatePublicIPAddress:
                description: AssociatePublicIPAddress overrides the subnet's own setting.
                type: boolean
              blockDeviceMappings:
                description: BlockDeviceMappings replace the family's default disks.
                items:
                  description: BlockDeviceMapping attaches one disk at launch.
                  properties:
                    deviceName:
                      type: string
                    ebs:
                      description: EBS describes a volume.
                      properties:
                        deleteOnTermination:
                          type: boolean
                        encrypted:
                          type: boolean
                        iops:
                          format: int64
                          type: integer
                        kmsKeyID:
                          type: string
                        snapshotID:
                          type: string
                        throughput:
                          format: int64
                          type: integer
                        volumeInitializationRate:
                          format: int32
                          maximum: 300
                          minimum: 100
                          type: integer
                        volumeSize:
                          description: VolumeSize is a quantity such as 100Gi. It
                            is rounded up to whole GiB.
                          type: string
                        volumeType:
                          enum:
                          - standard
                          - io1
                          - io2
                          - gp2
                          - sc1
                          - st1
                          - gp3
                          type: string
                      type: object
                    rootVolume:
                      description: RootVolume marks the disk that backs the kubelet's
                        ephemeral storage.
                      type: boolean
                  type: object
                maxItems: 50
                type: array
              capacityReservationSelectorTerms:
                items:
                  description: CapacityReservationSelectorTerm finds on-demand capacity
                    reservations.
                  properties:
                    id:
                      type: string
                    instanceMatchCriteria:
                      enum:
                      - open
                      - targeted
                      type: string
                    ownerID:
                      type: string
                    tags:
                      additionalProperties:
                        type: string
                      type: object
                  type: object
                maxItems: 30
                type: array
              connectionTracking:
                description: ConnectionTracking sets the idle timeouts of a network
                  interface, in seconds.
                properties:
                  tcpEstablishedTimeout:
                    format: int32
                    maximum: 432000
                    minimum: 60
                    type: integer
                  udpStreamTimeout:
                    format: int32
                    maximum: 180
                    minimum: 60
                    type: integer
                  udpTimeout:
                    format: int32
                    maximum: 60
                    minimum: 30
                    type: integer
                type: object
              context:
                description: Context is passed to CreateFleet as it is.
                type: string
              cpuOptions:
                description: CPUOptions sets processor features.
                properties:
                  nestedVirtualization:
                    enum:
                    - enabled
                    - disabled
                    type: string
                type: object
              detailedMonitoring:
                description: DetailedMonitoring turns on CloudWatch's one-minute figures.
                type: boolean
              instanceProfile:
                description: InstanceProfile names a profile that exists already.
                type: string
              instanceStorePolicy:
                description: InstanceStorePolicy RAID0 makes local NVMe disks the
                  node's ephemeral storage.
                enum:
                - RAID0
                type: string
              ipPrefixCount:
                description: IPPrefixCount is how many address prefixes the primary
                  interface starts with.
                format: int32
                minimum: 0
                type: integer
              kubelet:
                description: |-
                  Kubelet holds the settings of the same names in the kubelet's own configuration. Those that
                  change a node's allocatable are taken into account when planning.
                properties:
                  clusterDNS:
                    items:
                      type: string
                    type: array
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
                      type: string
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
                      type: string
                    type: object
                type: object
              metadataOptions:
                default:
                  httpEndpoint: enabled
                  httpProtocolIPv6: disabled
                  httpPutResponseHopLimit: 1
                  httpTokens: required
                description: MetadataOptions governs access to the instance metadata
                  service.
                properties:
                  httpEndpoint:
                    default: enabled
                    enum:
                    - enabled
                    - disabled
                    type: string
                  httpProtocolIPv6:
                    default: disabled
                    enum:
                    - enabled
                    - disabled
                    type: string
                  httpPutResponseHopLimit:
                    default: 1
                    description: HTTPPutResponseHopLimit of 1 keeps out pods that
                      are not on the host network.
                    format: int64
                    maximum: 64
                    minimum: 1
                    type: integer
                  httpTokens:
                    default: required
                    enum:
                    - required
                    - optional
                    type: string
                type: object
              networkInterfaces:
                items:
                  description: NetworkInterface attaches one interface at launch.
                  properties:
                    deviceIndex:
                      format: int32
                      minimum: 0
                      type: integer
                    interfaceType:
                      enum:
                      - interface
                      - efa-only
                      type: string
                    networkCardIndex:
                      format: int32
                      minimum: 0
                      type: integer
                  required:
                  - deviceIndex
                  - interfaceType
                  - networkCardIndex
                  type: object
                maxItems: 150
                type: array
              placementGroupSelector:
                description: PlacementGroupSelector names one placement group.
                properties:
                  id:
                    type: string
                  name:
                    type: string
                type: object
              role:
                description: Role names an IAM role, for which an instance profile
                  is created.
                type: string
              securityGroupSelectorTerms:
                items:
                  description: SecurityGroupSelectorTerm finds security groups. A
                    tag value of * matches any.
                  properties:
                    id:
                      type: string
                    name:
                      type: string
                    tags:
                      additionalProperties:
                        type: string
                      type: object
                  type: object
                maxItems: 30
                minItems: 1
                type: array
              subnetSelectorTerms:
                items:
                  description: SubnetSelectorTerm finds subnets. A tag value of *
                    matches any.
                  properties:
                    id:
                      type: string
                    tags:
                      additionalProperties:
                        type: string
                      type: object
                  type: object
                maxItems: 30
                minItems: 1
                type: array
              tags:
                additionalProperties:
                  type: string
                description: Tags go on everything that a launch creates.
                type: object
              userData:
                description: UserData is merged with what a node needs in order to
                  join.
                type: string
            required:
            - amiSelectorTerms
            - securityGroupSelectorTerms
            - subnetSelectorTerms
            type: object
            x-kubernetes-validations:
            - message: set either role or instanceProfile
              rule: has(self.role) != has(self.instanceProfile)
          status:
            description: EC2NodeClassStatus lists what the selectors found.
            properties:
              amis:
                items:
                  description: AMI is an image that nodes boot from.
                  properties:
                    deprecated:
                      type: boolean
                    id:
                      type: string
                    name:
                      type: string
                    requirements:
                      description: Requirements select the instance types that the
                        image suits.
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
                  required:
                  - id
                  - requirements
                  type: object
                type: array
              capacityReservations:
                items:
                  description: CapacityReservation is capacity that is paid for in
                    advance.
                  properties:
                    availabilityZone:
                      type: string
                    endTime:
                      format: date-time
                      type: string
                    id:
                      type: string
                    instanceMatchCriteria:
                      enum:
                      - open
                      - targeted
                      type: string
                    instanceType:
                      type: string
                    interruptible:
                      type: boolean
                    ownerID:
                      type: string
                    reservationType:
                      default: default
                      enum:
                      - default
                      - capacity-block
                      type: string
                    state:
                      default: active
                      enum:
                      - active
                      - expiring
                      type: string
                  required:
                  - availabilityZone
                  - id
                  - instanceMatchCriteria
                  - instanceType
                  - ownerID
                  type: object
                type: array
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
              instanceProfile:
                type: string
              securityGroups:
                items:
                  description: SecurityGroup is a group that nodes join.
                  properties:
                    id:
                      type: string
                    name:
                      type: string
                  required:
                  - id
                  type: object
                type: array
              subnets:
                items:
                  description: Subnet is a subnet that nodes may start in.
                  properties:
                    id:
                      type: string
                    zone:
                      type: string
                    zoneID:
                      type: string
                  required:
                  - id
                  - zone
                  type: object
                type: array
            type: object
        type: object
    served: true
    storage: true
    subresources:
      status: {}
