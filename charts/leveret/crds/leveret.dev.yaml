# Generated from the types in crds/ by `make crds`.
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false,ServerSideApply=true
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
    - jsonPath: .status.readyReplicas
      name: Up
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
              access:
                description: Lets resources of other namespaces use some vhosts. Without it, none may.
                items:
                  properties:
                    namespaceSelector:
                      description: The namespaces, by their labels. The empty selector matches all.
                      properties:
                        matchExpressions:
                          description: >-
                            matchExpressions is a list of label selector requirements. The requirements are
                            ANDed.
                          items:
                            description: >-
                              A label selector requirement is a selector that contains values, a key, and an
                              operator that relates the key and values.
                            properties:
                              key:
                                description: key is the label key that the selector applies to.
                                type: string
                              operator:
                                description: >-
                                  operator represents a key's relationship to a set of values. Valid operators
                                  are In, NotIn, Exists and DoesNotExist.
                                type: string
                              values:
                                description: >-
                                  values is an array of string values. If the operator is In or NotIn, the values
                                  array must be non-empty. If the operator is Exists or DoesNotExist, the values
                                  array must be empty. This array is replaced during a strategic merge patch.
                                items:
                                  type: string
                                type: array
                            required:
                            - key
                            - operator
                            type: object
                          type: array
                        matchLabels:
                          additionalProperties:
                            type: string
                          description: >-
                            matchLabels is a map of {key,value} pairs. A single {key,value} in the
                            matchLabels map is equivalent to an element of matchExpressions, whose key field is
                            "key", the operator is "In", and the values array contains only "value". The
                            requirements are ANDed.
                          type: object
                      type: object
                    vhosts:
                      description: The vhosts that their resources may name.
                      items:
                        type: string
                      maxItems: 256
                      minItems: 1
                      type: array
                  required:
                  - namespaceSelector
                  - vhosts
                  type: object
                maxItems: 256
                type: array
              affinity:
                description: As in a pod. Without `podAntiAffinity`, brokers prefer nodes of their own.
                nullable: true
                properties:
                  nodeAffinity:
                    description: Describes node affinity scheduling rules for the pod.
                    properties:
                      preferredDuringSchedulingIgnoredDuringExecution:
                        description: >-
                          The scheduler will prefer to schedule pods to nodes that satisfy the affinity
                          expressions specified by this field, but it may choose a node that violates one or
                          more of the expressions. The node that is most preferred is the one with the
                          greatest sum of weights, i.e. for each node that meets all of the scheduling
                          requirements (resource request, requiredDuringScheduling affinity expressions, etc.),
                          compute a sum by iterating through the elements of this field and adding "weight"
                          to the sum if the node matches the corresponding matchExpressions; the node(s)
                          with the highest sum are the most preferred.
                        items:
                          description: >-
                            An empty preferred scheduling term matches all objects with implicit weight 0
                            (i.e. it's a no-op). A null preferred scheduling term matches no objects (i.e. is
                            also a no-op).
                          properties:
                            preference:
                              description: A node selector term, associated with the corresponding weight.
                              properties:
                                matchExpressions:
                                  description: A list of node selector requirements by node's labels.
                                  items:
                                    description: >-
                                      A node selector requirement is a selector that contains values, a key, and an
                                      operator that relates the key and values.
                                    properties:
                                      key:
                                        description: The label key that the selector applies to.
                                        type: string
                                      operator:
                                        description: >-
                                          Represents a key's relationship to a set of values. Valid operators are In,
                                          NotIn, Exists, DoesNotExist. Gt, and Lt.
                                        type: string
                                      values:
                                        description: >-
                                          An array of string values. If the operator is In or NotIn, the values array
                                          must be non-empty. If the operator is Exists or DoesNotExist, the values array must
                                          be empty. If the operator is Gt or Lt, the values array must have a single
                                          element, which will be interpreted as an integer. This array is replaced during a
                                          strategic merge patch.
                                        items:
                                          type: string
                                        type: array
                                    required:
                                    - key
                                    - operator
                                    type: object
                                  type: array
                                matchFields:
                                  description: A list of node selector requirements by node's fields.
                                  items:
                                    description: >-
                                      A node selector requirement is a selector that contains values, a key, and an
                                      operator that relates the key and values.
                                    properties:
                                      key:
                                        description: The label key that the selector applies to.
                                        type: string
                                      operator:
                                        description: >-
                                          Represents a key's relationship to a set of values. Valid operators are In,
                                          NotIn, Exists, DoesNotExist. Gt, and Lt.
                                        type: string
                                      values:
                                        description: >-
                                          An array of string values. If the operator is In or NotIn, the values array
                                          must be non-empty. If the operator is Exists or DoesNotExist, the values array must
                                          be empty. If the operator is Gt or Lt, the values array must have a single
                                          element, which will be interpreted as an integer. This array is replaced during a
                                          strategic merge patch.
                                        items:
                                          type: string
                                        type: array
                                    required:
                                    - key
                                    - operator
                                    type: object
                                  type: array
                              type: object
                            weight:
                              description: >-
                                Weight associated with matching the corresponding nodeSelectorTerm, in the
                                range 1-100.
                              format: int32
                              type: integer
                          required:
                          - preference
                          - weight
                          type: object
                        type: array
                      requiredDuringSchedulingIgnoredDuringExecution:
                        description: >-
                          If the affinity requirements specified by this field are not met at scheduling
                          time, the pod will not be scheduled onto the node. If the affinity requirements
                          specified by this field cease to be met at some point during pod execution (e.g.
                          due to an update), the system may or may not try to eventually evict the pod from
                          its node.
                        properties:
                          nodeSelectorTerms:
                            description: Required. A list of node selector terms. The terms are ORed.
                            items:
                              description: >-
                                A null or empty node selector term matches no objects. The requirements of them
                                are ANDed. The TopologySelectorTerm type implements a subset of the
                                NodeSelectorTerm.
                              properties:
                                matchExpressions:
                                  description: A list of node selector requirements by node's labels.
                                  items:
                                    description: >-
                                      A node selector requirement is a selector that contains values, a key, and an
                                      operator that relates the key and values.
                                    properties:
                                      key:
                                        description: The label key that the selector applies to.
                                        type: string
                                      operator:
                                        description: >-
                                          Represents a key's relationship to a set of values. Valid operators are In,
                                          NotIn, Exists, DoesNotExist. Gt, and Lt.
                                        type: string
                                      values:
                                        description: >-
                                          An array of string values. If the operator is In or NotIn, the values array
                                          must be non-empty. If the operator is Exists or DoesNotExist, the values array must
                                          be empty. If the operator is Gt or Lt, the values array must have a single
                                          element, which will be interpreted as an integer. This array is replaced during a
                                          strategic merge patch.
                                        items:
                                          type: string
                                        type: array
                                    required:
                                    - key
                                    - operator
                                    type: object
                                  type: array
                                matchFields:
                                  description: A list of node selector requirements by node's fields.
                                  items:
                                    description: >-
                                      A node selector requirement is a selector that contains values, a key, and an
                                      operator that relates the key and values.
                                    properties:
                                      key:
                                        description: The label key that the selector applies to.
                                        type: string
                                      operator:
                                        description: >-
                                          Represents a key's relationship to a set of values. Valid operators are In,
                                          NotIn, Exists, DoesNotExist. Gt, and Lt.
                                        type: string
                                      values:
                                        description: >-
                                          An array of string values. If the operator is In or NotIn, the values array
                                          must be non-empty. If the operator is Exists or DoesNotExist, the values array must
                                          be empty. If the operator is Gt or Lt, the values array must have a single
                                          element, which will be interpreted as an integer. This array is replaced during a
                                          strategic merge patch.
                                        items:
                                          type: string
                                        type: array
                                    required:
                                    - key
                                    - operator
                                    type: object
                                  type: array
                              type: object
                            type: array
                        required:
                        - nodeSelectorTerms
                        type: object
                    type: object
                  podAffinity:
                    description: >-
                      Describes pod affinity scheduling rules (e.g. co-locate this pod in the same
                      node, zone, etc. as some other pod(s)).
                    properties:
                      preferredDuringSchedulingIgnoredDuringExecution:
                        description: >-
                          The scheduler will prefer to schedule pods to nodes that satisfy the affinity
                          expressions specified by this field, but it may choose a node that violates one or
                          more of the expressions. The node that is most preferred is the one with the
                          greatest sum of weights, i.e. for each node that meets all of the scheduling
                          requirements (resource request, requiredDuringScheduling affinity expressions, etc.),
                          compute a sum by iterating through the elements of this field and adding "weight"
                          to the sum if the node has pods which matches the corresponding podAffinityTerm;
                          the node(s) with the highest sum are the most preferred.
                        items:
                          description: >-
                            The weights of all of the matched WeightedPodAffinityTerm fields are added
                            per-node to find the most preferred node(s)
                          properties:
                            podAffinityTerm:
                              description: Required. A pod affinity term, associated with the corresponding weight.
                              properties:
                                labelSelector:
                                  description: >-
                                    A label query over a set of resources, in this case pods. If it's null, this
                                    PodAffinityTerm matches with no Pods.
                                  properties:
                                    matchExpressions:
                                      description: >-
                                        matchExpressions is a list of label selector requirements. The requirements are
                                        ANDed.
                                      items:
                                        description: >-
                                          A label selector requirement is a selector that contains values, a key, and an
                                          operator that relates the key and values.
                                        properties:
                                          key:
                                            description: key is the label key that the selector applies to.
                                            type: string
                                          operator:
                                            description: >-
                                              operator represents a key's relationship to a set of values. Valid operators
                                              are In, NotIn, Exists and DoesNotExist.
                                            type: string
                                          values:
                                            description: >-
                                              values is an array of string values. If the operator is In or NotIn, the values
                                              array must be non-empty. If the operator is Exists or DoesNotExist, the values
                                              array must be empty. This array is replaced during a strategic merge patch.
                                            items:
                                              type: string
                                            type: array
                                        required:
                                        - key
                                        - operator
                                        type: object
                                      type: array
                                    matchLabels:
                                      additionalProperties:
                                        type: string
                                      description: >-
                                        matchLabels is a map of {key,value} pairs. A single {key,value} in the
                                        matchLabels map is equivalent to an element of matchExpressions, whose key field is
                                        "key", the operator is "In", and the values array contains only "value". The
                                        requirements are ANDed.
                                      type: object
                                  type: object
                                matchLabelKeys:
                                  description: >-
                                    MatchLabelKeys is a set of pod label keys to select which pods will be taken
                                    into consideration. The keys are used to lookup values from the incoming pod
                                    labels, those key-value labels are merged with `labelSelector` as `key in (value)` to
                                    select the group of existing pods which pods will be taken into consideration for
                                    the incoming pod's pod (anti) affinity. Keys that don't exist in the incoming pod
                                    labels will be ignored. The default value is empty. The same key is forbidden to
                                    exist in both matchLabelKeys and labelSelector. Also, matchLabelKeys cannot be
                                    set when labelSelector isn't set.
                                  items:
                                    type: string
                                  type: array
                                mismatchLabelKeys:
                                  description: >-
                                    MismatchLabelKeys is a set of pod label keys to select which pods will be taken
                                    into consideration. The keys are used to lookup values from the incoming pod
                                    labels, those key-value labels are merged with `labelSelector` as `key notin
                                    (value)` to select the group of existing pods which pods will be taken into
                                    consideration for the incoming pod's pod (anti) affinity. Keys that don't exist in the
                                    incoming pod labels will be ignored. The default value is empty. The same key is
                                    forbidden to exist in both mismatchLabelKeys and labelSelector. Also, mismatchLabelKeys
                                    cannot be set when labelSelector isn't set.
                                  items:
                                    type: string
                                  type: array
                                namespaceSelector:
                                  description: >-
                                    A label query over the set of namespaces that the term applies to. The term is
                                    applied to the union of the namespaces selected by this field and the ones listed
                                    in the namespaces field. null selector and null or empty namespaces list means
                                    "this pod's namespace". An empty selector ({}) matches all namespaces.
                                  properties:
                                    matchExpressions:
                                      description: >-
                                        matchExpressions is a list of label selector requirements. The requirements are
                                        ANDed.
                                      items:
                                        description: >-
                                          A label selector requirement is a selector that contains values, a key, and an
                                          operator that relates the key and values.
                                        properties:
                                          key:
                                            description: key is the label key that the selector applies to.
                                            type: string
                                          operator:
                                            description: >-
                                              operator represents a key's relationship to a set of values. Valid operators
                                              are In, NotIn, Exists and DoesNotExist.
                                            type: string
                                          values:
                                            description: >-
                                              values is an array of string values. If the operator is In or NotIn, the values
                                              array must be non-empty. If the operator is Exists or DoesNotExist, the values
                                              array must be empty. This array is replaced during a strategic merge patch.
                                            items:
                                              type: string
                                            type: array
                                        required:
                                        - key
                                        - operator
                                        type: object
                                      type: array
                                    matchLabels:
                                      additionalProperties:
                                        type: string
                                      description: >-
                                        matchLabels is a map of {key,value} pairs. A single {key,value} in the
                                        matchLabels map is equivalent to an element of matchExpressions, whose key field is
                                        "key", the operator is "In", and the values array contains only "value". The
                                        requirements are ANDed.
                                      type: object
                                  type: object
                                namespaces:
                                  description: >-
                                    namespaces specifies a static list of namespace names that the term applies to.
                                    The term is applied to the union of the namespaces listed in this field and the
                                    ones selected by namespaceSelector. null or empty namespaces list and null
                                    namespaceSelector means "this pod's namespace".
                                  items:
                                    type: string
                                  type: array
                                topologyKey:
                                  description: >-
                                    This pod should be co-located (affinity) or not co-located (anti-affinity) with
                                    the pods matching the labelSelector in the specified namespaces, where
                                    co-located is defined as running on a node whose value of the label with key topologyKey
                                    matches that of any node on which any of the selected pods is running. Empty
                                    topologyKey is not allowed.
                                  type: string
                              required:
                              - topologyKey
                              type: object
                            weight:
                              description: >-
                                weight associated with matching the corresponding podAffinityTerm, in the range
                                1-100.
                              format: int32
                              type: integer
                          required:
                          - podAffinityTerm
                          - weight
                          type: object
                        type: array
                      requiredDuringSchedulingIgnoredDuringExecution:
                        description: >-
                          If the affinity requirements specified by this field are not met at scheduling
                          time, the pod will not be scheduled onto the node. If the affinity requirements
                          specified by this field cease to be met at some point during pod execution (e.g.
                          due to a pod label update), the system may or may not try to eventually evict the
                          pod from its node. When there are multiple elements, the lists of nodes
                          corresponding to each podAffinityTerm are intersected, i.e. all terms must be satisfied.
                        items:
                          description: >-
                            Defines a set of pods (namely those matching the labelSelector relative to the
                            given namespace(s)) that this pod should be co-located (affinity) or not
                            co-located (anti-affinity) with, where co-located is defined as running on a node whose
                            value of the label with key <topologyKey> matches that of any node on which a pod
                            of the set of pods is running
                          properties:
                            labelSelector:
                              description: >-
                                A label query over a set of resources, in this case pods. If it's null, this
                                PodAffinityTerm matches with no Pods.
                              properties:
                                matchExpressions:
                                  description: >-
                                    matchExpressions is a list of label selector requirements. The requirements are
                                    ANDed.
                                  items:
                                    description: >-
                                      A label selector requirement is a selector that contains values, a key, and an
                                      operator that relates the key and values.
                                    properties:
                                      key:
                                        description: key is the label key that the selector applies to.
                                        type: string
                                      operator:
                                        description: >-
                                          operator represents a key's relationship to a set of values. Valid operators
                                          are In, NotIn, Exists and DoesNotExist.
                                        type: string
                                      values:
                                        description: >-
                                          values is an array of string values. If the operator is In or NotIn, the values
                                          array must be non-empty. If the operator is Exists or DoesNotExist, the values
                                          array must be empty. This array is replaced during a strategic merge patch.
                                        items:
                                          type: string
                                        type: array
                                    required:
                                    - key
                                    - operator
                                    type: object
                                  type: array
                                matchLabels:
                                  additionalProperties:
                                    type: string
                                  description: >-
                                    matchLabels is a map of {key,value} pairs. A single {key,value} in the
                                    matchLabels map is equivalent to an element of matchExpressions, whose key field is
                                    "key", the operator is "In", and the values array contains only "value". The
                                    requirements are ANDed.
                                  type: object
                              type: object
                            matchLabelKeys:
                              description: >-
                                MatchLabelKeys is a set of pod label keys to select which pods will be taken
                                into consideration. The keys are used to lookup values from the incoming pod
                                labels, those key-value labels are merged with `labelSelector` as `key in (value)` to
                                select the group of existing pods which pods will be taken into consideration for
                                the incoming pod's pod (anti) affinity. Keys that don't exist in the incoming pod
                                labels will be ignored. The default value is empty. The same key is forbidden to
                                exist in both matchLabelKeys and labelSelector. Also, matchLabelKeys cannot be
                                set when labelSelector isn't set.
                              items:
                                type: string
                              type: array
                            mismatchLabelKeys:
                              description: >-
                                MismatchLabelKeys is a set of pod label keys to select which pods will be taken
                                into consideration. The keys are used to lookup values from the incoming pod
                                labels, those key-value labels are merged with `labelSelector` as `key notin
                                (value)` to select the group of existing pods which pods will be taken into
                                consideration for the incoming pod's pod (anti) affinity. Keys that don't exist in the
                                incoming pod labels will be ignored. The default value is empty. The same key is
                                forbidden to exist in both mismatchLabelKeys and labelSelector. Also, mismatchLabelKeys
                                cannot be set when labelSelector isn't set.
                              items:
                                type: string
                              type: array
                            namespaceSelector:
                              description: >-
                                A label query over the set of namespaces that the term applies to. The term is
                                applied to the union of the namespaces selected by this field and the ones listed
                                in the namespaces field. null selector and null or empty namespaces list means
                                "this pod's namespace". An empty selector ({}) matches all namespaces.
                              properties:
                                matchExpressions:
                                  description: >-
                                    matchExpressions is a list of label selector requirements. The requirements are
                                    ANDed.
                                  items:
                                    description: >-
                                      A label selector requirement is a selector that contains values, a key, and an
                                      operator that relates the key and values.
                                    properties:
                                      key:
                                        description: key is the label key that the selector applies to.
                                        type: string
                                      operator:
                                        description: >-
                                          operator represents a key's relationship to a set of values. Valid operators
                                          are In, NotIn, Exists and DoesNotExist.
                                        type: string
                                      values:
                                        description: >-
                                          values is an array of string values. If the operator is In or NotIn, the values
                                          array must be non-empty. If the operator is Exists or DoesNotExist, the values
                                          array must be empty. This array is replaced during a strategic merge patch.
                                        items:
                                          type: string
                                        type: array
                                    required:
                                    - key
                                    - operator
                                    type: object
                                  type: array
                                matchLabels:
                                  additionalProperties:
                                    type: string
                                  description: >-
                                    matchLabels is a map of {key,value} pairs. A single {key,value} in the
                                    matchLabels map is equivalent to an element of matchExpressions, whose key field is
                                    "key", the operator is "In", and the values array contains only "value". The
                                    requirements are ANDed.
                                  type: object
                              type: object
                            namespaces:
                              description: >-
                                namespaces specifies a static list of namespace names that the term applies to.
                                The term is applied to the union of the namespaces listed in this field and the
                                ones selected by namespaceSelector. null or empty namespaces list and null
                                namespaceSelector means "this pod's namespace".
                              items:
                                type: string
                              type: array
                            topologyKey:
                              description: >-
                                This pod should be co-located (affinity) or not co-located (anti-affinity) with
                                the pods matching the labelSelector in the specified namespaces, where
                                co-located is defined as running on a node whose value of the label with key topologyKey
                                matches that of any node on which any of the selected pods is running. Empty
                                topologyKey is not allowed.
                              type: string
                          required:
                          - topologyKey
                          type: object
                        type: array
                    type: object
                  podAntiAffinity:
                    description: >-
                      Describes pod anti-affinity scheduling rules (e.g. avoid putting this pod in
                      the same node, zone, etc. as some other pod(s)).
                    properties:
                      preferredDuringSchedulingIgnoredDuringExecution:
                        description: >-
                          The scheduler will prefer to schedule pods to nodes that satisfy the
                          anti-affinity expressions specified by this field, but it may choose a node that violates
                          one or more of the expressions. The node that is most preferred is the one with
                          the greatest sum of weights, i.e. for each node that meets all of the scheduling
                          requirements (resource request, requiredDuringScheduling anti-affinity expressions,
                          etc.), compute a sum by iterating through the elements of this field and
                          subtracting "weight" from the sum if the node has pods which matches the corresponding
                          podAffinityTerm; the node(s) with the highest sum are the most preferred.
                        items:
                          description: >-
                            The weights of all of the matched WeightedPodAffinityTerm fields are added
                            per-node to find the most preferred node(s)
                          properties:
                            podAffinityTerm:
                              description: Required. A pod affinity term, associated with the corresponding weight.
                              properties:
                                labelSelector:
                                  description: >-
                                    A label query over a set of resources, in this case pods. If it's null, this
                                    PodAffinityTerm matches with no Pods.
                                  properties:
                                    matchExpressions:
                                      description: >-
                                        matchExpressions is a list of label selector requirements. The requirements are
                                        ANDed.
                                      items:
                                        description: >-
                                          A label selector requirement is a selector that contains values, a key, and an
                                          operator that relates the key and values.
                                        properties:
                                          key:
                                            description: key is the label key that the selector applies to.
                                            type: string
                                          operator:
                                            description: >-
                                              operator represents a key's relationship to a set of values. Valid operators
                                              are In, NotIn, Exists and DoesNotExist.
                                            type: string
                                          values:
                                            description: >-
                                              values is an array of string values. If the operator is In or NotIn, the values
                                              array must be non-empty. If the operator is Exists or DoesNotExist, the values
                                              array must be empty. This array is replaced during a strategic merge patch.
                                            items:
                                              type: string
                                            type: array
                                        required:
                                        - key
                                        - operator
                                        type: object
                                      type: array
                                    matchLabels:
                                      additionalProperties:
                                        type: string
                                      description: >-
                                        matchLabels is a map of {key,value} pairs. A single {key,value} in the
                                        matchLabels map is equivalent to an element of matchExpressions, whose key field is
                                        "key", the operator is "In", and the values array contains only "value". The
                                        requirements are ANDed.
                                      type: object
                                  type: object
                                matchLabelKeys:
                                  description: >-
                                    MatchLabelKeys is a set of pod label keys to select which pods will be taken
                                    into consideration. The keys are used to lookup values from the incoming pod
                                    labels, those key-value labels are merged with `labelSelector` as `key in (value)` to
                                    select the group of existing pods which pods will be taken into consideration for
                                    the incoming pod's pod (anti) affinity. Keys that don't exist in the incoming pod
                                    labels will be ignored. The default value is empty. The same key is forbidden to
                                    exist in both matchLabelKeys and labelSelector. Also, matchLabelKeys cannot be
                                    set when labelSelector isn't set.
                                  items:
                                    type: string
                                  type: array
                                mismatchLabelKeys:
                                  description: >-
                                    MismatchLabelKeys is a set of pod label keys to select which pods will be taken
                                    into consideration. The keys are used to lookup values from the incoming pod
                                    labels, those key-value labels are merged with `labelSelector` as `key notin
                                    (value)` to select the group of existing pods which pods will be taken into
                                    consideration for the incoming pod's pod (anti) affinity. Keys that don't exist in the
                                    incoming pod labels will be ignored. The default value is empty. The same key is
                                    forbidden to exist in both mismatchLabelKeys and labelSelector. Also, mismatchLabelKeys
                                    cannot be set when labelSelector isn't set.
                                  items:
                                    type: string
                                  type: array
                                namespaceSelector:
                                  description: >-
                                    A label query over the set of namespaces that the term applies to. The term is
                                    applied to the union of the namespaces selected by this field and the ones listed
                                    in the namespaces field. null selector and null or empty namespaces list means
                                    "this pod's namespace". An empty selector ({}) matches all namespaces.
                                  properties:
                                    matchExpressions:
                                      description: >-
                                        matchExpressions is a list of label selector requirements. The requirements are
                                        ANDed.
                                      items:
                                        description: >-
                                          A label selector requirement is a selector that contains values, a key, and an
                                          operator that relates the key and values.
                                        properties:
                                          key:
                                            description: key is the label key that the selector applies to.
                                            type: string
                                          operator:
                                            description: >-
                                              operator represents a key's relationship to a set of values. Valid operators
                                              are In, NotIn, Exists and DoesNotExist.
                                            type: string
                                          values:
                                            description: >-
                                              values is an array of string values. If the operator is In or NotIn, the values
                                              array must be non-empty. If the operator is Exists or DoesNotExist, the values
                                              array must be empty. This array is replaced during a strategic merge patch.
                                            items:
                                              type: string
                                            type: array
                                        required:
                                        - key
                                        - operator
                                        type: object
                                      type: array
                                    matchLabels:
                                      additionalProperties:
                                        type: string
                                      description: >-
                                        matchLabels is a map of {key,value} pairs. A single {key,value} in the
                                        matchLabels map is equivalent to an element of matchExpressions, whose key field is
                                        "key", the operator is "In", and the values array contains only "value". The
                                        requirements are ANDed.
                                      type: object
                                  type: object
                                namespaces:
                                  description: >-
                                    namespaces specifies a static list of namespace names that the term applies to.
                                    The term is applied to the union of the namespaces listed in this field and the
                                    ones selected by namespaceSelector. null or empty namespaces list and null
                                    namespaceSelector means "this pod's namespace".
                                  items:
                                    type: string
                                  type: array
                                topologyKey:
                                  description: >-
                                    This pod should be co-located (affinity) or not co-located (anti-affinity) with
                                    the pods matching the labelSelector in the specified namespaces, where
                                    co-located is defined as running on a node whose value of the label with key topologyKey
                                    matches that of any node on which any of the selected pods is running. Empty
                                    topologyKey is not allowed.
                                  type: string
                              required:
                              - topologyKey
                              type: object
                            weight:
                              description: >-
                                weight associated with matching the corresponding podAffinityTerm, in the range
                                1-100.
                              format: int32
                              type: integer
                          required:
                          - podAffinityTerm
                          - weight
                          type: object
                        type: array
                      requiredDuringSchedulingIgnoredDuringExecution:
                        description: >-
                          If the anti-affinity requirements specified by this field are not met at
                          scheduling time, the pod will not be scheduled onto the node. If the anti-affinity
                          requirements specified by this field cease to be met at some point during pod
                          execution (e.g. due to a pod label update), the system may or may not try to eventually
                          evict the pod from its node. When there are multiple elements, the lists of nodes
                          corresponding to each podAffinityTerm are intersected, i.e. all terms must be
                          satisfied.
                        items:
                          description: >-
                            Defines a set of pods (namely those matching the labelSelector relative to the
                            given namespace(s)) that this pod should be co-located (affinity) or not
                            co-located (anti-affinity) with, where co-located is defined as running on a node whose
                            value of the label with key <topologyKey> matches that of any node on which a pod
                            of the set of pods is running
                          properties:
                            labelSelector:
                              description: >-
                                A label query over a set of resources, in this case pods. If it's null, this
                                PodAffinityTerm matches with no Pods.
                              properties:
                                matchExpressions:
                                  description: >-
                                    matchExpressions is a list of label selector requirements. The requirements are
                                    ANDed.
                                  items:
                                    description: >-
                                      A label selector requirement is a selector that contains values, a key, and an
                                      operator that relates the key and values.
                                    properties:
                                      key:
                                        description: key is the label key that the selector applies to.
                                        type: string
                                      operator:
                                        description: >-
                                          operator represents a key's relationship to a set of values. Valid operators
                                          are In, NotIn, Exists and DoesNotExist.
                                        type: string
                                      values:
                                        description: >-
                                          values is an array of string values. If the operator is In or NotIn, the values
                                          array must be non-empty. If the operator is Exists or DoesNotExist, the values
                                          array must be empty. This array is replaced during a strategic merge patch.
                                        items:
                                          type: string
                                        type: array
                                    required:
                                    - key
                                    - operator
                                    type: object
                                  type: array
                                matchLabels:
                                  additionalProperties:
                                    type: string
                                  description: >-
                                    matchLabels is a map of {key,value} pairs. A single {key,value} in the
                                    matchLabels map is equivalent to an element of matchExpressions, whose key field is
                                    "key", the operator is "In", and the values array contains only "value". The
                                    requirements are ANDed.
                                  type: object
                              type: object
                            matchLabelKeys:
                              description: >-
                                MatchLabelKeys is a set of pod label keys to select which pods will be taken
                                into consideration. The keys are used to lookup values from the incoming pod
                                labels, those key-value labels are merged with `labelSelector` as `key in (value)` to
                                select the group of existing pods which pods will be taken into consideration for
                                the incoming pod's pod (anti) affinity. Keys that don't exist in the incoming pod
                                labels will be ignored. The default value is empty. The same key is forbidden to
                                exist in both matchLabelKeys and labelSelector. Also, matchLabelKeys cannot be
                                set when labelSelector isn't set.
                              items:
                                type: string
                              type: array
                            mismatchLabelKeys:
                              description: >-
                                MismatchLabelKeys is a set of pod label keys to select which pods will be taken
                                into consideration. The keys are used to lookup values from the incoming pod
                                labels, those key-value labels are merged with `labelSelector` as `key notin
                                (value)` to select the group of existing pods which pods will be taken into
                                consideration for the incoming pod's pod (anti) affinity. Keys that don't exist in the
                                incoming pod labels will be ignored. The default value is empty. The same key is
                                forbidden to exist in both mismatchLabelKeys and labelSelector. Also, mismatchLabelKeys
                                cannot be set when labelSelector isn't set.
                              items:
                                type: string
                              type: array
                            namespaceSelector:
                              description: >-
                                A label query over the set of namespaces that the term applies to. The term is
                                applied to the union of the namespaces selected by this field and the ones listed
                                in the namespaces field. null selector and null or empty namespaces list means
                                "this pod's namespace". An empty selector ({}) matches all namespaces.
                              properties:
                                matchExpressions:
                                  description: >-
                                    matchExpressions is a list of label selector requirements. The requirements are
                                    ANDed.
                                  items:
                                    description: >-
                                      A label selector requirement is a selector that contains values, a key, and an
                                      operator that relates the key and values.
                                    properties:
                                      key:
                                        description: key is the label key that the selector applies to.
                                        type: string
                                      operator:
                                        description: >-
                                          operator represents a key's relationship to a set of values. Valid operators
                                          are In, NotIn, Exists and DoesNotExist.
                                        type: string
                                      values:
                                        description: >-
                                          values is an array of string values. If the operator is In or NotIn, the values
                                          array must be non-empty. If the operator is Exists or DoesNotExist, the values
                                          array must be empty. This array is replaced during a strategic merge patch.
                                        items:
                                          type: string
                                        type: array
                                    required:
                                    - key
                                    - operator
                                    type: object
                                  type: array
                                matchLabels:
                                  additionalProperties:
                                    type: string
                                  description: >-
                                    matchLabels is a map of {key,value} pairs. A single {key,value} in the
                                    matchLabels map is equivalent to an element of matchExpressions, whose key field is
                                    "key", the operator is "In", and the values array contains only "value". The
                                    requirements are ANDed.
                                  type: object
                              type: object
                            namespaces:
                              description: >-
                                namespaces specifies a static list of namespace names that the term applies to.
                                The term is applied to the union of the namespaces listed in this field and the
                                ones selected by namespaceSelector. null or empty namespaces list and null
                                namespaceSelector means "this pod's namespace".
                              items:
                                type: string
                              type: array
                            topologyKey:
                              description: >-
                                This pod should be co-located (affinity) or not co-located (anti-affinity) with
                                the pods matching the labelSelector in the specified namespaces, where
                                co-located is defined as running on a node whose value of the label with key topologyKey
                                matches that of any node on which any of the selected pods is running. Empty
                                topologyKey is not allowed.
                              type: string
                          required:
                          - topologyKey
                          type: object
                        type: array
                    type: object
                type: object
              formatVersion:
                description: |-
                  Once every broker runs an image that knows this format version, it is raised to it, and older images no
                  longer start. Without it the version is never raised, so any rollout can be rolled back.
                format: int64
                maximum: 1000000.0
                minimum: 1.0
                nullable: true
                type: integer
                x-kubernetes-validations:
                - message: a format version cannot be lowered; remove the field to call off a raise
                  rule: self >= oldSelf
              image:
                description: >-
                  The brokers' image. Without it a new Cluster takes the operator's, and an
                  existing one keeps its own.
                minLength: 1
                nullable: true
                type: string
              imagePullSecrets:
                description: Secrets with which to pull the image.
                items:
                  description: >-
                    LocalObjectReference contains enough information to let you locate the
                    referenced object inside the same namespace.
                  properties:
                    name:
                      description: "Name of the referent. This field is effectively required, but due to backwards compatibility is allowed to be empty. Instances of this type with an empty value here are almost certainly wrong. More info: https://kubernetes.io/docs/concepts/overview/working-with-objects/names/#names"
                      type: string
                  required:
                  - name
                  type: object
                nullable: true
                type: array
              nodeSelector:
                additionalProperties:
                  type: string
                description: As in a pod.
                nullable: true
                type: object
              podTemplate:
                description: >-
                  A pod template that is merged over the operator's. The broker's container is
                  named `broker`.
                type: object
                x-kubernetes-preserve-unknown-fields: true
              priorityClassName:
                description: As in a pod.
                nullable: true
                type: string
              replicas:
                default: 1
                description: The number of brokers, which is odd. Three bear the loss of one.
                format: int32
                maximum: 9.0
                type: integer
                x-kubernetes-validations:
                - message: replicas must be odd, and at least 1
                  rule: self >= 1 && self % 2 == 1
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
                x-kubernetes-validations:
                - message: write limits.memory with a unit of Mi, Gi, M or G, such as 2Gi
                  rule: "!has(self.limits) || !('memory' in self.limits) || (isQuantity(string(self.limits['memory'])) && !quantity(string(self.limits['memory'])).isLessThan(quantity('1Mi')))"
                - message: write limits.cpu like 2 or 500m
                  rule: "!has(self.limits) || !('cpu' in self.limits) || isQuantity(string(self.limits['cpu']))"
                - message: write requests.memory with a unit of Mi, Gi, M or G, such as 2Gi
                  rule: "!has(self.requests) || !('memory' in self.requests) || (isQuantity(string(self.requests['memory'])) && !quantity(string(self.requests['memory'])).isLessThan(quantity('1Mi')))"
                - message: write requests.cpu like 2 or 500m
                  rule: "!has(self.requests) || !('cpu' in self.requests) || isQuantity(string(self.requests['cpu']))"
              service:
                default:
                  type: ClusterIP
                description: How clients reach the brokers.
                properties:
                  annotations:
                    additionalProperties:
                      type: string
                    description: For the load balancer, say. They go on the external Service if there is one.
                    nullable: true
                    type: object
                  type:
                    default: ClusterIP
                    description: >-
                      Any but `ClusterIP` adds the Service `NAME-external`, which with `tls` has only
                      the TLS ports.
                    enum:
                    - ClusterIP
                    - NodePort
                    - LoadBalancer
                    type: string
                type: object
              storage:
                default:
                  size: 10Gi
                description: Each broker's volume, which outlives the Cluster.
                properties:
                  size:
                    default: 10Gi
                    description: It may grow, if the storage class allows that, and never shrink.
                    maxLength: 32
                    nullable: true
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: write a size in bytes, or in Ki, Mi, Gi, Ti, k, M, G or T, such as 512Mi
                      rule: "type(self) == int ? self > 0 : self.matches('^([1-9][0-9]{0,17}|[0-9]{1,6}([.][0-9]{1,3})?(k|M|G|T|Ki|Mi|Gi|Ti))$') && !self.matches('^[0.]+[kKMGT]')"
                  storageClassName:
                    description: Without it, the default storage class.
                    nullable: true
                    type: string
                type: object
                x-kubernetes-validations:
                - message: a volume cannot shrink
                  rule: "!quantity(string(self.size)).isLessThan(quantity(string(oldSelf.size)))"
                - message: write size with a unit of Mi, Gi, M or G, such as 2Gi
                  rule: "!has(self.size) || (isQuantity(string(self.size)) && !quantity(string(self.size)).isLessThan(quantity('1Mi')))"
                - message: "storageClassName cannot change: make a new resource"
                  rule: "has(self.storageClassName) ? has(oldSelf.storageClassName) && self.storageClassName == oldSelf.storageClassName : !has(oldSelf.storageClassName)"
              tls:
                description: Also serve AMQP over TLS on 5671, and HTTPS on 15671.
                nullable: true
                properties:
                  clientCertificates:
                    default: Ignored
                    description: >-
                      Whether clients of the TLS ports may, or must, show a certificate from the
                      Secret's `ca.crt`. It then logs them in.
                    enum:
                    - Ignored
                    - Optional
                    - Required
                    type: string
                  secretName:
                    description: >-
                      A Secret of this namespace with `tls.crt` and `tls.key`. A renewal restarts
                      nothing.
                    maxLength: 253
                    minLength: 1
                    type: string
                required:
                - secretName
                type: object
              tolerations:
                description: As in a pod.
                items:
                  description: >-
                    The pod this Toleration is attached to tolerates any taint that matches the
                    triple <key,value,effect> using the matching operator <operator>.
                  properties:
                    effect:
                      description: >-
                        Effect indicates the taint effect to match. Empty means match all taint
                        effects. When specified, allowed values are NoSchedule, PreferNoSchedule and NoExecute.
                      type: string
                    key:
                      description: >-
                        Key is the taint key that the toleration applies to. Empty means match all
                        taint keys. If the key is empty, operator must be Exists; this combination means to
                        match all values and all keys.
                      type: string
                    operator:
                      description: >-
                        Operator represents a key's relationship to the value. Valid operators are
                        Exists and Equal. Defaults to Equal. Exists is equivalent to wildcard for value, so
                        that a pod can tolerate all taints of a particular category.
                      type: string
                    tolerationSeconds:
                      description: >-
                        TolerationSeconds represents the period of time the toleration (which must be
                        of effect NoExecute, otherwise this field is ignored) tolerates the taint. By
                        default, it is not set, which means tolerate the taint forever (do not evict). Zero
                        and negative values will be treated as 0 (evict immediately) by the system.
                      format: int64
                      type: integer
                    value:
                      description: >-
                        Value is the taint value the toleration matches to. If the operator is Exists,
                        the value should be empty, otherwise just a regular string.
                      type: string
                  type: object
                nullable: true
                type: array
              topologySpreadConstraints:
                description: As in a pod. Without it, brokers prefer to spread over zones.
                items:
                  description: >-
                    TopologySpreadConstraint specifies how to spread matching pods among the given
                    topology.
                  properties:
                    labelSelector:
                      description: >-
                        LabelSelector is used to find matching pods. Pods that match this label
                        selector are counted to determine the number of pods in their corresponding topology
                        domain.
                      properties:
                        matchExpressions:
                          description: >-
                            matchExpressions is a list of label selector requirements. The requirements are
                            ANDed.
                          items:
                            description: >-
                              A label selector requirement is a selector that contains values, a key, and an
                              operator that relates the key and values.
                            properties:
                              key:
                                description: key is the label key that the selector applies to.
                                type: string
                              operator:
                                description: >-
                                  operator represents a key's relationship to a set of values. Valid operators
                                  are In, NotIn, Exists and DoesNotExist.
                                type: string
                              values:
                                description: >-
                                  values is an array of string values. If the operator is In or NotIn, the values
                                  array must be non-empty. If the operator is Exists or DoesNotExist, the values
                                  array must be empty. This array is replaced during a strategic merge patch.
                                items:
                                  type: string
                                type: array
                            required:
                            - key
                            - operator
                            type: object
                          type: array
                        matchLabels:
                          additionalProperties:
                            type: string
                          description: >-
                            matchLabels is a map of {key,value} pairs. A single {key,value} in the
                            matchLabels map is equivalent to an element of matchExpressions, whose key field is
                            "key", the operator is "In", and the values array contains only "value". The
                            requirements are ANDed.
                          type: object
                      type: object
                    matchLabelKeys:
                      description: |-
                        MatchLabelKeys is a set of pod label keys to select the pods over which spreading will be calculated. The keys are used to lookup values from the incoming pod labels, those key-value labels are ANDed with labelSelector to select the group of existing pods over which spreading will be calculated for the incoming pod. The same key is forbidden to exist in both MatchLabelKeys and LabelSelector. MatchLabelKeys cannot be set when LabelSelector isn't set. Keys that don't exist in the incoming pod labels will be ignored. A null or empty list means only match against labelSelector.

                        This is a beta field and requires the MatchLabelKeysInPodTopologySpread feature gate to be enabled (enabled by default).
                      items:
                        type: string
                      type: array
                    maxSkew:
                      description: "MaxSkew describes the degree to which pods may be unevenly distributed. When `whenUnsatisfiable=DoNotSchedule`, it is the maximum permitted difference between the number of matching pods in the target topology and the global minimum. The global minimum is the minimum number of matching pods in an eligible domain or zero if the number of eligible domains is less than MinDomains. For example, in a 3-zone cluster, MaxSkew is set to 1, and pods with the same labelSelector spread as 2/2/1: In this case, the global minimum is 1. | zone1 | zone2 | zone3 | |  P P  |  P P  |   P   | - if MaxSkew is 1, incoming pod can only be scheduled to zone3 to become 2/2/2; scheduling it onto zone1(zone2) would make the ActualSkew(3-1) on zone1(zone2) violate MaxSkew(1). - if MaxSkew is 2, incoming pod can be scheduled onto any zone. When `whenUnsatisfiable=ScheduleAnyway`, it is used to give higher precedence to topologies that satisfy it. It's a required field. Default value is 1 and 0 is not allowed."
                      format: int32
                      type: integer
                    minDomains:
                      description: |-
                        MinDomains indicates a minimum number of eligible domains. When the number of eligible domains with matching topology keys is less than minDomains, Pod Topology Spread treats "global minimum" as 0, and then the calculation of Skew is performed. And when the number of eligible domains with matching topology keys equals or greater than minDomains, this value has no effect on scheduling. As a result, when the number of eligible domains is less than minDomains, scheduler won't schedule more than maxSkew Pods to those domains. If value is nil, the constraint behaves as if MinDomains is equal to 1. Valid values are integers greater than 0. When value is not nil, WhenUnsatisfiable must be DoNotSchedule.

                        For example, in a 3-zone cluster, MaxSkew is set to 2, MinDomains is set to 5 and pods with the same labelSelector spread as 2/2/2: | zone1 | zone2 | zone3 | |  P P  |  P P  |  P P  | The number of domains is less than 5(MinDomains), so "global minimum" is treated as 0. In this situation, new pod with the same labelSelector cannot be scheduled, because computed skew will be 3(3 - 0) if new Pod is scheduled to any of the three zones, it will violate MaxSkew.
                      format: int32
                      type: integer
                    nodeAffinityPolicy:
                      description: |-
                        NodeAffinityPolicy indicates how we will treat Pod's nodeAffinity/nodeSelector when calculating pod topology spread skew. Options are: - Honor: only nodes matching nodeAffinity/nodeSelector are included in the calculations. - Ignore: nodeAffinity/nodeSelector are ignored. All nodes are included in the calculations.

                        If this value is nil, the behavior is equivalent to the Honor policy.
                      type: string
                    nodeTaintsPolicy:
                      description: |-
                        NodeTaintsPolicy indicates how we will treat node taints when calculating pod topology spread skew. Options are: - Honor: nodes without taints, along with tainted nodes for which the incoming pod has a toleration, are included. - Ignore: node taints are ignored. All nodes are included.

                        If this value is nil, the behavior is equivalent to the Ignore policy.
                      type: string
                    topologyKey:
                      description: >-
                        TopologyKey is the key of node labels. Nodes that have a label with this key
                        and identical values are considered to be in the same topology. We consider each
                        <key, value> as a "bucket", and try to put balanced number of pods into each
                        bucket. We define a domain as a particular instance of a topology. Also, we define an
                        eligible domain as a domain whose nodes meet the requirements of
                        nodeAffinityPolicy and nodeTaintsPolicy. e.g. If TopologyKey is "kubernetes.io/hostname", each
                        Node is a domain of that topology. And, if TopologyKey is
                        "topology.kubernetes.io/zone", each zone is a domain of that topology. It's a required field.
                      type: string
                    whenUnsatisfiable:
                      description: |-
                        WhenUnsatisfiable indicates how to deal with a pod if it doesn't satisfy the spread constraint. - DoNotSchedule (default) tells the scheduler not to schedule it. - ScheduleAnyway tells the scheduler to schedule the pod in any location,
                          but giving higher precedence to topologies that would help reduce the
                          skew.
                        A constraint is considered "Unsatisfiable" for an incoming pod if and only if every possible node assignment for that pod would violate "MaxSkew" on some topology. For example, in a 3-zone cluster, MaxSkew is set to 1, and pods with the same labelSelector spread as 3/1/1: | zone1 | zone2 | zone3 | | P P P |   P   |   P   | If WhenUnsatisfiable is set to DoNotSchedule, incoming pod can only be scheduled to zone2(zone3) to become 3/2/1(3/1/2) as ActualSkew(2-1) on zone2(zone3) satisfies MaxSkew(1). In other words, the cluster can still be imbalanced, but scheduler won't make it *more* imbalanced. It's a required field.
                      type: string
                  required:
                  - maxSkew
                  - topologyKey
                  - whenUnsatisfiable
                  type: object
                nullable: true
                type: array
            type: object
          status:
            nullable: true
            properties:
              availableFormatVersion:
                description: A higher one that all of them know, to which `spec.formatVersion` may raise it.
                format: int64
                nullable: true
                type: integer
              clusterId:
                description: >-
                  Chosen when the brokers founded their cluster. From then on they may found no
                  other.
                nullable: true
                type: string
              conditions:
                description: "Exactly one is true: Ready, Reconciling (it will get there by itself), Stalled (it needs you) or Paused."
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
              formatVersion:
                description: The version of the disk and peer formats that the brokers use.
                format: int64
                nullable: true
                type: integer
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
                description: The brokers that serve clients.
                format: int32
                type: integer
              replicas:
                default: 0
                description: The brokers that have a pod.
                format: int32
                type: integer
              retiring:
                description: The ordinal of the broker that is being removed.
                format: int32
                nullable: true
                type: integer
              retiringIsMember:
                description: >-
                  Whether that broker was a member, which hands its data over. Any other's claim
                  is kept.
                nullable: true
                type: boolean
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
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false,ServerSideApply=true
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
                description: Any other `x-` argument, `hash-header` or `hash-property`.
                type: object
                x-kubernetes-preserve-unknown-fields: true
              clusterRef:
                description: The Cluster that this resource is for.
                properties:
                  name:
                    description: The Cluster's name.
                    maxLength: 63
                    minLength: 1
                    type: string
                  namespace:
                    description: >-
                      Without it, this resource's. A Cluster elsewhere must grant access in its
                      `spec.access`.
                    maxLength: 63
                    minLength: 1
                    nullable: true
                    type: string
                required:
                - name
                type: object
                x-kubernetes-validations:
                - message: "clusterRef cannot change: make a new resource"
                  rule: self == oldSelf
              delayed:
                default: false
                description: >-
                  Whether it holds each message for the milliseconds in its `x-delay` header
                  before routing it.
                type: boolean
                x-kubernetes-validations:
                - message: "delayed cannot change: make a new resource"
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
                description: How it routes.
                enum:
                - direct
                - fanout
                - topic
                - headers
                - x-consistent-hash
                - x-random
                - x-local-random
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
                description: "Exactly one is true: Ready, Reconciling (it will get there by itself), Stalled (it needs you) or Paused."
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
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false,ServerSideApply=true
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
    - jsonPath: .status.counts.messages
      name: Messages
      type: integer
    - jsonPath: .status.counts.consumers
      name: Consumers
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
        description: A queue on a Cluster.
        properties:
          spec:
            properties:
              arguments:
                description: Any other `x-` argument.
                type: object
                x-kubernetes-preserve-unknown-fields: true
              clusterRef:
                description: The Cluster that this resource is for.
                properties:
                  name:
                    description: The Cluster's name.
                    maxLength: 63
                    minLength: 1
                    type: string
                  namespace:
                    description: >-
                      Without it, this resource's. A Cluster elsewhere must grant access in its
                      `spec.access`.
                    maxLength: 63
                    minLength: 1
                    nullable: true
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
              deduplicationWindow:
                description: How long a message's id is remembered, so that a repeat of it is dropped.
                maxLength: 32
                nullable: true
                type: string
                x-kubernetes-validations:
                - message: write a duration in ms, s, m or h, such as 30s, 1h30m, or 168h for a week
                  rule: self.matches('^([0-9]{1,9}([.][0-9]{1,3})?(ms|s|m|h))+$')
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
              maxAge:
                description: How long a stream keeps a message, rounded up to seconds.
                maxLength: 32
                nullable: true
                type: string
                x-kubernetes-validations:
                - message: write a duration in ms, s, m or h, such as 30s, 1h30m, or 168h for a week
                  rule: self.matches('^([0-9]{1,9}([.][0-9]{1,3})?(ms|s|m|h))+$')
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
                  rule: "type(self) == int ? self > 0 : self.matches('^([1-9][0-9]{0,17}|[0-9]{1,6}([.][0-9]{1,3})?(k|M|G|T|Ki|Mi|Gi|Ti))$') && !self.matches('^[0.]+[kKMGT]')"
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
              orderingHeader:
                description: >-
                  Messages with the same value in this header are delivered one at a time, in
                  order.
                maxLength: 255
                minLength: 1
                nullable: true
                type: string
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
              retry:
                description: Makes a requeued message wait before it is delivered again.
                nullable: true
                properties:
                  after:
                    default: all
                    description: Which requeues wait.
                    enum:
                    - all
                    - failed
                    - returned
                    type: string
                  backoff:
                    default: linear
                    description: How the delay grows with each attempt.
                    enum:
                    - linear
                    - exponential
                    type: string
                  max:
                    description: The longest delay.
                    maxLength: 32
                    nullable: true
                    type: string
                    x-kubernetes-validations:
                    - message: write a duration in ms, s, m or h, such as 30s, 1h30m, or 168h for a week
                      rule: self.matches('^([0-9]{1,9}([.][0-9]{1,3})?(ms|s|m|h))+$')
                  min:
                    description: The first delay.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: write a duration in ms, s, m or h, such as 30s, 1h30m, or 168h for a week
                      rule: self.matches('^([0-9]{1,9}([.][0-9]{1,3})?(ms|s|m|h))+$')
                required:
                - min
                type: object
                x-kubernetes-validations:
                - message: max must be at least min
                  rule: "!has(self.max) || duration(self.max) >= duration(self.min)"
                - message: an exponential backoff needs max
                  rule: self.backoff == 'linear' || has(self.max)
              type:
                default: quorum
                description: |-
                  A quorum queue is replicated, a classic queue lives on one broker, and a stream keeps what was read.
                  The only change is from classic to quorum, in place.
                enum:
                - classic
                - quorum
                - stream
                type: string
                x-kubernetes-validations:
                - message: type cannot change, except from classic to quorum
                  rule: self == oldSelf || (oldSelf == 'classic' && self == 'quorum')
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
            - message: "maxAge is for streams: a queue has messageTTL"
              rule: "!has(self.maxAge) || self.type == 'stream'"
          status:
            nullable: true
            properties:
              conditions:
                description: "Exactly one is true: Ready, Reconciling (it will get there by itself), Stalled (it needs you) or Paused."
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
              counts:
                description: Refreshed at most every 15 s, and absent while unknown.
                nullable: true
                properties:
                  consumers:
                    description: On all brokers.
                    format: int64
                    type: integer
                  messages:
                    description: Ready and unacked.
                    format: int64
                    type: integer
                  since:
                    description: When these counts were first seen.
                    format: date-time
                    type: string
                required:
                - consumers
                - messages
                - since
                type: object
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
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false,ServerSideApply=true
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
                description: The Cluster that this resource is for.
                properties:
                  name:
                    description: The Cluster's name.
                    maxLength: 63
                    minLength: 1
                    type: string
                  namespace:
                    description: >-
                      Without it, this resource's. A Cluster elsewhere must grant access in its
                      `spec.access`.
                    maxLength: 63
                    minLength: 1
                    nullable: true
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
                description: What `destination` names.
                enum:
                - queue
                - exchange
                type: string
              routingKey:
                default: ""
                description: The key, or for a topic exchange the pattern.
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
                description: "Exactly one is true: Ready, Reconciling (it will get there by itself), Stalled (it needs you) or Paused."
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
                      description: What `destination` names.
                      enum:
                      - queue
                      - exchange
                      type: string
                    routingKey:
                      default: ""
                      description: The key, or for a topic exchange the pattern.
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
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false,ServerSideApply=true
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
                description: The Cluster that this resource is for.
                properties:
                  name:
                    description: The Cluster's name.
                    maxLength: 63
                    minLength: 1
                    type: string
                  namespace:
                    description: >-
                      Without it, this resource's. A Cluster elsewhere must grant access in its
                      `spec.access`.
                    maxLength: 63
                    minLength: 1
                    nullable: true
                    type: string
                required:
                - name
                type: object
                x-kubernetes-validations:
                - message: "clusterRef cannot change: make a new resource"
                  rule: self == oldSelf
              drainTimeout:
                description: >-
                  How long a worker that is to stop may take to finish its jobs. Without it, as
                  long as it needs.
                maxLength: 32
                nullable: true
                type: string
                x-kubernetes-validations:
                - message: write a duration in ms, s, m or h, such as 30s, 1h30m, or 168h for a week
                  rule: self.matches('^([0-9]{1,9}([.][0-9]{1,3})?(ms|s|m|h))+$')
              fallback:
                description: >-
                  Raises the count when the depth has been unknown for a while. Without it, the
                  count is held.
                nullable: true
                properties:
                  after:
                    default: 60s
                    description: How long the depth must have been unknown.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: write a duration in ms, s, m or h, such as 30s, 1h30m, or 168h for a week
                      rule: self.matches('^([0-9]{1,9}([.][0-9]{1,3})?(ms|s|m|h))+$')
                  replicas:
                    description: The count is raised to this, and never lowered.
                    format: int32
                    maximum: 100000.0
                    minimum: 1.0
                    type: integer
                required:
                - replicas
                type: object
              maxReplicas:
                description: The most workers.
                format: int32
                maximum: 100000.0
                minimum: 1.0
                type: integer
              minReplicas:
                default: 0
                description: The fewest workers.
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
                      nullable: true
                      type: integer
                    name:
                      description: The name on the broker. The queue needs no Queue resource.
                      maxLength: 255
                      minLength: 1
                      nullable: true
                      type: string
                    pattern:
                      description: >-
                        Instead of a name, a regular expression. The queues that it matches anywhere
                        count as one.
                      maxLength: 255
                      minLength: 1
                      nullable: true
                      type: string
                    targetWait:
                      description: >-
                        Instead, how long a message should wait at most. The count follows from the
                        measured rates.
                      maxLength: 32
                      nullable: true
                      type: string
                      x-kubernetes-validations:
                      - message: write a duration in ms, s, m or h, such as 30s, 1h30m, or 168h for a week
                        rule: self.matches('^([0-9]{1,9}([.][0-9]{1,3})?(ms|s|m|h))+$')
                  type: object
                  x-kubernetes-validations:
                  - message: give either name or pattern
                    rule: has(self.name) != has(self.pattern)
                  - message: give either messagesPerReplica or targetWait
                    rule: has(self.messagesPerReplica) != has(self.targetWait)
                  - message: targetWait must be at least 1s
                    rule: "!has(self.targetWait) || duration(self.targetWait) >= duration('1s')"
                maxItems: 64
                minItems: 1
                type: array
              scaleDownDelay:
                default: 60s
                description: How long fewer workers must have been enough before any is stopped.
                maxLength: 32
                type: string
                x-kubernetes-validations:
                - message: write a duration in ms, s, m or h, such as 30s, 1h30m, or 168h for a week
                  rule: self.matches('^([0-9]{1,9}([.][0-9]{1,3})?(ms|s|m|h))+$')
              stepLimit:
                description: Limits how fast the count changes. Without it, any change takes one step.
                nullable: true
                properties:
                  every:
                    default: 15s
                    description: The least time between two steps.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: write a duration in ms, s, m or h, such as 30s, 1h30m, or 168h for a week
                      rule: self.matches('^([0-9]{1,9}([.][0-9]{1,3})?(ms|s|m|h))+$')
                  replicas:
                    description: The most workers that one step adds or removes.
                    format: int32
                    maximum: 100000.0
                    minimum: 1.0
                    type: integer
                required:
                - replicas
                type: object
              targetRef:
                description: The workers, in this namespace.
                properties:
                  apiVersion:
                    default: apps/v1
                    description: The target's group and version.
                    maxLength: 317
                    type: string
                    x-kubernetes-validations:
                    - message: write it like apps/v1
                      rule: self.matches('^([a-z0-9][-a-z0-9.]*/)?[a-z0-9]+$')
                    - message: name the workers, not the brokers
                      rule: "!self.startsWith('leveret.dev/')"
                  kind:
                    description: >-
                      Deployment, StatefulSet, or a kind with a scale subresource that the chart's
                      `scaleTargets` lists.
                    maxLength: 63
                    minLength: 1
                    type: string
                  name:
                    description: The target's name.
                    maxLength: 253
                    minLength: 1
                    pattern: ^[a-z0-9][-a-z0-9.]*$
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
                description: "Exactly one is true: Ready, Reconciling (it will get there by itself), Stalled (it needs you) or Paused."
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
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false,ServerSideApply=true
  name: vhosts.leveret.dev
