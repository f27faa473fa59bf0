"""A process that imports the libraries once, and from which local workers are forked.

It is quick to import itself, so that a command can start it before it loads those libraries too.
"""

import os
import signal
from collections.abc import Iterator
from contextlib import contextmanager
from multiprocessing import forkserver
from typing import Any
from unittest.mock import patch

from gwdask.cluster.interrupts import deaf_to_interrupts

ONE_THREAD = dict.fromkeys(
    ["MKL_NUM_THREADS", "NUMBA_NUM_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"], "1"
)


class _Server(forkserver.ForkServer):
    def end(self: Any) -> None:
        # Asked to stop, it would first finish its imports.
        if self._forkserver_pid:
            os.kill(self._forkserver_pid, signal.SIGKILL)
            self._stop()


@contextmanager
def fork_server(module: str) -> Iterator[None]:
    """In the block, workers are forked from a process that has imported `module`.

    Python's own server is left to the user. It would outlive a change of the environment.
    """
    server = _Server()
    server.set_forkserver_preload([module])
    try:
        with deaf_to_interrupts(), patch.dict(os.environ, ONE_THREAD):
            server.ensure_running()
        with (
            patch.object(forkserver, "connect_to_new_process", server.connect_to_new_process),
            # Dask would choose what the user's server imports.
            patch.object(forkserver, "set_forkserver_preload"),
        ):
            yield
    finally:
        server.end()


def start_method() -> str:
    """Of `multiprocessing`, for workers that start now."""
    server = getattr(forkserver.connect_to_new_process, "__self__", None)
    return "forkserver" if isinstance(server, _Server) else "spawn"
