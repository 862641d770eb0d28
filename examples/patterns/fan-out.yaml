# Each queue gets a copy of every message.
apiVersion: leveret.dev/v1
kind: Exchange
metadata: {name: signups}
spec: {clusterRef: {name: shop}, type: fanout}
---
apiVersion: leveret.dev/v1
kind: Queue
metadata: {name: welcome-mail}
spec: {clusterRef: {name: shop}}
---
apiVersion: leveret.dev/v1
kind: Queue
metadata: {name: crm}
spec: {clusterRef: {name: shop}}
---
apiVersion: leveret.dev/v1
kind: Binding
metadata: {name: welcome-mail}
spec: {clusterRef: {name: shop}, source: signups, destination: welcome-mail}
---
apiVersion: leveret.dev/v1
kind: Binding
metadata: {name: crm}
spec: {clusterRef: {name: shop}, source: signups, destination: crm}