spec:
  group: leveret.dev
  names:
    categories:
    - leveret
    kind: Vhost
    plural: vhosts
    shortNames:
    - lvv
    singular: vhost
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.clusterRef.name
      name: Cluster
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
        description: A virtual host on a Cluster.
        properties:
          spec:
            properties:
              clusterRef:
                description: The Cluster that this resource is for.
                properties:
                  name:
                    description: The Cluster's name.
                    maxLength: 63
                    minLength: 1
                    type: string
                  namespace:
                    description: >-
                      Without it, this resource's. A Cluster elsewhere must grant access in its
                      `spec.access`.
                    maxLength: 63
                    minLength: 1
                    nullable: true
                    type: string
                required:
                - name
                type: object
                x-kubernetes-validations:
                - message: "clusterRef cannot change: make a new resource"
                  rule: self == oldSelf
              defaultQueueType:
                description: The type of a durable queue that a client declares without one.
                enum:
                - classic
                - quorum
                - stream
                - null
                nullable: true
                type: string
              deletionPolicy:
                default: DeleteIfUnused
                description: What deleting this resource does. A vhost is in use while a queue in it is.
                enum:
                - DeleteIfUnused
                - Retain
                - Delete
                type: string
              description:
                description: Shown in the broker's lists.
                maxLength: 1024
                nullable: true
                type: string
              limits:
                description: Quotas. Only the Cluster's own namespace may set them.
                nullable: true
                properties:
                  maxBytesPerSecond:
                    description: The same for bodies and properties.
                    maxLength: 32
                    nullable: true
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: write a size in bytes, or in Ki, Mi, Gi, Ti, k, M, G or T, such as 512Mi
                      rule: "type(self) == int ? self > 0 : self.matches('^([1-9][0-9]{0,17}|[0-9]{1,6}([.][0-9]{1,3})?(k|M|G|T|Ki|Mi|Gi|Ti))$') && !self.matches('^[0.]+[kKMGT]')"
                  maxConnections:
                    description: The most connections. Without it, any number.
                    format: int64
                    minimum: 0.0
                    nullable: true
                    type: integer
                  maxMessagesPerSecond:
                    description: Its publishers together are slowed to this many messages.
                    format: int64
                    minimum: 1.0
                    nullable: true
                    type: integer
                  maxQueuedBytes:
                    description: While its queues hold this much in ready messages, its publishers are blocked.
                    maxLength: 32
                    nullable: true
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: write a size in bytes, or in Ki, Mi, Gi, Ti, k, M, G or T, such as 512Mi
                      rule: "type(self) == int ? self > 0 : self.matches('^([1-9][0-9]{0,17}|[0-9]{1,6}([.][0-9]{1,3})?(k|M|G|T|Ki|Mi|Gi|Ti))$') && !self.matches('^[0.]+[kKMGT]')"
                  maxQueues:
                    description: The most queues. Without it, any number.
                    format: int64
                    minimum: 0.0
                    nullable: true
                    type: integer
                type: object
              name:
                description: The name on the broker. Without it, `metadata.name`.
                maxLength: 255
                minLength: 1
                nullable: true
                type: string
                x-kubernetes-validations:
                - message: the names . and .. cannot be used
                  rule: self != '.' && self != '..'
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
                description: "Exactly one is true: Ready, Reconciling (it will get there by itself), Stalled (it needs you) or Paused."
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
            type: object
        required:
        - spec
        title: Vhost
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false,ServerSideApply=true
  name: policies.leveret.dev
