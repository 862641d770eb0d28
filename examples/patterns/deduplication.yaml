# A message_id that comes again within ten minutes is confirmed and dropped.
apiVersion: leveret.dev/v1
kind: Queue
metadata: {name: charges}
spec: {clusterRef: {name: shop}, deduplicationWindow: 10m}
