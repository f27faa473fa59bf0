"""Finding the strain among the paths that a user gives, and checking it before any is copied."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

import numpy as np

from gwdask.arrays import Floats
from gwdask.config.section import DETECTORS
from gwdask.errors import InputError
from gwdask.io.paths import Location, PathLike, locate
from gwdask.strain.drafts import finish_interrupted_move, is_begun
from gwdask.strain.formats import Format, cached_files, file_sources, format_of
from gwdask.strain.frames import Sampling
from gwdask.strain.layout import COMPLETION_MARK, DRAFT, Span, merged_spans
from gwdask.strain.masks import STATE, State
from gwdask.strain.sources import Source, SourceIndex, merge_sources, stored_sources
from gwdask.strain.store import StrainStore
from gwdask.strain.text import has_gwosc_header

Paths = Sequence[PathLike | Location]

_MOST_FILES = 200_000
_BINARY_SUFFIX = re.compile(r"\.(h5|hdf5?|gwf)(\.gz)?$", re.IGNORECASE)
_GWOSC_TEXT_NAME = re.compile(r"[A-Z]-[A-Z]\d_(GW|L)OSC[^.]*\.txt(\.gz)?$")
_PROBE_SECONDS = 16
# Strain is below this even at a few hertz, and whitened or scaled strain is far above.
_LARGEST_STRAIN = 1e-10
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
    channels: Sequence[str] = ()
    """Those that the user has chosen."""
    sampling: Sampling = field(default_factory=dict)
    span: Span | None = None
    """All that is wanted."""

    @property
    def spans(self) -> list[Span]:
        """The GPS seconds that any detector has, and that are wanted."""
        first, last = self.span or (0, 2**31)
        each = ((max(own.span[0], first), min(own.span[1], last)) for own in self.sources)
        return merged_spans((start, end) for start, end in each if start < end)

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


def take_inventory(paths: Paths, channels: Sequence[str] = ()) -> Inventory:
    """Read the metadata of each store, file and folder of files, and refuse what is unusable."""
    if not paths:
        raise InputError("No strain was given.")
    for name in channels:
        if name[:3].upper() not in (f"{own}:" for own in DETECTORS):
            raise InputError(f"The channel {name} must begin with its detector, as in H1:{name}.")
    inventory = Inventory(channels=sorted(channels))
    seen: set[Location] = set()
    try:
        for path in sorted(map(locate, paths), key=str):
            _add_path(inventory, path, seen)
    except OSError as error:
        raise InputError(f"Cannot read {error.filename or path}: {error.strerror}.") from error
    missing = {name[:2].upper() for name in channels} - inventory.by_detector().keys()
    for detector in sorted(missing):
        raise InputError(f"The strain has none of the channels of {detector} that were asked for.")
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
    elif (kind := format_of(path)) == "cache":
        for file in cached_files(path):
            if not file.is_file():
                raise InputError(f"{path} lists {file}, which is not a file.")
            _add_file(inventory, file, format_of(file), seen, required=True)
    else:
        _add_file(inventory, path, kind, seen, required=True)


def _add_folder(inventory: Inventory, folder: Path, seen: set[Location]) -> None:
    files = list(islice(_walk(folder, set(), inventory.notices), _MOST_FILES + 1))
    if len(files) > _MOST_FILES:
        raise InputError(f"{folder} holds over {_MOST_FILES:,} files. Name a smaller folder.")
    kinds, read = {path: format_of(path) for path in files}, set()
    # GWOSC offers the same data in three formats, of which the first is the quickest to read.
    for kind in ("hdf5", "frame", "other"):
        for path in (path for path in files if kinds[path] == kind):
            name = path.with_name(Path(path.name.removesuffix(".gz")).stem)
            if kind == "other" and _BINARY_SUFFIX.search(path.name):
                # Leaving out what is surely meant as strain would change the result.
                _add_file(inventory, path, kind, seen, required=True)
            elif kind != "hdf5" and (name in read or (kind == "other" and not _is_text(path))):
                continue
            elif _add_file(inventory, path, kinds[path], seen, required=False):
                read.add(name)
            else:
                inventory.notices.append(f"Passed over {path}: it holds no strain.")
    if not read:
        raise InputError(f"{folder} holds no strain in HDF5, GWF or GWOSC's text.")


def _is_text(path: Path) -> bool:
    return bool(_GWOSC_TEXT_NAME.match(path.name)) or (path.is_file() and has_gwosc_header(path))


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


def _add_file(
    inventory: Inventory, path: Path, kind: Format, seen: set[Location], required: bool
) -> bool:
    """Add the strain in a file, once however often it is named; tell whether it has any."""
    if path.resolve() in seen:
        return True
    sources = file_sources(path, kind, inventory.channels, inventory.sampling)
    if required and not sources:
        asked = " in the channels that were asked for" * bool(inventory.channels)
        raise InputError(
            f"{path} is an HDF5 file, but holds no strain{asked or ' from GWOSC, GWpy or PyCBC'}."
        )
    if sources:
        seen.add(path.resolve())
        inventory.files.append(path)
        inventory.sources += sources
    if (shift := max((abs(one.shift) for one in sources), default=0)) > _SHIFT_WORTH_TELLING:
        inventory.notices.append(
            f"Moved the samples of {path} by {shift * 1e6:.0f} µs, to put one on each whole second."
        )
    return bool(sources)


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
                _require_strain(detector, index, block.strain[block.masks[STATE] == State.VALID])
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


def _require_strain(detector: str, index: SourceIndex, samples: Floats) -> None:
    if (size := np.median(abs(samples))) > _LARGEST_STRAIN:
        raise InputError(
            f"The {detector} data in {_some(one.path for one in index.sources)} are far too large "
            f"for strain ({size:.0e}). Give it unwhitened, and not scaled by pycbc.DYN_RANGE_FAC."
        )


def _some(paths: Iterable[Location]) -> str:
    first, *others = sorted(set(map(str, paths)))
    return f"{first} and {len(others)} more" if others else str(first)
