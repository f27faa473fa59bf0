"""Starting or joining the cluster that a command asks for, and seeing that it can do the work."""

import time
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from functools import partial
from pathlib import Path

from distributed import Client

from gwdask.cluster import local
from gwdask.cluster.dashboard import PAGE, install_page, show_status
from gwdask.cluster.interrupts import endings_as_interrupts
from gwdask.cluster.progress import joining_rounds, say
from gwdask.cluster.supervision import supervisor_of
from gwdask.cluster.tasks import count_workers
from gwdask.cluster.tls import isolate_failures
from gwdask.cluster.watch import current_status, publishing
from gwdask.cluster.workers import check_scheduler, check_workers
from gwdask.config.deployment import BatchDeployment, DeploymentSource, load_deployment
from gwdask.errors import InputError
from gwdask.io.paths import Location


class Venue:
    """Where the work is to be done. Making one checks the choice, and starts nothing."""

    def __init__(
        self, workers: int | None, cluster: DeploymentSource | None, scheduler: str | None,
        client: Client | None,
    ) -> None:  # fmt: skip
        choices = {"workers": workers, "cluster": cluster, "scheduler": scheduler, "client": client}
        if len(given := [name for name, own in choices.items() if own is not None]) > 1:
            raise InputError(f"Give either {given[0]} or a {given[1]}, not both.")
        if scheduler is not None and not scheduler.strip():
            raise InputError("The scheduler's address is empty.")
        self._workers, self._scheduler, self._client = local.count(workers), scheduler, client
        self._deployment = None if cluster is None else load_deployment(cluster)

    @property
    def most_workers(self) -> int | None:
        """None for a cluster of the user's own."""
        if self._deployment:
            return self._deployment.cores * self._deployment.max_jobs
        return None if self._scheduler or self._client else self._workers

    @contextmanager
    def connected(self, paths: Sequence[Location]) -> Iterator[Client]:
        """The cluster, once it has a worker that can reach the `paths`, or where they will be."""
        with ExitStack() as stack:
            isolate_failures()
            if self._deployment:
                stack.enter_context(endings_as_interrupts())
            client = stack.enter_context(self._open(not all(isinstance(p, Path) for p in paths)))
            stack.enter_context(joining_rounds())
            if not (supervisor := supervisor_of(client)).is_local:
                check_scheduler(client)
            install_page(client)
            link = supervisor.dashboard or (client.dashboard_link or "").removesuffix("/status")
            current_status().dashboard = link and f"{link}/{PAGE}"
            if link and not self._client:
                after = f", after `{supervisor.tunnel}`" * bool(supervisor.tunnel)
                say(f"Dashboard: {link}/{PAGE}{after}")
            stack.enter_context(publishing(partial(show_status, client), 1.0))
            if not supervisor.is_local:
                _await_worker(client)
                check_workers(client, list(map(_nearest, paths)))
            yield client

    def _open(self, with_storage: bool) -> AbstractContextManager[Client]:
        if isinstance(self._deployment, BatchDeployment):
            from gwdask.cluster.batch import batch_client

            return batch_client(self._deployment, with_storage)
        if self._deployment:
            from gwdask.cluster.kubernetes import kubernetes_client

            return kubernetes_client(self._deployment, with_storage)
        if self._scheduler:
            return _join(self._scheduler.strip())
        return nullcontext(self._client) if self._client else local.local_client(self._workers)


def _join(address: str) -> Client:
    try:
        return Client(address, set_as_default=False)
    except (OSError, RuntimeError, TypeError, ValueError) as error:
        raise InputError(
            f"Cannot join a scheduler at {address}: {error}".rstrip(".") + "."
        ) from None


def _await_worker(client: Client) -> None:
    supervisor = supervisor_of(client)
    while not (workers := count_workers(client)):
        supervisor.attend(workers)
        time.sleep(0.5)
    supervisor.attend(workers)


def _nearest(path: Location) -> Location:
    return next(own for own in (path, *path.parents) if own.exists())
