"""The points of the sky that are worth a fit, from a rough one of the whole sky.

It takes an event's pixels together, as if they had one noise level and one polarisation. All that
it needs of them is then the sum of each two detectors' products.
"""

import numpy as np

from gwdask.arrays import Floats, Integers
from gwdask.burst.polarisation import TINY, dominant_frame, fill_patterns, merit, pair, regulated
from gwdask.burst.sky import Sky
from gwdask.compiled import kernel, leaf
from gwdask.lanes import LANES, Vector, larger, load, spread, store

# One block of points in so many is tried first, and the others only beside one near the best.
_SAMPLING, _NEAR_BEST = 4, 0.7


@kernel
def promising_points(
    sky: Sky, delayed: Floats, weights: Floats, active: float, count: int
) -> Integers:
    """So many, with as many from each lane. `weights` has one row."""
    detectors, blocks = len(delayed), len(sky.plus) // LANES
    sums, merits = _products(sky, delayed, active), np.empty((blocks, LANES), np.float32)
    frame, own = (
        np.empty((detectors, 2, LANES), np.float32),
        np.empty((sums.shape[1], LANES), np.float32),
    )
    peaks = np.zeros(blocks + 1, np.float32)
    points, tried, best = np.empty(LANES, np.int64), [0][:0], np.float32(0)
    for first_pass in (True, False):
        for block in range(blocks):
            sampled = block // _SAMPLING * _SAMPLING
            if (block == sampled) != first_pass:
                continue
            beside = max(peaks[sampled], peaks[min(sampled + _SAMPLING, blocks)])
            if first_pass or beside > _NEAR_BEST * best:
                store(
                    merits,
                    block * LANES,
                    _rough_merit(sky, block, sums, weights, points, frame, own),
                )
                for lane in range(LANES):
                    peaks[block] = max(peaks[block], merits[block, lane])
                best = max(best, peaks[block])
                tried.append(block)
    chosen = np.empty(count, np.int64)
    for place in range(count):
        top, lane = 0, place % LANES
        for block in tried:
            top = block if merits[block, lane] > merits[top, lane] else top
        chosen[place], merits[top, lane] = top * LANES + lane, -np.inf
    return chosen


@kernel
def _products(sky: Sky, delayed: Floats, active: float) -> Floats:
    """By cell, over the active pixels: the sum for each two detectors, and then their number."""
    detectors, count = delayed.shape[:2]
    # With the pixels side by side, the sums run in vectors.
    parts = np.empty((detectors, delayed.shape[3], 2, count), np.float32)
    for k in range(detectors):
        delays = range(sky.delays[:, k].min(), sky.delays[:, k].max() + 1)
        for row in range(count):
            for delay in delays:
                parts[k, delay, 0, row] = delayed[k, row, 0, delay]
                parts[k, delay, 1, row] = delayed[k, row, 1, delay]
    sums, on = (
        np.zeros((len(sky.delays), detectors**2 + 1), np.float32),
        np.empty(count, np.float32),
    )
    _add_products(sky.delays, parts, np.float32(active), on, sums)
    return sums


@leaf
def _add_products(delays: Integers, parts: Floats, active: float, on: Floats, sums: Floats) -> None:
    for cell in range(len(delays)):
        for row in range(len(on)):
            on[row] = 0
        for k in range(len(parts)):
            own = parts[k, delays[cell, k]]
            for row in range(len(on)):
                on[row] += own[0, row] ** 2 + own[1, row] ** 2
        count = np.float32(0)
        for row in range(len(on)):
            on[row] = on[row] > active
            count += on[row]
        sums[cell, -1] = count
        for one in range(len(parts)):
            for other in range(one + 1):
                a, b, product = (
                    parts[one, delays[cell, one]],
                    parts[other, delays[cell, other]],
                    np.float32(0),
                )
                for row in range(len(on)):
                    product += (a[0, row] * b[0, row] + a[1, row] * b[1, row]) * on[row]
                sums[cell, one * len(parts) + other] = product


@leaf
def _rough_merit(
    sky: Sky,
    block: int,
    sums: Floats,
    weights: Floats,
    points: Integers,
    frame: Floats,
    own: Floats,
) -> Vector:
    detectors = len(frame)
    for lane in range(LANES):
        points[lane], cell = block * LANES + lane, np.uintp(sky.cells[block * LANES + lane])
        for column in range(len(own)):
            own[column, lane] = sums[cell, column]
    fill_patterns(sky, points, frame)
    strong, _, index = dominant_frame(frame, weights, np.intp(0), frame)
    energy, alone, across = spread(TINY), spread(0.0), spread(0.0)
    for one in range(detectors):
        plus, square = pair(frame, one)[0], load(own, one * (detectors + 1) * LANES)
        energy, alone = energy + square, alone + plus * plus * square
        for other in range(one):
            across += (
                2.0 * plus * pair(frame, other)[0] * load(own, (one * detectors + other) * LANES)
            )
    count, seen = load(own, detectors**2 * LANES), larger(alone + across, 0)
    fitted = strong / regulated(strong, index, seen, energy)
    noise = (energy - fitted * (2.0 - fitted) * seen / strong) * 0.5 + fitted * count
    return merit(count, energy * 0.5, noise, fitted * fitted * across / strong, detectors)
