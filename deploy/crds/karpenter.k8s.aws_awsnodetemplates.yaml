---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: awsnodetemplates.karpenter.k8s.aws
spec:
  group: karpenter.k8s.aws
  names:
    categories:
    - karpenter
    kind: AWSNodeTemplate
    listKind: AWSNodeTemplateList
    plural: awsnodetemplates
    singular: awsnodetemplate
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.amiFamily
      name: Family
      type: string
    - jsonPath: .spec.instanceProfile
      name: Profile
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: AWSNodeTemplate is the older form of an EC2NodeClass.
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
            description: |-
              AWSNodeTemplateSpec is a template's settings. A selector holds tags, all of which must match, or
              comma-separated IDs under "aws-ids".
            properties:
              amiFamily:
                description: AMIFamily decides the default image and the form of the
                  user data. It defaults to AL2.
                type: string
              amiSelector:
                additionalProperties:
                  type: string
                description: AMISelector also knows the keys "aws::name" and "aws::owners".
                type: object
              apiVersion:
                description: APIVersion and Kind have no effect. Inline providers
                  often carry them.
                type: string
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
                        volumeSize:
                          anyOf:
                          - type: integer
                          - type: string
                          pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                          x-kubernetes-int-or-string: true
                        volumeType:
                          type: string
                      type: object
                  type: object
                type: array
              context:
                description: Context is passed to CreateFleet as it is.
                type: string
              detailedMonitoring:
                type: boolean
              instanceProfile:
                type: string
              kind:
                type: string
              launchTemplate:
                description: 'LaunchTemplate is refused: Joiner must write the user
                  data that a node joins with.'
                type: string
              metadataOptions:
                description: MetadataOptions governs access to the instance metadata
                  service.
                properties:
                  httpEndpoint:
                    type: string
                  httpProtocolIPv6:
                    type: string
                  httpPutResponseHopLimit:
                    format: int64
                    type: integer
                  httpTokens:
                    type: string
                type: object
              securityGroupSelector:
                additionalProperties:
                  type: string
                type: object
              subnetSelector:
                additionalProperties:
                  type: string
                type: object
              tags:
                additionalProperties:
                  type: string
                description: Tags go on everything that a launch creates.
                type: object
              userData:
                description: UserData is merged with what a node needs in order to
                  join.
                type: string
            type: object
          status:
            description: AWSNodeTemplateStatus lists what the selectors found.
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
