# The exchange holds each message for the milliseconds in its x-delay header.
apiVersion: leveret.dev/v1
kind: Exchange
metadata: {name: later}
spec: {clusterRef: {name: shop}, type: direct, delayed: true}
---
apiVersion: leveret.dev/v1
kind: Queue
metadata: {name: reminders}
spec: {clusterRef: {name: shop}}
---
apiVersion: leveret.dev/v1
kind: Binding
metadata: {name: reminders}
spec: {clusterRef: {name: shop}, source: later, destination: reminders, routingKey: "remind"}
