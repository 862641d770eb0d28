apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "leveret.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "leveret.labels" . | nindent 4 }}
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels: {{- include "leveret.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- include "leveret.labels" . | nindent 8 }}
      annotations: {{ toJson .Values.podAnnotations }}
    spec:
      serviceAccountName: {{ include "leveret.name" . }}
      {{- include "leveret.pod" . | nindent 6 }}
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels: {{- include "leveret.selector" . | nindent 20 }}
      containers:
        - args: [run{{ with .Values.watchNamespace }}, --watch-namespace, {{ quote . }}{{ end }}]
          {{- include "leveret.container" . | nindent 10 }}
          env:
            - {name: LEVERET_BROKER_IMAGE, value: {{ include "leveret.image" . }}}
            - {name: LEVERET_METRICS_LISTEN, value: "0.0.0.0:8080"}
            - {name: LEVERET_LEASE, value: {{ include "leveret.name" . }}}
            - {name: RUST_LOG, value: {{ .Values.logLevel | quote }}}
          ports:
            - {name: metrics, containerPort: 8080}
          readinessProbe:
            httpGet: {path: /health/ready, port: metrics}
            periodSeconds: 2
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /health/live, port: metrics}
            timeoutSeconds: 5
            failureThreshold: 6
