"""The pixels of one level that have excess power in the network, in clusters.

A pixel's place is n times the number of bands, plus m.
"""

import numpy as np

from gwdask.arrays import Integers
from gwdask.burst.excess import STEP
from gwdask.kernels.compiled import kernel, leaf
from gwdask.kernels.lanes import Vector

NOISE_ENERGY = 2.32
"""The standardised energy from which a detector takes part in a pixel."""
LEAST_SHARE = 0.1
"""Of a cluster's energy, in pixels in which two detectors take part."""
_LEAST_SHARED_ENERGY = 25.0
_TIME_GAP, _FREQUENCY_GAP = 2, 3


@leaf
def shared_energy(amplitudes: Vector, energy: Vector, detectors: int) -> Vector:
    """A pixel's energy above noise, as far as detectors share it; from their sums of each."""
    above_noise = energy - detectors * NOISE_ENERGY
    return above_noise - above_noise * energy / (amplitudes * amplitudes)


@leaf
def root_of(parents: Integers, member: int) -> int:
    """The member that stands for the group, where each has a parent in it."""
    while parents[member] != member:
        parents[member] = parents[parents[member]]
        member = parents[member]
    return member


@kernel
def select_clusters(
    excess: Integers, level: int, bands: int, shift: int, threshold: float, present: int,
    wanted: tuple[int, int], limits: tuple[int, int],
) -> Integers:  # fmt: skip
    """The clusters that so many `present` detectors share, and that reach the `wanted` n.

    They are whole, as far as the `limits` on n allow. Each detector is `shift` places on from the
    one before. A cluster's rows are together: each pixel's level, n and m, its energy in steps
    squared, and whether it is the first.
    """
    least, spare = int(np.ceil(threshold / STEP**2)), 2 * _TIME_GAP
    while True:
        low, high = max(wanted[0] - spare, limits[0]), min(wanted[1] + spare, limits[1])
        places = _black_places(excess, level, bands, shift, least, low * bands, high * bands)
        clusters, lasts = join_pixels(places, bands), np.empty_like(places)
        for row in range(len(places)):
            lasts[clusters[row]] = places[row]
        sizes, whole = np.zeros_like(places), True
        for row in range(len(places)):
            first, last = places[clusters[row]], lasts[clusters[row]]
            if first < wanted[1] * bands and last >= wanted[0] * bands:
                sizes[clusters[row]] += 1
                whole &= (low == limits[0]) | (first >= (low + _TIME_GAP) * bands)
                whole &= (high == limits[1]) | (last < (high - _TIME_GAP) * bands)
        if whole:
            return _shared_clusters(excess, level, bands, shift, present, places, clusters, sizes)
        spare *= 4


