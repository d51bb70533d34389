# What the pods of both Deployments share.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: every-deployment
spec:
  strategy:
    rollingUpdate:
      maxUnavailable: 0
  template:
    spec:
      # Covers SHUTDOWN_GRACE_MS or the tracker's preStop, and then the last reports and the closing of connections.
      terminationGracePeriodSeconds: 40
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        runAsGroup: 1000
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: service
          image: flexiq-service
          ports:
            - name: http
              containerPort: 3000
          env:
            - name: DATABASE_URL
              valueFrom:
                secretKeyRef: { name: flexiq, key: DATABASE_URL }
            - name: AMQP_URL
              valueFrom:
                secretKeyRef: { name: flexiq, key: AMQP_URL }
          # Booting waits for the servers, and for a migration.
          startupProbe:
            httpGet: { path: /health/live, port: http }
            periodSeconds: 2
            failureThreshold: 60
          readinessProbe:
            httpGet: { path: /health/ready, port: http }
            periodSeconds: 10
            timeoutSeconds: 5
          # Asks neither server. Raise the threshold above the longest that a handler blocks the event loop.
          livenessProbe:
            httpGet: { path: /health/live, port: http }
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
