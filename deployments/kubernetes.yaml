# The workers of the search that `kubectl apply -k deployments` starts.
# It also serves `--cluster` from outside Kubernetes. docs/clusters.md explains both.
system: kubernetes
image: registry.example.org/gwdask:latest    # built from deployments/Dockerfile
namespace: gwdask

# One pod. Each of its cores is a worker.
cores: 4
memory: 12Gi

# Pods are added while there is work for them, and deleted when there is none.
max_jobs: 16

# Mounted at /data. Leave it out if the strain and the run are in object storage.
volume: gwdask-data

# secret: storage-keys   # its keys, such as AWS_ACCESS_KEY_ID, become the workers' environment
# pull_secret: registry-keys
# node_selector: {kubernetes.io/arch: amd64}
