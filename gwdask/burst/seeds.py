"""Each detector's own clusters of excess power, which no lag changes."""

from typing import NamedTuple

import numpy as np

from gwdask.arrays import Complexes, Integers
from gwdask.burst.basis import PAD, Basis
from gwdask.burst.excess import STEP
from gwdask.burst.pixels import NOISE_ENERGY, join_pixels
from gwdask.burst.stretch import Stretch
from gwdask.kernels.compiled import kernel

_PIXEL_ENERGY = 4.0
_LEADING_PIXELS = 16
# Of both quadratures, with no delay or pattern.
_LEADING_ENERGY = 4.5

DETECTOR, LEVEL, FIRST_ROW, LEADING, CENTRE, START, END = range(7)
"""The columns of `Seeds.table`: `LEADING` counts the first rows that are strong in themselves, and
the last three are the places of its loudest, first and last pixel."""


class Seeds(NamedTuple):
    """Those of all detectors and levels."""

    table: Integers
    """A row for each, and a last one whose `FIRST_ROW` ends the pixels."""
    places: Integers
    """Of the pixels in their own detector's map. A seed's are together, the strongest first."""
    steps: Integers
    """What the map holds there."""


def find_seeds(stretch: Stretch, basis: Basis, seconds: range, lags: int, least: float) -> Seeds:
    """Those of a `least` energy above noise that `lags` bring into the first's `seconds`."""
    tables, places, steps, count = [], [], [], 0
    for detector, maps in enumerate(stretch.excess):
        start, end = np.multiply([seconds.start, seconds.stop + detector * (lags - 1)], basis.rate)
        for level, bands in enumerate(basis.bands.tolist()):
            loud = start + np.flatnonzero(
                maps[level, start:end] >= round(_PIXEL_ENERGY**0.5 / STEP)
            )
            table, own = _cluster(
                loud,
                maps[level],
                stretch.basebands[detector, level],
                bands,
                PAD * basis.rate,
                least,
            )
            table[:, DETECTOR], table[:, LEVEL] = detector, level
            table[:, FIRST_ROW] += count
            tables.append(table)
            places.append(own)
            steps.append(maps[level, own])
            count += len(own)
    tables.append(np.full((1, END + 1), count))
    return Seeds(*map(np.concatenate, (tables, places, steps)))


@kernel
def _cluster(
    places: Integers, steps: Integers, basebands: Complexes, bands: int, reach: int, least: float
) -> tuple[Integers, Integers]:
    """A table and its places. Pixels beyond `reach` places of a seed's loudest are left out."""
    clusters, energies = join_pixels(places, bands), np.zeros(len(places))
    # Each cluster's loudest row and its latest, and the row that follows each in its cluster.
    loudest, latest, following = np.arange(len(places)), np.arange(len(places)), places * 0
    for row, cluster in enumerate(clusters):
        energies[cluster] += (steps[places[row]] * STEP) ** 2 - NOISE_ENERGY
        if steps[places[row]] > steps[places[loudest[cluster]]]:
            loudest[cluster] = row
        following[latest[cluster]], following[row], latest[cluster] = row, -1, row
    table, kept = np.zeros((len(places), END + 1), np.int64), np.empty_like(places)
    strengths, seeds, count = np.empty(_LEADING_PIXELS + 1), 0, 0
    for cluster in range(len(places)):
        if energies[cluster] < least:
            continue
        row, first, leading, centre = cluster, count, 0, places[loudest[cluster]]
        table[seeds, FIRST_ROW], table[seeds, CENTRE], table[seeds, START] = first, centre, centre
        while row >= 0:
            place, row = places[row], following[row]
            if abs(place - centre) > reach:
                continue
            table[seeds, START], table[seeds, END] = min(table[seeds, START], place), place
            value = basebands[(place & (bands - 1)) * (len(basebands) // bands) + place // bands]
            strength, kept[count], count = value.real**2 + value.imag**2, place, count + 1
            if strength >= _LEADING_ENERGY:
                at, kept[count - 1] = leading, kept[first + leading]
                while at and strengths[at - 1] < strength:
                    strengths[at], kept[first + at] = strengths[at - 1], kept[first + at - 1]
                    at -= 1
                strengths[at], kept[first + at] = strength, place
                leading = min(leading + 1, _LEADING_PIXELS)
        table[seeds, LEADING], seeds = leading, seeds + 1
    return table[:seeds], kept[:count]
