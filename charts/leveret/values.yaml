# The image of the operator, and of each new Cluster that names none.
image:
  repository: leveret
  # Empty means the chart's appVersion.
  tag: ""
# For the operator's pods. A Cluster has its own spec.imagePullSecrets.
imagePullSecrets: []

# One replica leads, and the others stand by.
replicas: 2

# The only namespace to serve, with rights in no other. Empty means all.
watchNamespace: ""

# Kinds besides Deployments and StatefulSets that Autoscalers may scale, such as
# {apiGroup: argoproj.io, resource: rollouts}.
scaleTargets: []

crds:
  # Helm never upgrades the folder crds/, so a Job does, before each install and upgrade.
  upgrade: true

# A first Cluster in the release's namespace, or in watchNamespace. Helm never deletes it.
cluster:
  # Empty means none.
  name: ""
  spec: {}

# A tracing filter, such as "debug" or "info,kube=debug".
logLevel: info

# These apply to the operator's pods.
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
