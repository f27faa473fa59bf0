"""Writing a strain store: the samples part by part, then the masks, then the completion mark."""

import hashlib
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from operator import itemgetter
from typing import Any, NotRequired, TypedDict

import numpy as np
import zarr
from numpy.typing import NDArray
from zarr.codecs import BloscCodec, Crc32cCodec

from gwdask.arrays import Columns
from gwdask.io.files import file_sizes, read_json
from gwdask.io.paths import Location
from gwdask.strain.layout import (
    COMPLETION_MARK,
    FORMAT,
    FORMAT_VERSION,
    GLITCH_COLUMNS,
    MASK_ARRAYS,
    MEMBERS,
    SIGNAL_COLUMNS,
    SIZES,
    Layout,
    Span,
    masks_digest,
    strain_array,
)
from gwdask.strain.masks import STATE, Block, Injections, Quality, State
from gwdask.strain.store import for_zarr

BlockReader = Callable[[], Block]
"""Makes one block, on a worker."""

_MASK_CHUNK_SECONDS = 2**18
_MASK_ATTRIBUTES: dict[str, dict[str, Any]] = {
    name: {key: [flag.value for flag in flags], "flag_meanings": " ".join(flags.__members__)}
    for name, key, flags in [
        ("state", "flag_values", State),
        ("quality", "flag_masks", Quality),
        ("injections", "flag_masks", Injections),
    ]
}


@dataclass(frozen=True)
class StorePlan:
    """Everything about a store that is known before its samples are."""

    layout: Layout
    dtypes: dict[str, str]
    """The precision of each detector's samples."""
    simulated: bool = False
    signals: Columns | None = None
    """With `SIGNAL_COLUMNS`."""
    glitches: list[Columns] = field(default_factory=list)
    """Tables with `GLITCH_COLUMNS`, of glitches that the blocks hold and do not list."""
    notes: dict[str, Any] = field(default_factory=dict)
    """Further attributes, for whoever wonders where the store came from."""


class WrittenRows(TypedDict):
    """What a part reports. Masks are small, and are written at the end in long chunks."""

    detector: str
    first_row: int
    mask_runs: list[list[int]]
    """The three masks, and then the number of seconds for which they hold."""
    digest: int
    sizes: dict[str, int]
    """The bytes of its chunks' files, by their paths in the store."""
    glitches: NotRequired[list[dict[str, Any]]]


def create_strain_arrays(draft: Location, plan: StorePlan, chunk_seconds: int) -> None:
    """Make those of the strain arrays that the draft lacks, with no samples in them."""
    for detector, rate in plan.layout.sample_rates.items():
        folder = draft / strain_array(detector)
        if not (folder / COMPLETION_MARK).exists():
            zarr.create_array(
                for_zarr(folder),
                shape=(plan.layout.rows, rate),
                chunks=(min(chunk_seconds, plan.layout.rows), rate),
                dtype=plan.dtypes[detector],
                fill_value=np.nan,
                compressors=_compressors(),
                chunk_key_encoding={"name": "default", "separator": "."},
                dimension_names=("gps", f"sample_{detector}"),
                attributes={"long_name": f"{detector} strain", "sample_rate": rate},
            )


def chunk_file(detector: str, number: int) -> str:
    """The path of a chunk of strain within the store."""
    return f"{strain_array(detector)}/c.{number}.0"


def damaged_files(store: Location) -> set[str]:
    """Those of a complete store that are lost, or not of the size that they were written with."""
    try:
        written = read_json(store / SIZES / COMPLETION_MARK)["attributes"]
    except FileNotFoundError, ValueError:
        return {SIZES}
    return {name for name, _ in written.items() - file_sizes(store).items()}


