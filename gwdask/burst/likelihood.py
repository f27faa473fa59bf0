"""The constrained likelihood: the wave from each point of the sky that best explains the pixels.

Sixteen points are fitted at once, one in each lane.
"""

from typing import NamedTuple

import numpy as np

from gwdask.arrays import Complexes, Floats, Integers
from gwdask.burst.polarisation import (
    TINY,
    cross_scale,
    dominant_frame,
    fill_patterns,
    half_angle,
    merit,
    pair,
    regulated,
    set_pair,
)
from gwdask.burst.promise import promising_points
from gwdask.burst.sky import Sky
from gwdask.burst.subnetwork import ACTIVE_ENERGY
from gwdask.kernels.compiled import ZERO, kernel, leaf
from gwdask.kernels.lanes import LANES, Vector, if_greater, larger, spread, store, total

# Two detectors are held to one polarisation, and more must be free to fit the second.
_GAMMA_OF_PAIR, _GAMMA_OF_NETWORK = 1.0, 0.7
_LEAST_CORRELATION = 0.5
_SAMPLED_POINTS = 8 * LANES


class Fit(NamedTuple):
    """The wave of one point of the sky, by pixel. All is zero in pixels that are not active."""

    signal: Complexes
    """(pixels, detectors)."""
    energy: Floats
    """Of the data, in both quadratures."""
    coherent: Floats
    freedom: Floats
    """How many polarisations were fitted."""


@kernel
def best_fit(
    sky: Sky, delayed: Floats, weights: Floats, present: int, most_points: int
) -> tuple[int, Fit]:
    """The cell of the best point, or -1 if none is coherent, and the fit there.

    `delayed` and `weights` are of `delayed_amplitudes` and `sensitivities`. Only the
    `most_points` that promise most are tried.
    """
    count, detectors = weights.shape
    typical = np.zeros((1, detectors))
    for k in range(detectors):
        for row in range(count):
            typical[0, k] += weights[row, k] ** 2
        typical[0, k] = np.sqrt(typical[0, k] / count)
    stiffness = _stiffness(sky, typical, present)
    points = promising_points(sky, delayed, typical, present, stiffness, most_points)
    # By pixel and lane: each detector's two parts of the signal, then the rest of a `Fit`.
    found = np.empty((count, 2 * detectors + 3, LANES), np.float32)
    fit = Fit(
        np.zeros(weights.shape, np.complex128), np.zeros(count), np.zeros(count), np.zeros(count)
    )
    merits, best, cell = np.empty(LANES, np.float32), 0.0, -1
    for first in range(0, len(points), LANES):
        own = points[first : first + LANES]
        store(merits, 0, _fit_points(sky, own, delayed, weights, present, stiffness, found))
        lane = merits.argmax()
        if merits[lane] > best:
            best, cell = merits[lane], sky.cells[own[lane]]
            for row in range(count):
                for k in range(detectors):
                    fit.signal[row, k] = complex(
                        found[row, 2 * k, lane], found[row, 2 * k + 1, lane]
                    )
                fit.energy[row], fit.coherent[row] = found[row, -3, lane], found[row, -2, lane]
                fit.freedom[row] = found[row, -1, lane]
    return cell, fit


