# Workers share the queue, and one account's messages are handled one by one.
apiVersion: leveret.dev/v1
kind: Queue
metadata: {name: ledger}
spec: {clusterRef: {name: shop}, orderingHeader: account}
