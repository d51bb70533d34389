apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: worker
spec:
  scaleTargetRef:
    name: worker
  minReplicaCount: 0
  maxReplicaCount: 20
  pollingInterval: 5
  # As long as the longest backoff: a job that waits for its retry is not in the backlog until it is due.
  cooldownPeriod: 300
  triggers:
    - type: postgresql
      metadata:
        # The worker's own variable, which KEDA follows to the Secret.
        connectionFromEnv: DATABASE_URL
        # Running jobs count, or busy workers would be scaled away. KEDA needs a number even when there is no row.
        query: SELECT coalesce(sum(waiting + running), 0)::bigint FROM flexiq.backlog WHERE queue = 'primes'
        # Jobs for each worker: its CONCURRENCY.
        targetQueryValue: '10'
