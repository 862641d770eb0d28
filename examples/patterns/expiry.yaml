# Each message goes to expired-offers when its own expiration is up.
apiVersion: leveret.dev/v1
kind: Queue
metadata: {name: offers}
spec: {clusterRef: {name: shop}, deadLetter: {exchange: "", routingKey: expired-offers}}
---
apiVersion: leveret.dev/v1
kind: Queue
metadata: {name: expired-offers}
spec: {clusterRef: {name: shop}}
