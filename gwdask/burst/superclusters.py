"""Joining the clusters of all levels into the pixels of one event."""

import numpy as np

from gwdask.arrays import Complexes, Floats, Integers
from gwdask.burst.basis import PAD, Basis
from gwdask.burst.pixels import root_of, select_clusters
from gwdask.burst.stretch import pixel_energy
from gwdask.kernels.compiled import ZERO, kernel, leaf

MOST_PIXELS = 300
_FEWEST_PIXELS = 3
_PIXEL_GAP = 6
_SECONDS_GAP, _HERTZ_GAP = 0.2, 128
# Seconds. A level is searched so much further than is needed, which often saves a second search.
_SPARE = 1 / 16
# A map's highest byte, squared.
_SATURATED = 255**2
_ENERGY_BITS = 24
_NEVER = 1 << 60


@kernel
def gather_clusters(
    excess: Integers, basis: Basis, thresholds: Floats, present: int, window: Integers
) -> Integers:
    """The rows of `select_clusters` in a window, and of all the clusters that those may join.

    A window is a lag, a first and a last sample, and a bit for each level. Nothing is looked for
    further than `PAD` from it.
    """
    lag, start, end, levels = window
    bands, spare = basis.bands, int(_SPARE * basis.rate)
    # By level: the first and last sample that must be searched, and then those that have been.
    spans = np.empty((len(bands), 4), np.int64)
    for level in range(len(bands)):
        reach = _reach(basis.rate, bands[level], bands[level]) if levels >> level & 1 else -_NEVER
        spans[level, 0], spans[level, 1] = start - reach, end + reach
        spans[level, 2], spans[level, 3] = _NEVER // 2, -_NEVER // 2
    found: list[Integers] = [np.empty((0, 5), np.int64)] * len(bands)
    level = ZERO
    while level < len(bands):
        if spans[level, 0] >= spans[level, 2] and spans[level, 1] <= spans[level, 3]:
            level += 1
            continue
        own, low, high = bands[level], spans[level, 0] - spare, spans[level, 1] + spare
        limits = (start - PAD * basis.rate) // own, (end + PAD * basis.rate) // own + 1
        spans[level, 2], spans[level, 3] = low, high
        rows = found[level] = select_clusters(
            excess, level, own, lag * basis.rate, thresholds[level], present,
            (-(-low // own), high // own + 1), limits,
        )  # fmt: skip
        if len(rows):
            first, last = _NEVER, -_NEVER
            for row in range(len(rows)):
                first, last = min(first, rows[row, 1] * own), max(last, rows[row, 1] * own)
            for other in range(max(level - 1, 0), min(level + 2, len(bands))):
                reach = _reach(basis.rate, own, bands[other])
                spans[other, 0] = min(spans[other, 0], first - reach)
                spans[other, 1] = max(spans[other, 1], last + reach)
            level = max(level - 1, 0)
    return _stacked(found)


@leaf
def _reach(rate: int, own: int, other: int) -> int:
    """The most samples between pixels of so many bands that may be joined."""
    gap = max(_SECONDS_GAP * rate, _PIXEL_GAP * own * other / (own + other))
    return int((own + other) / 2 + gap) + 1


@kernel
def _stacked(tables: list[Integers]) -> Integers:
    count = 0
    for table in tables:
        count += len(table)
    stacked, count = np.empty(5 * count, np.int64), 0
    for table in tables:
        for value in table.ravel():
            stacked[count], count = value, count + 1
    return stacked.reshape(-1, 5)


@leaf
def order_saturated(basebands: Complexes, basis: Basis, pixels: Integers, lag: int) -> None:
    """Among rows of `gather_clusters` that a map cannot tell apart, go by the strain itself."""
    for row in range(len(pixels) * (len(pixels) > MOST_PIXELS)):
        if pixels[row, 3] >= _SATURATED:
            energy = _SATURATED + pixel_energy(basebands, basis, pixels, row, lag)
            pixels[row, 3] = int(min(energy, (1 << _ENERGY_BITS) - 1))


@kernel
def group_clusters(basis: Basis, pixels: Integers) -> list[Integers]:
    """From the rows of `gather_clusters`, each event's `MOST_PIXELS` loudest."""
    starts, count = np.empty(len(pixels) + 1, np.int64), 0
    for row in range(len(pixels)):
        starts[count] = row
        count += pixels[row, 4]
    starts[count] = len(pixels)
    parents, sizes = np.arange(count), np.zeros(count, np.int64)
    for widely in (False, True):
        for one in range(count):
            for other in range(one):
                ours, theirs = root_of(parents, one), root_of(parents, other)
                if ours == theirs or (widely and min(sizes[ours], sizes[theirs]) < _FEWEST_PIXELS):
                    continue
                own, others = (
                    pixels[starts[one] : starts[one + 1]],
                    pixels[starts[other] : starts[other + 1]],
                )
                if own[0, 0] <= others[0, 0] + 1 and _are_near(basis, own, others, widely):
                    parents[ours] = theirs
        sizes[:] = 0
        for one in range(count):
            sizes[root_of(parents, one)] += starts[one + 1] - starts[one]
    events = []
    for group in range(count):
        if sizes[group] >= _FEWEST_PIXELS:
            members, size = np.empty(sizes[group], np.int64), 0
            for one in range(count):
                for row in range(starts[one], starts[one + 1] * (root_of(parents, one) == group)):
                    members[size], size = row, size + 1
            events.append(_loudest(pixels, members))
    return events


@leaf
def _are_near(basis: Basis, ours: Integers, theirs: Integers, widely: bool) -> bool:
    """Whether two clusters, each in order of time, have pixels within the narrow or wide gaps."""
    own, other = basis.bands[ours[0, 0]], basis.bands[theirs[0, 0]]
    samples, rates = own + other, 1 / own + 1 / other
    reach, first = _reach(basis.rate, own, other), 0
    for row in range(len(ours)):
        for rival in range(first, len(theirs)):
            time = ours[row, 1] * own - theirs[rival, 1] * other
            if time < -reach:
                break
            first += time > reach
            gap = abs(time) - samples / 2
            distance = abs(ours[row, 2] / own - theirs[rival, 2] / other) - rates / 2
            if widely:
                if gap < _SECONDS_GAP * basis.rate and distance * basis.rate < 2 * _HERTZ_GAP:
                    return True
            elif rates * max(gap, 0) + samples * max(distance, 0) <= _PIXEL_GAP:
                return True
    return False


@kernel
def _loudest(pixels: Integers, members: Integers) -> Integers:
    """In their order. Of equals, the first are kept."""
    energies = np.empty(len(members), np.int32)
    for place, row in enumerate(members):
        energies[place] = pixels[row, 3]
    # Bit by bit, the highest energy that enough pixels reach.
    least, ties = 0, min(len(members), MOST_PIXELS)
    for bit in range(_ENERGY_BITS * (len(members) > MOST_PIXELS) - 1, -1, -1):
        least |= (_count_from(energies, least | 1 << bit) >= MOST_PIXELS) << bit
    kept, count = np.empty((ties, 3), np.int64), 0
    ties -= _count_from(energies, least + 1)
    for place, row in enumerate(members):
        ties -= energies[place] == least
        if energies[place] > least or (energies[place] == least and ties >= 0):
            for column in range(3):
                kept[count, column] = pixels[row, column]
            count += 1
    return kept


@leaf
def _count_from(energies: Integers, least: int) -> int:
    count = 0
    for place in range(len(energies)):
        count += energies[place] >= least
    return count
