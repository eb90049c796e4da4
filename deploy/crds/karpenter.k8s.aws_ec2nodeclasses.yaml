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
                maxLength: 16
                type: string
              amiSelectorTerms:
                items:
                  description: AMISelectorTerm finds images.
                  properties:
                    alias:
                      description: Alias is family@version, such as al2023@latest.
                      maxLength: 30
                      type: string
                      x-kubernetes-validations:
                      - message: an alias is al2, al2023 or bottlerocket with @ and
                          a version, or windows2019, windows2022 or windows2025 with
                          @latest
                        rule: self.matches('^((al2|al2023|bottlerocket)@.+|windows20(19|22|25)@latest)$')
                    id:
                      pattern: ^ami-[0-9a-z]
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
                      maxProperties: 20
                      type: object
                      x-kubernetes-validations:
                      - message: a tag needs a key and a value; * matches any value
                        rule: self.all(key, size(key) > 0 && size(self[key]) > 0)
                  type: object
                  x-kubernetes-validations:
                  - message: a term needs an alias, id, name, ssmParameter or tags
                    rule: has(self.alias) || has(self.id) || has(self.name) || has(self.ssmParameter)
                      || has(self.tags)
                  - message: an alias or an id stands alone in its term
                    rule: '!(has(self.alias) || has(self.id)) || [has(self.alias),
                      has(self.id), has(self.name), has(self.owner), has(self.tags)].exists_one(given,
                      given)'
                maxItems: 30
                minItems: 1
                type: array
                x-kubernetes-validations:
                - message: an alias must be the only term
                  rule: size(self) == 1 || self.all(t, !has(t.alias))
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
                          description: VolumeSize is a whole number of Gi, G, Ti or
                            T. It is rounded up to whole GiB.
                          maxLength: 8
                          pattern: ^[1-9][0-9]*[GT]i?$
                          type: string
                          x-kubernetes-validations:
                          - message: a volume has at most 59000Gi, 64000G, 58Ti or
                              64T
                            rule: 'int(self.find(''[0-9]+'')) <= (self.endsWith(''Gi'')
                              ? 59000 : self.endsWith(''G'') ? 64000 : self.endsWith(''Ti'')
                              ? 58 : 64)'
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
                      x-kubernetes-validations:
                      - message: a volume needs a volumeSize or a snapshotID
                        rule: has(self.volumeSize) || has(self.snapshotID)
                      - message: volumeInitializationRate needs a snapshotID
                        rule: '!has(self.volumeInitializationRate) || (has(self.snapshotID)
                          && size(self.snapshotID) > 0)'
                    rootVolume:
                      description: RootVolume marks the disk that backs the kubelet's
                        ephemeral storage.
                      type: boolean
                  type: object
                maxItems: 50
                type: array
                x-kubernetes-validations:
                - message: only one disk can be the rootVolume
                  rule: size(self.filter(m, has(m.rootVolume) && m.rootVolume)) <
                    2
              capacityReservationSelectorTerms:
                items:
                  description: CapacityReservationSelectorTerm finds on-demand capacity
                    reservations.
                  properties:
                    id:
                      pattern: ^cr-[0-9a-z]+$
                      type: string
                    instanceMatchCriteria:
                      enum:
                      - open
                      - targeted
                      type: string
                    ownerID:
                      pattern: ^[0-9]{12}$
                      type: string
                    tags:
                      additionalProperties:
                        type: string
                      maxProperties: 20
                      type: object
                      x-kubernetes-validations:
                      - message: a tag needs a key and a value; * matches any value
                        rule: self.all(key, size(key) > 0 && size(self[key]) > 0)
                  type: object
                  x-kubernetes-validations:
                  - message: a term needs an id, instanceMatchCriteria or tags
                    rule: has(self.id) || has(self.instanceMatchCriteria) || has(self.tags)
                maxItems: 30
                type: array
                x-kubernetes-validations:
                - message: an id stands alone in its term
                  rule: size(self) == 0 || self.exists(t, !has(t.id) || !(has(t.tags)
                    || has(t.ownerID) || has(t.instanceMatchCriteria)))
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
                x-kubernetes-validations:
                - message: set at least one timeout
                  rule: has(self.tcpEstablishedTimeout) || has(self.udpStreamTimeout)
                    || has(self.udpTimeout)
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
                minLength: 1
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
                  address:
                    type: string
                  allowedUnsafeSysctls:
                    items:
                      type: string
                    type: array
                  authentication:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  authorization:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  cgroupDriver:
                    type: string
                  cgroupRoot:
                    type: string
                  cgroupsPerQOS:
                    type: boolean
                  clusterDNS:
                    items:
                      type: string
                    type: array
                  clusterDomain:
                    type: string
                  configMapAndSecretChangeDetectionStrategy:
                    type: string
                  containerLogMaxFiles:
                    format: int32
                    type: integer
                  containerLogMaxSize:
                    type: string
                  containerLogMaxWorkers:
                    format: int32
                    type: integer
                  containerLogMonitorInterval:
                    type: string
                  containerRuntimeEndpoint:
                    type: string
                  contentType:
                    type: string
                  cpuCFSQuota:
                    type: boolean
                  cpuCFSQuotaPeriod:
                    type: string
                  cpuManagerPolicy:
                    type: string
                  cpuManagerPolicyOptions:
                    additionalProperties:
                      type: string
                    type: object
                  cpuManagerReconcilePeriod:
                    type: string
                  crashLoopBackOff:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  defaultPodSysctls:
                    additionalProperties:
                      type: string
                    type: object
                  enableContentionProfiling:
                    type: boolean
                  enableControllerAttachDetach:
                    type: boolean
                  enableDebugFlagsHandler:
                    type: boolean
                  enableDebuggingHandlers:
                    type: boolean
                  enableProfilingHandler:
                    type: boolean
                  enableServer:
                    type: boolean
                  enableSystemLogHandler:
                    type: boolean
                  enableSystemLogQuery:
                    type: boolean
                  enforceNodeAllocatable:
                    items:
                      type: string
                    type: array
                  eventBurst:
                    format: int32
                    type: integer
                  eventRecordQPS:
                    format: int32
                    type: integer
                  evictionHard:
                    additionalProperties:
                      type: string
                    type: object
                    x-kubernetes-validations:
                    - message: the signals are memory.available, pid.available, and
                        available and inodesFree of nodefs and imagefs
                      rule: self.all(signal, signal in ['memory.available', 'nodefs.available',
                        'nodefs.inodesFree', 'imagefs.available', 'imagefs.inodesFree',
                        'pid.available'])
                  evictionMaxPodGracePeriod:
                    format: int32
                    type: integer
                  evictionMinimumReclaim:
                    additionalProperties:
                      type: string
                    type: object
                  evictionPressureTransitionPeriod:
                    type: string
                  evictionSoft:
                    additionalProperties:
                      type: string
                    type: object
                    x-kubernetes-validations:
                    - message: the signals are memory.available, pid.available, and
                        available and inodesFree of nodefs and imagefs
                      rule: self.all(signal, signal in ['memory.available', 'nodefs.available',
                        'nodefs.inodesFree', 'imagefs.available', 'imagefs.inodesFree',
                        'pid.available'])
                  evictionSoftGracePeriod:
                    additionalProperties:
                      type: string
                    type: object
                  failCgroupV1:
                    type: boolean
                  failSwapOn:
                    type: boolean
                  featureGates:
                    additionalProperties:
                      type: boolean
                    type: object
                  fileCheckFrequency:
                    type: string
                  hairpinMode:
                    type: string
                  healthzBindAddress:
                    type: string
                  healthzPort:
                    format: int32
                    type: integer
                  httpCheckFrequency:
                    type: string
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
                  imageMaximumGCAge:
                    type: string
                  imageMinimumGCAge:
                    type: string
                  imagePullCredentialsVerificationPolicy:
                    type: string
                  imageServiceEndpoint:
                    type: string
                  iptablesDropBit:
                    format: int32
                    type: integer
                  iptablesMasqueradeBit:
                    format: int32
                    type: integer
                  kernelMemcgNotification:
                    type: boolean
                  kubeAPIBurst:
                    format: int32
                    type: integer
                  kubeAPIQPS:
                    format: int32
                    type: integer
                  kubeReserved:
                    additionalProperties:
                      type: string
                    type: object
                    x-kubernetes-validations:
                    - message: only cpu, memory, ephemeral-storage and pid can be
                        reserved, and not below 0
                      rule: self.all(name, name in ['cpu', 'memory', 'ephemeral-storage',
                        'pid'] && !self[name].startsWith('-'))
                  kubeReservedCgroup:
                    type: string
                  kubeletCgroups:
                    type: string
                  localStorageCapacityIsolation:
                    type: boolean
                  logging:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  makeIPTablesUtilChains:
                    type: boolean
                  maxOpenFiles:
                    format: int64
                    type: integer
                  maxParallelImagePulls:
                    format: int32
                    type: integer
                  maxPods:
                    format: int32
                    minimum: 0
                    type: integer
                  memoryManagerPolicy:
                    type: string
                  memoryReservationPolicy:
                    type: string
                  memorySwap:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  memoryThrottlingFactor:
                    type: number
                  mergeDefaultEvictionSettings:
                    type: boolean
                  nodeLeaseDurationSeconds:
                    format: int32
                    type: integer
                  nodeStatusMaxImages:
                    format: int32
                    type: integer
                  nodeStatusReportFrequency:
                    type: string
                  nodeStatusUpdateFrequency:
                    type: string
                  oomScoreAdj:
                    format: int32
                    type: integer
                  podCIDR:
                    type: string
                  podLogsDir:
                    type: string
                  podPidsLimit:
                    format: int64
                    type: integer
                  podsPerCore:
                    format: int32
                    minimum: 0
                    type: integer
                  port:
                    format: int32
                    type: integer
                  preloadedImagesVerificationAllowlist:
                    items:
                      type: string
                    type: array
                  protectKernelDefaults:
                    type: boolean
                  providerID:
                    type: string
                  qosReserved:
                    additionalProperties:
                      type: string
                    type: object
                  readOnlyPort:
                    format: int32
                    type: integer
                  registerNode:
                    type: boolean
                  registryBurst:
                    format: int32
                    type: integer
                  registryPullQPS:
                    format: int32
                    type: integer
                  reservedMemory:
                    items:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    type: array
                  reservedSystemCPUs:
                    type: string
                  resolvConf:
                    type: string
                  rotateCertificates:
                    type: boolean
                  runOnce:
                    type: boolean
                  runtimeRequestTimeout:
                    type: string
                  seccompDefault:
                    type: boolean
                  serializeImagePulls:
                    type: boolean
                  serverTLSBootstrap:
                    type: boolean
                  showHiddenMetricsForVersion:
                    type: string
                  shutdownGracePeriod:
                    type: string
                  shutdownGracePeriodByPodPriority:
                    items:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    type: array
                  shutdownGracePeriodCriticalPods:
                    type: string
                  singleProcessOOMKill:
                    type: boolean
                  staticPodPath:
                    type: string
                  staticPodURL:
                    type: string
                  staticPodURLHeader:
                    additionalProperties:
                      items:
                        type: string
                      type: array
                    type: object
                  streamingConnectionIdleTimeout:
                    type: string
                  syncFrequency:
                    type: string
                  systemCgroups:
                    type: string
                  systemReserved:
                    additionalProperties:
                      type: string
                    type: object
                    x-kubernetes-validations:
                    - message: only cpu, memory, ephemeral-storage and pid can be
                        reserved, and not below 0
                      rule: self.all(name, name in ['cpu', 'memory', 'ephemeral-storage',
                        'pid'] && !self[name].startsWith('-'))
                  systemReservedCgroup:
                    type: string
                  tlsCertFile:
                    type: string
                  tlsCipherSuites:
                    items:
                      type: string
                    type: array
                  tlsCurvePreferences:
                    items:
                      format: int32
                      type: integer
                    type: array
                  tlsMinVersion:
                    type: string
                  tlsPrivateKeyFile:
                    type: string
                  topologyManagerPolicy:
                    type: string
                  topologyManagerPolicyOptions:
                    additionalProperties:
                      type: string
                    type: object
                  topologyManagerScope:
                    type: string
                  tracing:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  userNamespaces:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  volumePluginDir:
                    type: string
                  volumeStatsAggPeriod:
                    type: string
                type: object
                x-kubernetes-validations:
                - message: imageGCHighThresholdPercent must be above imageGCLowThresholdPercent
                  rule: '!has(self.imageGCHighThresholdPercent) || !has(self.imageGCLowThresholdPercent)
                    || self.imageGCLowThresholdPercent < self.imageGCHighThresholdPercent'
                - message: each signal of evictionSoft needs an evictionSoftGracePeriod
                  rule: '!has(self.evictionSoft) || self.evictionSoft.all(signal,
                    has(self.evictionSoftGracePeriod) && signal in self.evictionSoftGracePeriod)'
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
                x-kubernetes-validations:
                - message: device 0 of card 0 must be listed, with the type interface
                  rule: size(self) == 0 || self.exists(n, n.networkCardIndex == 0
                    && n.deviceIndex == 0 && n.interfaceType == 'interface')
                - message: a device of a card is listed twice
                  rule: self.all(a, self.exists_one(b, a.networkCardIndex == b.networkCardIndex
                    && a.deviceIndex == b.deviceIndex))
                - message: a card takes one efa-only interface at most
                  rule: self.all(a, a.interfaceType != 'efa-only' || self.exists_one(b,
                    a.networkCardIndex == b.networkCardIndex && b.interfaceType ==
                    'efa-only'))
              placementGroupSelector:
                description: PlacementGroupSelector names one placement group.
                properties:
                  id:
                    pattern: ^pg-[0-9a-z]+$
                    type: string
                  name:
                    minLength: 1
                    type: string
                type: object
                x-kubernetes-validations:
                - message: set either id or name
                  rule: has(self.id) != has(self.name)
              role:
                description: Role names an IAM role, for which an instance profile
                  is created.
                minLength: 1
                type: string
              securityGroupSelectorTerms:
                items:
                  description: SecurityGroupSelectorTerm finds security groups. A
                    tag value of * matches any.
                  properties:
                    id:
                      pattern: ^sg-[0-9a-z]
                      type: string
                    name:
                      type: string
                    tags:
                      additionalProperties:
                        type: string
                      maxProperties: 20
                      type: object
                      x-kubernetes-validations:
                      - message: a tag needs a key and a value; * matches any value
                        rule: self.all(key, size(key) > 0 && size(self[key]) > 0)
                  type: object
                  x-kubernetes-validations:
                  - message: a term needs an id, a name or tags
                    rule: has(self.id) || has(self.name) || has(self.tags)
                maxItems: 30
                minItems: 1
                type: array
                x-kubernetes-validations:
                - message: an id stands alone in its term
                  rule: size(self) == 0 || self.exists(t, !has(t.id) || !(has(t.tags)
                    || has(t.name)))
                - message: a name stands alone in its term
                  rule: size(self) == 0 || self.exists(t, !has(t.name) || !(has(t.tags)
                    || has(t.id)))
              subnetSelectorTerms:
                items:
                  description: SubnetSelectorTerm finds subnets. A tag value of *
                    matches any.
                  properties:
                    id:
                      pattern: ^subnet-[0-9a-z]
                      type: string
                    tags:
                      additionalProperties:
                        type: string
                      maxProperties: 20
                      type: object
                      x-kubernetes-validations:
                      - message: a tag needs a key and a value; * matches any value
                        rule: self.all(key, size(key) > 0 && size(self[key]) > 0)
                  type: object
                  x-kubernetes-validations:
                  - message: a term needs an id or tags
                    rule: has(self.id) || has(self.tags)
                maxItems: 30
                minItems: 1
                type: array
                x-kubernetes-validations:
                - message: an id stands alone in its term
                  rule: size(self) == 0 || self.exists(t, !has(t.id) || !has(t.tags))
              tags:
                additionalProperties:
                  type: string
                description: Tags go on everything that a launch creates.
                type: object
                x-kubernetes-validations:
                - message: a tag needs a key
                  rule: '!('''' in self)'
                - message: the tags that name the cluster, pool, claim and node class
                    are set by Joiner
                  rule: self.all(key, !key.startsWith('kubernetes.io/cluster') &&
                    !(key in ['eks:eks-cluster-name', 'karpenter.sh/nodepool', 'karpenter.sh/nodeclaim',
                    'karpenter.k8s.aws/ec2nodeclass']))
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
            - message: amiFamily is required unless amiSelectorTerms has an alias
              rule: has(self.amiFamily) || self.amiSelectorTerms.exists(t, has(t.alias))
            - message: amiFamily must be the alias's family or Custom
              rule: '!has(self.amiFamily) || self.amiFamily == ''Custom'' || self.amiSelectorTerms.all(t,
                !has(t.alias) || t.alias.startsWith(self.amiFamily.lowerAscii() +
                ''@''))'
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
