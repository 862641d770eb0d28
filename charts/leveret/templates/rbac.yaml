{{- $name := include "leveret.name" . -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "leveret.labels" . | nindent 4 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}
  labels: {{- include "leveret.labels" . | nindent 4 }}
rules:
  - apiGroups: [leveret.dev]
    resources: [clusters, autoscalers]
    verbs: [list, watch]
  # Patched for their finalizer.
  - apiGroups: [leveret.dev]
    resources: [exchanges, queues, bindings]
    verbs: [list, watch, patch]
  - apiGroups: [leveret.dev]
    resources: [clusters/status, exchanges/status, queues/status, bindings/status, autoscalers/status]
    verbs: [patch]
  # A Cluster's children. Kubernetes deletes them, not the operator.
  - apiGroups: [""]
    resources: [secrets, services]
    verbs: [get, list, watch, create, patch]
  - apiGroups: [apps]
    resources: [statefulsets]
    verbs: [get, list, watch, create, patch]
  # An Autoscaler's targets, and its rivals.
  - apiGroups: [apps]
    resources: [deployments]
    verbs: [list, watch]
  - apiGroups: [apps]
    resources: [deployments/scale, statefulsets/scale]
    verbs: [get, patch]
  - apiGroups: [autoscaling]
    resources: [horizontalpodautoscalers]
    verbs: [list, watch]
  - apiGroups: [events.k8s.io]
    resources: [events]
    verbs: [create]
  # To tell a restart from the deletion of its own namespace.
  - apiGroups: [""]
    resources: [namespaces]
    resourceNames: [{{ .Release.Namespace | quote }}]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $name }}
  labels: {{- include "leveret.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $name }}}
subjects:
  - {kind: ServiceAccount, name: {{ $name }}, namespace: {{ .Release.Namespace | quote }}}
