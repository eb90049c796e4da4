---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: capacitybuffers.autoscaling.x-k8s.io
spec:
  group: autoscaling.x-k8s.io
  names:
    kind: CapacityBuffer
    listKind: CapacityBufferList
    plural: capacitybuffers
    shortNames:
    - cb
    singular: capacitybuffer
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.replicas
      name: Replicas
      type: integer
    - jsonPath: .status.conditions[?(@.type=="Provisioning")].reason
      name: State
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1beta1
    schema:
      openAPIV3Schema:
        description: CapacityBuffer keeps room free for some more pods of one kind,
          so that they start without waiting for a node.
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
            description: CapacityBufferSpec says what the pods look like, and how
              many they are.
            properties:
              limits:
                additionalProperties:
                  anyOf:
                  - type: integer
                  - type: string
                  pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                  x-kubernetes-int-or-string: true
                description: Limits cap what the pods request together. Alone, they
                  ask for as many pods as fit within them.
                type: object
              percentage:
                description: Percentage is a share of the replicas of scalableRef,
                  rounded up.
                format: int32
                minimum: 0
                type: integer
              podTemplateRef:
                description: Reference names a PodTemplate in the same namespace.
                properties:
                  name:
                    maxLength: 253
                    type: string
                required:
                - name
                type: object
              provisioningStrategy:
                description: ProvisioningStrategy is buffer.x-k8s.io/active-capacity,
                  the default. Any other is left to another controller.
                type: string
              replicas:
                description: Replicas is a number of pods. With percentage too, the
                  larger holds.
                format: int32
                minimum: 0
                type: integer
              scalableRef:
                description: ScalableRef names a workload in the same namespace, whose
                  pods the buffer's are like.
                properties:
                  apiGroup:
                    type: string
                  kind:
                    type: string
                  name:
                    type: string
                required:
                - kind
                - name
                type: object
            type: object
            x-kubernetes-validations:
            - message: give either podTemplateRef or scalableRef
              rule: has(self.podTemplateRef) != has(self.scalableRef)
          status:
            description: CapacityBufferStatus says what the spec came to, and whether
              the room is there.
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
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              podTemplateGeneration:
                format: int64
                type: integer
              podTemplateRef:
                description: Reference names a PodTemplate in the same namespace.
                properties:
                  name:
                    maxLength: 253
                    type: string
                required:
                - name
                type: object
              provisioningStrategy:
                type: string
              replicas:
                format: int32
                type: integer
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
