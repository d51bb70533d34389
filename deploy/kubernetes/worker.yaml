# Workers run tasks. KEDA owns their number, so `replicas` is left out: applying it would undo KEDA's choice.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: worker
spec:
  selector:
    matchLabels: &labels
      app.kubernetes.io/name: flexiq-service
      app.kubernetes.io/component: worker
  template:
    metadata:
      labels: *labels
    spec:
      containers:
        - name: service
          env:
            - { name: ROLE, value: worker }
            - { name: CONCURRENCY, value: '10' }
            - { name: SHUTDOWN_GRACE_MS, value: '25000' }
          resources:
            requests: { cpu: 500m, memory: 256Mi }
            limits: { memory: 512Mi }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: worker
spec:
  # Rounded up, so that a lone worker can be evicted too. `minAvailable: 1` would block its node's drain.
  maxUnavailable: 25%
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: flexiq-service
      app.kubernetes.io/component: worker
