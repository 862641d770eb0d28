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
