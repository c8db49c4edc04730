# The worker as a remote server. It needs two secrets, and a certificate for the Service's name:
#
#   openssl rand -hex 32 > token
#   kubectl create secret generic tsudf-token --from-file=token
#   kubectl create secret tls tsudf-tls --cert server.pem --key server.key
#
# Pass these settings to Spark:
#
#   --conf spark.tsudf.worker.address=tsudf:7070
#   --conf spark.tsudf.worker.tokenFile=PATH
#   --conf spark.tsudf.worker.tls.caFile=PATH
apiVersion: apps/v1
kind: Deployment
metadata:
  name: tsudf
spec:
  replicas: 2
  selector:
    matchLabels: { app.kubernetes.io/name: tsudf }
  template:
    metadata:
      labels: { app.kubernetes.io/name: tsudf }
    spec:
      # User functions run in this pod, and must not have access to the Kubernetes API.
      automountServiceAccountToken: false
      # Kubernetes would set TSUDF_* variables for the Service below.
      enableServiceLinks: false
      # TSUDF_DRAIN_TIMEOUT, plus 10 seconds for the functions' cleanups.
      terminationGracePeriodSeconds: 310
      securityContext:
        runAsNonRoot: true
        fsGroup: 185
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: tsudf
          image: tsudf:0.2.0
          args: [serve]
          env:
            - { name: TSUDF_LISTEN, value: '0.0.0.0:7070' }
            - { name: TSUDF_PROBES, value: '0.0.0.0:7071' }
            - { name: TSUDF_TOKEN_FILE, value: /etc/tsudf/token/token }
            - { name: TSUDF_TLS_CERT, value: /etc/tsudf/tls/tls.crt }
            - { name: TSUDF_TLS_KEY, value: /etc/tsudf/tls/tls.key }
            - { name: TSUDF_DRAIN_TIMEOUT, value: 5min }
          ports:
            - { name: grpc, containerPort: 7070 }
            - { name: probes, containerPort: 7071 }
          resources:
            # The worker derives its process count and memory budget from the limits.
            requests: { cpu: '8', memory: 8Gi }
            limits: { cpu: '8', memory: 8Gi }
          readinessProbe:
            httpGet: { path: /readyz, port: probes }
            periodSeconds: 2
          livenessProbe:
            httpGet: { path: /livez, port: probes }
            initialDelaySeconds: 30
            timeoutSeconds: 5
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: token, mountPath: /etc/tsudf/token, readOnly: true }
            - { name: tls, mountPath: /etc/tsudf/tls, readOnly: true }
            - { name: tmp, mountPath: /tmp }
      volumes:
        - { name: token, secret: { secretName: tsudf-token, defaultMode: 288 } }
        - { name: tls, secret: { secretName: tsudf-tls, defaultMode: 288 } }
        - { name: tmp, emptyDir: {} }
---
apiVersion: v1
kind: Service
metadata:
  name: tsudf
spec:
  # Headless: the name resolves to every ready pod, and the plugin balances its gRPC streams.
  clusterIP: None
  selector: { app.kubernetes.io/name: tsudf }
  ports:
    - { name: grpc, port: 7070, targetPort: grpc }
