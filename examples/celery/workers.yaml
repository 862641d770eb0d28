# Celery would declare this queue too, but only once a worker or a sender has started.
apiVersion: leveret.dev/v1
kind: Queue
metadata: {name: celery}
spec: {clusterRef: {name: shop}}
---
apiVersion: leveret.dev/v1
kind: Autoscaler
metadata: {name: celery}
spec:
  clusterRef: {name: shop}
  targetRef: {kind: Deployment, name: celery}
  queues: [{name: celery, messagesPerReplica: 5}]
  maxReplicas: 4
  scaleDownDelay: 10s
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: celery}
spec:
  selector:
    matchLabels: {app: celery}
  template:
    metadata:
      labels: {app: celery}
    spec:
      securityContext: {runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}}
      containers:
        - name: worker
          image: celery-worker:dev
          command: [python3, -m, celery, --app, tasks, worker, --concurrency, "1", --loglevel, info]
          env:
            - name: AMQP_URI
              valueFrom: {secretKeyRef: {name: shop-default-user, key: uri}}
          securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
