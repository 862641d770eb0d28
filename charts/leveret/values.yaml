# The image of the operator, and of each new Cluster that names none.
image:
  repository: leveret
  # Empty means the chart's appVersion.
  tag: ""

# A tracing filter, such as "debug" or "info,kube=debug".
logLevel: info

# The rest applies to the operator's pod.
resources:
  requests:
    cpu: 50m
    memory: 64Mi
  limits:
    memory: 256Mi
podAnnotations: {}
nodeSelector: {}
tolerations: []

# For every Cluster that the operator runs. The first two need the Prometheus operator's CRDs.
monitoring:
  # A ServiceMonitor for the brokers, and a PodMonitor for the operator.
  serviceMonitor:
    enabled: false
    interval: 30s
    # Also scrape each queue by itself. The alerts and panels about single queues need it.
    perQueue: true
    # Whatever your Prometheus selects by, such as "release: kube-prometheus-stack".
    labels: {}
  alerts:
    enabled: false
    labels: {}
  # A ConfigMap that Grafana's sidecar picks up by its label.
  dashboard:
    enabled: false
    labels:
      grafana_dashboard: "1"
