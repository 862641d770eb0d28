{{- with .Values.cluster.name }}
apiVersion: leveret.dev/v1
kind: Cluster
metadata:
  name: {{ quote . }}
  namespace: {{ $.Values.watchNamespace | default $.Release.Namespace | quote }}
  annotations:
    helm.sh/resource-policy: keep
    argocd.argoproj.io/sync-options: Prune=false,Delete=false,SkipDryRunOnMissingResource=true
spec: {{- toYaml $.Values.cluster.spec | nindent 2 }}
{{- end }}
