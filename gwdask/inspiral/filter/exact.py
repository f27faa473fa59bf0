"""Measuring peaks exactly: the best sample at the full rate, its complex SNR and chi-squared."""

import math
from functools import cache
from typing import NamedTuple

import numpy as np

from gwdask.arrays import Complexes, Floats, Integers
from gwdask.inspiral.filter.residuals import Residuals, evaluate_residual
from gwdask.kernels.compiled import ZERO, kernel, leaf
from gwdask.kernels.lanes import (
    LANE_NUMBERS,
    LANES,
    Vector,
    if_greater,
    load,
    multiply,
    spread,
    store,
    total,
    unit_circle,
)

CHISQ_BINS = 16
_MOST_STEPS = 16
# The share of a template's power that is left off its end. It moves an SNR by about 0.001.
_TAIL = 1e-6


class Windows(NamedTuple):
    """Spectra of de-chirped data round the blocks that have peaks."""

    spectra: Floats
    """(windows, 2, bins): real and imaginary parts."""
    weights: Floats
    """What each bin adds to the squared norm of a residual of 1."""
    circle: Floats
    """From `circle_table`, for the window's length at the rate that triggers fall on."""
    duration: int


class Measured(NamedTuple):
    """Triggers, with those of one template together."""

    template: Integers
    window: Integers
    sample: Integers
    """Counted from the start of the window."""
    output: Complexes
    """The filter's output, not normalised, in the shifted band."""
    norm: Floats
    reduced_chisq: Floats
    peak_bin: Floats
    """Where the last bin of chi-squared would end, were it as wide as the one before."""


@cache
def circle_table(samples: int) -> Floats:
    """The cosine and sine of each multiple of LANES / `samples` turns: (samples / LANES, 2)."""
    angle = 2 * np.pi * np.arange(0, samples, LANES) / samples
    return np.column_stack([np.cos(angle), np.sin(angle)]).astype(np.float32)