@kernel
def _stiffness(sky: Sky, typical: Floats, present: int) -> float:
    """How loud a pixel must be for the second polarisation to be fitted in it."""
    patterns = np.empty((typical.shape[1], 2, LANES), np.float32)
    least = (2 / 3 * (_GAMMA_OF_PAIR if present == 2 else _GAMMA_OF_NETWORK) ** 2) ** 2
    points, seeing = np.empty(LANES, np.int64), 1e-3
    for first in range(0, _SAMPLED_POINTS, LANES):
        for lane in range(LANES):
            points[lane] = (first + lane) * (len(sky.plus) // _SAMPLED_POINTS)
        fill_patterns(sky, points, patterns)
        _, weak, index = dominant_frame(patterns, typical, ZERO, patterns)
        seeing += total(if_greater(weak, index * least, 1, 0))
    return ACTIVE_ENERGY * present * max((_SAMPLED_POINTS / seeing) ** 2 - 1, 0)


@kernel
def _fit_points(
    sky: Sky, points: Integers, delayed: Floats, weights: Floats, present: int,
    stiffness: float, found: Floats,
) -> Vector:  # fmt: skip
    """Fill `found`, and give each point's `merit`; 0 if it is incoherent."""
    detectors, active = len(delayed), ACTIVE_ENERGY * present
    patterns = np.empty((detectors, 2, LANES), np.float32)
    fill_patterns(sky, points, patterns)
    frame, data, signal = np.empty_like(patterns), np.empty_like(patterns), np.empty_like(patterns)
    delays = np.empty((detectors, LANES), np.uintp)
    for k in range(detectors):
        for lane in range(LANES):
            delays[k, lane] = sky.delays[sky.cells[points[lane]], k]
    count = energies = noise = coherent = correlation = spread(0.0)
    for row in range(len(weights)):
        for k in range(detectors):
            for lane in range(LANES):
                data[k, 0, lane] = delayed[k, row, 0, delays[k, lane]]
                data[k, 1, lane] = delayed[k, row, 1, delays[k, lane]]
        strong, weak, index = dominant_frame(patterns, weights, row, frame)
        energy = along_re = along_im = across_re = across_im = spread(TINY)
        for k in range(detectors):
            (real, imag), (plus, cross) = pair(data, k), pair(frame, k)
            energy += real * real + imag * imag
            along_re, along_im = along_re + real * plus, along_im + imag * plus
            across_re, across_im = across_re + real * cross, across_im + imag * cross
        on, seen = if_greater(energy, active, 1, 0), along_re * along_re + along_im * along_im
        first = on / regulated(strong, index, seen, energy)
        across = across_re * across_re + across_im * across_im
        second = cross_scale(first, weak, seen, across, stiffness / energy)
        residual = fitted = spread(0.0)
        at = row * found.shape[1] * LANES
        for k in range(detectors):
            (real, imag), (plus, cross) = pair(data, k), pair(frame, k)
            own_re = along_re * plus * first + across_re * cross * second
            own_im = along_im * plus * first + across_im * cross * second
            residual += (real - own_re) * (real - own_re) + (imag - own_im) * (imag - own_im)
            fitted += own_re * own_re + own_im * own_im
            set_pair(signal, k, own_re, own_im)
            store(found, at + 2 * k * LANES, own_re)
            store(found, at + (2 * k + 1) * LANES, own_im)
        shared, freedom = _coherent_energy(signal, data), strong * first + weak * second
        for place, value in enumerate((energy * on, shared, freedom)):
            store(found, at + (2 * detectors + place) * LANES, value)
        count, energies, coherent = count + on, energies + energy * on * 0.5, coherent + shared
        noise += residual * on * 0.5 + freedom
        own = shared / (larger(shared, 0.0 - shared) + residual * 0.5 + freedom + TINY)
        correlation += fitted * (own - _LEAST_CORRELATION)
    return if_greater(correlation, 0, merit(count, energies, noise, coherent, present), 0)


@leaf
def _coherent_energy(signal: Floats, data: Floats) -> Vector:
    """The part of the signal's energy that comes from products of different detectors."""
    x = y = shared = spread(0.0)
    for k in range(len(signal)):
        real, imag = pair(signal, k)
        x, y = x + real * real - imag * imag, y + 2.0 * real * imag
    cosine, sine, _ = half_angle(x, y)
    for a, b in ((cosine, sine), (0.0 - sine, cosine)):
        energy = product = alone = spread(0.0)
        for k in range(len(signal)):
            (own_re, own_im), (real, imag) = pair(signal, k), pair(data, k)
            own = own_re * a + own_im * b
            match = own * (real * a + imag * b)
            energy, product, alone = energy + own * own, product + match, alone + match * match
        shared += energy * (1.0 - alone / (product * product + TINY))
    return shared
