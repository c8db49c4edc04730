# An executor with the worker as its sidecar. Pass these settings to Spark:
#
#   --conf spark.kubernetes.executor.podTemplateFile=deploy/executor-pod-template.yaml
#   --conf spark.kubernetes.executor.podTemplateContainerName=spark
#   --conf spark.tsudf.worker.address=unix:/run/tsudf/worker.sock
#
# The driver needs a worker too. In cluster mode, set the same two spark.kubernetes.driver.* settings.
apiVersion: v1
kind: Pod
metadata:
  # Spark replaces this with a unique name for each pod.
  name: executor
  annotations:
    # These workload identity webhooks would add a token to every container.
    eks.amazonaws.com/skip-containers: tsudf
    azure.workload.identity/skip-containers: tsudf
spec:
  # Spark's service account can create pods, so only Spark's container mounts its token.
  automountServiceAccountToken: false
  securityContext:
    # Only its owner can connect to the socket, so both containers run as the same user.
    runAsUser: 185
    runAsNonRoot: true
  containers:
    - name: spark
      volumeMounts:
        - { name: tsudf-socket, mountPath: /run/tsudf }
        - name: service-account
          mountPath: /var/run/secrets/kubernetes.io/serviceaccount
          readOnly: true
  initContainers:
    - name: tsudf
      image: tsudf:0.2.0
      # A sidecar: it starts before the executor and stops after it.
      restartPolicy: Always
      args: [serve, --listen, 'unix:/run/tsudf/worker.sock', --probes, '0.0.0.0:7071']
      resources:
        # The worker derives its process count and memory budget from the limits.
        requests: { cpu: '2', memory: 2Gi }
        limits: { cpu: '4', memory: 2Gi }
      startupProbe:
        httpGet: { path: /readyz, port: 7071 }
        periodSeconds: 1
        failureThreshold: 60
      livenessProbe:
        httpGet: { path: /livez, port: 7071 }
        timeoutSeconds: 5
      securityContext:
        allowPrivilegeEscalation: false
        readOnlyRootFilesystem: true
        capabilities: { drop: [ALL] }
        seccompProfile: { type: RuntimeDefault }
      volumeMounts:
        - { name: tsudf-socket, mountPath: /run/tsudf }
        - { name: tsudf-tmp, mountPath: /tmp }
  volumes:
    - { name: tsudf-socket, emptyDir: {} }
    - { name: tsudf-tmp, emptyDir: {} }
    # The three files that Kubernetes would otherwise mount in every container.
    - name: service-account
      projected:
        sources:
          - serviceAccountToken: { path: token }
          - configMap:
              name: kube-root-ca.crt
              items: [{ key: ca.crt, path: ca.crt }]
          - downwardAPI:
              items: [{ path: namespace, fieldRef: { fieldPath: metadata.namespace } }]
