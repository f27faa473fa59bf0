# Strain, run folders and the cache. `gwdask run --dry-run` tells how much a search needs.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: gwdask-data
spec:
  # All pods write to it, so it needs a class such as NFS or CephFS.
  # storageClassName: nfs
  accessModes: [ReadWriteMany]
  resources:
    requests: {storage: 200Gi}
