apiVersion: rabbitmq.com/v1beta1
kind: RabbitmqCluster
metadata: {name: shop, namespace: messaging}
spec:
  replicas: 2
  persistence: {storage: 20Gi, storageClassName: fast}
  resources:
    limits: {memory: 2Gi}
  rabbitmq:
    additionalConfig: |
      default_pass = hunter2
---
apiVersion: rabbitmq.com/v1beta1
kind: Vhost
metadata: {name: orders, namespace: billing}
spec:
  name: eu/west
  limits: {queues: 50}
  rabbitmqClusterReference: {name: shop, namespace: messaging}
---
apiVersion: rabbitmq.com/v1beta1
kind: Queue
metadata: {name: invoices, namespace: billing}
spec:
  name: Invoices_Büro
  vhost: eu/west
  type: quorum
  durable: true
  arguments:
    x-delivery-limit: 5
    x-message-ttl: 1500
  rabbitmqClusterReference: {name: shop, namespace: messaging}
---
apiVersion: rabbitmq.com/v1beta1
kind: Exchange
metadata: {name: orders, namespace: messaging}
spec:
  name: orders
  vhost: eu/west
  rabbitmqClusterReference: {name: shop}
---
apiVersion: rabbitmq.com/v1beta1
kind: Binding
metadata: {name: invoices, namespace: billing}
spec:
  vhost: eu/west
  source: orders
  destination: Invoices_Büro
  destinationType: queue
  routingKey: "007"
  rabbitmqClusterReference: {name: shop, namespace: messaging}
---
apiVersion: rabbitmq.com/v1beta1
kind: Policy
metadata: {name: short, namespace: messaging}
spec:
  name: short
  pattern: ^tmp\.
  applyTo: queues
  definition: {expires: 60000}
  rabbitmqClusterReference: {name: shop}
---
apiVersion: v1
kind: Secret
metadata: {name: billing-login, namespace: billing}
data: {username: YmlsbGluZw==, password: aHVudGVyMg==}
---
apiVersion: rabbitmq.com/v1beta1
kind: User
metadata: {name: worker, namespace: billing}
spec:
  tags: [management, administrator]
  importCredentialsSecret: {name: billing-login}
  rabbitmqClusterReference: {name: shop, namespace: messaging}
---
apiVersion: rabbitmq.com/v1beta1
kind: Permission
metadata: {name: worker, namespace: billing}
spec:
  vhost: eu/west
  userReference: {name: worker}
  permissions: {read: ".*"}
  rabbitmqClusterReference: {name: shop, namespace: messaging}
---
apiVersion: rabbitmq.com/v1beta1
kind: Federation
metadata: {name: upstream, namespace: messaging}
spec:
  name: upstream
  rabbitmqClusterReference: {name: shop}
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata: {name: billing, namespace: billing}
spec:
  scaleTargetRef: {name: billing}
  maxReplicaCount: 30
  cooldownPeriod: 90
  fallback: {failureThreshold: 4, replicas: 3}
  triggers:
    - type: rabbitmq
      metadata:
        host: amqp://billing:hunter2@shop.messaging:5672/eu%2Fwest
        queueName: Invoices_Büro
        mode: QueueLength
        value: "10"
        activationValue: "5"
    - type: rabbitmq
      metadata: {vhostName: eu/west, hostFromEnv: BROKER, queueName: ^tmp, useRegex: "true", queueLength: "2.5"}
    - type: rabbitmq
      metadata: {vhostName: eu/west, queueName: mail, mode: MessageRate, value: "100"}
    - type: cron
      metadata: {start: 0 6 * * *, end: 0 20 * * *, desiredReplicas: "2"}
---
apiVersion: rabbitmq.com/v1beta1
kind: Shovel
metadata: {name: from-depot, namespace: messaging}
spec:
  name: from depot
  uriSecret: {name: depot-uris}
  srcQueue: returns
  destExchange: orders
  destExchangeKey: order.returned
  srcPrefetchCount: 50
  rabbitmqClusterReference: {name: shop}
