# deploy/make-secrets.sh && kubectl apply -k deploy
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: batchloop

resources:
  - kubernetes/namespace.yaml
  - kubernetes/server.yaml
  - kubernetes/dask.yaml

# Give each a newName, where your cluster can pull it.
images:
  - {name: batchloop, newTag: 0.1.0}
  - {name: batchloop-lab, newTag: 0.1.0}

secretGenerator:
  - name: batchloop
    files: [secrets/token, secrets/cert.pem, secrets/key.pem]
