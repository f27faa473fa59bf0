apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: gwdask
resources:
  - kubernetes/namespace.yaml
  - kubernetes/storage.yaml
  - kubernetes/search.yaml
configMapGenerator:
  - name: gwdask-cluster
    files: [kubernetes.yaml]
