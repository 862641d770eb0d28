# Runs leveret-broker on the volume of a stopped broker: survive and rejoin (docs/clusters.md), or check and repair
# (docs/damage.md).
apiVersion: batch/v1
kind: Job
metadata: {generateName: survive-, labels: {app: survive}}
spec:
  backoffLimit: 0
  template:
    spec:
      restartPolicy: Never
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      volumes:
        - name: data
          persistentVolumeClaim: {claimName: data-shop-0}
      containers:
        - name: broker
          # The Cluster's status.image
          image: leveret:dev
          command: [/usr/local/bin/leveret-broker, --data-dir, /volume/data]
          args: [survive]
          volumeMounts: [{name: data, mountPath: /volume}]
          securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
