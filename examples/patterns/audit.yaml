# A stream keeps a week of all that an exchange sees, for any number of readers.
apiVersion: leveret.dev/v1
kind: Exchange
metadata: {name: payments}
spec: {clusterRef: {name: shop}, type: topic}
---
apiVersion: leveret.dev/v1
kind: Queue
metadata: {name: audit}
spec: {clusterRef: {name: shop}, type: stream, maxAge: 168h}
---
apiVersion: leveret.dev/v1
kind: Binding
metadata: {name: audit}
spec: {clusterRef: {name: shop}, source: payments, destination: audit, routingKey: "#"}
