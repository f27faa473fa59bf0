"""The few moments of each lag that are worth reconstructing.

An event has a seed in one detector that shares energy with another. With two detectors, the seeds
of its moment must also be correlated between them at one delay.
"""

from typing import NamedTuple

import numpy as np

from gwdask.arrays import Floats, Integers
from gwdask.burst.basis import FEWEST_BANDS, Basis
from gwdask.burst.correlation import Correlation, is_correlated
from gwdask.burst.excess import STEP
from gwdask.burst.pairing import SEED_BITS, SHARED_BITS, SHARED_UNIT, TICK_BITS, pair_seeds
from gwdask.burst.reconstruction import Network
from gwdask.burst.seeds import DETECTOR, END, FIRST_ROW, LEADING, LEVEL, START, Seeds, find_seeds
from gwdask.burst.stretch import Stretch, delayed_amplitudes
from gwdask.kernels.compiled import ZERO, kernel, leaf
from gwdask.kernels.lanes import prefetch

# Seconds. Windows that follow each other so closely are joined, up to the longest.
_WINDOW_GAP, _LONGEST_WINDOW = 0.5, 32
# Ticks: pairings that follow each other so closely are one moment, up to its longest.
_GAP, _LONGEST_MOMENT = 6, 16
_MOST_PIXELS = 256
# Eight levels' pixels of four seconds.
_REMEMBERED = 1 << 15
_BELOW_TICK = SEED_BITS + SHARED_BITS


class Screen(NamedTuple):
    """The least that a moment needs. Energies are standardised, but for the last."""

    seed_energy: float
    """Above the noise, in a seed's own detector."""
    shared_energy: float
    """Of a seed, with its partner."""
    share: float
    """Of their energy, in pixels in which both take part."""
    ratio: float
    """Of the seed's energy to its partner's. A much weaker one is left to the partner's seed."""
    lead_energy: float
    """The most that one of the moment's seeds shares."""
    correlation: Correlation
    """Of the seeds' leading pixels, where there are two detectors."""


def screen(
    stretch: Stretch, network: Network, seconds: range, lags: int, least: Screen
) -> Integers:
    """The windows for `reconstruct_windows`, in `lags` from 0 on."""
    basis, thresholds = network.basis, network.thresholds[0]
    seeds = find_seeds(stretch, basis, seconds, lags, least.seed_energy)
    bounds = least.shared_energy, least.share, least.ratio
    keys = pair_seeds(stretch.excess, seeds, thresholds, seconds, lags, basis.rate, bounds)
    windows = _windows(stretch, network.rough, thresholds, seeds, keys, least)
    windows[:, 1:3] = windows[:, 1:3].clip(seconds.start * basis.rate, seconds.stop * basis.rate)
    return windows


@kernel
def _windows(
    stretch: Stretch, basis: Basis, thresholds: Floats, seeds: Seeds, keys: Integers, least: Screen
) -> Integers:
    table, rate, first, count, shared = seeds.table, basis.rate, ZERO, 0, 0
    windows, seen = np.empty((len(keys), 4), np.int64), np.zeros(_REMEMBERED, np.int32)
    pixels, owners = np.empty((_MOST_PIXELS, 3), np.int64), np.empty(_MOST_PIXELS, np.int64)
    # A pairing's bits hold no more than this, however much it shares.
    lead = min(least.lead_energy / SHARED_UNIT, (1 << SHARED_BITS) - 1)
    for last in range(1, len(keys) + 1):
        start, end = keys[first] >> _BELOW_TICK, keys[last - 1] >> _BELOW_TICK
        shared = max(shared, keys[last - 1] & (1 << SHARED_BITS) - 1)
        latest = min(end + _GAP, start + _LONGEST_MOMENT)
        if last < len(keys) and keys[last] >> _BELOW_TICK <= latest:
            continue
        lag, rows, first = start >> TICK_BITS, range(first, last), last
        enough, shared = shared >= lead, 0
        if not enough:
            continue
        if len(stretch.excess) == 2:
            found = _leading_pixels(
                stretch.excess, basis, thresholds, seeds, keys, rows, pixels, owners, seen
            )
            delayed = delayed_amplitudes(stretch, basis, pixels[:found], lag)
            if not is_correlated(delayed, basis.middle, owners, least.correlation):
                continue
        low, high, levels = stretch.excess.shape[2], 0, 0
        for row in rows:
            seed = keys[row] >> SHARED_BITS & (1 << SEED_BITS) - 1
            shift = table[seed, DETECTOR] * lag * rate
            low, high = min(low, table[seed, START] - shift), max(high, table[seed, END] - shift)
            levels |= 1 << table[seed, LEVEL]
        before = windows[count - 1]
        joins = count > 0 and before[0] == lag and low <= before[2] + _WINDOW_GAP * rate
        if joins and high - before[1] <= _LONGEST_WINDOW * rate:
            low, high, levels = min(low, before[1]), max(high, before[2]), levels | before[3]
            count -= 1
        windows[count, 0], windows[count, 1], windows[count, 2] = lag, low, high
        windows[count, 3], count = levels, count + 1
    return windows[:count].copy()


@leaf
def _leading_pixels(
    excess: Integers, basis: Basis, thresholds: Floats, seeds: Seeds, keys: Integers, rows: range,
    pixels: Integers, owners: Integers, seen: Integers,
) -> int:  # fmt: skip
    """Fill in the `pixels` of a moment, each once, and the seeds that own them. Gives their number.

    `seen` holds, for a pixel's place and level, the last moment that had it.
    """
    table, count, shift = seeds.table, 0, (keys[rows.start] >> _BELOW_TICK + TICK_BITS) * basis.rate
    for key in rows:
        seed = keys[key] >> SHARED_BITS & (1 << SEED_BITS) - 1
        own, level, first = table[seed, DETECTOR], table[seed, LEVEL], table[seed, FIRST_ROW]
        start = ((1 - own) * excess.shape[1] + level) * excess.shape[2] + (1 - 2 * own) * shift
        for row in range(first, first + table[seed, LEADING]):
            prefetch(excess, start + seeds.places[np.uintp(row)])
    for key in rows:
        seed = keys[key] >> SHARED_BITS & (1 << SEED_BITS) - 1
        own, level, first = table[seed, DETECTOR], table[seed, LEVEL], table[seed, FIRST_ROW]
        bands, least = basis.bands[level], thresholds[level] / STEP**2
        for row in range(first, first + min(table[seed, LEADING], len(pixels) - count)):
            place = seeds.places[row] - own * shift
            theirs = excess[1 - own, level, place + (1 - own) * shift]
            slot = (place << 3 | level) & (_REMEMBERED - 1)
            pixels[count, 0], pixels[count, 1] = level, place // FEWEST_BANDS >> level
            pixels[count, 2], owners[count] = place & (bands - 1), seed
            loud = (seeds.steps[row] ** 2 + theirs**2 >= least) & (theirs * STEP >= 1)
            count += loud & (seen[slot] != rows.stop)
            seen[slot] = rows.stop
    return count
