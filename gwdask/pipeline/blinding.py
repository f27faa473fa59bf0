"""Keeping a run's zero lag unseen until its owner opens it, and the record of that."""

import getpass
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

from gwdask.config.load import load_config
from gwdask.config.run import Config
from gwdask.errors import InputError
from gwdask.files import write_json
from gwdask.paths import Location, locate
from gwdask.pipeline.ingest import can_ingest_again
from gwdask.pipeline.run_folder import BLINDING, Run, holds_run
from gwdask.strain.store import StrainStore, store_attributes

_FORMAT_VERSION = 1
_SEARCH_FOLDERS = ("inspiral", "burst", "imbh")


def check_blinding(run: Run, config: Config) -> None:
    """Raise `InputError` if it is too late to be blind in this folder."""
    searched = any((run.folder / name).exists() for name in _SEARCH_FOLDERS)
    if config.blind and searched and not run.blinding:
        raise InputError(
            f"{run.folder} holds a run that was not blind. Choose a new folder for a blind one."
        )


def begin_blinding(run: Run, config: Config) -> None:
    """Make a claimed folder blind if the settings ask for that. Only `record_opening` ends it."""
    check_blinding(run, config)
    if config.blind and not run.blinding:
        record = {"format_version": _FORMAT_VERSION, "since": _now(), "unblinded": None}
        write_json(run.folder / BLINDING, record)


def account_for_blinding(
    run: Run, config: Config, strain: Sequence[Location], store: StrainStore
) -> dict[str, Any] | None:
    """For the summary of this search, which a blind folder remembers in order to repeat it."""
    if not (record := run.blinding):
        return None
    search = {"config": config.model_dump(mode="json") | {"blind": True}, "data": store.fingerprint}
    if not record["unblinded"]:
        record |= search | {"strain": list(map(str, strain))}
        write_json(run.folder / BLINDING, record)
    changed = any(record[name] != own for name, own in search.items())
    return {"since": record["since"], "unblinded": record["unblinded"], "changed": changed}


def blinding_notes(account: dict[str, Any] | None) -> list[str]:
    """What a reader should know of an `account_for_blinding`."""
    if not account:
        return []
    if not (opening := account["unblinded"]):
        return ["The run is blind until `gwdask unblind`."]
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
        if (own := store_attributes(copy)) and StrainStore(copy).fingerprint == record["data"]:
            return config, strain if can_ingest_again(strain, config.channels, own["key"]) else [
                copy
            ]
    return config, strain


def record_opening(run: Run) -> None:
    """End the blindness of a claimed folder. The first time stands."""
    record, user = run.blinding, ""
    assert record
    # In a container, the user may have no name.
    with suppress(OSError):
        user = getpass.getuser()
    opening = record["unblinded"] or {"time": _now(), "user": user}
    write_json(run.folder / BLINDING, record | {"unblinded": opening})


def _now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")
