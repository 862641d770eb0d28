# orders --order.created.#--> billing --rejected or expired--> failed-orders
apiVersion: leveret.dev/v1
kind: Exchange
metadata: {name: orders}
spec: {clusterRef: {name: shop}, type: topic}
---
apiVersion: leveret.dev/v1
kind: Queue
metadata: {name: billing}
spec:
  clusterRef: {name: shop}
  maxLength: 10000
  messageTTL: 24h
  deadLetter: {exchange: failed-orders}
---
apiVersion: leveret.dev/v1
kind: Binding
metadata: {name: billing}
spec: {clusterRef: {name: shop}, source: orders, destination: billing, routingKey: "order.created.#"}
---
apiVersion: leveret.dev/v1
kind: Exchange
metadata: {name: failed-orders}
spec: {clusterRef: {name: shop}, type: fanout}
---
apiVersion: leveret.dev/v1
kind: Queue
metadata: {name: failed-orders}
spec: {clusterRef: {name: shop}}
---
apiVersion: leveret.dev/v1
kind: Binding
metadata: {name: failed-orders}
spec: {clusterRef: {name: shop}, source: failed-orders, destination: failed-orders}
