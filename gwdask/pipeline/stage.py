"""A stage: stored outputs, keyed by what they depend on and computed in resumable parts."""

import hashlib
import json
import shutil
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial, reduce
from pathlib import Path
from typing import Any

import numpy as np
from distributed import Client

from gwdask.arrays import Columns, concatenate_rows
from gwdask.cluster.progress import progress_bar
from gwdask.cluster.tasks import run_tasks
from gwdask.files import load_table, read_json, remove_drafts, save_table, write_json

Part = Callable[[], Any]
"""A task that reads from storage, writes to storage and returns a little JSON, or nothing."""

# Parquet readers pass over names that begin with an underscore.
_RECEIPTS = "_receipts"


def content_key(*dependencies: Any) -> str:
    """A short digest of anything that JSON can hold."""
    return hashlib.sha256(json.dumps(dependencies, sort_keys=True).encode()).hexdigest()[:16]


def discard(folder: Path) -> None:
    """Delete a stage's folder, if it is there."""
    # Receipts go first: a kill must not leave any for outputs that are gone.
    for stale in (folder / _RECEIPTS, folder):
        if stale.exists():
            shutil.rmtree(stale)


@dataclass(frozen=True)
class Stage:
    """The folder that holds one stage's outputs.

    Each finished part leaves a receipt under the stage's key, so a run that was killed and a run
    whose settings changed both compute exactly what has no receipt.
    """

    name: str
    """What progress bars, the dashboard and the account of CPU time call it."""
    folder: Path
    key: str
    """A `content_key` of the inputs, the settings and the stage's version."""

    @property
    def _receipts(self) -> Path:
        return self.folder / _RECEIPTS / self.key

    def open(self) -> None:
        """Make the folder ready for parts, emptying it if it holds outputs of another key."""
        if self._receipts.is_dir():
            remove_drafts(self.folder, nested=True)
            return
        discard(self.folder)
        self._receipts.mkdir(parents=True)

    def run(self, client: Client, parts: Mapping[str, Part]) -> dict[str, Any]:
        """Compute on the cluster those of `parts` that are not done; return the results of all.

        Names of parts are file names. A stage may be run in several rounds with different parts.
        If this raises, no part is still at work.
        """
        self.open()
        receipts = {name: self._receipts / f"{name}.json" for name in parts}
        tasks = [
            partial(_run_part, parts[name], receipt)
            for name, receipt in receipts.items()
            if not _is_written(receipt)
        ]
        if parts:
            with progress_bar(self.name, len(parts), len(parts) - len(tasks)) as advance:
                if tasks:
                    run_tasks(client, self.name, tasks, self.folder, advance)
        return {name: read_json(receipt)["result"] for name, receipt in receipts.items()}

    def run_here(self, name: str, part: Callable[[], tuple[Any, float]]) -> Any:
        """Do a part that drives the cluster itself, and gives its result and its CPU seconds."""
        self.open()
        if not _is_written(receipt := self._receipts / f"{name}.json"):
            _write_receipt(receipt, *part())
        return read_json(receipt)["result"]

    def store_tables(self, client: Client, parts: Mapping[str, Callable[[], Columns]]) -> None:
        """`run` parts that each make a table, which is stored at their `table_path`."""
        paths = {name: self.table_path(name) for name in parts}
        self.run(client, {name: partial(_store_table, parts[name], paths[name]) for name in parts})

    def table_path(self, part: str) -> Path:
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
        receipts = self._receipts.glob("[!.]*.json")
        return float(sum(read_json(receipt)["cpu_seconds"] for receipt in receipts))


def _store_table(part: Callable[[], Columns], path: Path) -> None:
    save_table(path, part())


def _run_part(part: Part, receipt: Path) -> None:
    start = time.process_time()
    result = part()
    _write_receipt(receipt, result, time.process_time() - start)


def _write_receipt(receipt: Path, result: Any, cpu_seconds: float) -> None:
    write_json(receipt, {"result": result, "cpu_seconds": cpu_seconds})


def _is_written(receipt: Path) -> bool:
    # A power cut can leave a file empty.
    return receipt.exists() and receipt.stat().st_size > 0
