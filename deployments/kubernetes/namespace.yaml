# A namespace that admits no privileged pod and no traffic, and the account that a search runs as.
apiVersion: v1
kind: Namespace
metadata:
  name: gwdask
  labels:
    pod-security.kubernetes.io/enforce: restricted
---
# Each run adds a policy that lets its own pods talk to one another.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: nothing-in
spec:
  podSelector: {}
  policyTypes: [Ingress]
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: gwdask
---
# Only the search's own pod has this account. It can read no secret, and reach no other namespace.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: gwdask
rules:
  - apiGroups: [kubernetes.dask.org]
    resources: [daskclusters]
    verbs: [create, delete, list]
  - apiGroups: [kubernetes.dask.org]
    resources: [daskworkergroups]
    verbs: [create, delete]
  - apiGroups: [""]
    resources: [pods]
    verbs: [list]
  - apiGroups: [""]
    resources: [secrets]
    verbs: [create]
  - apiGroups: [networking.k8s.io]
    resources: [networkpolicies]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: gwdask
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: gwdask}
subjects:
  - {kind: ServiceAccount, name: gwdask}
