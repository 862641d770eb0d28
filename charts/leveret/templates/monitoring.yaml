{{- $labels := include "leveret.labels" . | fromYaml }}
{{- with .Values.monitoring.serviceMonitor }}
{{- if .enabled }}
{{- $monitor := . }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ include "leveret.name" $ }}-brokers
  namespace: {{ $.Release.Namespace }}
  labels: {{ merge (dict) .labels $labels | toJson }}
spec:
  namespaceSelector: {any: true}
  selector:
    matchLabels: {app.kubernetes.io/name: leveret-broker}
  endpoints:
    {{- range $page, $scrape := $.Files.Get "monitoring/scrapes.json" | fromJson }}
    {{- if or (eq $page "node") $monitor.perQueue }}
    - port: metrics
      interval: {{ $monitor.interval | quote }}
      {{- toYaml $scrape | nindent 6 }}
      relabelings:
        - {action: replace, targetLabel: leveret_cluster, sourceLabels: [__meta_kubernetes_service_label_leveret_dev_cluster]}
        - {action: replace, targetLabel: page, replacement: {{ $page }}}
    {{- end }}
    {{- end }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: {{ include "leveret.name" $ }}
  namespace: {{ $.Release.Namespace }}
  labels: {{ merge (dict) .labels $labels | toJson }}
spec:
  selector:
    matchLabels: {{ include "leveret.selector" $ | fromYaml | toJson }}
  podMetricsEndpoints:
    - port: metrics
      interval: {{ .interval | quote }}
{{- end }}
{{- end }}
{{- with .Values.monitoring.alerts }}
{{- if .enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ include "leveret.name" $ }}-brokers
  namespace: {{ $.Release.Namespace }}
  labels: {{ merge (dict) .labels $labels | toJson }}
spec:
  {{- $.Files.Get "monitoring/alerts.yaml" | nindent 2 }}
{{- end }}
{{- end }}
{{- with .Values.monitoring.dashboard }}
{{- if .enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "leveret.name" $ }}-dashboard
  namespace: {{ $.Release.Namespace }}
  labels: {{ merge (dict) .labels $labels | toJson }}
data:
  leveret.json: {{ $.Files.Get "monitoring/dashboard.json" | toJson }}
{{- end }}
{{- end }}
