"""Running independent tasks so that a failure neither hangs nor leaves any of them at work."""

import time
import uuid
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from queue import Empty, SimpleQueue
from typing import Any

from distributed import Client, Future, KilledWorker, Worker

from gwdask.cluster.progress import say
from gwdask.cluster.supervision import Supervisor, supervisor_of
from gwdask.cluster.workers import require_installation
from gwdask.errors import FULL, InputError, ResourceError
from gwdask.installation import describe_installation
from gwdask.io.files import draft_of, witnessed
from gwdask.io.paths import Location

# The scheduler holds so many tasks, or so many for each worker, however many there are to do.
_IN_FLIGHT, _IN_FLIGHT_FOR_A_WORKER = 1024, 3
_ATTEMPTS = 3
_POLL_SECONDS = 1.0
# How long a running task may go on after a failure before its worker is killed.
_GRACE_SECONDS = 1.0
_LOST_SCHEDULER = "The cluster's scheduler was lost, or it cancelled the work."


@dataclass(frozen=True)
class Task:
    """Work that reads from storage and writes to storage."""

    work: Callable[[], None]
    subject: str
    """What a message about it would say, such as "H1, GPS 100-200"."""
    parts: int = 1
    """How far it moves a progress bar."""
    attempt: int = 1


def run_tasks(
    client: Client, name: str, tasks: Iterable[Task], folder: Location,
    advance: Callable[[int], None] = lambda _: None, meanwhile: Callable[[], object] = lambda: None,
) -> None:  # fmt: skip
    """Run `tasks`, which write to `folder`, and call `advance` with the `parts` of each.

    `meanwhile` is this process's own work, which it does once the workers have theirs.
    When this returns or raises, none of them will write another file.
    """
    # A task that was cancelled, or whose worker was given up, may still be at work.
    permit, supervisor = draft_of(folder / "permit"), supervisor_of(client)
    installation = None if supervisor.is_local else describe_installation()
    guarded = partial(_run_if_permitted, permit, installation)
    finished: SimpleQueue[Future[None]] = SimpleQueue()
    waiting, batch = iter(tasks), uuid.uuid4().hex
    flying: dict[Future[None], Task] = {}

    def submit(some: list[Task]) -> None:
        keys = [f"{name}-{batch}-{uuid.uuid4().hex}" for _ in some]
        futures = client.map(guarded, some, key=keys) if some else []
        for future, task in zip(futures, some, strict=True):
            flying[future] = task
            future.add_done_callback(finished.put)

    def top_up() -> None:
        most = max(_IN_FLIGHT, _IN_FLIGHT_FOR_A_WORKER * supervisor.workers)
        if len(flying) <= most * 7 // 8:
            submit(list(islice(waiting, most - len(flying))))

    try:
        permit.touch()
        top_up()
        meanwhile()
        while flying:
            future = _next_finished(client, supervisor, finished)
            task = flying.pop(future)
            if _succeeded(future, f"The {name} task for {task.subject}", task.attempt):
                advance(task.parts)
            else:
                submit([replace(task, attempt=task.attempt + 1)])
            future.release()
            top_up()
    except BaseException:
        permit.unlink(missing_ok=True)
        # Without a scheduler there is no one left to ask.
        with suppress(OSError):
            if client.status == "running":
                client.cancel(list(flying))
                _await_idleness(client, supervisor, batch)
        raise
    permit.unlink(missing_ok=True)


def run_graph(
    client: Client, name: str, graph: Any, keys: list[Any], advance: Callable[[int], None]
) -> list[Any]:
    """The results of `keys` in a library's own `graph`, whose tasks write nothing."""
    finished: SimpleQueue[Future[None]] = SimpleQueue()
    futures = client.get(graph, keys, sync=False, retries=_ATTEMPTS - 1)
    for future in futures:
        future.add_done_callback(finished.put)
    try:
        for _ in futures:
            future = _next_finished(client, supervisor_of(client), finished)
            _succeeded(future, f"A {name} task", _ATTEMPTS)
            advance(1)
        return list(client.gather(futures))
    finally:
        for future in futures:
            future.release()


def _run_if_permitted(permit: Location, installation: dict[str, str] | None, task: Task) -> None:
    def require_permit(*_: object) -> None:
        # NFS may answer `exists` from its cache. It may also be late, so this is tried again.
        try:
            permit.read_bytes()
        except FileNotFoundError:
            time.sleep(_POLL_SECONDS / 2)
            raise OSError(f"a worker cannot see {permit.parent}, which all must share") from None

    if installation:
        require_installation(installation)
    require_permit()
    with witnessed(require_permit):
        task.work()


def _next_finished(
    client: Client, supervisor: Supervisor, finished: SimpleQueue[Future[None]]
) -> Future[None]:
    while True:
        with suppress(Empty):
            return finished.get(timeout=_POLL_SECONDS)
        supervisor.attend(count_workers(client))


def count_workers(client: Client) -> int:
    """Raises `ResourceError` if the scheduler is lost."""
    with suppress(OSError):
        if client.status == "running":
            return len(client.nthreads())
    raise ResourceError(_LOST_SCHEDULER)


def _succeeded(future: Future[None], task: str, attempt: int) -> bool:
    """Raises unless the task is done, or worth another attempt."""
    # Asking for a result would hang if its worker has died since, and there is none to fetch.
    if future.status == "cancelled":
        raise ResourceError(_LOST_SCHEDULER)
    if future.status != "error":
        return True
    try:
        future.result()
    except KilledWorker:
        raise ResourceError(
            f"{task} keeps killing its worker, perhaps for lack of memory or of wall time."
        ) from None
    except InputError, MemoryError:
        raise
    except Exception as error:
        if isinstance(error, OSError) and error.errno in FULL:
            raise
        if attempt >= _ATTEMPTS:
            cause = f"{type(error).__name__}: {error}".partition("\n")[0][:300].rstrip(". :")
            raise ResourceError(f"{task} failed {attempt} times ({cause}).") from error
    return False


def _await_idleness(client: Client, supervisor: Supervisor, batch: str) -> None:
    """Dask cannot cancel a task that has started: it must end, or its worker must."""
    deadline, told = time.monotonic() + _GRACE_SECONDS, False
    while True:
        active = client.run(_active_keys, on_error="ignore")
        busy = [address for address, keys in active.items() if batch in str(keys)]
        if not busy:
            return
        if time.monotonic() > deadline:
            if supervisor.dismiss(busy):
                return
            if not told:
                say("Waiting for the tasks that have started to end.")
                told = True
        time.sleep(_POLL_SECONDS / 5)


def _active_keys(dask_worker: Worker) -> list[object]:
    return list(dask_worker.active_keys)
