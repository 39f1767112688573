apiVersion: v1
kind: Service
metadata:
  name: batchloop
spec:
  selector: {app: batchloop}
  ports:
    - {name: grpc, port: 50051}
    - {name: metrics, port: 9464}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: batchloop
spec:
  replicas: 1  # a simulation lives on one server
  serviceName: batchloop
  selector:
    matchLabels: {app: batchloop}
  template:
    metadata:
      labels: {app: batchloop}
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "9464"}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: server
          image: batchloop
          args:
            - serve
            - --listen=0.0.0.0:50051
            - --metrics=0.0.0.0:9464
            - --state=/var/lib/batchloop/state
            - --tls-cert=/run/secrets/batchloop/cert.pem
            - --tls-key=/run/secrets/batchloop/key.pem
            - --token-file=/run/secrets/batchloop/token
            # One worker for each CPU fits the memory below. More are held to 80% of it together.
            - --max-worker-bytes=1700000000
          ports:
            - {name: grpc, containerPort: 50051}
            - {name: metrics, containerPort: 9464}
          # Kubernetes' gRPC probe does not speak TLS.
          startupProbe:
            tcpSocket: {port: grpc}
            periodSeconds: 2
            failureThreshold: 150
          readinessProbe:
            httpGet: {path: /metrics, port: metrics}
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /metrics, port: metrics}
            timeoutSeconds: 5
            failureThreshold: 6
          resources:
            requests: {cpu: "1", memory: 1Gi}
            limits: {cpu: "4", memory: 8Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: state, mountPath: /var/lib/batchloop}
            - {name: secrets, mountPath: /run/secrets/batchloop, readOnly: true}
            - {name: scratch, mountPath: /tmp}
      volumes:
        - name: secrets
          secret: {secretName: batchloop, defaultMode: 288}  # 0440
        - name: scratch
          emptyDir: {}
  volumeClaimTemplates:
    - metadata:
        name: state
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 20Gi}
