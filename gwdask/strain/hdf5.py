"""Strain in HDF5 files, as GWOSC publishes it and as GWpy and PyCBC write it."""

import math
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from enum import IntFlag
from fractions import Fraction
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray

from gwdask.arrays import Floats
from gwdask.config.section import DETECTORS
from gwdask.errors import InputError
from gwdask.strain.masks import INJECTIONS, QUALITY, Injections, Masks, Quality, passing_masks
from gwdask.strain.sources import Source

SAMPLE_RATES = (1024, 2048, 4096, 8192, 16384)

_GWOSC_STRAIN = "strain/Strain"
_GWOSC_MASKS: list[tuple[int, type[IntFlag], str, str]] = [
    (QUALITY, Quality, "quality/simple/DQmask", "quality/simple/DQShortnames"),
    (INJECTIONS, Injections, "quality/injections/Injmask", "quality/injections/InjShortnames"),
]
_GWPY_TIMING, _PYCBC_TIMING = ("x0", "dx"), ("start_time", "delta_t")
_NO_STRAIN = 1e-10
_LATEST_GPS = 2**31 - 1
_STRAIN_CHANNEL = re.compile(r"strain|hrec|hoft|^/?[HKLV]1$", re.IGNORECASE)
_DETECTOR_IN_CHANNEL = re.compile(r"(?:^|/)([A-Z]\d)(?=$|[:/_-])", re.IGNORECASE)
# The field's own way of naming files comes first, because their versions look like Virgo.
_DETECTOR_IN_FILE_NAME = [
    re.compile(r"^(?:[A-Z]-)?([A-Z]\d)(?:[_-][^-]*)?-\d+-\d+\b"),
    re.compile(r"(?<![A-Za-z0-9])([HKLhkl]1|V1|^v1)(?![A-Za-z0-9])"),
]


@dataclass(frozen=True)
class Hdf5Source(Source):
    """One dataset of an HDF5 file."""

    dataset: str
    shift: float
    """Seconds by which the samples were moved, to put one on each whole second."""

    def read(self, start: int, end: int) -> tuple[Floats, Masks]:
        first, last = (max(gps * self.sample_rate - self.first_sample, 0) for gps in (start, end))
        masks = passing_masks(end - start)
        rows = slice(start - self.span[0], end - self.span[0])
        with _opened(Path(str(self.path))) as file:
            samples = file[self.dataset][first:last]
            for row, flags, values, names in _masks_of(file, self.dataset):
                masks[row] = _by_name(flags, values[rows], names)
        return samples, masks


def hdf5_sources(path: Path) -> list[Hdf5Source]:
    """The strain series in an HDF5 file, from its metadata alone; none if it is of another kind."""
    with _opened(path) as file:
        if _GWOSC_STRAIN in file and "Xstart" in file[_GWOSC_STRAIN].attrs:
            return [_gwosc_source(path, file)]
        datasets: list[h5py.Dataset] = []
        file.visititems(lambda _, item: datasets.append(item) if _is_real_series(item) else None)
        series = [dataset for dataset in datasets if _timing(dataset)]
        # Auxiliary channels may have been saved beside the strain.
        strain = [one for one in series if any(map(_STRAIN_CHANNEL.search, _labels(one)))]
        for one in strain or series:
            _require_unscaled(path, one)
        return [_source(path, one, _detector(path, one), *_timing(one)) for one in strain or series]


def unsupported_format(path: Path, what: str) -> InputError:
    """The error for a file that may well hold strain, in a format that has no reader."""
    return InputError(
        f"{path} is {what}, which gwdask cannot read yet. It reads HDF5 files from GWOSC, and "
        "those that GWpy's TimeSeries.write and PyCBC's TimeSeries.save make."
    )


@contextmanager
def _opened(path: Path) -> Iterator[h5py.File]:
    try:
        with h5py.File(path, "r") as file:
            yield file
    except InputError:
        raise
    except (OSError, KeyError, RuntimeError, TypeError, ValueError) as error:
        if "truncated file" in str(error):
            raise InputError(f"{path} is truncated. Download or copy it again.") from error
        cause = str(error).splitlines()[0][:160]
        raise InputError(f"{path} is damaged or cannot be read: {cause}") from error


