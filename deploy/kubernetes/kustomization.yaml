# The example service. It needs KEDA, and a Secret named `flexiq`: see docs/production.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: flexiq
resources:
  - namespace.yaml
  - tracker.yaml
  - worker.yaml
  - scaler.yaml
patches:
  - path: pod.yaml
    target:
      kind: Deployment
images:
  # Add `newName`, with the registry that you push to.
  - name: flexiq-service
    newTag: 0.1.0
