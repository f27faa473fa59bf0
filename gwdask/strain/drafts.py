"""Replacing what a folder holds by a new store, so that no kill or bad input loses the old one."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from gwdask.errors import InputError
from gwdask.io.files import read_json, remove_tree
from gwdask.io.locks import holding
from gwdask.io.paths import Location
from gwdask.strain.layout import COMPLETION_MARK, DRAFT, MASK_ARRAYS, MEMBERS, SIZES, strain_array
from gwdask.strain.store import store_attributes

_FINISHED = f"{DRAFT}/finished"
_LITTER = {".DS_Store", "Thumbs.db", "desktop.ini"}


class Draft(NamedTuple):
    """Where a store is built."""

    work: Location
    """For whatever is needed only until it is complete."""
    arrays: Location


def check_store_folder(out: Location) -> None:
    """Refuse to write a store to `out` unless it is new, empty or a store already."""
    try:
        if out.exists() and store_attributes(out) is None and not is_begun(out):
            if not out.is_dir():
                raise InputError(f"{out} is a file; a strain store is a folder.")
            if {path.name for path in out.iterdir()} - _LITTER:
                raise InputError(
                    f"{out} holds something other than a strain store. Name a new or empty folder."
                )
    except OSError as error:
        raise InputError(f"Cannot use {out} for a strain store: {error.strerror}.") from error


def is_begun(store: Location) -> bool:
    """Whether gwdask has written here, though it may not have finished or the result be damaged."""
    return (store / DRAFT).is_dir() or (store / SIZES).is_dir()


@contextmanager
def drafting(store: Location) -> Iterator[Draft]:
    """Yield where to build a store, which takes the place of `store` if the block succeeds.

    After bad input the draft is removed. After any other interruption it stays, to be resumed.
    """
    is_new, work = not store.exists(), store / DRAFT / "building"
    with working_on(store):
        if not isinstance(store, Path):
            # Object storage cannot rename, so a store there is built in place.
            yield Draft(work, store)
            return
        _publish(store)
        try:
            yield Draft(work, work)
        except InputError:
            shutil.rmtree(store / DRAFT, ignore_errors=True)
            if is_new:
                with suppress(OSError):
                    store.rmdir()
            raise
        work.rename(store / _FINISHED)
        _publish(store)


def finish_interrupted_move(store: Location) -> None:
    """Make `store` whole if its writer was killed while moving a finished draft into place."""
    if isinstance(store, Path) and (store / _FINISHED / COMPLETION_MARK).exists():
        with working_on(store):
            _publish(store)


@contextmanager
def working_on(store: Location) -> Iterator[None]:
    """Keep other writers out, and clear the draft's folder away if the block succeeds."""
    draft = store / DRAFT
    if isinstance(draft, Path):
        try:
            draft.mkdir(parents=True, exist_ok=True)
        except (NotADirectoryError, PermissionError) as error:
            raise InputError(
                f"Cannot write a strain store to {store}: {error.strerror}."
            ) from error
    with holding(draft / "lock", f"Another process is writing the strain store {store}."):
        yield
        if isinstance(draft, Path):
            shutil.rmtree(draft, ignore_errors=True)
        else:
            for folder in draft.iterdir():
                if folder.name != "lock":
                    remove_tree(folder)


def _publish(store: Path) -> None:
    """Move the finished draft, if there is one, over the store's arrays. It can be run again."""
    draft = store / _FINISHED
    if (draft / COMPLETION_MARK).exists():
        attributes = read_json(draft / COMPLETION_MARK)["attributes"]
        kept = {"gps", SIZES, *MASK_ARRAYS, *map(strain_array, attributes["detectors"])}
        kept |= {"signals"} if attributes["signal_count"] else set()
        kept |= {"glitches"} if attributes.get("glitch_count") else set()
        (store / COMPLETION_MARK).unlink(missing_ok=True)
        for name in MEMBERS:
            new, old = draft / name, store / name
            if old.exists() and (new.exists() or name not in kept):
                shutil.rmtree(old)
            if new.exists():
                new.rename(old)
        (draft / COMPLETION_MARK).rename(store / COMPLETION_MARK)
    shutil.rmtree(draft, ignore_errors=True)
