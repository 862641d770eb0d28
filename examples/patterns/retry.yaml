# Try five times, waiting longer each time, then park the message.
apiVersion: leveret.dev/v1
kind: Queue
metadata: {name: webhooks}
spec:
  clusterRef: {name: shop}
  retry: {min: 1s, max: 5m, backoff: exponential}
  deadLetter: {exchange: "", routingKey: webhooks-parked}
  arguments: {x-delivery-limit: 4}   # redeliveries, after the first delivery
---
apiVersion: leveret.dev/v1
kind: Queue
metadata: {name: webhooks-parked}
spec: {clusterRef: {name: shop}}
