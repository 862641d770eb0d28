{{- define "leveret.rules" -}}
- apiGroups: [leveret.dev]
  resources: [clusters, autoscalers]
  verbs: [list, watch]
# Patched for their finalizer.
- apiGroups: [leveret.dev]
  resources: [vhosts, users, policies, exchanges, queues, bindings, shovels]
  verbs: [list, watch, patch]
- apiGroups: [leveret.dev]
  resources: [clusters/status, autoscalers/status, vhosts/status, users/status, policies/status,
              exchanges/status, queues/status, bindings/status, shovels/status]
  verbs: [patch]
# The children of Clusters and Users. Kubernetes deletes them, not the operator.
- apiGroups: [""]
  resources: [secrets, services, configmaps]
  verbs: [get, list, watch, create, patch]
# But for a Cluster's external Service, once its spec asks for none.
- apiGroups: [""]
  resources: [services]
  verbs: [delete]
- apiGroups: [apps]
  resources: [statefulsets]
  verbs: [get, list, watch, create, patch]
- apiGroups: [policy]
  resources: [poddisruptionbudgets]
  verbs: [get, list, watch, create, patch]
# Brokers are told their zone, and deleted in a rollout. Drained workers get a deletion cost.
- apiGroups: [""]
  resources: [pods]
  verbs: [list, watch, patch, delete]
# Grown in place, and deleted once their broker is retired.
- apiGroups: [""]
  resources: [persistentvolumeclaims]
  verbs: [list, patch, delete]
# An Autoscaler's targets, and its rivals.
- apiGroups: [apps]
  resources: [deployments]
  verbs: [list, watch]
- apiGroups: [apps]
  resources: [deployments/scale, statefulsets/scale]
  verbs: [get, patch]
{{- range .Values.scaleTargets }}
- apiGroups: [{{ quote .apiGroup }}]
  resources: [{{ .resource }}/scale]
  verbs: [get, patch]
{{- end }}
- apiGroups: [autoscaling]
  resources: [horizontalpodautoscalers]
  verbs: [list, watch]
- apiGroups: [events.k8s.io]
  resources: [events]
  verbs: [create]
{{- if not .Values.watchNamespace }}
# For a broker's zone.
- apiGroups: [""]
  resources: [nodes]
  verbs: [get]
# For the selectors of spec.access.
- apiGroups: [""]
  resources: [namespaces]
  verbs: [list, watch]
{{ include "leveret.namespaceRule" . }}
{{- end }}
{{- end }}

{{- define "leveret.namespaceRule" -}}
# To tell a restart from the deletion of its own namespace.
- apiGroups: [""]
  resources: [namespaces]
  resourceNames: [{{ .Release.Namespace | quote }}]
  verbs: [get]
{{- end }}

{{- define "leveret.homeRules" -}}
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [get, create, patch]
{{ if .Values.watchNamespace }}{{ include "leveret.namespaceRule" . }}{{ end }}
{{- end }}

{{- $name := include "leveret.name" . }}
{{- $common := dict "root" . "name" $name "metadata" (dict "labels" (include "leveret.labels" . | fromYaml)) }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "leveret.labels" . | nindent 4 }}
{{ include "leveret.rights" (merge (dict "namespace" .Values.watchNamespace "rules" (include "leveret.rules" .)) $common) }}
{{ include "leveret.rights" (merge (dict "namespace" .Release.Namespace "role" (print $name "-lease") "rules" (include "leveret.homeRules" .)) $common) }}
