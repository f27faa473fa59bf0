"""A scheduler and workers in pods, through the Dask operator."""

import os
import re
import shutil
import subprocess
import tempfile
import time
import uuid
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import httpx
import kr8s
from distributed import Client, Security
from kr8s.objects import NetworkPolicy, Pod, Secret, new_class

from gwdask.cluster.fleet import Fleet, QueueError
from gwdask.cluster.launch import secret_environment
from gwdask.cluster.local import DASHBOARD, LOOPBACK
from gwdask.cluster.manifests import (
    CLUSTER_LABEL,
    DASK_API,
    GROUP_LABEL,
    JOB_LABEL,
    PORT,
    Manifests,
)
from gwdask.cluster.progress import say
from gwdask.cluster.workers import check_scheduler
from gwdask.config.deployment import KubernetesDeployment
from gwdask.errors import InputError, ResourceError

_Cluster: Any = new_class("DaskCluster", DASK_API, asyncio=False)
_Group: Any = new_class("DaskWorkerGroup", DASK_API, asyncio=False)
_HOPELESS = {"CrashLoopBackOff", "ImagePullBackOff", "InvalidImageName", "ErrImageNeverPull"}
# Seconds within which the operator makes a pod, and a scheduler that has started listens.
_PATIENCE = 180


@contextmanager
def kubernetes_client(settings: KubernetesDeployment, with_storage: bool) -> Iterator[Client]:
    """Create the cluster, and delete it with all its parts when the block ends."""
    name, security = f"gwdask-{uuid.uuid4().hex[:8]}", Security.temporary()
    job = os.environ.get("GWDASK_JOB_NAME"), os.environ.get("GWDASK_JOB_UID")
    manifests = Manifests(settings, name, (job[0], job[1]) if job[0] and job[1] else None)
    if not manifests.driver and not shutil.which("kubectl"):
        raise InputError("From outside Kubernetes, its scheduler is reached through kubectl.")
    with ExitStack() as stack:
        try:
            pods = stack.enter_context(_created(manifests, security, with_storage))
            scheduler = pods.await_scheduler()
        except QueueError as error:
            raise InputError(f"Cannot use Kubernetes: {error}") from None
        address = pods.address
        if not manifests.driver:
            address = stack.enter_context(_forwarded(settings, scheduler.name))
        try:
            client = Client(address, security=security, timeout=_PATIENCE, set_as_default=False)
        except OSError:
            raise ResourceError(f"The scheduler in {scheduler.name} does not answer.") from None
        stack.enter_context(client)
        check_scheduler(client)
        fleet = Fleet(client, pods, settings, name)
        fleet.dashboard = f"http://{DASHBOARD}"
        port = DASHBOARD.rpartition(":")[2]
        fleet.tunnel = f"kubectl port-forward -n {settings.namespace} {scheduler.name} {port}"
        with fleet.sailing():
            yield client


@contextmanager
def _forwarded(settings: KubernetesDeployment, pod: str) -> Iterator[str]:
    """The scheduler's address on this machine. kr8s's own tunnels break when a token is renewed."""
    command = ["kubectl", "port-forward", f"--namespace={settings.namespace}", pod, f":{PORT}"]
    command += [
        f"--address={LOOPBACK}",
        *[f"--context={settings.context}"] * bool(settings.context),
    ]
    # kubectl gives up if a connection is refused, so the scheduler must be listening by now.
    with tempfile.NamedTemporaryFile("r") as log, Path(log.name).open("w") as sink:
        process = subprocess.Popen(command, stdout=sink, stderr=sink, start_new_session=True)
        try:
            while not (
                port := re.search(r"from [\d.]+:(\d+) ", said := Path(log.name).read_text())
            ):
                if process.poll() is not None:
                    raise InputError(f"kubectl cannot forward a port: {' '.join(said.split())}")
                time.sleep(0.1)
            yield f"tls://{LOOPBACK}:{port[1]}"
        finally:
            process.kill()
            process.wait()


@contextmanager
def _asking() -> Iterator[None]:
    try:
        yield
    except (kr8s.ServerError, kr8s.APITimeoutError, httpx.HTTPError, OSError, ValueError) as error:
        missing = getattr(getattr(error, "response", None), "status_code", 0) == 404
        advice = " Are the namespace and the Dask operator installed?" * missing
        raise QueueError(f"{str(error).strip().rstrip('.')}.{advice}") from None


