# A queue gets the messages whose keys match its pattern.
apiVersion: leveret.dev/v1
kind: Exchange
metadata: {name: events}
spec: {clusterRef: {name: shop}, type: topic}
---
apiVersion: leveret.dev/v1
kind: Queue
metadata: {name: eu-orders}
spec: {clusterRef: {name: shop}}
---
apiVersion: leveret.dev/v1
kind: Binding
metadata: {name: eu-orders}
spec: {clusterRef: {name: shop}, source: events, destination: eu-orders, routingKey: "order.*.eu"}
