{{- define "leveret.name" -}}
{{ printf "%s-operator" (.Release.Name | trunc 40 | trimSuffix "-") }}
{{- end }}

{{- define "leveret.image" -}}
{{ printf "%s:%v" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion) | quote }}
{{- end }}

{{- define "leveret.selector" -}}
app.kubernetes.io/name: leveret-operator
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "leveret.labels" -}}
{{ include "leveret.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{/* What the operator's pod and the uninstall Job's pod have in common. */}}
{{- define "leveret.pod" -}}
enableServiceLinks: false
securityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  seccompProfile: {type: RuntimeDefault}
nodeSelector: {{ toJson .Values.nodeSelector }}
tolerations: {{ toJson .Values.tolerations }}
{{- end }}

{{- define "leveret.container" -}}
name: operator
image: {{ include "leveret.image" . }}
imagePullPolicy: IfNotPresent
command: [/usr/local/bin/leveret-operator]
resources: {{ toJson .Values.resources }}
terminationMessagePolicy: FallbackToLogsOnError
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
{{- end }}
