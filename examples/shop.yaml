# Three brokers, a route to a replicated queue, and an Autoscaler for your Deployment `billing`.
apiVersion: leveret.dev/v1
kind: Cluster
metadata: {name: shop}
spec: {replicas: 3}                  # odd; every field has a sound default
---
apiVersion: leveret.dev/v1
kind: Exchange
metadata: {name: orders}
spec: {clusterRef: {name: shop}, type: topic}
---
apiVersion: leveret.dev/v1
kind: Queue
metadata: {name: billing}
spec:
  clusterRef: {name: shop}           # type defaults to quorum
  maxLength: 10000                   # overflow defaults to reject-publish
---
apiVersion: leveret.dev/v1
kind: Binding
metadata: {name: billing}
spec: {clusterRef: {name: shop}, source: orders, destination: billing, routingKey: "order.created.#"}
---
apiVersion: leveret.dev/v1
kind: Autoscaler
metadata: {name: billing}
spec:
  clusterRef: {name: shop}
  targetRef: {kind: Deployment, name: billing}
  queues: [{name: billing, messagesPerReplica: 20}]
  minReplicas: 0
  maxReplicas: 50
  scaleDownDelay: 60s
