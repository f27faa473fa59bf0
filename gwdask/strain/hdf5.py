"""Strain in HDF5 files, as GWOSC publishes it and as GWpy and PyCBC write it."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from enum import IntFlag
from pathlib import Path
from typing import Any

import h5py

from gwdask.arrays import Floats
from gwdask.errors import InputError
from gwdask.io.hdf5 import refusing_damage
from gwdask.strain.masks import (
    INJECTIONS,
    QUALITY,
    Injections,
    Masks,
    Quality,
    flags_by_name,
    passing_masks,
)
from gwdask.strain.series import STRAIN_CHANNEL, among, detector_of, place
from gwdask.strain.sources import FileSource

_GWOSC_STRAIN = "strain/Strain"
_GWOSC_MASKS: list[tuple[int, type[IntFlag], str, str]] = [
    (QUALITY, Quality, "quality/simple/DQmask", "quality/simple/DQShortnames"),
    (INJECTIONS, Injections, "quality/injections/Injmask", "quality/injections/InjShortnames"),
]
_GWPY_TIMING, _PYCBC_TIMING = ("x0", "dx"), ("start_time", "delta_t")


@dataclass(frozen=True)
class Hdf5Source(FileSource):
    """One dataset of an HDF5 file."""

    dataset: str

    def read(self, start: int, end: int) -> tuple[Floats, Masks]:
        masks = passing_masks(end - start)
        with _opened(self.file) as file:
            samples = file[self.dataset][self.samples(start, end)]
            for row, flags, values, names in _masks_of(file, self.dataset):
                masks[row] = flags_by_name(flags, values[self.rows(start, end)], names)
        return samples, masks


def hdf5_sources(path: Path, channels: Sequence[str]) -> list[FileSource]:
    """The strain series in an HDF5 file, from its metadata alone; none if it is of another kind."""
    with _opened(path) as file:
        if _GWOSC_STRAIN in file and "Xstart" in file[_GWOSC_STRAIN].attrs:
            return [_gwosc_source(path, file)]
        datasets: list[h5py.Dataset] = []
        file.visititems(lambda _, item: datasets.append(item) if _is_real_series(item) else None)
        series = [dataset for dataset in datasets if _timing(dataset)]
        # Auxiliary channels may have been saved beside the strain.
        strain = [one for one in series if any(map(STRAIN_CHANNEL.search, _labels(one)))]
        asked = [one for one in series if among(channels, _labels(one))]
        decided = {name[:2].upper() for name in channels}
        others = [one for one in strain or series if one not in asked]
        return [
            _source(path, one, detector, *_timing(one))
            for one in asked + others
            if (detector := detector_of(path, _labels(one))) not in decided or one in asked
        ]


@contextmanager
def _opened(path: Path) -> Iterator[h5py.File]:
    def refusal(cause: str) -> str:
        if "truncated file" in cause:
            return f"{path} is truncated. Download or copy it again."
        return f"{path} is damaged or cannot be read: {cause}"

    with refusing_damage(refusal), h5py.File(path, "r") as file:
        yield file


def _gwosc_source(path: Path, file: h5py.File) -> Hdf5Source:
    strain = file[_GWOSC_STRAIN]
    if not _is_real_series(strain):
        raise InputError(f"{_GWOSC_STRAIN} in {path} is not a series of float32 or float64.")
    detector = _text(file["meta/Detector"][()]) if "meta/Detector" in file else detector_of(path)
    source = _source(path, strain, detector, strain.attrs["Xstart"], strain.attrs["Xspacing"])
    start, end = source.span
    for _, _, values, names in _masks_of(file, source.dataset):
        # Their vetoes go by other names, and would all be taken as passed.
        if "CBCLOW_CAT1" in names:
            raise InputError(f"{path} has the quality flags of initial LIGO, which are not read.")
        if values.shape != (end - start,) or values.attrs.get("Xstart", start) != start:
            raise InputError(
                f"{values.name} in {path} does not cover the same {end - start} s as the strain."
            )
    return source


def _masks_of(
    file: h5py.File, dataset: str
) -> Iterator[tuple[int, type[IntFlag], h5py.Dataset, list[str]]]:
    """For each mask of a dataset: its row of `Masks`, our flags, its values and its bits' names."""
    for row, flags, values, names in _GWOSC_MASKS:
        if dataset == f"/{_GWOSC_STRAIN}" and values in file:
            yield row, flags, file[values], [_text(name) for name in file[names][()]]


def _is_real_series(item: h5py.HLObject) -> bool:
    is_series = isinstance(item, h5py.Dataset) and item.ndim == 1
    return is_series and item.dtype.name in ("float32", "float64")


def _timing(dataset: h5py.Dataset) -> list[Any]:
    """The start and the step of a time series, and nothing for another dataset."""
    given = dataset.attrs
    for names in (_GWPY_TIMING, _PYCBC_TIMING):
        if set(names) <= set(given) and _text(given.get("xunit", "s")) == "s":
            return [given[name] for name in names]
    return []


def _labels(dataset: h5py.Dataset) -> list[str]:
    return [_text(dataset.attrs.get(key, "")) for key in ("channel", "name")] + [dataset.name]


def _source(path: Path, dataset: h5py.Dataset, detector: str, start: Any, step: Any) -> Hdf5Source:
    placed = place(path, detector, float(start), float(step), len(dataset), dataset.dtype.name)
    return Hdf5Source(*placed, dataset.name)


def _text(value: Any) -> str:
    return (value.decode(errors="replace") if isinstance(value, bytes) else str(value)).strip()