@kernel
def _black_places(
    excess: Integers, level: int, bands: int, shift: int, least: int, start: int, end: int
) -> Integers:
    """Those of pixels that are loud enough alone, or with their neighbours along a rising chirp."""
    edge = 2 * bands + 4
    clipped = _clipped_sums(excess, level, shift, least, start - edge, end + edge)
    words, places, count = clipped.view(np.int64), np.empty(end - start + 1, np.int64), 0
    for word in range(edge // 4, len(words) - edge // 4):
        if words[np.uintp(word)]:
            for place in range(4 * word, 4 * word + 4):
                places[np.uintp(count)] = place
                count += clipped[np.uintp(place)] != 0
    black = 0
    for row in range(count):
        place = places[row]
        band, own = (place - edge) & (bands - 1), np.int64(clipped[np.uintp(place)])
        near_up, far_up = _beside(clipped, place, bands, 1, bands - 1 - band)
        near_down, far_down = _beside(clipped, place, -bands, -1, band)
        beside = max(near_up + near_down, near_up + far_up, near_down + far_down)
        places[np.uintp(black)] = place + start - edge
        black += int((own >= 2 * least) | (own * beside >= 4 * least * least))
    return places[:black]


@kernel
def _clipped_sums(
    excess: Integers, level: int, shift: int, least: int, start: int, end: int
) -> Integers:
    """The summed energy: 0 under `least`, and at most twice that."""
    clipped, ceiling = np.zeros(end - start, np.uint16), np.uint16(2 * least)
    for detector in range(len(excess)):
        own = excess[detector, level, start + detector * shift :]
        floor = np.uint16(least * (detector == len(excess) - 1))
        for place in range(len(clipped)):
            square = min(np.uint16(own[place] * own[place]), ceiling)
            energy = min(np.uint16(clipped[place] + square), ceiling)
            clipped[place] = energy if energy >= floor else np.uint16(0)
    return clipped


@leaf
def _beside(
    clipped: Integers, place: int, later: int, higher: int, room: int
) -> tuple[np.int64, np.int64]:
    """The sums of the three nearest neighbours on one side, and of the three next."""
    at, first, second = np.uintp, place + later, place + 2 * later
    near = (clipped[at(place + higher)] + clipped[at(first + higher)]) * (room > 0)
    far = (clipped[at(first + 2 * higher)] + clipped[at(second + 2 * higher)]) * (room > 1)
    return (
        np.int64(near + clipped[at(first)]),
        np.int64(far + clipped[at(second + higher)] * (room > 0)),
    )


@kernel
def join_pixels(places: Integers, bands: int) -> Integers:
    """For each of some rising `places`, the row of the first in its cluster."""
    # A run is of pixels of one time that are joined: its first row, and its first and last place.
    runs, parents, count = np.empty((len(places), 3), np.int64), np.empty_like(places), 0
    for row, place in enumerate(places):
        before = places[row - 1] if row else -bands
        if place - before > _FREQUENCY_GAP or place ^ before >= bands or not row:
            runs[count, 0], runs[count, 1] = row, place
            count += 1
        parents[row], runs[count - 1, 2] = runs[count - 1, 0], place
    for back in range(bands, (_TIME_GAP + 1) * bands, bands):
        other = 0
        for run in range(count):
            lowest = runs[run, 1] & -bands
            low = max(runs[run, 1] - _FREQUENCY_GAP, lowest) - back
            high = min(runs[run, 2] + _FREQUENCY_GAP, lowest + bands - 1) - back
            while runs[other, 2] < low:
                other += 1
            for near in range(other, run):
                if runs[near, 1] > high:
                    break
                ours, theirs = root_of(parents, runs[run, 0]), root_of(parents, runs[near, 0])
                parents[max(ours, theirs)] = min(ours, theirs)
    for row in range(len(places)):
        parents[row] = parents[parents[row]]
    return parents


@kernel
def _shared_clusters(
    excess: Integers, level: int, bands: int, shift: int, present: int, places: Integers,
    clusters: Integers, sizes: Integers,
) -> Integers:  # fmt: skip
    """The rows of those clusters that have a size, and in which two detectors take part."""
    sums, energies = np.zeros((len(places), 2)), np.empty_like(places)
    for row, place in enumerate(places):
        steps, squares, loudest = 0, 0, 0
        for detector in range(len(excess)):
            own = excess[detector, level, np.uintp(place + detector * shift)] + 0
            steps, squares, loudest = steps + own, squares + own * own, max(loudest, own)
        takes_part, energies[row] = (squares - loudest**2) * STEP**2 > NOISE_ENERGY, squares
        sums[clusters[row], 0] += shared_energy(steps * STEP, squares * STEP**2, present)
        sums[clusters[row], 1] += squares * (takes_part - LEAST_SHARE)
    free, count = np.empty_like(places), 0
    for row in range(len(places)):
        sizes[row] *= (sums[row, 0] >= _LEAST_SHARED_ENERGY) & (sums[row, 1] >= 0)
        free[row], count = count, count + sizes[row]
    found = np.empty((count, 5), np.int64)
    for row, cluster in enumerate(clusters):
        if sizes[cluster]:
            at, place = free[cluster], places[row]
            found[at, 0], found[at, 1], found[at, 2] = level, place // bands, place & (bands - 1)
            found[at, 3], found[at, 4], free[cluster] = energies[row], row == cluster, at + 1
    return found
