"""What is left of templates once their group's chirp and the inspiral's f^(-7/6) are divided out.

A residual is smooth, so its amplitude and phase are kept as cubics between nodes, and evaluated on
whichever grid of frequencies is needed.
"""

import math
from typing import NamedTuple

import numpy as np

from gwdask.arrays import Floats, Integers
from gwdask.kernels.compiled import leaf
from gwdask.kernels.lanes import LANE_NUMBERS, LANES, load, spread, store, unit_circle
from gwdask.signals.waveforms import SampledWaveforms

INSPIRAL_SLOPE = -7 / 6
AMPLITUDE_UNIT = 1e-19
"""Residuals are in this unit, which keeps their squares within single precision."""


class Residuals(NamedTuple):
    """Frequencies here are in hertz above the bottom of the band."""

    nodes: Floats
    stops: Floats
    """Where each template ends."""
    cubics: Floats
    """(templates, intervals, 8): four coefficients of the amplitude, then four of the turns."""


def fit_residuals(
    waveforms: SampledWaveforms,
    rows: Integers,
    chirp_turns: Floats,
    chirp_time: Floats,
    bottom: int,
    f_high: float,
) -> Residuals:
    """The residuals of `rows` against a chirp that is given on the waveforms' frequencies."""
    stops = np.minimum(waveforms.f_end[rows], f_high)
    used = slice(np.searchsorted(waveforms.frequencies, stops.max()) + 1)
    nodes = waveforms.frequencies[used]
    flatten = nodes**-INSPIRAL_SLOPE / AMPLITUDE_UNIT
    amplitude = waveforms.amplitude[rows, used] * flatten
    slope = waveforms.amplitude_slope[rows, used] * flatten - INSPIRAL_SLOPE * amplitude / nodes
    turns = waveforms.phase[rows, used] / (2 * np.pi) - chirp_turns[used]
    lead = chirp_time[used] - waveforms.time[rows, used]

    # The data have nothing below the first node. Fading out there keeps the filter short.
    fade = nodes[0] - bottom
    nodes = np.concatenate([[bottom], nodes])
    amplitude, slope = np.pad(amplitude, ((0, 0), (1, 0))), np.pad(slope, ((0, 0), (1, 0)))
    turns = np.column_stack([turns[:, 0] - lead[:, 0] * fade, turns])
    lead = np.column_stack([lead[:, 0], lead])

    cubics = np.empty((len(rows), len(nodes) - 1, 8), np.float32)
    # Past a model's last node, its tangent serves up to its end.
    ends_known = amplitude[:, 1:] > 0
    for first, values, slopes in ((0, amplitude, slope), (4, turns, lead)):
        rise = np.diff(values)
        left, right = slopes[:, :-1] * np.diff(nodes), slopes[:, 1:] * np.diff(nodes)
        cubics[..., first + 1] = left
        cubics[..., first + 2] = (3 * rise - 2 * left - right) * ends_known
        cubics[..., first + 3] = (left + right - 2 * rise) * ends_known
    cubics[..., 0] = amplitude[:, :-1]
    cubics[..., 4] = (turns - np.rint(turns))[:, :-1]
    return Residuals(nodes - bottom, stops - bottom, cubics)


class Outline(NamedTuple):
    """Residuals in sub-bands, each shaped (templates, sub-bands)."""

    amplitude: Floats
    turns: Floats
    """Unwrapped, and along its tangent beyond a template's end."""
    share: Floats
    """Of the sub-band, that lies before the end."""


def outline_residuals(residuals: Residuals, centres: Floats, widths: Floats) -> Outline:
    """In sub-bands that are given in hertz."""
    nodes, stops, cubics = residuals
    within = np.minimum(centres, stops[:, None])
    interval = np.clip(np.searchsorted(nodes, within) - 1, 0, len(nodes) - 2)
    steps, rows = np.diff(nodes)[interval], np.arange(len(stops))[:, None]
    x = (within - nodes[interval]) / steps
    a, b, c, d, _, slope, curve, twist = np.moveaxis(cubics[rows, interval], 2, 0)
    rises = cubics[..., 5].astype(float) + cubics[..., 6] + cubics[..., 7]
    turns = (np.cumsum(rises, axis=1) - rises)[rows, interval]
    turns += x * (slope + x * (curve + x * twist))
    turns += (slope + x * (2 * curve + 3 * x * twist)) * (centres - within) / steps
    share = np.clip((stops[:, None] - centres) / widths + 0.5, 0, 1).astype(np.float32)
    amplitude = (a + x * (b + x * (c + x * d))).astype(np.float32) * (share > 0)
    return Outline(amplitude, turns, share)


@leaf
def evaluate_residual(residuals: Residuals, template: int, duration: int, out: Floats) -> int:
    """Write a conjugate residual, on the grid of `duration` seconds, to `out`: (2, bins + LANES).

    Returns the number of bins up to the template's end. The rest of their last vector is zero.
    """
    stop = residuals.stops[template] * duration + 0.5
    bins, imaginary = math.ceil(stop), out.shape[1]
    for interval in range(len(residuals.nodes) - 1):
        low, high = residuals.nodes[interval] * duration, residuals.nodes[interval + 1] * duration
        last = bins if interval == len(residuals.nodes) - 2 else min(math.ceil(high), bins)
        # In locals, as the compiler cannot know that the stores leave them alone.
        a, b, c, d, turns, slope, curve, twist = residuals.cubics[template, interval]
        width, offsets = (
            np.float32(1 / (high - low)),
            load(LANE_NUMBERS, 0) + (math.ceil(low) - low),
        )
        # What runs over into the next interval is overwritten there.
        for first in range(math.ceil(low), last, LANES):
            x, offsets = offsets * width, offsets + LANES
            amplitude = a + x * (b + x * (c + x * d))
            cos, sin = unit_circle(turns + x * (slope + x * (curve + x * twist)))
            store(out, first, amplitude * cos)
            store(out, imaginary + first, 0.0 - amplitude * sin)
    for part in range(2):
        # A bin that the end cuts through counts in part.
        out[part, bins - 1] *= stop - (bins - 1)
        store(out, part * imaginary + bins, spread(0.0))
    return int(bins)
