"""A group's filters, and the limits that each step of the search must pass.

If a filter has a correlation c with a template, a trigger of SNR r has an SNR there of c r with
Gaussian scatter sqrt(1 - c^2), be it signal or noise.
"""

import math
from dataclasses import dataclass

import numpy as np

from gwdask.arrays import Complexes, Floats, phasors
from gwdask.inspiral.filter.families import Families, form_families
from gwdask.inspiral.filter.groups import Group
from gwdask.inspiral.filter.members import Members
from gwdask.inspiral.filter.peaks import OFFSETS, TAPS, Screen
from gwdask.inspiral.filter.subbands import Subbands, across_lanes
from gwdask.inspiral.filter.transform import plan_transform
from gwdask.lanes import LANES, aligned_zeros

# A trigger at the very threshold is kept unless it scatters down by so many standard deviations:
# in its family's screen, and in its own filter's low or whole band.
_SCREEN_MARGIN, _MEMBER_MARGIN = 2.2, 2.5
# Allows for the errors of interpolation and of short blocks.
_SLACK = 0.99
# About the slope, against a screen's limit, of the logarithm of the share that it loses.
_STEEPNESS = 5.0
# In samples of the screen. The top of the band holds little power, but gives a peak fine ripples.
_COARSE_SHIFTS, _FINE_SHIFTS = np.linspace(-1.6, 1.6, 9), np.linspace(-2, 2, 29)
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
    low, whole = group.band.subbands()
    split, size = len(low.starts), int(low.widths.sum())
    pooled = np.add.reduceat(weights, whole.starts, axis=1)
    families = form_families(group.outline, whole, pooled[:, :split].mean(axis=0))
    norms, ratios = families.powers @ pooled.T, families.ratios
    carriers = phasors(-_between(families.carriers, whole.centres, weights.shape[1]))
    carriers[:, size:] *= unwinding

    def members(bands: slice, bins: slice, so_far: Subbands, shifts: Floats) -> Members:
        held = abs(ratios[:, : bands.stop]) ** 2 @ pooled[:, : bands.stop].T
        least = _SLACK * _lowered(threshold, np.sqrt(held * _inverse(norms)), _MEMBER_MARGIN)
        limits = families.member_in_each_lane(least**2 * held).swapaxes(0, 1).copy()
        conjugates = np.stack([ratios[:, bands].real, -ratios[:, bands].imag], axis=2)
        return Members(
            across_lanes(carriers[:, bins], bins.start), families.member_in_each_lane(conjugates),
            whole.starts[bands][::LANES].copy(), whole.widths[bands][::LANES].copy(), shifts,
            so_far.shifters(shifts / size), limits,
        )  # fmt: skip

    means = families.mean(ratios[:, :split] * _inverse(np.sqrt(norms.mean(axis=1, keepdims=True))))
    least = _least_snrs(families, means, pooled[:, :split], norms, threshold)
    screens = carriers[:, :size] * _between(means.conj(), low.centres, size)
    return Filters(
        families,
        _screen(screens, weights[:, :size], least),
        members(slice(0, split), slice(0, size), low, _COARSE_SHIFTS),
        members(slice(split, None), slice(size, None), whole, _FINE_SHIFTS),
    )


def _least_snrs(
    families: Families, means: Complexes, weights: Floats, norms: Floats, threshold: float
) -> Floats:
    """What the screens of these `means` must reach: (families, stretches)."""
    screens = families.for_members(means)
    overlaps = (families.ratios[:, : means.shape[1]] * screens.conj()).real @ weights.T
    correlations = overlaps * _inverse(np.sqrt(norms) * np.sqrt(abs(screens) ** 2 @ weights.T))
    each = _lowered(threshold, correlations, _SCREEN_MARGIN)
    lowest = np.minimum.reduceat(each, families.firsts)
    # There a family loses as many as its members would, each with its own limit.
    excess = np.exp(_STEEPNESS * (families.for_members(lowest) - each))
    return np.asarray(_SLACK * (lowest - np.log(families.mean(excess)) / _STEEPNESS))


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
    limits = _in_batches(np.stack([sample**2 * norms, peak**2 * norms], axis=2))
    return Screen(
        plan_transform(size),
        _in_batches(np.stack([filters.real, filters.imag], axis=2)),
        _interpolation_taps(weights.mean(axis=0) * power.mean(axis=0, dtype=float)),
        limits.swapaxes(0, 1).copy(),
    )


def _in_batches(rows: Floats) -> Floats:
    """With a row in each lane, and zeros in the rest: (batches, ..., LANES)."""
    batches = aligned_zeros(math.ceil(len(rows) / LANES), *rows.shape[1:], LANES)
    np.moveaxis(batches, -1, 1)[np.divmod(np.arange(len(rows)), LANES)] = rows
    return batches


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
