"""A stage: stored outputs, keyed by what they depend on and computed in resumable parts."""

import hashlib
import json
import math
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial, reduce
from itertools import batched
from typing import Any

import numpy as np
from distributed import Client

from gwdask.arrays import Columns, concatenate_rows
from gwdask.cluster.progress import progress_bar
from gwdask.cluster.tasks import Task, run_tasks
from gwdask.io.files import load_table, remove_drafts, remove_tree, save_table
from gwdask.io.paths import Location
from gwdask.pipeline.storage.receipts import RECEIPTS, Receipts

Part = Callable[[], Any]
"""A task that reads from storage, writes to storage and returns a little JSON, or nothing."""

# Beyond so many, parts go to the scheduler in bundles, each of at most so many.
_MOST_TASKS, _MOST_IN_A_BUNDLE = 20_000, 32


@dataclass(frozen=True, slots=True)
class Covering[Result]:
    """A part that is about some detectors' data, from GPS `start` to `end`."""

    work: Callable[[], Result]
    detectors: Iterable[str]
    start: float
    end: float

    def __call__(self) -> Result:
        return self.work()


def content_key(*dependencies: Any) -> str:
    """A short digest of anything that JSON can hold."""
    return hashlib.sha256(json.dumps(dependencies, sort_keys=True).encode()).hexdigest()[:16]


def discard(folder: Location) -> None:
    """Delete a stage's folder, if it is there."""
    # Receipts go first: a kill must not leave any for outputs that are gone.
    remove_tree(folder / RECEIPTS)
    remove_tree(folder)


@dataclass(frozen=True)
class Stage:
    """The folder that holds one stage's outputs.

    Each finished part leaves a receipt under the stage's key, so a run that was killed and a run
    whose settings changed both compute exactly what has no receipt.
    """

    name: str
    """What progress bars, the dashboard and the account of CPU time call it."""
    folder: Location
    key: str
    """A `content_key` of the inputs, the settings and the stage's version."""

    @property
    def receipts(self) -> Receipts:
        """Those under this key."""
        return Receipts(self.folder, self.key)

    def open(self) -> None:
        """Make the folder ready for parts, emptying it if it holds outputs of another key."""
        if self.receipts.are_begun():
            remove_drafts(self.folder, nested=True)
            return
        discard(self.folder)
        self.receipts.begin()

    def run(self, client: Client, parts: Mapping[str, Part]) -> dict[str, Any]:
        """Compute on the cluster those of `parts` that are not done; return the results of all.

        Names of parts are file names. A stage may be run in several rounds with different parts.
        If this raises, no part will write any more.
        """
        self.open()
        if not parts:
            return {}
        results = self.receipts.sound_results(parts)
        missing = [name for name in parts if name not in results]
        with progress_bar(self.name, len(parts), len(results), _seconds(parts.values())) as advance:
            if missing:
                run_tasks(client, self.name, self._tasks(parts, missing), self.folder, advance)
        results |= self.receipts.results(missing)
        return {name: results[name] for name in parts}

    def run_here(self, name: str, part: Callable[[], tuple[Any, float]]) -> Any:
        """Do a part that drives the cluster itself, and gives its result and its CPU seconds."""
        self.open()
        if not self.receipts.sound_results([name]):
            self.receipts.earn(name, part)
        return self.receipts.results([name])[name]

    def store_tables(self, client: Client, parts: Mapping[str, Callable[[], Columns]]) -> None:
        """`run` parts that each make a table, which is stored at their `table_path`."""
        self.run(client, {name: self._storing(name, part) for name, part in parts.items()})

    def table_path(self, part: str) -> Location:
        """Where `store_tables` puts a part's table."""
        return self.folder / f"{part}.npz"

    def run_tables(self, client: Client, parts: Mapping[str, Callable[[], Columns]]) -> Columns:
        """`run` parts that each make a small table, and join those."""
        self.store_tables(client, parts)
        return concatenate_rows([load_table(self.table_path(name)) for name in parts])

    def reduce_tables(
        self, client: Client, parts: Mapping[str, Callable[[], Columns]], join: np.ufunc
    ) -> Columns:
        """`run` parts that each make a table of one shape, and `join` those one at a time."""
        self.store_tables(client, parts)
        tables = (load_table(self.table_path(name)) for name in parts)
        return reduce(lambda one, two: {name: join(one[name], two[name]) for name in one}, tables)

    def cpu_seconds(self) -> float:
        """The CPU time of every finished part, whenever it ran."""
        return self.receipts.cpu_seconds()

    def _storing(self, name: str, part: Callable[[], Columns]) -> Part:
        work = partial(_store_table, part, self.table_path(name))
        if isinstance(part, Covering):
            return Covering(work, part.detectors, part.start, part.end)
        return work

    def _tasks(self, parts: Mapping[str, Part], names: list[str]) -> Iterator[Task]:
        size = min(math.ceil(len(names) / _MOST_TASKS), _MOST_IN_A_BUNDLE)
        for bundle in batched(names, size, strict=False):
            own = {name: parts[name] for name in bundle}
            yield Task(partial(_run_parts, self.receipts, own), _subject(own), len(own))


def _subject(parts: Mapping[str, Part]) -> str:
    if not (covers := [part for part in parts.values() if isinstance(part, Covering)]):
        return " and ".join(parts)
    detectors = sorted({name for part in covers for name in part.detectors})
    start, end = min(part.start for part in covers), max(part.end for part in covers)
    return f"{' and '.join(detectors)}, GPS {math.floor(start)}-{math.ceil(end)},"


def _seconds(parts: Iterable[Part]) -> float:
    """Of all detectors' data that they cover. Many may cover the same, with other templates."""
    covers = (part for part in parts if isinstance(part, Covering))
    spans = {(name, part.start, part.end) for part in covers for name in part.detectors}
    total, last = 0.0, ("", 0.0)
    for name, start, end in sorted(spans):
        reached = max(start, last[1]) if last[0] == name else start
        total, last = total + max(end - reached, 0), (name, max(end, reached))
    return total


def _store_table(part: Callable[[], Columns], path: Location) -> None:
    save_table(path, part())


def _run_parts(receipts: Receipts, parts: Mapping[str, Part]) -> None:
    for name, part in parts.items():
        receipts.earn(name, partial(_timed, part))


def _timed(part: Part) -> tuple[Any, float]:
    start = time.process_time()
    return part(), time.process_time() - start