@kernel
def measure_peaks(windows: Windows, residuals: Residuals, peaks: Measured, room: Floats) -> None:
    """Move each peak's `sample` to the top of its hill, and fill in the fields that follow it.

    `room` is (3, bins + LANES), and is best aligned.
    """
    size, residual, above = windows.spectra.shape[2], room[:2], room[2]
    edges = np.empty(CHISQ_BINS)
    norm = 0.0
    for peak in range(len(peaks.template)):
        if peak == 0 or peaks.template[peak] != peaks.template[peak - 1]:
            bins = evaluate_residual(residuals, peaks.template[peak], windows.duration, residual)
            norm = _split_power(residual, windows.weights, bins, above, edges)
        spectrum = windows.spectra[peaks.window[peak]]
        sample, step, output, in_bins = peaks.sample[peak], np.int64(0), 0j, 0.0
        # A peak is known already to within a quarter of the band's own, coarser samples.
        longest = max(len(windows.circle) * LANES // (4 * size), 1)
        for _ in range(_MOST_STEPS):
            sample += step
            output, in_bins, earlier, later = _sum(
                spectrum, residual, edges, windows.circle, sample
            )
            if max(earlier, later) <= 0:
                break
            direction = 1 if later > earlier else -1
            if direction * step < 0:
                longest = max(abs(step) // 2, 1)
            to_vertex = abs(later - earlier) / max(-2 * (earlier + later), 1e-30)
            step = np.int64(direction * max(round(min(to_vertex, longest)), 1))
        peaks.sample[peak], peaks.output[peak], peaks.norm[peak] = sample, output, norm
        excess = CHISQ_BINS * in_bins - _squared(output)
        peaks.reduced_chisq[peak] = max(excess, 0.0) / norm**2 / (2 * CHISQ_BINS - 2)
        peaks.peak_bin[peak] = 2 * edges[-2] - edges[-3]


@leaf
def _split_power(
    residual: Floats, weights: Floats, bins: int, above: Floats, edges: Floats
) -> float:
    """Return the template's norm, and put in `edges` the fractional bins where equal shares end."""
    vectors, running = (bins + LANES - 1) // LANES, spread(0.0)
    # Each lane's power from a vector on. Summed from the top, the faint tail keeps its precision.
    store(above, vectors * LANES, running)
    for first in range((vectors - 1) * LANES, -1, -LANES):
        re, im = load(residual, first), load(residual, residual.shape[1] + first)
        running += (re * re + im * im) * load(weights, first)
        store(above, first, running)
    whole = float(total(running))
    edges[-1] = _last_above(above, vectors, _TAIL * whole) + LANES
    for edge in range(CHISQ_BINS - 1):
        wanted = whole * (1 - (edge + 1) / CHISQ_BINS)
        first = _last_above(above, vectors, wanted)
        excess = float(total(load(above, first))) - wanted
        for at in range(first, first + LANES):
            power = above[at] - above[at + LANES]
            if power > excess:
                edges[edge] = at + excess / power
                break
            edges[edge], excess = at + 1, excess - power
    return math.sqrt(whole)


@leaf
def _last_above(above: Floats, vectors: int, power: float) -> int:
    """The first bin of the last vector from which on there is more than this `power`."""
    low, high = ZERO, vectors
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (middle, high) if total(load(above, middle * LANES)) > power else (low, middle)
    return low * LANES


@kernel
def _sum(
    spectrum: Floats, residual: Floats, edges: Floats, circle: Floats, sample: int
) -> tuple[complex, float, float, float]:
    """The output at `sample`, its bins' summed power, and its gain a sample earlier and later.

    The phase of a bin is that of its vector times that of its lane, which is applied last.
    """
    lanes, turn = load(LANE_NUMBERS, 0), 1 / (len(circle) * LANES)
    sum_re = sum_im = cos_re = cos_im = sin_re = sin_im = spread(0.0)
    lane_re, lane_im = unit_circle(lanes * (sample * turn))
    done, output, in_bins = np.int64(0), 0j, 0.0
    for edge in edges:
        whole = int(edge) // LANES
        for vector in range(done, whole):
            re, im = _term(spectrum, residual, circle, sample, vector)
            cos, sin = circle[vector, 0], circle[vector, 1]
            sum_re, sum_im = sum_re + re, sum_im + im
            cos_re, cos_im = cos_re + re * cos, cos_im + im * cos
            sin_re, sin_im = sin_re + re * sin, sin_im + im * sin
        done, re, im = np.int64(whole), sum_re, sum_im
        if edge > whole * LANES:
            share = (edge - whole * LANES) - lanes
            share = if_greater(share, 1.0, 1.0, if_greater(share, 0.0, share, 0.0))
            re, im = _term(spectrum, residual, circle, sample, whole)
            re, im = sum_re + re * share, sum_im + im * share
        below = _dot(re, im, lane_re, lane_im)
        in_bins += _squared(below - output)
        output = below
    lane_re, lane_im = unit_circle(lanes * ((sample - 1) * turn))
    earlier = _squared(_dot(cos_re + sin_im, cos_im - sin_re, lane_re, lane_im))
    lane_re, lane_im = unit_circle(lanes * ((sample + 1) * turn))
    later = _squared(_dot(cos_re - sin_im, cos_im + sin_re, lane_re, lane_im))
    return output, in_bins, earlier - _squared(output), later - _squared(output)


@kernel
def _term(
    spectrum: Floats, residual: Floats, circle: Floats, sample: int, vector: int
) -> tuple[Vector, Vector]:
    at, angle = vector * LANES, np.uint64(vector * sample & len(circle) - 1)
    re, im = load(spectrum, at), load(spectrum, spectrum.shape[1] + at)
    re, im = multiply(re, im, load(residual, at), load(residual, residual.shape[1] + at))
    return multiply(re, im, circle[angle, 0], circle[angle, 1])


@kernel
def _dot(a_re: Vector, a_im: Vector, b_re: Vector, b_im: Vector) -> complex:
    re, im = multiply(a_re, a_im, b_re, b_im)
    return complex(float(total(re)), float(total(im)))


@kernel
def _squared(value: complex) -> float:
    return value.real**2 + value.imag**2
