# The search itself. It starts a scheduler and workers, and deletes them when it ends.
apiVersion: batch/v1
kind: Job
metadata:
  name: search
spec:
  # Another attempt resumes. Bad input is not tried again.
  backoffLimit: 3
  podFailurePolicy:
    rules:
      - action: FailJob
        onExitCodes: {operator: In, values: [2]}
  # Whatever a killed attempt has left goes with this job.
  ttlSecondsAfterFinished: 3600
  template:
    spec:
      serviceAccountName: gwdask
      restartPolicy: Never
      terminationGracePeriodSeconds: 90
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        runAsGroup: 1000
        fsGroup: 1000
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: search
          image: registry.example.org/gwdask:latest    # the same as in kubernetes.yaml
          command: [gwdask, run]
          args: [demo, --out, /data/demo, --cluster, /etc/gwdask/kubernetes.yaml]
          env:
            - {name: HOME, value: /tmp}
            - {name: GWDASK_CACHE, value: /data/cache}
            # By these the run's network policy knows this pod.
            - name: GWDASK_JOB_NAME
              valueFrom:
                fieldRef: {fieldPath: "metadata.labels['batch.kubernetes.io/job-name']"}
            - name: GWDASK_JOB_UID
              valueFrom:
                fieldRef: {fieldPath: "metadata.labels['batch.kubernetes.io/controller-uid']"}
          resources:
            requests: {cpu: 1, memory: 4Gi}
            limits: {cpu: 1, memory: 4Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: cluster, mountPath: /etc/gwdask}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: data, persistentVolumeClaim: {claimName: gwdask-data}}
        - {name: cluster, configMap: {name: gwdask-cluster}}
        - {name: tmp, emptyDir: {}}
