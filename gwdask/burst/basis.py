"""The pixels of all resolutions: how a delay changes them, and how they overlap."""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy import fft

from gwdask.arrays import Complexes, Floats, Integers
from gwdask.burst import wdm
from gwdask.kernels.compiled import leaf
from gwdask.kernels.lanes import LANES, aligned_zeros

FEWEST_BANDS = 8
DELAYS_IN_SAMPLE = 4
PAD = 4
"""Seconds beyond which data have next to no part in a pixel."""
# Pixels. Overlaps are 0 from here on.
_OVERLAP_REACH = 10
_SECONDS_AT_ONCE = 56


class Basis(NamedTuple):
    """A pixel is three whole numbers: its level, which is its place in `bands`, then n and m."""

    rate: int
    """Hertz."""
    bands: Integers
    """`FEWEST_BANDS`, and then twice as many in each level."""
    middle: int
    """The place of no delay, with as many on each side. Zeros then fill up the last lanes."""
    filters: Floats
    """(levels, taps, delays): what reads a baseband so much later."""
    cosines: Floats
    """(bands of the last level, delays): how far a delay turns the phase."""
    sines: Floats
    overlaps: Floats
    """By difference of level, a table over the offsets in frequency and in time, each in the
    finer step. The tables lie one after another, from `overlap_starts`."""
    overlap_starts: Integers


def most_delay(rate: int, longest_delay: float) -> int:
    """How many delays there are on each side of none."""
    return math.ceil(longest_delay * rate * DELAYS_IN_SAMPLE)


@lru_cache(maxsize=8)
def make_basis(rate: int, levels: int, longest_delay: float, filter_reach: int = 3) -> Basis:
    """The tables for delays of up to `longest_delay` seconds either way.

    The filters reach so many pixels beyond that.
    """
    bands = FEWEST_BANDS << np.arange(levels)
    most = most_delay(rate, longest_delay)
    delays = np.arange(-most, most + 1) / DELAYS_IN_SAMPLE
    reach = filter_reach + math.ceil(delays[-1] / FEWEST_BANDS)
    taps = np.arange(-reach, reach + 1)
    # Least squares for white noise, whose coefficients are correlated as the window overlaps.
    among = _overlap(1, np.zeros(1), np.subtract.outer(taps, taps).ravel()).reshape(len(taps), -1)
    wanted = _overlap(1, np.zeros(1), (delays / bands[:, None, None] - taps[:, None]).ravel())
    filters = np.linalg.solve(among.real, wanted.real.reshape(levels, len(taps), -1))
    turns = np.pi * np.outer(np.arange(bands[-1]) / bands[-1], delays)
    tables = [
        _overlap(
            ratio, np.arange(ratio + 1) / ratio, np.arange(_OVERLAP_REACH * ratio)
        ).astype(np.complex64).ravel()
        for ratio in (1 << np.arange(levels)).tolist()
    ]  # fmt: skip
    return Basis(
        rate, bands, most, _in_lanes(filters), _in_lanes(np.cos(turns)), _in_lanes(np.sin(turns)),
        np.concatenate(tables), np.cumsum([0, *map(len, tables)]),
    )  # fmt: skip


def with_fewer_delays(basis: Basis, stride: int) -> Basis:
    """The basis with only one delay in every `stride`."""
    kept = slice(basis.middle % stride, 2 * basis.middle + 1, stride)
    filters, cosines, sines = (
        _in_lanes(table[..., kept]) for table in (basis.filters, basis.cosines, basis.sines)
    )
    return basis._replace(
        middle=basis.middle // stride, filters=filters, cosines=cosines, sines=sines
    )


def _in_lanes(table: Floats) -> Floats:
    padded = aligned_zeros(*table.shape[:-1], -(-table.shape[-1] // LANES) * LANES)
    padded[..., : table.shape[-1]] = table
    return padded


def _overlap(ratio: int, frequencies: Floats, times: Floats | Integers) -> Complexes:
    """Of a pixel with one `ratio` times as long, which lies so many of its own steps away."""
    steps = 128
    offset = np.arange(-steps, steps) / steps
    product = wdm.window(offset) * wdm.window(offset / ratio + frequencies[:, None])
    # Powers of one step cost a tenth as much as an exponential for each offset.
    phases = np.vander(np.exp(1j * np.pi * times / (ratio * steps)), 2 * steps, increasing=True).T
    carrier = np.exp(1j * np.pi * np.outer(frequencies - 1 / ratio, times))
    return np.asarray(product @ phases * carrier / (steps * np.sqrt(ratio)))


def fill_basebands(basis: Basis, strain: Floats, levels: Complexes) -> None:
    """Put `wdm.basebands` of `strain` (seconds, rate) at the start of each band of `levels`.

    Each row of `levels` holds one band after another, for at least as many seconds.
    """
    seconds = len(strain)
    block = np.empty((_SECONDS_AT_ONCE + 2 * PAD, basis.rate), np.float32)
    for first in range(0, seconds, _SECONDS_AT_ONCE):
        low, last = max(first - PAD, 0), min(first + _SECONDS_AT_ONCE, seconds)
        piece = strain[low : last + PAD]
        block[:] = 0
        block[low - first + PAD :][: len(piece)] = piece
        spectrum = fft.rfft(block.ravel())
        for level, bands in zip(levels, basis.bands.tolist(), strict=True):
            found = wdm.basebands(spectrum, bands)[:-1].reshape(bands, len(block), -1)
            by_second = level.reshape(bands, -1, basis.rate // bands)
            by_second[:, first:last] = found[:, PAD : PAD + last - first]


@leaf
def overlap(basis: Basis, pixels: Integers, one: int, other: int) -> complex:
    """The coefficient that pixel `one` gets from the waveform of a unit coefficient in `other`."""
    swapped = pixels[one, 0] < pixels[other, 0]
    long, short = (other, one) if swapped else (one, other)
    levels = pixels[long, 0] - pixels[short, 0]
    frequency = pixels[long, 2] - (pixels[short, 2] << levels)
    time = (pixels[long, 1] << levels) - pixels[short, 1]
    width = _OVERLAP_REACH << levels
    if abs(frequency) > 1 << levels or abs(time) >= width:
        return 0j
    value = complex(
        basis.overlaps[basis.overlap_starts[levels] + abs(frequency) * width + abs(time)]
    )
    if (frequency < 0) ^ (time < 0) ^ swapped:
        value = value.conjugate()
    return -value if pixels[short, 2] & time & 1 else value
