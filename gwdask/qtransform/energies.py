"""The energy of every tile, and each row's mean energy in noise.

A row is the strain's spectrum under a bisquare window, transformed back. The strain is cut into
overlapping blocks, as short as the row's tiles allow so that the transforms stay in cache, and
sixteen consecutive blocks are transformed at once, one in each lane.
"""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft

from gwdask.arrays import Booleans, Floats, Integers
from gwdask.kernels.compiled import kernel
from gwdask.kernels.lanes import LANES, aligned_zeros, if_greater, load, spread, store, total
from gwdask.kernels.transform import (
    POINT,
    inverse_transform,
    load_point,
    plan_transform,
    store_point,
)
from gwdask.qtransform.tiling import Row

REACH = 8
"""The seconds of strain that are needed on each side of the time that is analysed."""
TICKS = 16
"""Live time is given in so many ticks a second."""

# Seconds: the length of a block, and what is discarded at each of its ends.
_BLOCKS = ((2, 0.125), (32, 4), (64, REACH))
# After this many periods of its half width, a tile has fallen below a thousandth of its peak.
_TAIL = 4.0

# Energies above this many means are outliers. The rest of an exponential law has a lower mean.
_OUTLIER = 4.0
_TRIMMED_MEAN = 1 - _OUTLIER / math.expm1(_OUTLIER)
_MOST_ROUNDS, _SETTLED = 12, 0.003
# The mean starts as if so many tiles of white noise had been seen, which steadies short rows.
_PRIOR_TILES = 64
# Outside the whitened band there is next to no noise, and any leakage would look loud.
_LEAST_MEAN = 0.25


class RowEnergies(NamedTuple):
    """Energies in units of their mean in white noise of unit variance."""

    row: Row
    energy: Floats
    """Shaped (groups of blocks, tiles in a block, LANES). Zero outside live time."""
    mean: float
    """Of the live tiles, with outliers rejected."""

    def in_time_order(self, tiles: int) -> Floats:
        """The energy of the first so many."""
        group, lane = np.divmod(np.arange(math.ceil(tiles / self.energy.shape[1])), LANES)
        return self.energy[group, :, lane].ravel()[:tiles]


def tile_energies(
    whitened: Floats, sample_rate: int, live: Booleans, rows: Sequence[Row]
) -> Iterator[RowEnergies]:
    """Each of `rows`, in no set order. A row's array is overwritten by the next.

    Args:
        whitened: Whole seconds of strain of one-sided spectral density 2 / `sample_rate`, with
            `REACH` seconds more on each side. Tile 0 is at the end of the first `REACH`.
        sample_rate: Hertz.
        live: For each tick between the two reaches, whether its tiles count.
        rows: Their windows may reach beyond the Nyquist frequency.
    """
    members: dict[tuple[int, float], list[Row]] = {}
    for row in rows:
        long_enough = (block for block in _BLOCKS if block[1] * row.half_width >= _TAIL)
        members.setdefault(next(long_enough, _BLOCKS[-1]), []).append(row)

    for (duration, overlap), block_rows in members.items():
        stride = duration - 2 * overlap
        ticks = int(stride * TICKS)
        groups = math.ceil(len(live) / (ticks * LANES))
        padded = np.pad(live, (0, groups * ticks * LANES - len(live))).reshape(-1, LANES, ticks)
        weights = np.ascontiguousarray(padded.transpose(0, 2, 1), np.float32)

        first = int((REACH - overlap) * sample_rate)
        series = whitened[first : len(whitened) - first].astype(np.float32, copy=False)
        top = max(row.frequency + row.half_width for row in block_rows)
        bins = min(int(top * duration), duration * sample_rate // 2) + 1
        spectra = aligned_zeros(groups, 2 * bins, LANES)
        _fill_spectra(spectra, series, duration * sample_rate, int(stride * sample_rate))
        fastest = max(row.rate for row in block_rows)
        work = aligned_zeros(fastest * duration, 2, LANES)
        room = aligned_zeros(groups * int(fastest * stride), LANES)
        for row in block_rows:
            plan, tiles = plan_transform(row.rate * duration), int(row.rate * stride)
            energy = room[: groups * tiles].reshape(groups, tiles, LANES)
            width = row.half_width * duration
            # The square of the bisquare window has an area of 256 / 315 half widths.
            height = math.sqrt(315 / 256 / width / (duration * sample_rate))
            _project(
                spectra, row.frequency * duration, width, height, work[: row.rate * duration],
                plan.twiddles, plan.point_of, weights, energy,
            )  # fmt: skip
            yield RowEnergies(row, energy, _mean_energy(energy))


def _fill_spectra(spectra: Floats, series: Floats, length: int, stride: int) -> None:
    """Give each lane the lowest bins of one block, with real and imaginary parts in turn."""
    count = math.ceil((len(series) - length) / stride) + 1
    for first, group in zip(range(0, count, LANES), spectra, strict=True):
        wanted = (min(count - first, LANES) - 1) * stride + length
        piece = series[first * stride :][:wanted]
        if len(piece) < wanted:
            piece = np.pad(piece, (0, wanted - len(piece)))
        parts = fft.rfft(sliding_window_view(piece, length)[::stride]).view(np.float32)
        group[:, : len(parts)] = parts[:, : len(group)].T


@kernel
def _project(
    spectra: Floats,
    centre: float,
    width: float,
    height: float,
    work: Floats,
    twiddles: Floats,
    point_of: Integers,
    weights: Floats,
    energy: Floats,
) -> None:
    """Fill `energy` with one row's, whose window is `width` bins to each side of `centre`."""
    groups, tiles, _ = energy.shape
    bins, ticks, skipped = spectra.shape[1] // 2, weights.shape[1], (len(work) - tiles) // 2
    first = int(centre - width) + 1
    count = min(int(centre + width) + 1, bins) - first
    ticks_a_tile = ticks / tiles
    for group in range(groups):
        # Moving the window down to the first bin changes only the tiles' phases.
        for index in range(count):
            offset = (first + index - centre) / width
            gain = height * (1 - offset * offset) * (1 - offset * offset)
            re, im = load_point(spectra, (group * bins + first + index) * POINT)
            store_point(work, index * POINT, re * gain, im * gain)
        for index in range(count, len(work)):
            store_point(work, index * POINT, spread(0.0), spread(0.0))
        inverse_transform(work, twiddles)
        for tile in range(tiles):
            re, im = load_point(work, point_of[skipped + tile] * POINT)
            weight = load(weights, (group * ticks + int(tile * ticks_a_tile)) * LANES)
            store(energy, (group * tiles + tile) * LANES, (re * re + im * im) * weight)


@kernel
def _mean_energy(energy: Floats) -> float:
    """The mean of an exponential law with the same mean below `_OUTLIER` times its own."""
    mean = 1.0
    for _ in range(_MOST_ROUNDS):
        summed, count = spread(0.0), spread(0.0)
        # Neighbouring tiles overlap so much that every second one tells as much as all.
        for at in range(0, energy.size, 2 * LANES):
            tile = load(energy, at)
            kept = if_greater(_OUTLIER * mean, tile, tile, 0.0)
            summed += kept
            count += if_greater(kept, 0.0, 1.0, 0.0)
        before = mean
        mean = (total(summed) / _TRIMMED_MEAN + _PRIOR_TILES) / (total(count) + _PRIOR_TILES)
        if abs(mean - before) < _SETTLED * mean:
            break
    return max(mean, _LEAST_MEAN)
