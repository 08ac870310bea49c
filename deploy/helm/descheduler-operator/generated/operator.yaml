# Written by `make generate`.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: descheduler-operator
  namespace: descheduler-operator
  labels: {app.kubernetes.io/name: descheduler-operator}
spec:
  replicas: 1
  selector:
    matchLabels: {app.kubernetes.io/name: descheduler-operator}
  template:
    metadata:
      labels: {app.kubernetes.io/name: descheduler-operator}
      annotations: {descheduler-operator.io/do-not-evict: "true"}
    spec:
      serviceAccountName: descheduler-operator
      priorityClassName: system-cluster-critical
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: descheduler-operator}
      containers:
        - name: operator
          image: descheduler-operator
          args: [run, --leader-elect, --log-format=json]
          ports:
            - {name: http, containerPort: 8080}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            timeoutSeconds: 5
          resources:
            requests: {cpu: 100m, memory: 256Mi}
            limits: {memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
---
apiVersion: v1
kind: Service
metadata:
  name: descheduler-operator
  namespace: descheduler-operator
  labels: {app.kubernetes.io/name: descheduler-operator}
spec:
  selector: {app.kubernetes.io/name: descheduler-operator}
  publishNotReadyAddresses: true # metrics matter most while it is not ready
  ports:
    - {name: http, port: 8080, targetPort: http}