def write_rows(
    draft: Location, detector: str, first_row: int, readers: dict[Span, BlockReader]
) -> WrittenRows:
    """Write consecutive rows, one block for each span. They must make up whole chunks."""
    blocks = [read() for read in readers.values()]
    array = zarr.open_array(for_zarr(draft / strain_array(detector)), mode="r+", zarr_format=3)
    strain = np.concatenate([block.strain for block in blocks], dtype=array.dtype)
    masks = np.concatenate([block.masks for block in blocks], axis=1)
    array[first_row : first_row + len(strain)] = strain
    sizes, rows = {}, array.chunks[0]
    for row in range(first_row, first_row + len(strain), rows):
        # A chunk without data has no file.
        with suppress(FileNotFoundError):
            name = chunk_file(detector, row // rows)
            sizes[name] = (draft / name).stat().st_size

    # A sum over seconds is the same however they are shared among parts.
    digest = 0
    seconds = (second for span in readers for second in range(*span))
    for second, samples, flags in zip(seconds, strain, masks.T.tolist(), strict=True):
        if flags[STATE] != State.ABSENT:
            content = hashlib.sha256(f"{detector} {second} {flags}".encode())
            content.update(samples.astype("<f8", copy=False).data)
            digest += int.from_bytes(content.digest())

    starts = np.flatnonzero(np.r_[True, np.diff(masks).any(axis=0)])
    runs = np.vstack([masks[:, starts], np.diff(starts, append=len(strain))]).T
    return WrittenRows(
        detector=detector,
        first_row=first_row,
        mask_runs=runs.tolist(),
        digest=digest,
        sizes=sizes,
        glitches=[row for block in blocks for row in block.glitches],
    )


def finish_draft(
    draft: Location, plan: StorePlan, parts: Iterable[WrittenRows], attributes: dict[str, Any]
) -> None:
    """Write the masks, the tables, and last of all the root group with `attributes` added."""
    layout = plan.layout
    masks = np.zeros((len(MASK_ARRAYS), len(layout.detectors), layout.rows), np.uint8)
    digest = 0
    sizes: dict[str, int] = {}
    glitches = {
        row
        for table in plan.glitches
        for row in zip(*(table[name].tolist() for name in GLITCH_COLUMNS), strict=True)
    }
    for part in parts:
        glitches.update(map(itemgetter(*GLITCH_COLUMNS), part.get("glitches", [])))
        runs = np.array(part["mask_runs"]).T
        rows = slice(part["first_row"], part["first_row"] + runs[-1].sum())
        masks[:, layout.detectors.index(part["detector"]), rows] = runs[:-1].repeat(runs[-1], 1)
        digest += part["digest"]
        sizes |= part["sizes"]

    for name, values in zip(MASK_ARRAYS, masks, strict=True):
        _write_array(draft / name, values, ("detector", "gps"), _MASK_ATTRIBUTES[name])
    _write_array(draft / "gps", layout.gps(), ("gps",), {"long_name": "GPS second"})
    signal_count = len(plan.signals["gps"]) if plan.signals else 0
    if plan.signals and signal_count:
        table = np.array([plan.signals[name] for name in SIGNAL_COLUMNS], np.float64)
        _write_array(draft / "signals", table, ("column", "signal"), {"columns": SIGNAL_COLUMNS})
    if glitches:
        _write_glitches(draft / "glitches", sorted(glitches))

    found = {
        name: size for name, size in file_sizes(draft).items() if name.startswith(MEMBERS[:-1])
    }
    tables = {name: size for name, size in found.items() if not _is_strain(name)}
    zarr.create_group(for_zarr(draft / SIZES), attributes=tables | sizes, overwrite=True)

    description = {
        "format": FORMAT,
        "format_version": FORMAT_VERSION,
        "fingerprint": hashlib.sha256(str(digest).encode()).hexdigest()[:32],
        "simulated": plan.simulated,
        "signal_count": signal_count,
        "glitch_count": len(glitches),
        "detectors": layout.detectors,
        "sample_rates": layout.sample_rates,
        "dtypes": plan.dtypes,
        "mask_digests": {
            name: masks_digest(masks[:, index]) for index, name in enumerate(layout.detectors)
        },
        "spans": layout.spans,
    }
    zarr.create_group(for_zarr(draft), attributes=description | plan.notes | attributes)


def _is_strain(file: str) -> bool:
    return file.startswith(strain_array("")) and not file.endswith(COMPLETION_MARK)


def _write_glitches(folder: Location, rows: list[tuple[Any, ...]]) -> None:
    zarr.create_group(for_zarr(folder), overwrite=True)
    columns = zip(*rows, strict=True)
    for (name, (kind, meaning)), column in zip(GLITCH_COLUMNS.items(), columns, strict=True):
        # Zarr's format defines text of variable length only.
        values = np.array(column, np.dtypes.StringDType() if kind == "str" else kind)
        _write_array(folder / name, values, ("glitch",), {"long_name": meaning})


def _compressors() -> tuple[BloscCodec, Crc32cCodec]:
    # Noise hardly compresses: this is the fastest way to make gaps free and damage visible.
    return BloscCodec(cname="lz4", clevel=1, shuffle="shuffle"), Crc32cCodec()


def _write_array(
    folder: Location, values: NDArray[Any], dimensions: tuple[str, ...], attributes: dict[str, Any]
) -> None:
    zarr.create_array(
        for_zarr(folder),
        data=values,
        chunks=(*values.shape[:-1], min(values.shape[-1], _MASK_CHUNK_SECONDS)),
        compressors=_compressors(),
        dimension_names=dimensions,
        attributes=attributes,
        overwrite=True,
    )
