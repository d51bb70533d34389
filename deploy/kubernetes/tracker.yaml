# Trackers advance runs and take submissions, so they never scale to zero.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: tracker
spec:
  replicas: 2
  selector:
    matchLabels: &labels
      app.kubernetes.io/name: flexiq-service
      app.kubernetes.io/component: tracker
  template:
    metadata:
      labels: *labels
    spec:
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: *labels
      containers:
        - name: service
          env:
            - { name: ROLE, value: tracker }
          resources:
            requests: { cpu: 500m, memory: 256Mi }
            limits: { memory: 1Gi }
          lifecycle:
            # Requests keep coming until every node has heard that this pod has left the Service.
            preStop:
              sleep: { seconds: 5 }
---
apiVersion: v1
kind: Service
metadata:
  name: tracker
spec:
  selector:
    app.kubernetes.io/name: flexiq-service
    app.kubernetes.io/component: tracker
  ports:
    - { name: http, port: 80, targetPort: http }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: tracker
spec:
  maxUnavailable: 1
  # In an outage of a server no pod is ready, which must not block a node's drain.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: flexiq-service
      app.kubernetes.io/component: tracker
