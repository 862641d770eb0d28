# Each `kubectl create -f` of this file publishes a burst of orders.
apiVersion: batch/v1
kind: Job
metadata: {generateName: burst-}
spec:
  backoffLimit: 0
  ttlSecondsAfterFinished: 600
  template:
    spec:
      restartPolicy: Never
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: publisher
          image: orders-worker:dev
          args: [publish, "500"]
          env:
            - name: AMQP_URI
              valueFrom: {secretKeyRef: {name: shop-default-user, key: uri}}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
