# Change type to quorum, and the queue is replicated in place, with its messages and clients.
apiVersion: leveret.dev/v1
kind: Queue
metadata: {name: imports}
spec: {clusterRef: {name: shop}, type: classic}
