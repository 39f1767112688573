apiVersion: v1
kind: Service
metadata:
  name: dask
spec:
  selector: {app: dask, role: scheduler}
  ports:
    - {name: dask, port: 8786}
---
# Dask runs whatever it is sent. Only its own pods and kubectl port-forward may reach it.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: dask
spec:
  podSelector:
    matchLabels: {app: dask}
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchLabels: {app: dask}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: dask-scheduler
spec:
  replicas: 1
  strategy: {type: Recreate}
  selector:
    matchLabels: {app: dask, role: scheduler}
  template:
    metadata:
      labels: {app: dask, role: scheduler}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false  # Dask would read the variables DASK_* as its settings
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: scheduler
          image: batchloop-lab
          command: [dask, scheduler, --host=0.0.0.0, --port=8786, --no-dashboard, --dashboard-address=0.0.0.0:8787]
          readinessProbe:
            httpGet: {path: /health, port: 8787}
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /health, port: 8787}
            initialDelaySeconds: 30
            timeoutSeconds: 10
            failureThreshold: 6
          resources:
            requests: {cpu: 500m, memory: 1Gi}
            limits: {cpu: "1", memory: 4Gi}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: dask-worker
spec:
  replicas: 4
  selector:
    matchLabels: {app: dask, role: worker}
  template:
    metadata:
      labels: {app: dask, role: worker}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: worker
          image: batchloop-lab
          command: [dask, worker, "tcp://dask:8786", --nthreads=1, --no-dashboard, --dashboard-address=0.0.0.0:8790]
          livenessProbe:
            httpGet: {path: /health, port: 8790}
            initialDelaySeconds: 60
            timeoutSeconds: 10
            failureThreshold: 6
          resources:
            requests: {cpu: "1", memory: 1Gi}
            limits: {cpu: "1", memory: 4Gi}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
