"""Sub-bands of a block's spectrum, within which neighbouring templates differ by a constant.

They come sixteen to an octave, one in each lane, as templates part fastest at low frequencies.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from gwdask.arrays import Complexes, Floats, Integers
from gwdask.kernels.lanes import LANES, aligned_zeros

NARROWEST = 4
"""Bins."""


class Subbands(NamedTuple):
    """Those of a range of bins."""

    starts: Integers
    widths: Integers

    @property
    def centres(self) -> Floats:
        """In bins."""
        return self.starts + (self.widths - 1) / 2

    def shifters(self, shifts: Floats, pool: int) -> Floats:
        """What `shifts` in time, in blocks, do to each `pool` of bins: (shifts, pools, 2)."""
        first = self.starts % pool == 0
        centres = self.starts[first] + (np.maximum(self.widths[first], pool) - 1) / 2
        angles = 2 * np.pi * np.outer(shifts, centres)
        return np.stack([np.cos(angles), np.sin(angles)], axis=2).astype(np.float32)


@cache
def subbands(first: int, end: int) -> Subbands:
    """Those from bin `first` up to `end`. Each is 0 or a power of two."""
    octaves = np.append(0, NARROWEST * LANES << np.arange(16))
    octaves = octaves[(octaves >= first) & (octaves <= end)]
    widths = np.repeat(np.diff(octaves) // LANES, LANES)
    return Subbands(first + np.cumsum(widths) - widths, widths)


def across_lanes(spectra: Complexes, first: int) -> Floats:
    """Rows from bin `first` on, with a sub-band in each lane: (rows, bins / LANES, 2, LANES)."""
    rows, bins = spectra.shape
    laid = aligned_zeros(rows, bins // LANES, 2, LANES)
    parts = np.ascontiguousarray(spectra, np.complex64).view(np.float32)
    np.take(parts, _order(first, first + bins), axis=1, out=laid, mode="clip")
    return laid


@cache
def _order(first: int, end: int) -> Integers:
    starts, widths = (own.reshape(-1, LANES) for own in subbands(first, end))
    bins = [
        own + step for own, width in zip(starts, widths, strict=True) for step in range(width[0])
    ]
    return 2 * (np.array(bins, np.intp).reshape(-1, 1, LANES) - first) + np.arange(2)[:, None]
