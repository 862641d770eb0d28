# Each job goes to one worker, and a full queue refuses more.
apiVersion: leveret.dev/v1
kind: Queue
metadata: {name: jobs}
spec: {clusterRef: {name: shop}, maxLength: 100000}
