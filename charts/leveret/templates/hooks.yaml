{{- /* A Job that runs the operator once, at .when, with .rules of its own. */ -}}
{{- define "leveret.hook" -}}
{{- $name := printf "%s-%s" (include "leveret.name" .root) .purpose -}}
{{- $hook := dict "helm.sh/hook" .when "helm.sh/hook-delete-policy" "before-hook-creation,hook-succeeded" }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $name }}
  namespace: {{ .root.Release.Namespace | quote }}
  annotations: {{ toJson $hook }}
{{ include "leveret.rights" (dict "root" .root "name" $name "namespace" .namespace "rules" .rules "metadata" (dict "annotations" $hook)) }}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ $name }}
  namespace: {{ .root.Release.Namespace | quote }}
  annotations: {{ merge (dict "helm.sh/hook-weight" "1") $hook | toJson }}
spec:
  activeDeadlineSeconds: 300
  template:
    spec:
      serviceAccountName: {{ $name }}
      restartPolicy: Never
      {{- include "leveret.pod" .root | nindent 6 }}
      containers:
        - args: [{{ .command }}{{ with .namespace }}, --watch-namespace, {{ quote . }}{{ end }}]
          {{- include "leveret.container" .root | nindent 10 }}
{{- end }}

{{- define "leveret.crdRules" -}}
- apiGroups: [apiextensions.k8s.io]
  resources: [customresourcedefinitions]
  resourceNames: [clusters.leveret.dev, autoscalers.leveret.dev, vhosts.leveret.dev, users.leveret.dev,
                  policies.leveret.dev, exchanges.leveret.dev, queues.leveret.dev, bindings.leveret.dev,
                  shovels.leveret.dev]
  verbs: [create, patch]
{{- end }}

{{- define "leveret.finalizerRules" -}}
- apiGroups: [leveret.dev]
  resources: [vhosts, users, policies, exchanges, queues, bindings, shovels]
  verbs: [list, patch]
{{- end }}

{{- /* Also before an install, which may find the definitions of an older release. */ -}}
{{- if .Values.crds.upgrade }}
{{ include "leveret.hook" (dict "root" . "purpose" "crds" "when" "pre-install,pre-upgrade" "command" "apply-crds" "rules" (include "leveret.crdRules" .)) }}
{{- end }}
{{- /* Once the operator is gone, its finalizers would hang every namespace that has topology. */}}
{{ include "leveret.hook" (dict "root" . "purpose" "uninstall" "when" "post-delete" "command" "remove-finalizers" "namespace" .Values.watchNamespace "rules" (include "leveret.finalizerRules" .)) }}
