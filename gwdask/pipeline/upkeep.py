"""Looking after a run folder: where it stands, and freeing its space."""

import socket
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from pydantic import ValidationError

from gwdask.cluster.watch import Status, publishing, watching
from gwdask.errors import InputError
from gwdask.io.files import file_sizes, remove_tree, write_json
from gwdask.io.locks import is_held
from gwdask.io.paths import Location
from gwdask.pipeline.data.ingest import can_ingest_again
from gwdask.pipeline.storage.receipts import RECEIPTS
from gwdask.pipeline.storage.run_folder import LOCK, Run, claim, holds_run, keyed_folders
from gwdask.pipeline.storage.stage import discard
from gwdask.pipeline.storage.tables import TABLES
from gwdask.strain.layout import MEMBERS
from gwdask.strain.store import store_attributes

STATUS = "status.json"
_STATUS_SECONDS, _SILENCE_SECONDS = 5.0, 120.0


@contextmanager
def recorded(run: Run) -> Iterator[None]:
    """Claim the folder, and keep its status there for as long as the block runs."""

    def store(status: Status) -> None:
        write_json(run.folder / STATUS, status.model_dump())

    with claim(run), watching(), publishing(store, _STATUS_SECONDS):
        yield


def read_status(run: Run) -> Status:
    """What the latest command in this folder last told."""
    _require_run(run)
    try:
        status = Status.model_validate_json((run.folder / STATUS).read_bytes())
    except FileNotFoundError, ValidationError:
        status = Status()
    if status.state == "running" and not _is_running(run, status):
        status.state = "killed"
    return status


def _is_running(run: Run, status: Status) -> bool:
    # A lock may hold on one machine alone, and another user cannot try it.
    if status.host == socket.gethostname():
        with suppress(OSError):
            return is_held(run.folder / LOCK)
    return time.time() - status.updated < _SILENCE_SECONDS


def clean_run(run: Run, triggers: bool) -> int:
    """Delete a finished run's intermediate files, and perhaps `triggers`. Gives the bytes freed."""
    _require_run(run)
    with claim(run):
        if not run.is_finished:
            raise InputError(
                f"The run in {run.folder} is not finished, and needs its files to resume."
            )
        sizes = file_sizes(run.folder)
        stages = {name.partition(f"/{RECEIPTS}/")[0] for name in sizes if f"/{RECEIPTS}/" in name}
        tables = [table.path for table in TABLES if not triggers or table.path.endswith("singles")]
        for stage in sorted(stages):
            if not stage.startswith("strain/") and not any(
                f"/{own}/" in f"/{stage}/" for own in tables
            ):
                discard(run.folder / stage)
        for store in _spare_stores(run):
            # In this order, what a kill leaves is still known for a store.
            for name in (*MEMBERS, ""):
                remove_tree(store / name)
        return sum(sizes.values()) - sum(file_sizes(run.folder).values())


def _spare_stores(run: Run) -> list[Location]:
    """The run's own copies of strain that can be made again as they are."""
    summary, spare = run.summary, []
    sources, channels = summary["strain"], summary["config"]["channels"]
    for store in keyed_folders(run.folder / "strain", []):
        if not (attributes := store_attributes(store)):
            continue
        if store.name.startswith("simulated-"):
            if not sources and not attributes["simulation"]["recolour"]:
                spare.append(store)
        elif (
            sources and not run.is_blind and can_ingest_again(sources, channels, attributes["key"])
        ):
            spare.append(store)
    return spare


def _require_run(run: Run) -> None:
    if not holds_run(run.folder):
        raise InputError(f"{run.folder} holds no run.")
