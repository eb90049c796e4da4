---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: provisioningrequests.autoscaling.x-k8s.io
spec:
  group: autoscaling.x-k8s.io
  names:
    kind: ProvisioningRequest
    listKind: ProvisioningRequestList
    plural: provisioningrequests
    shortNames:
    - provreq
    - provreqs
    singular: provisioningrequest
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Provisioned")].status
      name: Provisioned
      type: string
    - jsonPath: .status.conditions[?(@.type=="Failed")].status
      name: Failed
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1
    schema:
      openAPIV3Schema:
        description: 'ProvisioningRequest asks for room for a group of pods before
          they are created: for all of them, or for none.'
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
            description: ProvisioningRequestSpec lists the pods, and says whether
              machines may be bought for them.
            properties:
              parameters:
                additionalProperties:
                  type: string
                description: Parameters may hold ValidUntilSeconds, after which an
                  unmet request fails, and noRetry, which fails it at once.
                maxProperties: 100
                type: object
              podSets:
                items:
                  description: PodSet is a number of equal pods.
                  properties:
                    count:
                      format: int32
                      minimum: 1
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
                  required:
                  - count
                  - podTemplateRef
                  type: object
                maxItems: 32
                minItems: 1
                type: array
              provisioningClassName:
                description: |-
                  ProvisioningClassName is best-effort-atomic-scale-up.autoscaling.x-k8s.io to buy what is lacking, or
                  check-capacity.autoscaling.x-k8s.io to buy nothing. Any other is left to another controller.
                maxLength: 253
                type: string
            required:
            - podSets
            - provisioningClassName
            type: object
            x-kubernetes-validations:
            - message: a request cannot be changed; make another
              rule: self == oldSelf
          status:
            description: ProvisioningRequestStatus says how far the request has come.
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
              provisioningClassDetails:
                additionalProperties:
                  type: string
                description: ProvisioningClassDetails is for the controllers of other
                  classes.
                type: object
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
