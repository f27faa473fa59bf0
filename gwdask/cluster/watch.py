"""Where a command stands, for the dashboard and for `gwdask status`."""

import socket
import threading
import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from typing import Literal

import numpy as np
from pydantic import BaseModel, Field

from gwdask.arrays import Floats

_MOST_POINTS = 200


class StageStatus(BaseModel):
    """The rounds of a stage so far. Later rounds may add to it."""

    tasks: int = 0
    done: int = 0
    reused: int = 0
    """Those of the `done` that an earlier attempt finished."""
    seconds: float = 0.0
    """Of the clock."""
    data_seconds: float = 0.0
    """Of strain, summed over detectors, that the tasks which are done stand for."""
    seconds_left: float | None = None
    """In the round that is under way."""
    speed: float | None = None
    """Seconds of strain in a second of the clock, over all its rounds."""


class BackgroundStatus(BaseModel):
    """One search's slides or lags so far."""

    years: float = 0.0
    wanted_years: float = 0.0
    ranks: list[float] = []
    rates: list[float] = []
    """Per year, of background events that reach each of the `ranks`."""


class Status(BaseModel):
    """The content of `status.json`. It tells nothing of zero lag but its events' ranks."""

    format_version: int = 1
    state: Literal["running", "finished", "interrupted", "failed", "killed"] = "running"
    error: str = ""
    traceback: str = ""
    started: float = Field(default_factory=time.time)
    updated: float = Field(default_factory=time.time)
    """Like `started`, in seconds since 1970."""
    host: str = Field(default_factory=socket.gethostname)
    dashboard: str = ""
    workers: int = 0
    stages: dict[str, StageStatus] = {}
    background: dict[str, BackgroundStatus] = {}


_status: ContextVar[Status | None] = ContextVar("status", default=None)
_gathering: ContextVar[Callable[[float], None] | None] = ContextVar("gathering", default=None)


def current_status() -> Status:
    """That of the command which is being watched, or else one that no one will see."""
    return _status.get() or Status()


@contextmanager
def watching() -> Iterator[Status]:
    """Keep the account of the work in the block."""
    with _status.set(status := Status()):
        yield status


@contextmanager
def publishing(publish: Callable[[Status], None], interval: float) -> Iterator[None]:
    """Hand on the status every `interval` seconds, and with the outcome when the block ends."""
    status, over = current_status(), threading.Event()

    def attempt() -> None:
        status.updated = time.time()
        # A full disk or a lost scheduler is for the work itself to report.
        with suppress(Exception):
            publish(status)

    def repeat() -> None:
        attempt()
        while not over.wait(interval):
            attempt()

    thread = threading.Thread(target=repeat, daemon=True)
    thread.start()
    try:
        yield
        status.state = "finished"
    except KeyboardInterrupt:
        status.state = "interrupted"
        raise
    except Exception as error:
        status.state, status.error = "failed", str(error) or type(error).__name__
        status.traceback = "".join(traceback.format_exception(error))
        raise
    finally:
        over.set()
        thread.join()
        attempt()


def open_round(stage: str, total: int, reused: int, data_seconds: float) -> Callable[[int], None]:
    """Add `total` tasks to a stage. Call what this returns with how many of them are done."""
    status, start, gathered = current_status(), time.monotonic(), _gathering.get()
    before = status.stages.get(stage, StageStatus())

    def update(done: int) -> None:
        elapsed, share = time.monotonic() - start, done / total
        pace = elapsed / (done - reused) if done > reused else None
        computed = max((before.speed or 0) * before.seconds, data_seconds * (done - reused) / total)
        now = StageStatus(
            tasks=before.tasks + total,
            done=before.done + done,
            reused=before.reused + reused,
            seconds=before.seconds + elapsed,
            data_seconds=max(before.data_seconds, data_seconds * share),
            seconds_left=pace * (total - done) if pace and done < total else None,
            speed=computed / (before.seconds + elapsed) if computed else None,
        )
        # Another thread reads it, so the dictionary is replaced and not changed.
        status.stages = status.stages | {stage: now}
        if gathered:
            gathered(share)

    update(reused)
    return update


def want_background(search: str, years: float) -> None:
    """Begin a search's account of its background."""
    status = current_status()
    status.background = status.background | {search: BackgroundStatus(wanted_years=years)}


@contextmanager
def gathering_background(years: float) -> Iterator[None]:
    """The tasks in the block add so many `years` to the latest search's background."""
    own = _latest_background()
    before = own.years

    def update(share: float) -> None:
        own.years = min(before + share * years, own.wanted_years)

    with _gathering.set(update):
        yield


def show_rates(ranks: Floats, rates: Floats) -> None:
    """Give the latest search's background `rates`, per year, at descending `ranks`."""
    rows = np.flatnonzero((rates > 0) & np.isfinite(ranks))
    if len(rows) > _MOST_POINTS:
        rows = rows[np.unique(np.geomspace(1, len(rows), _MOST_POINTS).astype(int)) - 1]
    own = _latest_background()
    own.ranks, own.rates = ranks[rows].tolist(), rates[rows].tolist()


def _latest_background() -> BackgroundStatus:
    return next(reversed(current_status().background.values()), BackgroundStatus())