spec:
  group: leveret.dev
  names:
    categories:
    - leveret
    kind: Policy
    plural: policies
    shortNames:
    - lvp
    singular: policy
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.clusterRef.name
      name: Cluster
      type: string
    - jsonPath: .spec.pattern
      name: Pattern
      type: string
    - jsonPath: .spec.priority
      name: Priority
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
        description: Settings for the queues or exchanges whose names match.
        properties:
          spec:
            properties:
              applyTo:
                default: queues
                description: The kinds of object that it is for.
                enum:
                - queues
                - classic_queues
                - quorum_queues
                - streams
                - exchanges
                - all
                type: string
              clusterRef:
                description: The Cluster that this resource is for.
                properties:
                  name:
                    description: The Cluster's name.
                    maxLength: 63
                    minLength: 1
                    type: string
                  namespace:
                    description: >-
                      Without it, this resource's. A Cluster elsewhere must grant access in its
                      `spec.access`.
                    maxLength: 63
                    minLength: 1
                    nullable: true
                    type: string
                required:
                - name
                type: object
                x-kubernetes-validations:
                - message: "clusterRef cannot change: make a new resource"
                  rule: self == oldSelf
              definition:
                description: "The settings, under RabbitMQ's names, such as `max-length: 1000`."
                type: object
                x-kubernetes-preserve-unknown-fields: true
              name:
                description: The name on the broker. Without it, `metadata.name`.
                maxLength: 255
                minLength: 1
                nullable: true
                type: string
                x-kubernetes-validations:
                - message: the names . and .. cannot be used
                  rule: self != '.' && self != '..'
              operatorPolicy:
                default: false
                description: >-
                  Makes it a cap that no argument or other policy lifts. Only the Cluster's own
                  namespace may set it.
                type: boolean
                x-kubernetes-validations:
                - message: "operatorPolicy cannot change: make a new resource"
                  rule: self == oldSelf
              pattern:
                description: A regular expression, which may match anywhere in a name.
                maxLength: 1024
                type: string
              priority:
                default: 0
                description: Of the policies that match an object, only the highest applies.
                format: int32
                type: integer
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
            - definition
            - pattern
            type: object
            x-kubernetes-validations:
            - message: "name cannot change: make a new resource"
              rule: "has(self.name) ? has(oldSelf.name) && self.name == oldSelf.name : !has(oldSelf.name)"
          status:
            nullable: true
            properties:
              conditions:
                description: "Exactly one is true: Ready, Reconciling (it will get there by itself), Stalled (it needs you) or Paused."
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
            type: object
        required:
        - spec
        title: Policy
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false,ServerSideApply=true
  name: users.leveret.dev
