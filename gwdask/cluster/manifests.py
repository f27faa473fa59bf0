"""The Kubernetes resources of one run. All belong to its DaskCluster, and go when that does."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from gwdask.cluster.launch import PUBLIC_ENVIRONMENT, TLS, WORKER_OPTIONS
from gwdask.cluster.local import DASHBOARD
from gwdask.config.deployment import KubernetesDeployment

Manifest = dict[str, Any]

PORT = 8786
DASK_API = "kubernetes.dask.org/v1"
CLUSTER_LABEL, GROUP_LABEL = "dask.org/cluster-name", "dask.org/workergroup-name"
JOB_LABEL = "gwdask/job-uid"
_DRIVER_LABEL = "batch.kubernetes.io/controller-uid"
_USER = 1000
_SCHEDULER = {"cpu": "1", "memory": "4Gi"}
_OWN_ADDRESS = {"name": "POD_IP", "valueFrom": {"fieldRef": {"fieldPath": "status.podIP"}}}


@dataclass(frozen=True)
class Manifests:
    """Of the cluster `name`."""

    settings: KubernetesDeployment
    name: str
    driver: tuple[str, str] | None
    """The name and uid of the Job that this process runs in, if it does."""

    def cluster(self) -> Manifest:
        """A scheduler, whose workers are added in groups of their own."""
        # A forwarded port arrives on the pod's loopback.
        host = "$(POD_IP)" if self.driver else "0.0.0.0"
        command = ["distributed.cli.dask_scheduler", "--protocol", "tls", "--host", host]
        command += ["--port", str(PORT), "--dashboard-address", DASHBOARD, "--preload", TLS]
        service = {
            "type": "ClusterIP",
            "selector": {CLUSTER_LABEL: self.name, "dask.org/component": "scheduler"},
            "ports": [{"name": "tcp-comm", "protocol": "TCP", "port": PORT}],
        }
        scheduler = self._pod("scheduler", command, _SCHEDULER)
        # The operator's schema takes a probe's port only by name.
        scheduler["containers"][0] |= {
            "ports": [{"name": "tcp-comm", "containerPort": PORT, "protocol": "TCP"}],
            "startupProbe": {
                "tcpSocket": {"port": "tcp-comm"},
                "periodSeconds": 1,
                "failureThreshold": 300,
            },
        }
        spec = {
            "scheduler": {"spec": scheduler, "service": service},
            "worker": {"replicas": 0, "spec": self._worker(self.name, "$(DASK_SCHEDULER_ADDRESS)")},
        }
        owner = self.driver and _owner("batch/v1", "Job", *self.driver)
        return self._resource(DASK_API, "DaskCluster", self.name, owner) | {"spec": spec}

    def policy(self, uid: str) -> Manifest:
        """Only the run's own pods may reach its pods. `uid` is the cluster's."""
        own = {"matchLabels": {CLUSTER_LABEL: self.name}}
        admitted = [
            own,
            *([{"matchLabels": {_DRIVER_LABEL: self.driver[1]}}] if self.driver else []),
        ]
        ingress = [{"from": [{"podSelector": pods} for pods in admitted]}]
        spec = {"podSelector": own, "policyTypes": ["Ingress"], "ingress": ingress}
        return self._part("networking.k8s.io/v1", "NetworkPolicy", self.name, uid) | {"spec": spec}

    def secret(self, uid: str, variables: Mapping[str, str]) -> Manifest:
        """The pods' secret environment."""
        return self._part("v1", "Secret", self.name, uid) | {"stringData": dict(variables)}

    def group(self, uid: str, name: str, scheduler: str) -> Manifest:
        """One pod of workers. To shrink a larger group, the operator would have to be let in."""
        worker = {"replicas": 1, "spec": self._worker(name, scheduler)}
        spec = {"cluster": self.name, "worker": worker}
        return self._part(DASK_API, "DaskWorkerGroup", name, uid) | {"spec": spec}

    def _worker(self, name: str, scheduler: str) -> Manifest:
        cores = str(self.settings.cores)
        command = ["distributed.cli.dask_worker", scheduler, "--name", name, "--host", "$(POD_IP)"]
        command += ["--protocol", "tls", "--nworkers", cores, "--nthreads", "1", *WORKER_OPTIONS]
        return self._pod("worker", command, {"cpu": cores, "memory": str(self.settings.job_memory)})

    def _pod(self, role: str, command: list[str], resources: Mapping[str, str]) -> Manifest:
        settings, is_worker = self.settings, role == "worker"
        volumes: dict[str, Manifest] = {"tmp": {"emptyDir": {}}}
        if is_worker and settings.volume:
            volumes["data"] = {"persistentVolumeClaim": {"claimName": settings.volume}}
        cache = "/data/cache" if "data" in volumes else "/tmp/cache"
        variables = PUBLIC_ENVIRONMENT | {"HOME": "/tmp", "GWDASK_CACHE": cache}
        secrets = [self.name, *([settings.secret] if is_worker and settings.secret else [])]
        container = {
            "name": role,
            "image": settings.image,
            "command": ["python", "-m", *command],
            "env": [_OWN_ADDRESS, *({"name": n, "value": v} for n, v in variables.items())],
            "envFrom": [{"secretRef": {"name": name}} for name in secrets],
            "resources": {"requests": dict(resources), "limits": dict(resources)},
            "volumeMounts": [{"name": name, "mountPath": f"/{name}"} for name in volumes],
            "terminationMessagePolicy": "FallbackToLogsOnError",
            "securityContext": {
                "allowPrivilegeEscalation": False,
                "readOnlyRootFilesystem": True,
                "capabilities": {"drop": ["ALL"]},
            },
        }
        return {
            "containers": [container],
            "volumes": [{"name": name} | source for name, source in volumes.items()],
            "automountServiceAccountToken": False,
            "enableServiceLinks": False,
            "nodeSelector": settings.node_selector,
            "imagePullSecrets": [{"name": settings.pull_secret}] if settings.pull_secret else [],
            "securityContext": dict.fromkeys(("runAsUser", "runAsGroup", "fsGroup"), _USER)
            | {"runAsNonRoot": True, "fsGroupChangePolicy": "OnRootMismatch"}
            | {"seccompProfile": {"type": "RuntimeDefault"}},
        }

    def _part(self, api: str, kind: str, name: str, uid: str) -> Manifest:
        return self._resource(api, kind, name, _owner(DASK_API, "DaskCluster", self.name, uid))

    def _resource(self, api: str, kind: str, name: str, owner: Manifest | None) -> Manifest:
        metadata = {
            "name": name,
            "namespace": self.settings.namespace,
            "labels": {"app.kubernetes.io/name": "gwdask", CLUSTER_LABEL: self.name}
            | ({JOB_LABEL: self.driver[1]} if self.driver else {}),
            "ownerReferences": [owner] if owner else [],
        }
        return {"apiVersion": api, "kind": kind, "metadata": metadata}


def _owner(api: str, kind: str, name: str, uid: str) -> Manifest:
    return {"apiVersion": api, "kind": kind, "name": name, "uid": uid}