@contextmanager
def _created(manifests: Manifests, security: Security, with_storage: bool) -> Iterator[_Pods]:
    with _asking():
        api = kr8s.api(context=manifests.settings.context)
        cluster = _Cluster(manifests.cluster(), api=api)
        if manifests.driver:
            # An earlier attempt of this job may have been killed outright.
            labels = {JOB_LABEL: manifests.driver[1]}
            for left in _Cluster.list(namespace=cluster.namespace, label_selector=labels, api=api):
                left.delete()
    try:
        with _asking():
            cluster.create()
            uid = cluster.metadata.uid
            # No pod can start without the secret, so none is ever without the policy.
            NetworkPolicy(manifests.policy(uid), api=api).create()
            variables = secret_environment(security, with_storage)
            Secret(manifests.secret(uid, variables), api=api).create()
        yield _Pods(api, manifests, uid)
    finally:
        try:
            with _asking(), suppress(kr8s.NotFoundError):
                cluster.delete()
        except QueueError as error:
            if "uid" in cluster.metadata:
                say(f"The DaskCluster {manifests.name} could not be deleted: {error}")


class _Pods:
    """The `Queue` of a DaskCluster."""

    def __init__(self, api: Any, manifests: Manifests, uid: str) -> None:
        self._api, self._manifests, self._uid = api, manifests, uid
        self._groups: dict[str, tuple[Any, float]] = {}
        self._troubles: dict[str, str] = {}
        self.address = ""
        """The scheduler's, within Kubernetes."""

    def await_scheduler(self) -> Any:
        """Its pod, once that listens."""
        start, told = time.monotonic(), ""
        while True:
            for pod in (pods := self._list("scheduler")):
                if trouble := _trouble(pod.raw):
                    raise QueueError(f"the scheduler cannot start. {trouble}")
                if _condition(pod.raw, "Ready").get("status") == "True":
                    self.address = f"tls://{pod.status.podIP}:{PORT}"
                    return pod
            if time.monotonic() - start > _PATIENCE and not told:
                if not pods:
                    raise QueueError(_NO_POD)
                say(told := f"Waiting for the pod {pods[0].name}. {_delay(pods[0].raw)}")
            time.sleep(0.5)

    def submit(self, name: str) -> None:
        with _asking():
            group = _Group(self._manifests.group(self._uid, name, self.address), api=self._api)
            group.create()
        self._groups[name] = group, time.monotonic()

    def cancel(self, names: Collection[str]) -> None:
        for name in self._groups.keys() & names:
            with _asking(), suppress(kr8s.NotFoundError):
                self._groups[name][0].delete()
            del self._groups[name]

    def alive(self) -> set[str]:
        pods = self._list("worker")
        self._troubles = {pod.labels[GROUP_LABEL]: _trouble(pod.raw) for pod in pods}
        for name, (_, since) in self._groups.items():
            self._troubles.setdefault(name, _NO_POD * (time.monotonic() - since > _PATIENCE))
        return {name for name in self._groups if not self._troubles[name]}

    def delay(self, name: str) -> str:
        pods = (pod for pod in self._list("worker") if pod.labels[GROUP_LABEL] == name)
        return next((_delay(pod.raw) for pod in pods), "")

    def last_words(self, name: str) -> str:
        return self._troubles.get(name, "")

    def _list(self, component: str) -> list[Any]:
        labels = {CLUSTER_LABEL: self._manifests.name, "dask.org/component": component}
        with _asking():
            namespace = self._manifests.settings.namespace
            return list(Pod.list(namespace=namespace, label_selector=labels, api=self._api))


_NO_POD = "No pod was made. Check that the Dask operator runs, and the namespace's quota."


def _condition(pod: Any, kind: str) -> Any:
    conditions = pod.get("status", {}).get("conditions", [])
    return next((own for own in conditions if own["type"] == kind), {})


def _delay(pod: Any) -> str:
    """Such as that it fits no node, or that a secret is missing."""
    containers = pod.get("status", {}).get("containerStatuses", [])
    causes = [
        _condition(pod, "PodScheduled"),
        *(own["state"].get("waiting", {}) for own in containers),
    ]
    return " ".join(own["message"] for own in causes if own.get("message"))


def _trouble(pod: Any) -> str:
    """Why a pod will not run, or nothing if it may."""
    for container in pod.get("status", {}).get("containerStatuses", []):
        waiting = container["state"].get("waiting", {})
        if waiting.get("reason") in _HOPELESS:
            ended = container.get("lastState", {}).get("terminated", {})
            words = (ended.get("message") or waiting.get("message") or "no more").strip()
            return f"Its pod is in {waiting['reason']}, and says: {words.splitlines()[-1]}."
    return ""
