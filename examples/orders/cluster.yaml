apiVersion: leveret.dev/v1
kind: Cluster
metadata: {name: shop}
spec: {replicas: 3}
