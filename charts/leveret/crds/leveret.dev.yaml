# Generated from the types in crds/ by `make crds`.
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: clusters.leveret.dev
spec:
  group: leveret.dev
  names:
    categories:
    - leveret
    kind: Cluster
    plural: clusters
    shortNames:
    - lvc
    singular: cluster
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.replicas
      name: Replicas
      type: integer
    - jsonPath: .status.image
      name: Image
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
    name: v1
    schema:
      openAPIV3Schema:
        description: Brokers, with their Services, credentials and volumes.
        properties:
          spec:
            properties:
              image:
                description: >-
                  The brokers' image. Without it a new Cluster takes the operator's, and an
                  existing one keeps its own.
                minLength: 1
                nullable: true
                type: string
              replicas:
                default: 1
                description: The number of brokers.
                format: int32
                type: integer
                x-kubernetes-validations:
                - message: replicas must be odd, and at least 1
                  rule: self >= 1 && self % 2 == 1
                - message: this release supports no more replicas than 1
                  rule: self <= 1
              resources:
                description: "Each broker's CPU and memory. Without it: requests of 100m and 256Mi, and a limit of 1Gi."
                nullable: true
                properties:
                  claims:
                    description: |-
                      Claims lists the names of resources, defined in spec.resourceClaims, that are used by this container.

                      This field depends on the DynamicResourceAllocation feature gate.

                      This field is immutable. It can only be set for containers.
                    items:
                      description: ResourceClaim references one entry in PodSpec.ResourceClaims.
                      properties:
                        name:
                          description: >-
                            Name must match the name of one entry in pod.spec.resourceClaims of the Pod
                            where this field is used. It makes that resource available inside a container.
                          type: string
                        request:
                          description: >-
                            Request is the name chosen for a request in the referenced claim. If empty,
                            everything from the claim is made available, otherwise only the result of this
                            request.
                          type: string
                      required:
                      - name
                      type: object
                    type: array
                  limits:
                    additionalProperties:
                      description: |-
                        Quantity is a fixed-point representation of a number. It provides convenient marshaling/unmarshaling in JSON and YAML, in addition to String() and AsInt64() accessors.

                        The serialization format is:

                        ``` <quantity>        ::= <signedNumber><suffix>

                        	(Note that <suffix> may be empty, from the "" case in <decimalSI>.)

                        <digit>           ::= 0 | 1 | ... | 9 <digits>          ::= <digit> | <digit><digits> <number>          ::= <digits> | <digits>.<digits> | <digits>. | .<digits> <sign>            ::= "+" | "-" <signedNumber>    ::= <number> | <sign><number> <suffix>          ::= <binarySI> | <decimalExponent> | <decimalSI> <binarySI>        ::= Ki | Mi | Gi | Ti | Pi | Ei

                        	(International System of units; See: http://physics.nist.gov/cuu/Units/binary.html)

                        <decimalSI>       ::= m | "" | k | M | G | T | P | E

                        	(Note that 1024 = 1Ki but 1000 = 1k; I didn't choose the capitalization.)

                        <decimalExponent> ::= "e" <signedNumber> | "E" <signedNumber> ```

                        No matter which of the three exponent forms is used, no quantity may represent a number greater than 2^63-1 in magnitude, nor may it have more than 3 decimal places. Numbers larger or more precise will be capped or rounded up. (E.g.: 0.1m will rounded up to 1m.) This may be extended in the future if we require larger or smaller quantities.

                        When a Quantity is parsed from a string, it will remember the type of suffix it had, and will use the same type again when it is serialized.

                        Before serializing, Quantity will be put in "canonical form". This means that Exponent/suffix will be adjusted up or down (with a corresponding increase or decrease in Mantissa) such that:

                        - No precision is lost - No fractional digits will be emitted - The exponent (or suffix) is as large as possible.

                        The sign will be omitted unless the number is negative.

                        Examples:

                        - 1.5 will be serialized as "1500m" - 1.5Gi will be serialized as "1536Mi"

                        Note that the quantity will NEVER be internally represented by a floating point number. That is the whole point of this exercise.

                        Non-canonical values will still parse as long as they are well formed, but will be re-emitted in their canonical form. (So always use canonical form, or don't diff.)

                        This format is intended to make it difficult to use these numbers without writing some sort of special handling code in the hopes that that will cause implementors to also use a fixed point implementation.
                      x-kubernetes-int-or-string: true
                    description: "Limits describes the maximum amount of compute resources allowed. More info: https://kubernetes.io/docs/concepts/configuration/manage-resources-containers/"
                    type: object
                  requests:
                    additionalProperties:
                      description: |-
                        Quantity is a fixed-point representation of a number. It provides convenient marshaling/unmarshaling in JSON and YAML, in addition to String() and AsInt64() accessors.

                        The serialization format is:

                        ``` <quantity>        ::= <signedNumber><suffix>

                        	(Note that <suffix> may be empty, from the "" case in <decimalSI>.)

                        <digit>           ::= 0 | 1 | ... | 9 <digits>          ::= <digit> | <digit><digits> <number>          ::= <digits> | <digits>.<digits> | <digits>. | .<digits> <sign>            ::= "+" | "-" <signedNumber>    ::= <number> | <sign><number> <suffix>          ::= <binarySI> | <decimalExponent> | <decimalSI> <binarySI>        ::= Ki | Mi | Gi | Ti | Pi | Ei

                        	(International System of units; See: http://physics.nist.gov/cuu/Units/binary.html)

                        <decimalSI>       ::= m | "" | k | M | G | T | P | E

                        	(Note that 1024 = 1Ki but 1000 = 1k; I didn't choose the capitalization.)

                        <decimalExponent> ::= "e" <signedNumber> | "E" <signedNumber> ```

                        No matter which of the three exponent forms is used, no quantity may represent a number greater than 2^63-1 in magnitude, nor may it have more than 3 decimal places. Numbers larger or more precise will be capped or rounded up. (E.g.: 0.1m will rounded up to 1m.) This may be extended in the future if we require larger or smaller quantities.

                        When a Quantity is parsed from a string, it will remember the type of suffix it had, and will use the same type again when it is serialized.

                        Before serializing, Quantity will be put in "canonical form". This means that Exponent/suffix will be adjusted up or down (with a corresponding increase or decrease in Mantissa) such that:

                        - No precision is lost - No fractional digits will be emitted - The exponent (or suffix) is as large as possible.

                        The sign will be omitted unless the number is negative.

                        Examples:

                        - 1.5 will be serialized as "1500m" - 1.5Gi will be serialized as "1536Mi"

                        Note that the quantity will NEVER be internally represented by a floating point number. That is the whole point of this exercise.

                        Non-canonical values will still parse as long as they are well formed, but will be re-emitted in their canonical form. (So always use canonical form, or don't diff.)

                        This format is intended to make it difficult to use these numbers without writing some sort of special handling code in the hopes that that will cause implementors to also use a fixed point implementation.
                      x-kubernetes-int-or-string: true
                    description: "Requests describes the minimum amount of compute resources required. If Requests is omitted for a container, it defaults to Limits if that is explicitly specified, otherwise to an implementation-defined value. Requests cannot exceed Limits. More info: https://kubernetes.io/docs/concepts/configuration/manage-resources-containers/"
                    type: object
                type: object
              storage:
                default:
                  size: 10Gi
                description: Each broker's volume, which outlives the Cluster.
                properties:
                  size:
                    default: 10Gi
                    maxLength: 32
                    nullable: true
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: write a size in bytes, or in Ki, Mi, Gi, Ti, k, M, G or T, such as 512Mi
                      rule: "type(self) == int ? self > 0 : self.matches('^([1-9][0-9]{0,17}|[0-9]{1,6}([.][0-9]{1,3})?(k|M|G|T|Ki|Mi|Gi|Ti))$')"
                  storageClassName:
                    description: Without it, the default storage class.
                    nullable: true
                    type: string
                type: object
                x-kubernetes-validations:
                - message: "storage cannot change: make a new resource"
                  rule: self == oldSelf
            type: object
          status:
            nullable: true
            properties:
              conditions:
                description: "Exactly one is true: Ready, Reconciling (it will get there by itself) or Stalled (it needs you)."
                items:
                  description: >-
                    Condition contains details for one aspect of the current state of this API
                    Resource.
                  properties:
                    lastTransitionTime:
                      description: >-
                        lastTransitionTime is the last time the condition transitioned from one status
                        to another. This should be when the underlying condition changed.  If that is not
                        known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: >-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      type: string
                    observedGeneration:
                      description: >-
                        observedGeneration represents the .metadata.generation that the condition was
                        set based upon. For instance, if .metadata.generation is currently 12, but the
                        .status.conditions[x].observedGeneration is 9, the condition is out of date with
                        respect to the current state of the instance.
                      format: int64
                      type: integer
                    reason:
                      description: >-
                        reason contains a programmatic identifier indicating the reason for the
                        condition's last transition. Producers of specific condition types may define expected
                        values and meanings for this field, and whether the values are considered a
                        guaranteed API. The value should be a CamelCase string. This field may not be empty.
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              image:
                description: The image that the brokers are set to run.
                nullable: true
                type: string
              observedGeneration:
                description: The `metadata.generation` that this status describes.
                format: int64
                nullable: true
                type: integer
              readyReplicas:
                default: 0
                format: int32
                type: integer
              replicas:
                default: 0
                format: int32
                type: integer
              selector:
                description: The label selector of the brokers' pods.
                nullable: true
                type: string
            type: object
        required:
        - spec
        title: Cluster
        type: object
        x-kubernetes-validations:
        - message: "a Cluster's name must suit its Services and pods: a letter first, no dots, at most 52 characters"
          rule: self.metadata.name.matches('^[a-z][-a-z0-9]{0,51}$')
    served: true
    storage: true
    subresources:
      scale:
        labelSelectorPath: .status.selector
        specReplicasPath: .spec.replicas
        statusReplicasPath: .status.replicas
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: exchanges.leveret.dev
spec:
  group: leveret.dev
  names:
    categories:
    - leveret
    kind: Exchange
    plural: exchanges
    shortNames:
    - lvx
    singular: exchange
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.clusterRef.name
      name: Cluster
      type: string
    - jsonPath: .spec.type
      name: Type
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
    name: v1
    schema:
      openAPIV3Schema:
        description: An exchange on a Cluster.
        properties:
          spec:
            properties:
              alternateExchange:
                description: The exchange that takes the messages that match no binding.
                maxLength: 255
                minLength: 1
                nullable: true
                type: string
              arguments:
                description: Any other `x-` argument.
                type: object
                x-kubernetes-preserve-unknown-fields: true
              clusterRef:
                description: The Cluster, in this namespace.
                properties:
                  name:
                    maxLength: 63
                    minLength: 1
                    type: string
                required:
                - name
                type: object
                x-kubernetes-validations:
                - message: "clusterRef cannot change: make a new resource"
                  rule: self == oldSelf
              deletionPolicy:
                default: DeleteIfUnused
                description: What deleting this resource does. An exchange is in use while it has a binding.
                enum:
                - DeleteIfUnused
                - Retain
                - Delete
                type: string
              durable:
                default: true
                description: Whether the exchange outlives a restart of the broker.
                type: boolean
                x-kubernetes-validations:
                - message: "durable cannot change: make a new resource"
                  rule: self == oldSelf
              internal:
                default: false
                description: Whether only other exchanges may publish to it.
                type: boolean
              name:
                description: The name on the broker. Without it, `metadata.name`.
                maxLength: 255
                minLength: 1
                nullable: true
                type: string
                x-kubernetes-validations:
                - message: names that start with amq. belong to the broker
                  rule: "!self.startsWith('amq.')"
              type:
                default: direct
                enum:
                - direct
                - fanout
                - topic
                - headers
                type: string
                x-kubernetes-validations:
                - message: "type cannot change: make a new resource"
                  rule: self == oldSelf
              vhost:
                default: /
                description: The virtual host, which must exist on the broker.
                maxLength: 255
                minLength: 1
                type: string
                x-kubernetes-validations:
                - message: "vhost cannot change: make a new resource"
                  rule: self == oldSelf
            required:
            - clusterRef
            type: object
            x-kubernetes-validations:
            - message: "name cannot change: make a new resource"
              rule: "has(self.name) ? has(oldSelf.name) && self.name == oldSelf.name : !has(oldSelf.name)"
          status:
            nullable: true
            properties:
              conditions:
                description: "Exactly one is true: Ready, Reconciling (it will get there by itself) or Stalled (it needs you)."
                items:
                  description: >-
                    Condition contains details for one aspect of the current state of this API
                    Resource.
                  properties:
                    lastTransitionTime:
                      description: >-
                        lastTransitionTime is the last time the condition transitioned from one status
                        to another. This should be when the underlying condition changed.  If that is not
                        known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: >-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      type: string
                    observedGeneration:
                      description: >-
                        observedGeneration represents the .metadata.generation that the condition was
                        set based upon. For instance, if .metadata.generation is currently 12, but the
                        .status.conditions[x].observedGeneration is 9, the condition is out of date with
                        respect to the current state of the instance.
                      format: int64
                      type: integer
                    reason:
                      description: >-
                        reason contains a programmatic identifier indicating the reason for the
                        condition's last transition. Producers of specific condition types may define expected
                        values and meanings for this field, and whether the values are considered a
                        guaranteed API. The value should be a CamelCase string. This field may not be empty.
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              differences:
                description: Where this resource overrules the latest declare by a client.
                items:
                  type: string
                type: array
              observedGeneration:
                description: The `metadata.generation` that this status describes.
                format: int64
                nullable: true
                type: integer
            type: object
        required:
        - spec
        title: Exchange
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: queues.leveret.dev
spec:
  group: leveret.dev
  names:
    categories:
    - leveret
    kind: Queue
    plural: queues
    shortNames:
    - lvq
    singular: queue
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.clusterRef.name
      name: Cluster
      type: string
    - jsonPath: .spec.type
      name: Type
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
    name: v1
    schema:
      openAPIV3Schema:
        description: A queue on a Cluster.
        properties:
          spec:
            properties:
              arguments:
                description: Any other `x-` argument.
                type: object
                x-kubernetes-preserve-unknown-fields: true
              clusterRef:
                description: The Cluster, in this namespace.
                properties:
                  name:
                    maxLength: 63
                    minLength: 1
                    type: string
                required:
                - name
                type: object
                x-kubernetes-validations:
                - message: "clusterRef cannot change: make a new resource"
                  rule: self == oldSelf
              deadLetter:
                description: Where rejected, expired and dropped messages go.
                nullable: true
                properties:
                  exchange:
                    description: The exchange's name on the broker. The empty name is the default exchange.
                    maxLength: 255
                    type: string
                  routingKey:
                    description: Without it, a message keeps its routing key.
                    maxLength: 255
                    nullable: true
                    type: string
                required:
                - exchange
                type: object
                x-kubernetes-validations:
                - message: >-
                    with the default exchange, routingKey must name the queue that takes the dead
                    letters
                  rule: size(self.exchange) > 0 || has(self.routingKey)
              deletionPolicy:
                default: DeleteIfUnused
                description: >-
                  What deleting this resource does. A queue is in use while it has a message or a
                  consumer.
                enum:
                - DeleteIfUnused
                - Retain
                - Delete
                type: string
              durable:
                default: true
                description: Whether the queue outlives a restart of the broker.
                type: boolean
                x-kubernetes-validations:
                - message: "durable cannot change: make a new resource"
                  rule: self == oldSelf
              maxLength:
                description: The most messages that may wait.
                format: int64
                minimum: 0.0
                nullable: true
                type: integer
              maxLengthBytes:
                description: The most bytes of bodies that may wait, such as `512Mi`.
                maxLength: 32
                nullable: true
                x-kubernetes-int-or-string: true
                x-kubernetes-validations:
                - message: write a size in bytes, or in Ki, Mi, Gi, Ti, k, M, G or T, such as 512Mi
                  rule: "type(self) == int ? self > 0 : self.matches('^([1-9][0-9]{0,17}|[0-9]{1,6}([.][0-9]{1,3})?(k|M|G|T|Ki|Mi|Gi|Ti))$')"
              messageTTL:
                description: How long a message may wait, such as `24h`.
                maxLength: 32
                nullable: true
                type: string
                x-kubernetes-validations:
                - message: write a duration in ms, s, m or h, such as 30s, 1h30m, or 168h for a week
                  rule: self.matches('^([0-9]{1,9}([.][0-9]{1,3})?(ms|s|m|h))+$')
              name:
                description: The name on the broker. Without it, `metadata.name`.
                maxLength: 255
                minLength: 1
                nullable: true
                type: string
                x-kubernetes-validations:
                - message: names that start with amq. belong to the broker
                  rule: "!self.startsWith('amq.')"
              overflow:
                description: >-
                  What a full queue does. Where this resource sets a limit, the default is
                  `reject-publish`.
                enum:
                - drop-head
                - reject-publish
                - reject-publish-dlx
                - null
                nullable: true
                type: string
              type:
                default: quorum
                enum:
                - classic
                - quorum
                type: string
                x-kubernetes-validations:
                - message: "type cannot change: make a new resource"
                  rule: self == oldSelf
              vhost:
                default: /
                description: The virtual host, which must exist on the broker.
                maxLength: 255
                minLength: 1
                type: string
                x-kubernetes-validations:
                - message: "vhost cannot change: make a new resource"
                  rule: self == oldSelf
            required:
            - clusterRef
            type: object
            x-kubernetes-validations:
            - message: "name cannot change: make a new resource"
              rule: "has(self.name) ? has(oldSelf.name) && self.name == oldSelf.name : !has(oldSelf.name)"
            - message: only a queue of type classic can be transient
              rule: self.durable || self.type == 'classic'
          status:
            nullable: true
            properties:
              conditions:
                description: "Exactly one is true: Ready, Reconciling (it will get there by itself) or Stalled (it needs you)."
                items:
                  description: >-
                    Condition contains details for one aspect of the current state of this API
                    Resource.
                  properties:
                    lastTransitionTime:
                      description: >-
                        lastTransitionTime is the last time the condition transitioned from one status
                        to another. This should be when the underlying condition changed.  If that is not
                        known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: >-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      type: string
                    observedGeneration:
                      description: >-
                        observedGeneration represents the .metadata.generation that the condition was
                        set based upon. For instance, if .metadata.generation is currently 12, but the
                        .status.conditions[x].observedGeneration is 9, the condition is out of date with
                        respect to the current state of the instance.
                      format: int64
                      type: integer
                    reason:
                      description: >-
                        reason contains a programmatic identifier indicating the reason for the
                        condition's last transition. Producers of specific condition types may define expected
                        values and meanings for this field, and whether the values are considered a
                        guaranteed API. The value should be a CamelCase string. This field may not be empty.
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              differences:
                description: Where this resource overrules the latest declare by a client.
                items:
                  type: string
                type: array
              observedGeneration:
                description: The `metadata.generation` that this status describes.
                format: int64
                nullable: true
                type: integer
            type: object
        required:
        - spec
        title: Queue
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: bindings.leveret.dev
spec:
  group: leveret.dev
  names:
    categories:
    - leveret
    kind: Binding
    plural: bindings
    shortNames:
    - lvb
    singular: binding
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.clusterRef.name
      name: Cluster
      type: string
    - jsonPath: .spec.source
      name: Source
      type: string
    - jsonPath: .spec.destination
      name: Destination
      type: string
    - jsonPath: .spec.routingKey
      name: Key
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
    name: v1
    schema:
      openAPIV3Schema:
        description: A route from an exchange to a queue or another exchange.
        properties:
          spec:
            properties:
              arguments:
                description: "For a headers exchange: `x-match`, and the headers to match."
                type: object
                x-kubernetes-preserve-unknown-fields: true
              clusterRef:
                description: The Cluster, in this namespace.
                properties:
                  name:
                    maxLength: 63
                    minLength: 1
                    type: string
                required:
                - name
                type: object
                x-kubernetes-validations:
                - message: "clusterRef cannot change: make a new resource"
                  rule: self == oldSelf
              destination:
                description: The queue's or exchange's name on the broker.
                maxLength: 255
                minLength: 1
                type: string
              destinationType:
                default: queue
                enum:
                - queue
                - exchange
                type: string
              routingKey:
                default: ""
                maxLength: 255
                type: string
              source:
                description: The exchange's name on the broker.
                maxLength: 255
                minLength: 1
                type: string
              vhost:
                default: /
                description: The virtual host, which must exist on the broker.
                maxLength: 255
                minLength: 1
                type: string
                x-kubernetes-validations:
                - message: "vhost cannot change: make a new resource"
                  rule: self == oldSelf
            required:
            - clusterRef
            - destination
            - source
            type: object
          status:
            nullable: true
            properties:
              conditions:
                description: "Exactly one is true: Ready, Reconciling (it will get there by itself) or Stalled (it needs you)."
                items:
                  description: >-
                    Condition contains details for one aspect of the current state of this API
                    Resource.
                  properties:
                    lastTransitionTime:
                      description: >-
                        lastTransitionTime is the last time the condition transitioned from one status
                        to another. This should be when the underlying condition changed.  If that is not
                        known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: >-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      type: string
                    observedGeneration:
                      description: >-
                        observedGeneration represents the .metadata.generation that the condition was
                        set based upon. For instance, if .metadata.generation is currently 12, but the
                        .status.conditions[x].observedGeneration is 9, the condition is out of date with
                        respect to the current state of the instance.
                      format: int64
                      type: integer
                    reason:
                      description: >-
                        reason contains a programmatic identifier indicating the reason for the
                        condition's last transition. Producers of specific condition types may define expected
                        values and meanings for this field, and whether the values are considered a
                        guaranteed API. The value should be a CamelCase string. This field may not be empty.
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              observedGeneration:
                description: The `metadata.generation` that this status describes.
                format: int64
                nullable: true
                type: integer
              routes:
                description: "The routes that this resource may have on the broker: more than one during an edit."
                items:
                  properties:
                    arguments:
                      description: "For a headers exchange: `x-match`, and the headers to match."
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    destination:
                      description: The queue's or exchange's name on the broker.
                      maxLength: 255
                      minLength: 1
                      type: string
                    destinationType:
                      default: queue
                      enum:
                      - queue
                      - exchange
                      type: string
                    routingKey:
                      default: ""
                      maxLength: 255
                      type: string
                    source:
                      description: The exchange's name on the broker.
                      maxLength: 255
                      minLength: 1
                      type: string
                  required:
                  - destination
                  - source
                  type: object
                type: array
            type: object
        required:
        - spec
        title: Binding
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: autoscalers.leveret.dev
spec:
  group: leveret.dev
  names:
    categories:
    - leveret
    kind: Autoscaler
    plural: autoscalers
    shortNames:
    - lva
    singular: autoscaler
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.clusterRef.name
      name: Cluster
      type: string
    - jsonPath: .spec.targetRef.name
      name: Target
      type: string
    - jsonPath: .spec.minReplicas
      name: Min
      type: integer
    - jsonPath: .spec.maxReplicas
      name: Max
      type: integer
    - jsonPath: .status.replicas
      name: Replicas
      type: integer
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1
    schema:
      openAPIV3Schema:
        description: Scales workers with the messages in their queues.
        properties:
          spec:
            properties:
              clusterRef:
                description: The Cluster, in this namespace.
                properties:
                  name:
                    maxLength: 63
                    minLength: 1
                    type: string
                required:
                - name
                type: object
                x-kubernetes-validations:
                - message: "clusterRef cannot change: make a new resource"
                  rule: self == oldSelf
              maxReplicas:
                format: int32
                maximum: 100000.0
                minimum: 1.0
                type: integer
              minReplicas:
                default: 0
                format: int32
                maximum: 100000.0
                minimum: 0.0
                type: integer
              queues:
                description: The queues that the workers consume. Their needs add up.
                items:
                  properties:
                    messagesPerReplica:
                      description: How many messages, ready or unacked, call for one worker.
                      format: int32
                      maximum: 1000000000.0
                      minimum: 1.0
                      type: integer
                    name:
                      description: The name on the broker. The queue needs no Queue resource.
                      maxLength: 255
                      minLength: 1
                      type: string
                  required:
                  - messagesPerReplica
                  - name
                  type: object
                maxItems: 64
                minItems: 1
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              scaleDownDelay:
                default: 60s
                description: How long fewer workers must have been enough before any is stopped.
                maxLength: 32
                type: string
                x-kubernetes-validations:
                - message: write a duration in ms, s, m or h, such as 30s, 1h30m, or 168h for a week
                  rule: self.matches('^([0-9]{1,9}([.][0-9]{1,3})?(ms|s|m|h))+$')
              targetRef:
                description: The workers, in this namespace.
                properties:
                  apiVersion:
                    default: apps/v1
                    enum:
                    - apps/v1
                    type: string
                  kind:
                    enum:
                    - Deployment
                    - StatefulSet
                    type: string
                  name:
                    maxLength: 253
                    minLength: 1
                    type: string
                required:
                - kind
                - name
                type: object
              vhost:
                default: /
                description: The virtual host, which must exist on the broker.
                maxLength: 255
                minLength: 1
                type: string
                x-kubernetes-validations:
                - message: "vhost cannot change: make a new resource"
                  rule: self == oldSelf
            required:
            - clusterRef
            - maxReplicas
            - queues
            - targetRef
            type: object
            x-kubernetes-validations:
            - message: minReplicas must not exceed maxReplicas
              rule: self.minReplicas <= self.maxReplicas
          status:
            nullable: true
            properties:
              conditions:
                description: "Exactly one is true: Ready, Reconciling (it will get there by itself) or Stalled (it needs you)."
                items:
                  description: >-
                    Condition contains details for one aspect of the current state of this API
                    Resource.
                  properties:
                    lastTransitionTime:
                      description: >-
                        lastTransitionTime is the last time the condition transitioned from one status
                        to another. This should be when the underlying condition changed.  If that is not
                        known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: >-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      type: string
                    observedGeneration:
                      description: >-
                        observedGeneration represents the .metadata.generation that the condition was
                        set based upon. For instance, if .metadata.generation is currently 12, but the
                        .status.conditions[x].observedGeneration is 9, the condition is out of date with
                        respect to the current state of the instance.
                      format: int64
                      type: integer
                    reason:
                      description: >-
                        reason contains a programmatic identifier indicating the reason for the
                        condition's last transition. Producers of specific condition types may define expected
                        values and meanings for this field, and whether the values are considered a
                        guaranteed API. The value should be a CamelCase string. This field may not be empty.
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              lastDecision:
                description: The latest change of the count, and why it was made.
                nullable: true
                type: string
              observedGeneration:
                description: The `metadata.generation` that this status describes.
                format: int64
                nullable: true
                type: integer
              replicas:
                description: The count that the target is set to.
                format: int32
                nullable: true
                type: integer
            type: object
        required:
        - spec
        title: Autoscaler
        type: object
    served: true
    storage: true
    subresources:
      status: {}
