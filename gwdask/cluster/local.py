"""A cluster of processes on this machine, reachable from this machine alone."""

import logging
import os
import signal
import sys
import tempfile
import warnings
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager, suppress
from importlib.machinery import ModuleSpec

import dask
from dask.system import CPU_COUNT
from distributed import Client, LocalCluster

from gwdask.cluster.forking import ONE_THREAD, start_method
from gwdask.cluster.interrupts import deaf_to_interrupts
from gwdask.cluster.supervision import Supervisor, supervise
from gwdask.errors import InputError, ResourceError

LOOPBACK = "127.0.0.1"
DASHBOARD = f"{LOOPBACK}:8787"
_MOST_WORKERS = 1024
# How long it may take to replace the last worker.
_RESTART_SECONDS = 30.0
_SETTINGS = {
    "distributed.nanny.pre-spawn-environ": ONE_THREAD,
    # Sampling the stack slows tight loops that hold the interpreter, such as making waveforms.
    "distributed.worker.profile.enabled": False,
    # At Dask's own pace these checks take a twentieth of a core, which here is a worker's.
    "distributed.admin.tick.interval": "500ms",
    "distributed.admin.system-monitor.interval": "2s",
}


class _LocalSupervisor(Supervisor):
    """No one else will give this cluster workers, or uses those it has."""

    is_local = True

    def __init__(self, cluster: LocalCluster) -> None:
        super().__init__()
        self._cluster, self._looks_without = cluster, 0

    def attend(self, workers: int) -> None:
        self.workers, self._looks_without = workers, 0 if workers else self._looks_without + 1
        if self._looks_without > _RESTART_SECONDS:
            raise ResourceError("All workers have died, perhaps for lack of memory.")

    def dismiss(self, addresses: Collection[str]) -> bool:
        # Their nannies start new ones.
        for nanny in list(self._cluster.workers.values()):
            if nanny.worker_address in addresses and (pid := nanny.pid):
                with suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)
        return True


def count(workers: int | None) -> int:
    """How many a local cluster has, if so many are asked for."""
    if workers is not None and not 1 <= workers <= _MOST_WORKERS:
        raise InputError(f"The number of workers must be from 1 to {_MOST_WORKERS}, not {workers}.")
    return workers or CPU_COUNT


@contextmanager
def local_client(workers: int | None = None) -> Iterator[Client]:
    """Start `workers` single-threaded processes (default: one a core), and stop them on exit."""
    with ExitStack() as stack:
        method = {"distributed.worker.multiprocessing-method": start_method()}
        stack.enter_context(dask.config.set(_SETTINGS | method))
        stack.enter_context(_script_not_rerun())
        scratch = stack.enter_context(tempfile.TemporaryDirectory(prefix="gwdask-"))
        with deaf_to_interrupts(), any_dashboard_port():
            cluster = stack.enter_context(_start(count(workers), scratch))
            client = stack.enter_context(Client(cluster, set_as_default=False))
        supervise(client, _LocalSupervisor(cluster))
        yield client


@contextmanager
def any_dashboard_port() -> Iterator[None]:
    """Drop Dask's warning that the `DASHBOARD` is taken. The one it falls back to is printed."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Port .* is already in use")
        yield


def _start(workers: int, scratch: str) -> LocalCluster:
    try:
        return LocalCluster(
            n_workers=workers,
            threads_per_worker=1,
            host=LOOPBACK,
            dashboard_address=DASHBOARD,
            worker_dashboard_address=f"{LOOPBACK}:0",
            memory_limit=0,
            local_directory=scratch,
            silence_logs=logging.CRITICAL,
        )
    except RuntimeError as error:
        raise ResourceError(
            f"The local cluster could not start ({error.__cause__ or error}), perhaps for lack of "
            "memory: fewer workers need less."
        ) from error


@contextmanager
def _script_not_rerun() -> Iterator[None]:
    """Keep new and restarted workers from running the user's script, as `multiprocessing` would."""
    main = sys.modules["__main__"]
    spec = getattr(main, "__spec__", None)
    # It leaves alone a main module of this name.
    main.__spec__ = ModuleSpec("__main__", None)
    try:
        yield
    finally:
        main.__spec__ = spec
