"""Keeping a run's zero lag unseen until its owner opens it, and the record of that."""

import getpass
import hashlib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from gwdask.config.load import load_config, portable
from gwdask.config.run import Config
from gwdask.config.section import PSD
from gwdask.errors import InputError
from gwdask.io.files import write_json
from gwdask.io.paths import Location, locate
from gwdask.pipeline.data.ingest import can_ingest_again
from gwdask.pipeline.searches import SEARCHES
from gwdask.pipeline.storage.run_folder import BLINDING, Run, holds_run
from gwdask.strain.store import StrainStore, store_attributes

_FORMAT_VERSION = 1


def check_blinding(run: Run, config: Config) -> None:
    """Raise `InputError` if it is too late to be blind in this folder."""
    searched = any((run.folder / name).exists() for kind in SEARCHES for name in kind.folders)
    if config.blind and searched and not run.blinding:
        raise InputError(
            f"{run.folder} holds a run that was not blind. Choose a new folder for a blind one."
        )


def begin_blinding(run: Run, config: Config) -> None:
    """Make a claimed folder blind if the settings ask for that. Only an opening ends it."""
    check_blinding(run, config)
    if config.blind and not run.blinding:
        record = {"format_version": _FORMAT_VERSION, "since": _now(), "unblinded": None}
        write_json(run.folder / BLINDING, record)


def describe_search(config: Config, store: StrainStore) -> dict[str, Any]:
    """All that the user can change and that bears on the events."""
    settings = portable(config).model_dump(mode="json", exclude={"blind", "report"})
    return {"config": settings, "files": dict(_file_digests(settings)), "data": store.fingerprint}


def check_opening(run: Run, search: dict[str, Any]) -> None:
    """Raise `InputError` if this is not the `describe_search` that was run blind."""
    record = run.blinding
    assert record
    if not record["unblinded"] and record["search"] != search:
        raise InputError(
            f"The strain of {run.folder}, or a file that its settings name, has changed since it "
            "was searched. Run its command again, which stays blind, and then unblind it."
        )


def account_for_blinding(
    run: Run, search: dict[str, Any], config: Config, strain: Sequence[Location], opening: bool
) -> dict[str, Any] | None:
    """Record a claimed folder's blind `search`, or its `opening`. Gives the summary's account."""
    if not (record := run.blinding):
        return None
    if not record["unblinded"]:
        settings, paths = portable(config).model_dump(mode="json"), list(map(str, strain))
        latest = {"config": settings, "strain": paths, "search": search}
        record |= {"unblinded": _opening()} if opening else latest
        write_json(run.folder / BLINDING, record)
    changed = record["search"] != search
    return {"since": record["since"], "unblinded": record["unblinded"], "changed": changed}


def blinding_notes(account: dict[str, Any] | None) -> list[str]:
    """What a reader should know of an `account_for_blinding`."""
    if not account:
        return []
    if not (opening := account["unblinded"]):
        return ["The run is blind until the command gwdask unblind opens it."]
    who = f" by {opening['user']}" * bool(opening["user"])
    since = "has" if account["changed"] else "has not"
    return [f"The run was unblinded at {opening['time']}{who}. Its search {since} changed since."]


def blind_search(run: Run) -> tuple[Config, list[Location]]:
    """The settings and the strain that were searched blind."""
    if not (holds_run(run.folder) and (record := run.blinding)):
        raise InputError(f"{run.folder} holds no blind run.")
    if record["unblinded"] and run.is_finished:
        raise InputError(f"{run.folder} was unblinded at {record['unblinded']['time']}.")
    if not record["unblinded"] and not run.is_finished:
        raise InputError(f"The blind run in {run.folder} is not finished. Run its command again.")
    config, strain = load_config(record["config"]), list(map(locate, record["strain"]))
    # The files may be gone, or have others beside them by now.
    for copy in (run.folder / "strain").glob("ingested-*"):
        own = store_attributes(copy)
        if own and StrainStore(copy).fingerprint == record["search"]["data"]:
            unchanged = can_ingest_again(strain, config.channels, own["key"])
            return config, strain if unchanged else [copy]
    return config, strain


def _opening() -> dict[str, str]:
    user = ""
    # In a container, the user may have no name.
    with suppress(OSError):
        user = getpass.getuser()
    return {"time": _now(), "user": user}


def _file_digests(settings: Any) -> Iterator[tuple[str, str]]:
    if isinstance(settings, dict | list):
        for own in settings.values() if isinstance(settings, dict) else settings:
            yield from _file_digests(own)
    elif isinstance(settings, str):
        # A user's function goes by FILE:NAME.
        for path in map(Path, (settings.removeprefix(PSD), settings.rpartition(":")[0])):
            if path.is_absolute() and path.is_file():
                with path.open("rb") as file:
                    yield str(path), hashlib.file_digest(file, "sha256").hexdigest()


def _now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")
