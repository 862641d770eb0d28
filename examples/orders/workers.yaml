apiVersion: leveret.dev/v1
kind: Autoscaler
metadata: {name: billing}
spec:
  clusterRef: {name: shop}
  targetRef: {kind: Deployment, name: billing}
  queues: [{name: billing, messagesPerReplica: 100}]
  minReplicas: 0
  maxReplicas: 5
  scaleDownDelay: 10s
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: billing}
spec:
  # No replicas here: applying the file again would overrule the Autoscaler.
  selector:
    matchLabels: {app: billing}
  template:
    metadata:
      labels: {app: billing}
    spec:
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: worker
          image: orders-worker:dev
          args: [work]
          env:
            - name: AMQP_URI
              valueFrom: {secretKeyRef: {name: shop-default-user, key: uri}}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
