"""How templates lie in a detector's band."""

from collections.abc import Sequence

import numpy as np

from gwdask.arrays import Columns, Floats
from gwdask.inspiral.filter.groups import Group
from gwdask.inspiral.filter.residuals import AMPLITUDE_UNIT, INSPIRAL_SLOPE

_BINS = 48
_EXPONENT = 2 * INSPIRAL_SLOPE + 1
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
    powers = np.empty((sum(len(group.members) for group in groups), len(edges) - 1))
    for group in groups:
        band, (amplitude, _, share) = group.band, group.outline
        starts = band.subbands()[1].starts
        hertz = band.bottom + (np.append(starts, band.rate * band.block) - 0.5) / band.block
        # The integral of the inspiral's own power, over what each sub-band has of each bin.
        cuts = np.clip(np.maximum(hertz, band.f_start)[:, None], edges[:-1], edges[1:])
        weights = np.diff(cuts**_EXPONENT, axis=0) / (_EXPONENT * np.diff(edges))
        powers[group.members] = (amplitude**2 * share) @ weights * AMPLITUDE_UNIT**2
    return powers


def template_moments(powers: Floats, gains: Floats, edges: Floats) -> Columns:
    """From `binned_powers` and `binned_gains`, columns of (templates, rows).

    They are `sigma`, the SNR at 1 Mpc, and the `mean_frequency` and RMS `bandwidth` in hertz.
    """
    centres, powers = np.sqrt(edges[1:] * edges[:-1]), 4 * powers + _LEAST_POWER
    factors = 1, centres, centres**2 + np.diff(edges) ** 2 / 12
    norm, first, second = (powers @ (gains * factor).T for factor in factors)
    mean = first / norm
    spread = np.sqrt(second / norm - mean**2)
    return {"sigma": np.sqrt(norm), "mean_frequency": mean, "bandwidth": spread}