spec:
  group: leveret.dev
  names:
    categories:
    - leveret
    kind: User
    plural: users
    shortNames:
    - lvu
    singular: user
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.clusterRef.name
      name: Cluster
      type: string
    - jsonPath: .spec.permissions[0].vhost
      name: Vhost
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
        description: A user of a Cluster. Its credentials go into the Secret `NAME-user`.
        properties:
          spec:
            properties:
              clusterRef:
                description: The Cluster that this resource is for.
                properties:
                  name:
                    description: The Cluster's name.
                    maxLength: 63
                    minLength: 1
                    type: string
                  namespace:
                    description: >-
                      Without it, this resource's. A Cluster elsewhere must grant access in its
                      `spec.access`.
                    maxLength: 63
                    minLength: 1
                    nullable: true
                    type: string
                required:
                - name
                type: object
                x-kubernetes-validations:
                - message: "clusterRef cannot change: make a new resource"
                  rule: self == oldSelf
              limits:
                description: Quotas, over all vhosts. Only the Cluster's own namespace may set them.
                nullable: true
                properties:
                  maxBytesPerSecond:
                    description: The same for bodies and properties.
                    maxLength: 32
                    nullable: true
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: write a size in bytes, or in Ki, Mi, Gi, Ti, k, M, G or T, such as 512Mi
                      rule: "type(self) == int ? self > 0 : self.matches('^([1-9][0-9]{0,17}|[0-9]{1,6}([.][0-9]{1,3})?(k|M|G|T|Ki|Mi|Gi|Ti))$') && !self.matches('^[0.]+[kKMGT]')"
                  maxChannels:
                    description: The most channels, over all of its connections. Without it, any number.
                    format: int64
                    minimum: 0.0
                    nullable: true
                    type: integer
                  maxConnections:
                    description: The most connections. Without it, any number.
                    format: int64
                    minimum: 0.0
                    nullable: true
                    type: integer
                  maxMessagesPerSecond:
                    description: Its publishers together are slowed to this many messages.
                    format: int64
                    minimum: 1.0
                    nullable: true
                    type: integer
                type: object
              name:
                description: The name on the broker. Without it, `metadata.name`.
                maxLength: 255
                minLength: 1
                nullable: true
                type: string
                x-kubernetes-validations:
                - message: the names . and .. cannot be used
                  rule: self != '.' && self != '..'
              passwordFrom:
                description: A password of your own, read every 15 s. Without it, one is generated.
                nullable: true
                properties:
                  key:
                    default: password
                    description: The key that holds the password.
                    type: string
                  secretName:
                    description: A Secret of this namespace.
                    maxLength: 253
                    minLength: 1
                    pattern: ^[a-z0-9][-a-z0-9.]*$
                    type: string
                required:
                - secretName
                type: object
              passwordHashFrom:
                description: >-
                  Instead, a hash from a RabbitMQ export, read every 15 s. No Secret is written,
                  for the password is unknown.
                nullable: true
                properties:
                  secretName:
                    description: >-
                      A Secret of this namespace with the key `hash`, and `algorithm` unless that is
                      SHA-256.
                    maxLength: 253
                    minLength: 1
                    pattern: ^[a-z0-9][-a-z0-9.]*$
                    type: string
                required:
                - secretName
                type: object
              permissions:
                description: All that the user may do. The Secret's `uri` names the first of these vhosts.
                items:
                  properties:
                    configure:
                      default: ""
                      description: >-
                        A regular expression over the names that the user may declare and delete. Empty
                        allows none.
                      type: string
                    read:
                      default: ""
                      description: The same for consuming.
                      type: string
                    vhost:
                      default: /
                      description: The virtual host, which must exist on the broker.
                      maxLength: 255
                      minLength: 1
                      type: string
                    write:
                      default: ""
                      description: The same for publishing.
                      type: string
                  type: object
                maxItems: 256
                type: array
                x-kubernetes-list-map-keys:
                - vhost
                x-kubernetes-list-type: map
              rotation:
                description: Any text. Each change of it brings a new generated password.
                maxLength: 255
                nullable: true
                type: string
              tags:
                description: >-
                  Rights in the HTTP API. Only the Cluster's own namespace may give
                  `administrator` or `monitoring`.
                items:
                  enum:
                  - management
                  - policymaker
                  - monitoring
                  - administrator
                  type: string
                maxItems: 4
                type: array
            required:
            - clusterRef
            type: object
            x-kubernetes-validations:
            - message: "name cannot change: make a new resource"
              rule: "has(self.name) ? has(oldSelf.name) && self.name == oldSelf.name : !has(oldSelf.name)"
            - message: give at most one of passwordFrom, passwordHashFrom and rotation
              rule: "[has(self.passwordFrom), has(self.passwordHashFrom), has(self.rotation)].filter(x, x).size() <= 1"
          status:
            nullable: true
            properties:
              conditions:
                description: "Exactly one is true: Ready, Reconciling (it will get there by itself), Stalled (it needs you) or Paused."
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
            type: object
        required:
        - spec
        title: User
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false,ServerSideApply=true
  name: shovels.leveret.dev
