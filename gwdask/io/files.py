"""Files on a disk or in object storage. A killed process never leaves half of one."""

import json
import os
import shutil
import tempfile
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gwdask.arrays import Columns
from gwdask.io.paths import Location

Witness = Callable[[Location, int], None]
"""Is told of a file and its bytes just before it is put in place, which it prevents by raising."""

_DRAFT = ".draft-"
_witnesses: ContextVar[tuple[Witness, ...]] = ContextVar("witnesses", default=())


def draft_of[Place: Location](path: Place) -> Place:
    """A new hidden name beside `path`, of the kind that `remove_drafts` deletes."""
    return path.with_name(f"{_DRAFT}{uuid.uuid4().hex}.{path.name}")  # type: ignore[return-value]


@contextmanager
def witnessed(witness: Witness) -> Iterator[None]:
    """Show it every file that this thread is `replacing` within the block."""
    with _witnesses.set((*_witnesses.get(), witness)):
        yield


@contextmanager
def replacing(path: Location) -> Iterator[Path]:
    """Yield a hidden path on a disk to write to, which becomes `path` if the block succeeds."""
    if isinstance(path, Path):
        path.parent.mkdir(parents=True, exist_ok=True)
    draft = draft_of(path if isinstance(path, Path) else Path(tempfile.gettempdir(), path.name))
    try:
        try:
            yield draft
        finally:
            _require_room(draft)
        for witness in _witnesses.get():
            witness(path, draft.stat().st_size)
        if isinstance(path, Path):
            draft.replace(path)
        else:
            path.fs.put_file(str(draft), path.path)
    finally:
        draft.unlink(missing_ok=True)


def _require_room(draft: Path) -> None:
    """Raise the system's own error if `draft` could not have been a byte longer.

    On a full disk NumPy cuts a small array short in silence, and gives no cause for a large one.
    """
    if draft.exists():
        with draft.open("ab", buffering=0) as file:
            file.write(b"\0")
            file.truncate(file.tell() - 1)


def remove_drafts(folder: Location, nested: bool = False) -> None:
    """Delete what killed processes left half written in `folder`, and below it if `nested`."""
    # An upload leaves none, so object storage need not be searched in depth.
    search = folder.rglob if nested and isinstance(folder, Path) else folder.glob
    for draft in search(f"{_DRAFT}*"):
        draft.unlink(missing_ok=True)


def remove_tree(folder: Location) -> None:
    """Delete a folder with all that it holds, if it is there."""
    if not isinstance(folder, Path):
        if names := folder.fs.find(folder.path):
            folder.fs.rm(names)
    elif folder.exists():
        shutil.rmtree(folder)


def file_sizes(folder: Location) -> dict[str, int]:
    """The bytes of each file in and below `folder`, by its path from there."""
    if not isinstance(folder, Path):
        found = folder.fs.find(folder.path, detail=True)
        return {name.removeprefix(f"{folder.path}/"): own["size"] for name, own in found.items()}
    sizes = {}
    for parent, _, names in os.walk(folder):
        for path in (f"{parent}/{name}" for name in names):
            # Another process may be at work.
            with suppress(FileNotFoundError):
                sizes[path.removeprefix(f"{folder}/")] = os.lstat(path).st_size
    return sizes


def read_into(path: Location, offset: int, buffer: memoryview) -> int:
    """Fill `buffer` with a file's bytes from `offset` on. Returns how many there were."""
    options: dict[str, Any] = {} if isinstance(path, Path) else {"cache_type": "none"}
    with path.open("rb", **options) as file:
        file.seek(offset)
        return int(file.readinto(buffer))


def write_json(path: Location, content: Any) -> None:
    """Replace `path` with `content` as JSON."""
    with replacing(path) as draft:
        draft.write_text(json.dumps(content, indent=2) + "\n", encoding="utf-8")


def read_json(path: Location) -> Any:
    """The content of a JSON file."""
    return json.loads(path.read_bytes())


def save_array(path: Location, array: NDArray[Any]) -> None:
    """Replace `path`, which ends in .npy."""
    with replacing(path) as draft:
        np.save(draft, array)


def load_array(path: Location) -> NDArray[Any]:
    """What `save_array` saved."""
    with path.open("rb") as file:
        return np.asarray(np.load(file))


def save_table(path: Location, columns: Columns) -> None:
    """Replace `path`, which ends in .npz, with a table that only gwdask will read."""
    with replacing(path) as draft:
        np.savez(draft, allow_pickle=False, **columns)


def load_table(path: Location) -> Columns:
    """What `save_table` saved."""
    with path.open("rb") as file, np.load(file) as table:
        return dict(table)
