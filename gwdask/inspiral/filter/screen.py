"""A group's filters, and the limits that each step of the search must pass.

If a filter has a correlation c with a template, a trigger of SNR r has an SNR there of c r with
Gaussian scatter sqrt(1 - c^2), be it signal or noise.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gwdask.arrays import Complexes, Floats, phasors
from gwdask.inspiral.filter.families import Families, form_families, in_lanes
from gwdask.inspiral.filter.groups import Group
from gwdask.inspiral.filter.members import MOST_SHIFTS, Members
from gwdask.inspiral.filter.peaks import OFFSETS, TAPS, Screen
from gwdask.inspiral.filter.subbands import Subbands, across_lanes
from gwdask.kernels.lanes import LANES
from gwdask.kernels.transform import plan_transform


class _Care(NamedTuple):
    screen_margin: float
    """A trigger at the very threshold is kept unless it scatters down by so many deviations."""
    slack: float
    """Allows for the errors of interpolation and of short blocks."""
    pool_width: int


# Below this threshold most of the time goes to measuring triggers, and more care costs little.
_LOW_THRESHOLD, _USUAL, _CAREFUL = 5.0, _Care(2.2, 0.99, 64), _Care(2.8, 0.98, 16)
# The margin in a template's own low or whole band.
_MEMBER_MARGIN = 2.5
# About the slope, against a screen's limit, of the logarithm of the share that it loses.
_STEEPNESS = 5.0
# In samples of the screen. The top of the band holds little power, but gives a peak fine ripples.
_COARSE_SHIFTS, _FINE_SHIFTS = np.linspace(-1.6, 1.6, 9), np.linspace(-2, 2, MOST_SHIFTS)
_TINY = 1e-30


@dataclass(frozen=True)
class Filters:
    """Of one group, in some stretches. The first axis of all limits is theirs."""

    families: Families
    screen: Screen
    low: Members
    high: Members

    def __getitem__(self, stretch: int) -> tuple[Screen, Members, Members]:
        screen, low, high = self.screen, self.low, self.high
        return (
            screen._replace(limits=screen.limits[stretch]),
            low._replace(limits=low.limits[stretch]),
            high._replace(limits=high.limits[stretch]),
        )


def plan_filters(group: Group, weights: Floats, unwinding: Complexes, threshold: float) -> Filters:
    """For an SNR `threshold`. `weights` is (stretches, bins), and `unwinding` the high band's."""
    (low, whole), care = group.band.subbands(), _CAREFUL if threshold < _LOW_THRESHOLD else _USUAL
    split, size = len(low.starts), int(low.widths.sum())
    pooled = np.add.reduceat(weights, whole.starts, axis=1)
    families = form_families(group.outline, whole, pooled[:, :split].mean(axis=0))
    norms, ratios = families.powers @ pooled.T, families.ratios
    carriers = phasors(-_between(families.carriers, whole.centres, weights.shape[1]))
    carriers[:, size:] *= unwinding

    def members(bands: slice, bins: slice, so_far: Subbands, shifts: Floats) -> Members:
        held = abs(ratios[:, : bands.stop]) ** 2 @ pooled[:, : bands.stop].T
        least = care.slack * _lowered(threshold, np.sqrt(held * _inverse(norms)), _MEMBER_MARGIN)
        limits = in_lanes(least**2 * held, families.sizes).swapaxes(0, 1).copy()
        conjugates = np.stack([ratios[:, bands].real, -ratios[:, bands].imag], axis=2)
        shifters = so_far.shifters(shifts[len(shifts) // 2 :] / size, care.pool_width)
        return Members(
            across_lanes(carriers[:, bins], bins.start), in_lanes(conjugates, families.sizes),
            whole.starts[bands][::LANES].copy(), whole.widths[bands][::LANES].copy(),
            care.pool_width, shifts, shifters, limits,
        )  # fmt: skip

    means = families.mean(ratios[:, :split] * _inverse(np.sqrt(norms.mean(axis=1, keepdims=True))))
    each = _lowered(
        threshold, _correlations(families, means, pooled[:, :split], norms), care.screen_margin
    )
    screens = carriers[:, :size] * _between(means.conj(), low.centres, size)
    return Filters(
        families,
        _screen(screens, weights[:, :size], care.slack * _for_families(families, each)),
        members(slice(0, split), slice(0, size), low, _COARSE_SHIFTS),
        members(slice(split, None), slice(size, None), whole, _FINE_SHIFTS),
    )


def _correlations(families: Families, means: Complexes, weights: Floats, norms: Floats) -> Floats:
    """Of each whole template with the screen of its family's `means`: (templates, stretches)."""
    screens = families.for_members(means)
    overlaps = (families.ratios[:, : means.shape[1]] * screens.conj()).real @ weights.T
    return np.asarray(overlaps * _inverse(np.sqrt(norms) * np.sqrt(abs(screens) ** 2 @ weights.T)))


def _for_families(families: Families, limits: Floats) -> Floats:
    """Where each loses as many triggers as its members would with their own `limits`."""
    lowest = np.minimum.reduceat(limits, families.firsts)
    excess = np.exp(_STEEPNESS * (families.for_members(lowest) - limits))
    return np.asarray(lowest - np.log(families.mean(excess)) / _STEEPNESS)


def _between[Values: (Floats, Complexes)](values: Values, centres: Floats, bins: int) -> Values:
    """Rows of values at the `centres`, joined by straight lines."""
    below = np.clip(np.searchsorted(centres, np.arange(bins)) - 1, 0, len(centres) - 2)
    beyond = ((np.arange(bins) - centres[below]) / np.diff(centres)[below]).astype(np.float32)
    return values[:, below] + np.diff(values)[:, below] * beyond


def _screen(filters: Complexes, weights: Floats, least: Floats) -> Screen:
    """From conjugate `filters`, whose peaks must reach the SNRs `least`: (families, stretches)."""
    power, size = abs(filters) ** 2, filters.shape[1]
    norms = power @ weights.T
    # What is left of a peak half a sample away; a sixth of a sample away, a ninth is lost.
    halfway = abs(power @ (weights * phasors(np.arange(size) / (2 * size))).T) * _inverse(norms)
    peak = least * (1 - (1 - halfway) / 9)
    sample = least * halfway
    batches = np.bincount(np.arange(len(filters)) // LANES)
    limits = in_lanes(np.stack([sample**2 * norms, peak**2 * norms], axis=2), batches)
    return Screen(
        plan_transform(size),
        in_lanes(np.stack([filters.real, filters.imag], axis=2), batches),
        _interpolation_taps(weights.mean(axis=0) * power.mean(axis=0, dtype=float)),
        limits.swapaxes(0, 1).copy(),
    )


def _inverse(values: Floats) -> Floats:
    """The reciprocal, or zero for a template without power."""
    inverse: Floats = np.divide(1, values, out=np.zeros_like(values), where=values > _TINY)
    return inverse


def _lowered(threshold: float | Floats, correlation: Floats, margin: float) -> Floats:
    """The threshold for something that has this correlation with what passed `threshold`."""
    scatter = np.sqrt(np.maximum(1 - correlation**2, 0))
    lowered: Floats = np.maximum(correlation * threshold - margin * scatter, 0)
    return lowered


def _interpolation_taps(spectrum: Floats) -> Floats:
    """The least-squares interpolator for a series with this power spectrum."""
    # Correlations at lags in thirds of a sample; the floor keeps the taps small.
    correlation = np.fft.ifft(spectrum + 1e-3 * spectrum.mean() + _TINY, 3 * len(spectrum))
    samples = 3 * (np.arange(TAPS) - TAPS // 2)
    among = correlation[samples[None, :] - samples[:, None]]
    wanted = correlation[np.rint(3 * OFFSETS).astype(int)[None, :] - samples[:, None]]
    taps = np.linalg.solve(among, wanted).T
    return np.stack([taps.real, taps.imag], axis=2).astype(np.float32, order="C")