def _gwosc_source(path: Path, file: h5py.File) -> Hdf5Source:
    strain = file[_GWOSC_STRAIN]
    if not _is_real_series(strain):
        raise InputError(f"{_GWOSC_STRAIN} in {path} is not a series of float32 or float64.")
    detector = _text(file["meta/Detector"][()]) if "meta/Detector" in file else _named_in(path)
    source = _source(path, strain, detector, strain.attrs["Xstart"], strain.attrs["Xspacing"])
    start, end = source.span
    for _, _, values, names in _masks_of(file, source.dataset):
        # Their vetoes go by other names, and would all be taken as passed.
        if "CBCLOW_CAT1" in names:
            raise unsupported_format(path, "a file with the quality flags of initial LIGO")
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


def _by_name(flags: type[IntFlag], values: NDArray[Any], names: list[str]) -> NDArray[np.uint8]:
    """Move a file's bits to where `flags` has them. A flag that the file lacks is passed."""
    mask = np.full(len(values), sum(flags), np.uint8)
    for bit, name in enumerate(names):
        if name in flags.__members__:
            mask[(values.astype(np.int64) >> bit) & 1 == 0] &= sum(flags) - flags[name]
    return mask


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


def _require_unscaled(path: Path, dataset: h5py.Dataset) -> None:
    middle = len(dataset) // 2
    if _PYCBC_TIMING[1] in dataset.attrs and np.any(
        abs(dataset[middle : middle + 64]) > _NO_STRAIN
    ):
        raise InputError(
            f"{dataset.name} in {path} is far too large for strain. If PyCBC has scaled it, divide "
            "it by pycbc.DYN_RANGE_FAC."
        )


def _labels(dataset: h5py.Dataset) -> list[str]:
    return [_text(dataset.attrs.get(key, "")) for key in ("channel", "name")] + [dataset.name]


def _detector(path: Path, dataset: h5py.Dataset) -> str:
    matches = filter(None, map(_DETECTOR_IN_CHANNEL.search, _labels(dataset)))
    return next((match[1].upper() for match in matches), None) or _named_in(path)


def _named_in(path: Path) -> str:
    for pattern in _DETECTOR_IN_FILE_NAME:
        if len(names := {name.upper() for name in pattern.findall(path.name)}) == 1:
            return str(names.pop())
    raise InputError(
        f"{path} does not say which detector it is from. Begin the name of the file, or of the "
        f"series in it, with one of {', '.join(DETECTORS)}."
    )


def _source(path: Path, dataset: h5py.Dataset, detector: str, start: Any, step: Any) -> Hdf5Source:
    start, step = float(start), float(step)
    if detector not in DETECTORS:
        raise InputError(f"{path} is from {detector}; gwdask knows {', '.join(DETECTORS)}.")
    # A step that was worked out from two GPS times is right to a quarter of a microsecond.
    rate = next((rate for rate in SAMPLE_RATES if abs(step - 1 / rate) < 2.5e-7), None)
    if rate is None:
        raise InputError(
            f"{path} is sampled at {1 / step if step else math.inf:.6g} Hz. Resample it to one of "
            f"{', '.join(map(str, SAMPLE_RATES))} Hz."
        )
    if not len(dataset):
        raise InputError(f"{path} holds no samples.")
    if not 0 <= start <= _LATEST_GPS - len(dataset) / rate:
        raise InputError(f"{path} starts at {start:g}, which is not a GPS time.")
    first = math.floor(Fraction(start) * rate + Fraction(1, 2))
    shift = float(Fraction(first, rate) - Fraction(start))
    end = first + len(dataset)
    return Hdf5Source(path, detector, rate, first, end, dataset.dtype.name, dataset.name, shift)


def _text(value: Any) -> str:
    return (value.decode(errors="replace") if isinstance(value, bytes) else str(value)).strip()
