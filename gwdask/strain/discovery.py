"""Finding the strain among the paths that a user gives, and checking it before any is copied."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

import h5py

from gwdask.errors import InputError
from gwdask.paths import Location, PathLike, locate, reachable
from gwdask.strain.drafts import finish_interrupted_move, is_begun
from gwdask.strain.hdf5 import hdf5_sources, unsupported_format
from gwdask.strain.layout import COMPLETION_MARK, DRAFT, merged_spans
from gwdask.strain.masks import STATE, State
from gwdask.strain.sources import Source, SourceIndex, merge_sources, stored_sources
from gwdask.strain.store import StrainStore

Paths = Sequence[PathLike | Location]

_MOST_FILES = 200_000
_HDF5_SUFFIX = re.compile(r"\.(h5|hdf5?)(\.gz)?$", re.IGNORECASE)
_FRAME_SIGNATURE = b"IGWD\0"
_TEXT_SUFFIX = re.compile(r"\.(txt|csv|dat)(\.gz)?$", re.IGNORECASE)
_GWOSC_TEXT_NAME = re.compile(r"[A-Z]-[A-Z]\d_(GW|L)OSC[^.]*\.txt(\.gz)?$")
_PROBE_SECONDS = 16
# Less than this is the rounding of a GPS time to double precision.
_SHIFT_WORTH_TELLING = 1e-6


@dataclass
class Inventory:
    """The strain that some paths hold."""

    sources: list[Source] = field(default_factory=list)
    stores: list[StrainStore] = field(default_factory=list)
    files: list[Path] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)
    """What the user should know was passed over or changed."""

    def by_detector(self) -> dict[str, SourceIndex]:
        """The sources of each detector, in alphabetical order."""
        return {
            detector: SourceIndex([one for one in self.sources if one.detector == detector])
            for detector in sorted({source.detector for source in self.sources})
        }


def is_store(path: Location) -> bool:
    """Whether `path` is meant as a store, though it may be incomplete or not ours."""
    if not isinstance(path, Path):
        return (path / COMPLETION_MARK).exists() or is_begun(path)
    return os.path.lexists(path / COMPLETION_MARK) or os.path.lexists(path / DRAFT)


def take_inventory(paths: Paths) -> Inventory:
    """Read the metadata of each store, file and folder of files, and refuse what is unusable."""
    if not paths:
        raise InputError("No strain was given.")
    inventory = Inventory()
    seen: set[Location] = set()
    try:
        for path in sorted(map(locate, paths), key=str):
            _add_path(inventory, path, seen)
    except OSError as error:
        raise InputError(f"Cannot read {error.filename or path}: {error.strerror}.") from error
    for detector, index in inventory.by_detector().items():
        _require_one_rate(detector, index.sources)
        _require_a_valid_second(detector, index)
    return inventory


def _add_path(inventory: Inventory, path: Location, seen: set[Location]) -> None:
    if not path.exists():
        raise InputError(f"{path} does not exist.")
    if is_store(path):
        finish_interrupted_move(path)
        store = StrainStore(path)
        if store.path not in seen:
            seen.add(store.path)
            inventory.stores.append(store)
            inventory.sources += stored_sources(store)
    elif not isinstance(path, Path):
        raise InputError(f"{path} is not a strain store. Ingest files into one from a disk.")
    elif path.is_dir():
        _add_folder(inventory, path, seen)
    elif not _is_hdf5(path):
        raise _not_hdf5(path)
    elif not _add_hdf5(inventory, path, seen):
        raise InputError(f"{path} is an HDF5 file, but holds no strain from GWOSC, GWpy or PyCBC.")


def _add_folder(inventory: Inventory, folder: Path, seen: set[Location]) -> None:
    files = list(islice(_walk(folder, set(), inventory.notices), _MOST_FILES + 1))
    if len(files) > _MOST_FILES:
        raise InputError(f"{folder} holds over {_MOST_FILES:,} files. Name a smaller folder.")
    strain_names = set()
    others = []
    for path in files:
        if not _is_hdf5(path):
            others.append(path)
        elif _add_hdf5(inventory, path, seen):
            strain_names.add(_without_suffixes(path))
        else:
            inventory.notices.append(f"Passed over {path}: it holds no strain.")
    # Leaving out what is surely strain would change the result, unless it is here as HDF5 too.
    for path in others:
        other_format = _is_frame(path) or _GWOSC_TEXT_NAME.match(path.name)
        has_twin = _without_suffixes(path) in strain_names
        if _HDF5_SUFFIX.search(path.name) or (other_format and not has_twin):
            raise _not_hdf5(path)
    if not strain_names:
        raise InputError(f"{folder} holds no HDF5 strain files from GWOSC, GWpy or PyCBC.")


def _walk(folder: Path, visited: set[Path], notices: list[str]) -> Iterator[Path]:
    """The files in and below `folder`, except hidden ones and those of stores."""
    visited.add(folder.resolve())
    for path in sorted(folder.iterdir()):
        if path.name.startswith("."):
            continue
        if not path.is_dir():
            yield path
        elif is_store(path):
            notices.append(f"Passed over the store {path}: name it if you want it read.")
        elif path.resolve() not in visited:
            yield from _walk(path, visited, notices)


def _add_hdf5(inventory: Inventory, path: Path, seen: set[Location]) -> bool:
    """Add the strain in an HDF5 file, once however often it is named; tell whether it has any."""
    if path.resolve() in seen:
        return True
    sources = hdf5_sources(path)
    if sources:
        seen.add(path.resolve())
        inventory.files.append(path)
        inventory.sources += sources
    if (shift := max((abs(one.shift) for one in sources), default=0)) > _SHIFT_WORTH_TELLING:
        inventory.notices.append(
            f"Moved the samples of {path} by {shift * 1e6:.0f} µs, to put one on each whole second."
        )
    return bool(sources)


def _is_hdf5(path: Path) -> bool:
    # Reading first lets an unreadable file raise an error that names it.
    return bool(_head(path) and h5py.is_hdf5(path))


def _is_frame(path: Path) -> bool:
    return _head(path) == _FRAME_SIGNATURE


def _head(path: Path) -> bytes:
    if not reachable(path).is_file():
        return b""
    with path.open("rb") as file:
        return file.read(len(_FRAME_SIGNATURE))


def _without_suffixes(path: Path) -> str:
    return Path(path.name.removesuffix(".gz")).stem


def _not_hdf5(path: Path) -> InputError:
    if not path.exists():
        return InputError(f"{path} is a link to a file that does not exist.")
    if not _head(path):
        return InputError(f"{path} is empty.")
    if _is_frame(path):
        return unsupported_format(path, "a GWF frame file")
    if _TEXT_SUFFIX.search(path.name):
        return unsupported_format(path, "text")
    return InputError(f"{path} is not an HDF5 file, which is the only format of strain read.")


def _require_one_rate(detector: str, sources: Sequence[Source]) -> None:
    first = sources[0]
    for other in sources:
        if other.sample_rate != first.sample_rate:
            raise InputError(
                f"{detector} is at {first.sample_rate} Hz in {first.path} and at "
                f"{other.sample_rate} Hz in {other.path}. Give one rate for each detector."
            )


def _require_a_valid_second(detector: str, index: SourceIndex) -> None:
    """Read until a valid second turns up, which in good data is at once."""
    states: set[int] = set()
    for span_start, span_end in merged_spans(source.span for source in index.sources):
        for start in range(span_start, span_end, _PROBE_SECONDS):
            end = min(start + _PROBE_SECONDS, span_end)
            block = merge_sources(index.near(start, end), index.sample_rate, start, end)
            states.update(block.masks[STATE].tolist())
            if State.VALID in states:
                return
    rate = index.sample_rate
    stretches = merged_spans((one.first_sample, one.end_sample) for one in index.sources)
    if State.FLAT in states:
        cause = "is flat: one value, repeated"
    elif all(end // rate * rate - first < rate for first, end in stretches):
        cause = "is too short: it covers no whole GPS second"
    else:
        cause = "is all NaN, or has NaN or infinite samples in every second"
    raise InputError(
        f"The {detector} strain in {_some(one.path for one in index.sources)} {cause}."
    )


def _some(paths: Iterable[Location]) -> str:
    first, *others = sorted(set(paths))
    return f"{first} and {len(others)} more" if others else str(first)
