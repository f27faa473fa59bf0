"""The points of the sky that are worth a fit, from a rough one of the whole sky.

It takes an event's pixels together, as if they had one noise level and one loudness. All that
it needs of them is then the sum of each two detectors' products.
"""

import numpy as np

from gwdask.arrays import Floats, Integers
from gwdask.burst.polarisation import (
    TINY,
    cross_scale,
    dominant_frame,
    fill_patterns,
    merit,
    regulated,
)
from gwdask.burst.sky import Sky
from gwdask.burst.subnetwork import ACTIVE_ENERGY
from gwdask.kernels.compiled import ZERO, kernel, leaf
from gwdask.kernels.lanes import LANES, Vector, if_greater, larger, load, spread, store, total

# One block of points in so many is tried first, and the others only beside one near the best.
# Three detectors have the most points for each that they can tell apart.
_SAMPLING, _SAMPLING_OF_THREE, _NEAR_BEST = 4, 12, 0.7


@kernel
def promising_points(
    sky: Sky, delayed: Floats, weights: Floats, present: int, stiffness: float, count: int
) -> Integers:
    """So many, with as many from each lane. `weights` has one row."""
    detectors, blocks = len(delayed), len(sky.plus) // LANES
    parts = _side_by_side(sky, delayed)
    sampling = _SAMPLING_OF_THREE if detectors == 3 else _SAMPLING
    frame, on = np.empty((detectors, 2, LANES), np.float32), np.empty(parts.shape[3], np.float32)
    sums, points = np.empty((detectors**2 + 1, LANES), np.float32), np.empty(LANES, np.int64)
    merits, peaks = np.empty((blocks, LANES), np.float32), np.zeros(blocks + sampling, np.float32)
    tried = list(range(0, blocks, sampling))
    sampled, best = len(tried), np.float32(0)
    for place in range(blocks):
        if place == sampled:
            for first in range(0, blocks, sampling):
                if max(peaks[first], peaks[first + sampling]) > _NEAR_BEST * best:
                    tried.extend(range(first + 1, min(first + sampling, blocks)))
        if place == len(tried):
            break
        block = tried[place]
        for lane in range(LANES):
            points[lane] = block * LANES + lane
        _fill_sums(sky, points, parts, ACTIVE_ENERGY * present, on, sums)
        fill_patterns(sky, points, frame)
        store(merits, block * LANES, _rough_merit(frame, sums, weights, present, stiffness))
        for lane in range(LANES):
            peaks[block] = max(peaks[block], merits[block, lane])
        best = max(best, peaks[block])
    chosen = np.empty(count, np.int64)
    for place in range(count):
        top, lane = 0, place % LANES
        for block in tried:
            top = block if merits[block, lane] > merits[top, lane] else top
        chosen[place], merits[top, lane] = top * LANES + lane, -np.inf
    return chosen


@kernel
def _side_by_side(sky: Sky, delayed: Floats) -> Floats:
    """Shaped (detectors, delays, real and imaginary, pixels), and filled up to whole vectors."""
    detectors, count, _, delays = delayed.shape
    parts, middle = (
        np.zeros((detectors, delays, 2, -(-count // LANES) * LANES), np.float32),
        sky.delays[0, 0],
    )
    for k in range(detectors):
        for row in range(count):
            for delay in range(delays) if k else range(middle, middle + 1):
                parts[k, delay, 0, row] = delayed[k, row, 0, delay]
                parts[k, delay, 1, row] = delayed[k, row, 1, delay]
    return parts


@leaf
def _fill_sums(
    sky: Sky, points: Integers, parts: Floats, active: float, on: Floats, sums: Floats
) -> None:
    """For each point, over the active pixels: the sum for each two detectors, then their number."""
    detectors, delays, _, length = parts.shape
    for lane in range(LANES):
        cell = sky.cells[points[lane]]
        if lane and cell == sky.cells[points[lane - 1]]:
            for column in range(len(sums)):
                sums[column, lane] = sums[column, lane - 1]
            continue
        count = spread(0.0)
        for row in range(0, length, LANES):
            energy = spread(0.0)
            for k in range(detectors):
                at = 2 * (k * delays + sky.delays[cell, k]) * length + row
                real, imag = load(parts, at), load(parts, at + length)
                energy += real * real + imag * imag
            store(on, row, if_greater(energy, active, 1, 0))
            count += load(on, row)
        sums[-1, lane] = total(count)
        for one in range(detectors):
            for other in range(one + 1):
                a = 2 * (one * delays + sky.delays[cell, one]) * length
                b, product = 2 * (other * delays + sky.delays[cell, other]) * length, spread(0.0)
                for row in range(0, 2 * length, LANES):
                    product += (
                        load(parts, a + row)
                        * load(parts, b + row)
                        * load(on, row - length * (row >= length))
                    )
                sums[one * detectors + other, lane] = total(product)


@leaf
def _rough_merit(
    frame: Floats, sums: Floats, weights: Floats, present: int, stiffness: float
) -> Vector:
    """`frame` comes with the points' patterns."""
    detectors = len(frame)
    strong, weak, index = dominant_frame(frame, weights, ZERO, frame)
    energy, count = spread(TINY), load(sums, detectors**2 * LANES)
    for k in range(detectors):
        energy += load(sums, k * (detectors + 1) * LANES)
    seen, shared = _projected(frame, sums, ZERO)
    first = 1.0 / regulated(strong, index, seen, energy)
    freedom, explained = strong * first, (2.0 - strong * first) * first * seen
    coherent = strong * first * first * shared
    if present > 2:
        across, shared = _projected(frame, sums, ZERO + 1)
        second = cross_scale(first, weak, seen, across, stiffness * count / energy)
        freedom += weak * second
        explained += (2.0 - weak * second) * second * across
        coherent += weak * second * second * shared
    noise = (energy - explained) * 0.5 + freedom * count
    return merit(count, energy * 0.5, noise, coherent, present)


@leaf
def _projected(frame: Floats, sums: Floats, polarisation: int) -> tuple[Vector, Vector]:
    """The square of the data's part along a pattern, and the terms in it of two detectors."""
    alone = shared = spread(0.0)
    for one in range(len(frame)):
        ours = load(frame, (2 * one + polarisation) * LANES)
        alone += ours * ours * load(sums, one * (len(frame) + 1) * LANES)
        for other in range(one):
            theirs = load(frame, (2 * other + polarisation) * LANES)
            shared += 2.0 * ours * theirs * load(sums, (one * len(frame) + other) * LANES)
    return larger(alone + shared, 0), shared
