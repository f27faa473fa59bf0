"""Keeping as many jobs of workers in a queue as the work calls for, and none once it is over.

Dask's own adaptive scaling counts workers. It neither replaces a cancelled job of several, nor
notices one that ends before any has connected.
"""

import math
import threading
import time
from collections import deque
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import count, takewhile
from typing import Protocol

from distributed import Client, Scheduler

from gwdask.cluster.interrupts import deaf_to_interrupts
from gwdask.cluster.progress import say
from gwdask.cluster.supervision import Supervisor, supervise
from gwdask.config.deployment import Deployment
from gwdask.errors import InputError, ResourceError

# Seconds between looks at the scheduler; at the queue; and at a queue that has refused a job.
_TICK, _POLL, _PAUSE = 1.0, 10.0, 60.0
# A job's workers may be away so long, as when their nannies replace them.
_ABSENCE = 180.0
# More workers are asked for while the open tasks would take longer than this.
_TARGET = "10s"
# After so long without a worker the user is told why; without the scheduler, the fleet gives up.
_PATIENCE = 120.0
_MOST_FALSE_STARTS = 3
_SUBMITTED_TOGETHER = 50
_CLEARING_SECONDS = 60.0


class QueueError(Exception):
    """The queue refused, or did not answer."""


class Queue(Protocol):
    """A system that runs jobs. A job's workers have its name, or that with -0, -1 and so on."""

    def submit(self, name: str) -> None:
        """Ask for one job."""

    def cancel(self, names: Collection[str]) -> None:
        """End these, if they have not ended."""

    def alive(self) -> set[str]:
        """Those that are waiting or running."""

    def delay(self, name: str) -> str:
        """A sentence on why one has not started."""

    def last_words(self, name: str) -> str:
        """A sentence on why one has ended."""


@dataclass
class _Job:
    seen: float | None = None
    """When it last had a worker."""
    present: bool = False
    busy: bool = False


class Fleet(Supervisor):
    """The jobs of one command."""

    def __init__(self, client: Client, queue: Queue, settings: Deployment, name: str) -> None:
        super().__init__()
        self._client, self._queue, self._settings = client, queue, settings
        self._names = (f"{name}-j{number}" for number in count())
        self._jobs: dict[str, _Job] = {}
        self._wishes: deque[tuple[float, int]] = deque()
        self._polled = self._refused = -math.inf
        self._false_starts, self._accepted = 0, False
        self._answered = self._staffed = time.monotonic()
        self._failure: Exception | None = None
        self._over = threading.Event()

    def attend(self, workers: int) -> None:
        if self._failure:
            raise self._failure
        super().attend(workers)

    def dismiss(self, addresses: Collection[str]) -> bool:
        # The failure ends the command, and so all the jobs.
        return True

    @contextmanager
    def sailing(self) -> Iterator[None]:
        """Tend the jobs during the block. Not even a second Ctrl-C leaves any behind."""
        supervise(self._client, self)
        thread = threading.Thread(target=self._tend)
        try:
            with deaf_to_interrupts():
                thread.start()
            yield
        finally:
            self._over.set()
            thread.join()

    def _tend(self) -> None:
        try:
            while not self._over.is_set():
                try:
                    wanted, self._answered = self._look(), time.monotonic()
                except OSError:
                    if time.monotonic() - self._answered > _PATIENCE:
                        raise ResourceError("The scheduler has stopped answering.") from None
                else:
                    with suppress(QueueError):
                        self._bury()
                        self._explain_delay()
                    self._adjust(wanted)
                self._over.wait(_TICK)
        except Exception as error:
            self._failure = error
        self._clear()

    def _explain_delay(self) -> None:
        if self.workers:
            self._staffed = time.monotonic()
        elif self._jobs and time.monotonic() - self._staffed > _PATIENCE:
            self._staffed = math.inf
            say(f"No job has a worker yet. {self._queue.delay(next(iter(self._jobs)))}")

    def _look(self) -> int:
        """Note which jobs have workers. Returns how many jobs the work calls for."""
        target, workers = self._client.run_on_scheduler(_census)
        self.workers, settings = len(workers), self._settings
        for job in self._jobs.values():
            job.present = job.busy = False
        for worker, busy in workers.items():
            if own := self._jobs.get(worker) or self._jobs.get(worker.rpartition("-")[0]):
                self._false_starts *= own.seen is not None
                own.seen, own.present, own.busy = time.monotonic(), True, own.busy or busy
        return min(max(math.ceil(target / settings.cores), settings.min_jobs), settings.max_jobs)

    def _bury(self) -> None:
        now, absent = time.monotonic(), {n: j for n, j in self._jobs.items() if not j.present}
        if not absent or now - self._polled < _POLL:
            return
        self._polled = now
        alive = self._queue.alive()
        ended = [
            n for n, job in absent.items() if n not in alive or now - (job.seen or now) > _ABSENCE
        ]
        for name in (name for name in ended if absent[name].seen is None):
            self._false_starts += 1
            # While others work, a bad node or a cancelled job is no reason to stop.
            if self._false_starts >= _MOST_FALSE_STARTS and not self.workers:
                words = self._queue.last_words(name)
                raise ResourceError(f"Jobs keep ending before their workers connect. {words}")
        # Those that were given back before may have missed it.
        self._give_back([*ended, *(alive - self._jobs.keys())])

    def _adjust(self, wanted: int) -> None:
        now = time.monotonic()
        self._wishes.append((now, wanted))
        while now - self._wishes[0][0] > self._settings.idle_time:
            self._wishes.popleft()
        if (spare := len(self._jobs) - max(wish for _, wish in self._wishes)) > 0:
            idle = [name for name, job in self._jobs.items() if not job.busy]
            self._give_back(sorted(idle, key=lambda name: self._jobs[name].present)[:spare])
        if now - self._refused > _PAUSE:
            self._submit(min(wanted - len(self._jobs), _SUBMITTED_TOGETHER))

    def _submit(self, jobs: int) -> None:
        try:
            for _ in takewhile(lambda _: not self._over.is_set(), range(jobs)):
                self._queue.submit(name := next(self._names))
                self._jobs[name], self._accepted = _Job(), True
        except QueueError as error:
            if not self._accepted:
                raise InputError(f"The cluster refused the job: {error}") from None
            if math.isinf(self._refused):
                say(f"The cluster takes no more jobs for now: {error}")
            self._refused = time.monotonic()

    def _give_back(self, names: list[str]) -> None:
        try:
            if names:
                self._queue.cancel(names)
        except QueueError:
            return
        for name in names:
            self._jobs.pop(name, None)

    def _clear(self) -> None:
        deadline = time.monotonic() + _CLEARING_SECONDS
        left = set(self._jobs)
        while time.monotonic() < deadline:
            self._give_back(list(left))
            with suppress(QueueError):
                if not (left := self._queue.alive()):
                    return
            time.sleep(_TICK / 2)
        say("Some jobs may still be in the queue. Each ends soon after it starts.")


def _census(dask_scheduler: Scheduler) -> tuple[int, dict[str, bool]]:
    workers = {str(own.name): bool(own.processing) for own in dask_scheduler.workers.values()}
    return dask_scheduler.adaptive_target(_TARGET), workers  # type: ignore[arg-type]
