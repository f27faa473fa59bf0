"""Seeds, tried against every lag of another detector at once."""

from itertools import permutations

import numpy as np

from gwdask.arrays import Floats, Integers
from gwdask.burst.excess import STEP
from gwdask.burst.pixels import NOISE_ENERGY, shared_energy
from gwdask.burst.seeds import CENTRE, DETECTOR, FIRST_ROW, LEVEL, Seeds
from gwdask.burst.stretch import MARGIN
from gwdask.kernels.compiled import kernel, leaf
from gwdask.kernels.lanes import (
    LANES,
    Vector,
    any_greater,
    if_greater,
    load_bytes,
    prefetch,
    spread,
    store,
)

TICKS_IN_SECOND = 16
SHARED_UNIT = 4
SHARED_BITS, SEED_BITS, TICK_BITS = 6, 24, 19
"""Of a pairing, from the lowest: the energy that the seed shares, in `SHARED_UNIT`s; its row; and
its tick in the first detector. The lag is above those."""
_BLOCK = 64
# Bytes. A large seed reads more rows at once than the processor fetches ahead by itself.
_AHEAD = 128


def pair_seeds(
    excess: Integers, seeds: Seeds, thresholds: Floats, seconds: range, lags: int, rate: int,
    least: tuple[float, float, float],
) -> Integers:  # fmt: skip
    """The sorted pairings of `lags` from 0 on, within some `seconds` of the first detector.

    Over the pixels that reach the `thresholds`, `least` bounds the shared energy, the share of
    the energy in which both detectors take part, and the seed's energy over its partner's.
    """
    found = []
    for own, other in permutations(range(len(excess)), 2):
        for level, threshold in enumerate(thresholds):
            chosen = (seeds.table[:-1, DETECTOR] == own) & (seeds.table[:-1, LEVEL] == level)
            end = seconds.stop + MARGIN + other * (lags - 1)
            partner = _transposed(excess[other, level].reshape(-1, rate)[:end])
            found.append(
                _scan_lags(
                    seeds, np.flatnonzero(chosen), partner, own, other,
                    (seconds.start, seconds.stop), lags, threshold, least,
                )
            )  # fmt: skip
    return np.sort(np.concatenate(found))


@kernel
def _transposed(rows: Integers) -> Integers:
    """With a last row to spare, so that a vector may start anywhere in the others."""
    columns = np.zeros((rows.shape[1] + 1, max(len(rows), LANES)), np.uint8)
    for first in range(0, len(rows), _BLOCK):
        block = rows[first : first + _BLOCK]
        for column in range(rows.shape[1]):
            target = columns[column, first:]
            for row in range(len(block)):
                target[row] = block[row, column]
    return columns


@kernel
def _scan_lags(
    seeds: Seeds, chosen: Integers, partner: Integers, own: int, other: int,
    seconds: tuple[int, int], lags: int, threshold: float, least: tuple[float, float, float],
) -> Integers:  # fmt: skip
    """`partner` is the other detector's map, with a row for each place in a second."""
    table, places, steps = seeds
    rate, stride, keys = len(partner) - 1, other - own, [0][:0]
    passed, starts = np.empty(LANES, np.float32), np.empty_like(places)
    for seed in chosen:
        centre, low, high = table[seed, CENTRE], 0, lags - 1
        if own:
            low = max((centre // rate - seconds[1]) // own + 1, 0)
            high = min((centre // rate - seconds[0]) // own, high)
        nearest, count = min(low * stride, high * stride), abs(stride) * (high - low) + 1
        rows = range(table[seed, FIRST_ROW], table[seed + 1, FIRST_ROW])
        for row in rows:
            starts[row] = places[row] % rate * partner.shape[1] + places[row] // rate + nearest
        for first in range(0, count, LANES):
            shared = _shared(steps, partner, starts, rows, first, threshold, least)
            if not any_greater(shared, least[0]):
                continue
            store(passed, 0, shared)
            for lane in range(min(LANES, count - first)):
                if passed[lane] > least[0] and (nearest + first + lane) % stride == 0:
                    lag = (nearest + first + lane) // stride
                    tick = centre * TICKS_IN_SECOND // rate - own * lag * TICKS_IN_SECOND
                    units = min(int(passed[lane] / SHARED_UNIT), (1 << SHARED_BITS) - 1)
                    keys.append(
                        ((lag << TICK_BITS | tick) << SEED_BITS | seed) << SHARED_BITS | units
                    )
    return np.array(keys)


@leaf
def _shared(
    steps: Integers, partner: Integers, starts: Integers, rows: range, first: int,
    threshold: float, least: tuple[float, float, float],
) -> Vector:  # fmt: skip
    """The energy that a seed shares in each of the lags, or 0 if it fails another bound."""
    shared = energies = together = squares = spread(0.0)
    for row in rows:
        ours = spread(steps[np.uintp(row)]) * STEP
        theirs = load_bytes(partner, starts[np.uintp(row)] + first) * STEP
        prefetch(partner, starts[np.uintp(row)] + first + _AHEAD)
        square = theirs * theirs
        energy = square + ours * ours
        shared += if_greater(energy, threshold, shared_energy(theirs + ours, energy, 2), 0)
        squares += if_greater(energy, threshold, square, 0)
        energy = if_greater(energy, threshold, energy, 0)
        energies, together = (
            energies + energy,
            together + if_greater(square, NOISE_ENERGY, energy, 0),
        )
    shared = if_greater(squares * least[2], energies - squares, 0, shared)
    return if_greater(energies * least[1], together, 0, shared)
