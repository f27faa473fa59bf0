"""How templates lie in a detector's band."""

from collections.abc import Sequence

import numpy as np

from gwdask.arrays import Columns, Floats
from gwdask.inspiral.filter.groups import Group
from gwdask.inspiral.filter.residuals import AMPLITUDE_UNIT, INSPIRAL_SLOPE, outline_residuals

_BINS = 48
# Keeps the moments finite for a template that ends below the band.
_LEAST_POWER = 1e-80


def bin_edges(f_low: float, f_high: float) -> Floats:
    """Of coarse bins, in hertz."""
    return np.geomspace(f_low, f_high, _BINS + 1)


def binned_gains(responses: Floats, duration: int, edges: Floats) -> Floats:
    """The integral of 1 / PSD over each bin: (rows, bins).

    Each row of `responses` is an inverse ASD, in steps of 1 / `duration` hertz.
    """
    tops = (np.arange(responses.shape[1]) + 0.5) / duration
    below = [np.interp(edges, tops, np.cumsum(own**2, dtype=float)) for own in responses]
    return np.diff(below) / duration


def binned_powers(groups: Sequence[Group], edges: Floats) -> Floats:
    """The mean squared amplitude of their members in each bin, at 1 Mpc: (members, bins)."""
    centres, widths = _centres(edges), np.diff(edges)
    powers = np.empty((sum(len(group.members) for group in groups), len(centres)))
    for group in groups:
        band = group.band
        outline = outline_residuals(
            group.residuals, np.maximum(centres, band.f_start) - band.bottom, widths
        )
        begun = np.clip((edges[1:] - band.f_start) / widths, 0, 1)
        amplitude = outline.amplitude * (AMPLITUDE_UNIT * centres**INSPIRAL_SLOPE)
        powers[group.members] = amplitude**2 * outline.share * begun
    return powers


def template_moments(powers: Floats, gains: Floats, edges: Floats) -> Columns:
    """From `binned_powers` and `binned_gains`, columns of (templates, rows).

    They are `sigma`, the SNR at 1 Mpc, and the `mean_frequency` and RMS `bandwidth` in hertz.
    """
    centres, powers = _centres(edges), 4 * powers + _LEAST_POWER
    factors = 1, centres, centres**2 + np.diff(edges) ** 2 / 12
    norm, first, second = (powers @ (gains * factor).T for factor in factors)
    mean = first / norm
    spread = np.sqrt(second / norm - mean**2)
    return {"sigma": np.sqrt(norm), "mean_frequency": mean, "bandwidth": spread}


def _centres(edges: Floats) -> Floats:
    return np.sqrt(edges[1:] * edges[:-1])
