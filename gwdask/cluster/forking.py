"""A process that imports the libraries once, and from which local workers are forked.

It is quick to import itself, so that a command can start it before it loads those libraries too.
"""

import os
import signal
import threading
from collections.abc import Iterator, Mapping, MutableMapping
from contextlib import contextmanager
from multiprocessing import forkserver
from typing import Any

from gwdask.cluster.interrupts import deaf_to_interrupts, in_main_thread

ONE_THREAD = dict.fromkeys(
    ["MKL_NUM_THREADS", "NUMBA_NUM_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"], "1"
)
# Dask gives its workers a fixed seed too, so that sets have one order in all.
_ENVIRONMENT = ONE_THREAD | {"PYTHONHASHSEED": "6640"}
# How the names of the threads begin in which Dask starts its workers.
_DASKS_THREADS = "AsyncProcess"


class _Server(forkserver.ForkServer):
    def connect_to_new_process(self, fds: Any) -> tuple[int, int]:
        is_worker = threading.current_thread().name.startswith(_DASKS_THREADS)
        return super().connect_to_new_process(fds) if is_worker else _users_server(fds)

    def end(self: Any) -> None:
        # Asked to stop, it would first finish its imports.
        if self._forkserver_pid:
            os.kill(self._forkserver_pid, signal.SIGKILL)
            self._stop()


_users_server = forkserver.connect_to_new_process


@contextmanager
def fork_server(module: str) -> Iterator[None]:
    """In the block, workers are forked from a process that has imported `module`.

    Python's own server, which would outlive a change of the environment, goes on serving the user.
    Only the main thread gets one, so that no two blocks overlap.
    """
    if not in_main_thread():
        yield
        return
    server = _Server()
    server.set_forkserver_preload([module])
    # Dask would choose what the user's server imports.
    own = {"connect_to_new_process": server.connect_to_new_process, "set_forkserver_preload": list}
    try:
        with deaf_to_interrupts(), _overridden(os.environ, _ENVIRONMENT):
            server.ensure_running()
        with _overridden(vars(forkserver), own):
            yield
    finally:
        server.end()


def start_method() -> str:
    """Of `multiprocessing`, for workers that start now."""
    is_served = in_main_thread() and forkserver.connect_to_new_process != _users_server
    return "forkserver" if is_served else "spawn"


@contextmanager
def _overridden(values: MutableMapping[str, Any], changes: Mapping[str, Any]) -> Iterator[None]:
    before = {name: values[name] for name in changes if name in values}
    values.update(changes)
    try:
        yield
    finally:
        for name in changes.keys() - before:
            del values[name]
        values.update(before)
