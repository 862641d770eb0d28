# A request that waits longer than its caller does is dropped.
apiVersion: leveret.dev/v1
kind: Queue
metadata: {name: quotes}
spec: {clusterRef: {name: shop}, messageTTL: 30s}
