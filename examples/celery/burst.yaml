# Each `kubectl create -f` of this file sends twenty tasks.
apiVersion: batch/v1
kind: Job
metadata: {generateName: celery-burst-}
spec:
  backoffLimit: 0
  ttlSecondsAfterFinished: 600
  template:
    spec:
      restartPolicy: Never
      securityContext: {runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}}
      containers:
        - name: sender
          image: celery-worker:dev
          command: [python3, -m, tasks]
          env:
            - name: AMQP_URI
              valueFrom: {secretKeyRef: {name: shop-default-user, key: uri}}
          securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
