"""The format of a strain store: its arrays, and where each second lies in them."""

import hashlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import starmap
from typing import Any

import numpy as np
from igwn_segments import segment, segmentlist

from gwdask.arrays import Integers
from gwdask.config.section import DETECTORS
from gwdask.strain.masks import Masks

FORMAT = "gwdask strain store"
FORMAT_VERSION = 1
COMPLETION_MARK = "zarr.json"
"""The root group's metadata, which are written last."""
DRAFT = ".gwdask-draft"
"""The folder inside a store in which its next content is built."""

MASK_ARRAYS = ("state", "quality", "injections")
"""In the order of the rows of `Masks`."""
SIZES = "gwdask_sizes"
"""The group whose attributes give the bytes of each file in the other members."""
MEMBERS = (
    "gps", "signals", "glitches", *MASK_ARRAYS, *(f"strain_{name}" for name in DETECTORS), SIZES,
)  # fmt: skip
"""All that the root group can hold."""

SIGNAL_COLUMNS = {
    "gps": "merger time at the Earth's centre, in GPS seconds",
    "mass1": "solar masses, in the detector frame",
    "mass2": "solar masses, in the detector frame",
    "chirp_mass": "solar masses, in the detector frame",
    "spin1z": "dimensionless spin along the orbital axis",
    "spin2z": "dimensionless spin along the orbital axis",
    "distance": "luminosity distance, in Mpc",
    "ra": "right ascension, in radians",
    "dec": "declination, in radians",
    "inclination": "radians",
    "polarization": "radians",
    "phase": "orbital phase at the signal's lowest frequency, in radians",
    "optimal_snr": "of the network",
    **{f"optimal_snr_{name}": f"in {name}; NaN if it was not simulated" for name in DETECTORS},
}
"""The table of simulated signals, all float64: the name and meaning of each column."""

GLITCH_COLUMNS = {
    "gps": ("float64", "the time of its loudest sine-Gaussian tile, in GPS seconds"),
    "detector": ("str", "the detector that it is in"),
    "class": ("str", "blip, tomte, koi_fish and so on"),
    "snr": ("float64", "of that tile, in the noise floor and without noise"),
    "frequency": ("float64", "of that tile, in hertz; it may lie above Nyquist"),
    "start": ("float64", "the GPS time at which `duration` begins"),
    "duration": ("float64", "the seconds that hold 99 % of its whitened energy"),
    "optimal_snr": ("float64", "of all of it that lies below Nyquist, in the mean spectrum"),
    "in_burst": ("bool", "whether it is one of a burst"),
}
"""The table of simulated glitches: the name, type and meaning of each column."""

Span = tuple[int, int]
"""Whole GPS seconds, half-open."""


def strain_array(detector: str) -> str:
    """The name of the array that holds a detector's samples."""
    return f"strain_{detector}"


def masks_digest(masks: Masks) -> str:
    """A checksum of one detector's masks."""
    return hashlib.sha256(np.ascontiguousarray(masks).data).hexdigest()[:16]


def merged_spans(spans: Iterable[Span]) -> list[Span]:
    """The same seconds as `spans`, in order, with no two spans touching."""
    return [(start, end) for start, end in segmentlist(starmap(segment, spans)).coalesce()]


@dataclass(frozen=True)
class Layout:
    """The shape of a store. Its arrays have a row for each second of `spans`, and none for gaps."""

    spans: list[Span]
    """When any detector has data: in order, and not touching."""
    sample_rates: dict[str, int]
    """Hertz, by detector."""

    @classmethod
    def from_attributes(cls, attributes: dict[str, Any]) -> Layout:
        """The layout that the attributes of a store's root group describe."""
        return cls([(start, end) for start, end in attributes["spans"]], attributes["sample_rates"])

    @property
    def detectors(self) -> tuple[str, ...]:
        """In alphabetical order."""
        return tuple(sorted(self.sample_rates))

    @property
    def rows(self) -> int:
        """The number of seconds."""
        return int(self._first_rows[-1])

    def gps(self) -> Integers:
        """The GPS second of each row."""
        return np.concatenate([np.arange(start, end) for start, end in self.spans])

    def row_at(self, gps: int) -> int:
        """The first row whose second is `gps` or later."""
        index = int(np.searchsorted(self._starts, gps, "right")) - 1
        if index < 0:
            return 0
        start, end = self.spans[index]
        return int(self._first_rows[index]) + min(gps, end) - start

    def spans_of_rows(self, first: int, last: int) -> Iterator[Span]:
        """The GPS spans of the rows from `first` up to, but not including, `last`."""
        index = int(np.searchsorted(self._first_rows, first, "right")) - 1
        while first < last:
            offset = self.spans[index][0] - int(self._first_rows[index])
            stop = min(last, int(self._first_rows[index + 1]))
            yield first + offset, stop + offset
            first, index = stop, index + 1

    @cached_property
    def _starts(self) -> Integers:
        return np.array([start for start, _ in self.spans])

    @cached_property
    def _first_rows(self) -> Integers:
        return np.cumsum([0, *(end - start for start, end in self.spans)])
