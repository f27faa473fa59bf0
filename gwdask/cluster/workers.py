"""What a worker must be like, and how one retires. Those that gwdask starts load this."""

import asyncio
import os
import time
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

from distributed import Client, Status, Worker

from gwdask.cluster.forking import ONE_THREAD
from gwdask.errors import InputError
from gwdask.installation import describe_installation
from gwdask.io.paths import Location

RETIREMENT = "GWDASK_RETIRE_AT"
"""The variable that holds the time, in seconds since 1970, from which a worker takes no task."""
_ADVICE = "Install the same gwdask, with the same libraries, on every machine."


def dask_setup(worker: Worker) -> None:
    """Dask calls this as the worker starts."""
    if RETIREMENT in os.environ:
        # A worker that starts late still does some work, or its job would be replaced for ever.
        seconds = max(float(os.environ[RETIREMENT]) - time.time(), 5)
        worker.loop.call_later(seconds, _retire, worker)


async def _retire(worker: Worker) -> None:
    """Dask's own `lifetime` would throw the running task away."""
    worker.status = Status.paused
    while worker.state.executing_count:
        await asyncio.sleep(0.2)
    # The scheduler has to hear of the last task first.
    await asyncio.sleep(0.5)
    await worker.close_gracefully(reason="wall time")


def require_installation(wanted: Mapping[str, str]) -> None:
    """On a worker, raise `InputError` unless it has these versions; and keep to one thread."""
    if fault := _difference(wanted, describe_installation()):
        raise InputError(f"A worker {fault}. {_ADVICE}")
    _limit_threads()


@cache
def _limit_threads() -> None:
    from threadpoolctl import threadpool_limits

    # The first is for libraries that are loaded already, and the second for the rest.
    threadpool_limits(1)
    os.environ.update({name: "1" for name in ONE_THREAD if name != "NUMBA_NUM_THREADS"})


def check_scheduler(client: Client) -> None:
    """Raise `InputError` unless the scheduler, which unpacks every task, has this gwdask."""
    if fault := _difference(describe_installation(), client.run_on_scheduler(_inquiry())):
        raise InputError(f"The scheduler {fault}. {_ADVICE}")


def check_workers(client: Client, paths: Sequence[Location]) -> None:
    """Raise `InputError` unless each worker has this gwdask, and can see all `paths`."""
    wanted = describe_installation()
    for address, own in client.run(_inquiry(), on_error="ignore").items():
        if fault := _difference(wanted, own):
            raise InputError(f"The worker {address} {fault}. {_ADVICE}")
    for address, fault in client.run(_unreachable, paths, on_error="ignore").items():
        if fault:
            raise InputError(f"The worker {address} {fault}")


def _inquiry() -> Any:
    # An inner function is sent whole, and so runs even where gwdask is missing.
    def inquire() -> dict[str, str] | str:
        try:
            from gwdask.installation import describe_installation

            return describe_installation()
        except ImportError as error:
            return f"cannot import gwdask ({error})"

    return inquire


def _difference(wanted: Mapping[str, str], found: Mapping[str, str] | str) -> str:
    if isinstance(found, str):
        return found
    others = (name for name in wanted if found.get(name) != wanted[name])
    return "; ".join(f"has {name} {found.get(name)}, not {wanted[name]}" for name in others)


def _unreachable(paths: Sequence[Location]) -> str:
    for path in paths:
        try:
            path.stat()
        except Exception as error:
            cause = getattr(error, "strerror", None) or type(error).__name__
            return (
                f"cannot reach {path} ({cause}). Workers need it at the same path, or in object "
                "storage that they have credentials for."
            )
    return ""