spec:
  group: leveret.dev
  names:
    categories:
    - leveret
    kind: Shovel
    plural: shovels
    shortNames:
    - lvs
    singular: shovel
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.clusterRef.name
      name: Cluster
      type: string
    - jsonPath: .status.state
      name: State
      type: string
    - jsonPath: .status.forwarded
      name: Forwarded
      type: integer
    - jsonPath: .status.pending
      name: Pending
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
        description: >-
          Moves messages between a Cluster and any AMQP 0-9-1 broker. It must be in the
          Cluster's namespace.
        properties:
          spec:
            properties:
              clusterRef:
                description: The Cluster that this resource is for.
                properties:
                  name:
                    description: The Cluster's name.
                    maxLength: 63
                    minLength: 1
                    type: string
                  namespace:
                    description: >-
                      Without it, this resource's. A Cluster elsewhere must grant access in its
                      `spec.access`.
                    maxLength: 63
                    minLength: 1
                    nullable: true
                    type: string
                required:
                - name
                type: object
                x-kubernetes-validations:
                - message: "clusterRef cannot change: make a new resource"
                  rule: self == oldSelf
              destination:
                default: {}
                description: >-
                  Where they go. Without a queue, an exchange or key that is not given stays as
                  each message has it.
                properties:
                  exchange:
                    description: Instead, an exchange.
                    maxLength: 255
                    nullable: true
                    type: string
                  queue:
                    description: A queue, which must exist.
                    maxLength: 255
                    minLength: 1
                    nullable: true
                    type: string
                  routingKey:
                    description: The key to bind or to publish with.
                    maxLength: 255
                    nullable: true
                    type: string
                  uriFrom:
                    description: >-
                      The broker's URI, read every 15 s; several are separated by commas. Without it,
                      this Cluster.
                    nullable: true
                    properties:
                      key:
                        default: uri
                        description: The key that holds the URI.
                        type: string
                      secretName:
                        description: A Secret of this namespace.
                        maxLength: 253
                        minLength: 1
                        pattern: ^[a-z0-9][-a-z0-9.]*$
                        type: string
                    required:
                    - secretName
                    type: object
                  vhost:
                    description: Without it, the URI's, or on this Cluster `spec.vhost`.
                    maxLength: 255
                    minLength: 1
                    nullable: true
                    type: string
                type: object
                x-kubernetes-validations:
                - message: give either a queue, or an exchange and a routingKey
                  rule: "!has(self.queue) || !has(self.exchange) && !has(self.routingKey)"
              name:
                description: The name on the broker. Without it, `metadata.name`.
                maxLength: 255
                minLength: 1
                nullable: true
                type: string
                x-kubernetes-validations:
                - message: the names . and .. cannot be used
                  rule: self != '.' && self != '..'
              prefetch:
                description: How many messages may be under way. Without it, 1,000.
                format: int32
                maximum: 65535.0
                minimum: 0.0
                nullable: true
                type: integer
              source:
                description: >-
                  Where messages come from. What reaches an exchange while the shovel is away is
                  not moved.
                properties:
                  exchange:
                    description: Instead, an exchange.
                    maxLength: 255
                    nullable: true
                    type: string
                  queue:
                    description: A queue, which must exist.
                    maxLength: 255
                    minLength: 1
                    nullable: true
                    type: string
                  routingKey:
                    description: The key to bind or to publish with.
                    maxLength: 255
                    nullable: true
                    type: string
                  uriFrom:
                    description: >-
                      The broker's URI, read every 15 s; several are separated by commas. Without it,
                      this Cluster.
                    nullable: true
                    properties:
                      key:
                        default: uri
                        description: The key that holds the URI.
                        type: string
                      secretName:
                        description: A Secret of this namespace.
                        maxLength: 253
                        minLength: 1
                        pattern: ^[a-z0-9][-a-z0-9.]*$
                        type: string
                    required:
                    - secretName
                    type: object
                  vhost:
                    description: Without it, the URI's, or on this Cluster `spec.vhost`.
                    maxLength: 255
                    minLength: 1
                    nullable: true
                    type: string
                type: object
                x-kubernetes-validations:
                - message: give either a queue, or an exchange and a routingKey
                  rule: "!has(self.queue) || !has(self.exchange) && !has(self.routingKey)"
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
            - source
            type: object
            x-kubernetes-validations:
            - message: "name cannot change: make a new resource"
              rule: "has(self.name) ? has(oldSelf.name) && self.name == oldSelf.name : !has(oldSelf.name)"
            - message: the source needs a queue or an exchange
              rule: has(self.source.queue) || has(self.source.exchange)
          status:
            nullable: true
            properties:
              conditions:
                description: "Exactly one is true: Ready, Reconciling (it will get there by itself), Stalled (it needs you) or Paused."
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
              countedAt:
                description: >-
                  When these counts were first seen. While the state stays, they are refreshed at
                  most every 15 s.
                format: date-time
                nullable: true
                type: string
              forwarded:
                description: Messages that the destination has confirmed since it started on that broker.
                format: int64
                nullable: true
                type: integer
              node:
                description: The broker that runs it.
                nullable: true
                type: string
              observedGeneration:
                description: The `metadata.generation` that this status describes.
                format: int64
                nullable: true
                type: integer
              pending:
                description: Messages that are under way, or kept after a refusal.
                format: int64
                nullable: true
                type: integer
              refused:
                description: How often the destination has refused or returned a message.
                format: int64
                nullable: true
                type: integer
              state:
                description: "`starting`, `running`, `reconnecting` or `blocked`."
                nullable: true
                type: string
            type: object
        required:
        - spec
        title: Shovel
        type: object
    served: true
    storage: true
    subresources:
      status: {}
