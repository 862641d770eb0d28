{{- /* Once the operator is gone, its finalizers would hang every namespace that has topology. */ -}}
{{- $name := printf "%s-uninstall" (include "leveret.name" .) -}}
{{- define "leveret.hook" -}}
helm.sh/hook: post-delete
helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
{{- end -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  annotations: {{- include "leveret.hook" . | nindent 4 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}
  annotations: {{- include "leveret.hook" . | nindent 4 }}
rules:
  - apiGroups: [leveret.dev]
    resources: [exchanges, queues, bindings]
    verbs: [list, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $name }}
  annotations: {{- include "leveret.hook" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $name }}}
subjects:
  - {kind: ServiceAccount, name: {{ $name }}, namespace: {{ .Release.Namespace | quote }}}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  annotations:
    {{- include "leveret.hook" . | nindent 4 }}
    helm.sh/hook-weight: "1"
spec:
  activeDeadlineSeconds: 120
  template:
    spec:
      serviceAccountName: {{ $name }}
      restartPolicy: Never
      {{- include "leveret.pod" . | nindent 6 }}
      containers:
        - args: [remove-finalizers]
          {{- include "leveret.container" . | nindent 10 }}
