"""Measuring peaks exactly: the best sample at the full rate, its complex SNR and chi-squared."""

import math
from functools import cache
from typing import NamedTuple

import numpy as np

from gwdask.arrays import Complexes, Floats, Integers
from gwdask.inspiral.filter.residuals import Residuals, evaluate_residual
from gwdask.kernels.compiled import kernel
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
def measure_peaks(windows: Windows, residuals: Residuals, peaks: Measured) -> None:
    """Move each peak's `sample` to the top of its hill, and fill in the fields that follow it."""
    size = windows.spectra.shape[2]
    residual, power = np.empty((2, size + LANES), np.float32), np.empty(size, np.float32)
    edges = np.empty(CHISQ_BINS)
    norm = 0.0
    for peak in range(len(peaks.template)):
        if peak == 0 or peaks.template[peak] != peaks.template[peak - 1]:
            bins = evaluate_residual(residuals, peaks.template[peak], windows.duration, residual)
            norm = _split_power(residual, windows.weights, bins, power, edges)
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


@kernel
def _split_power(
    residual: Floats, weights: Floats, bins: int, power: Floats, edges: Floats
) -> float:
    """Return the template's norm, and put in `edges` the fractional bins where equal shares end."""
    running = spread(0.0)
    for first in range(0, bins, LANES):
        re, im = load(residual, first), load(residual, residual.shape[1] + first)
        in_bins = (re * re + im * im) * load(weights, first)
        store(power, first, in_bins)
        running += in_bins
    whole = float(total(running))
    end, tail = (bins - 1) // LANES * LANES, 0.0
    while end > 0 and tail + total(load(power, end)) < _TAIL * whole:
        tail += total(load(power, end))
        end -= LANES
    edges[-1] = end + LANES
    below, at = 0.0, 0
    for edge in range(CHISQ_BINS - 1):
        wanted = whole * (edge + 1) / CHISQ_BINS
        while at + LANES < bins and below + total(load(power, at)) < wanted:
            below += total(load(power, at))
            at += LANES
        while at + 1 < bins and below + power[at] < wanted:
            below += power[at]
            at += 1
        edges[edge] = at + (wanted - below) / power[at] if whole > 0 else 0.0
    return math.sqrt(whole)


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
