"""Sorting templates into groups that sweep through frequency at nearly the same pace."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from operator import attrgetter

import numpy as np

from gwdask.arrays import Booleans, Floats, Integers
from gwdask.inspiral.filter.band import LOW_RATE, Band, band_rates
from gwdask.inspiral.filter.residuals import Outline, Residuals, fit_residuals, outline_residuals
from gwdask.signals.waveforms import Binaries, SampledWaveforms, sample_waveforms

NODE_RATIO = 1.02
"""The spacing of the frequencies at which waveforms are evaluated."""
# The powers of frequency in the three leading post-Newtonian terms of the time to merger.
_POWERS = np.array([-8 / 3, -2, -5 / 3])
# Bounds the memory that a group's filters take.
_LARGEST_GROUP = 2048


@dataclass(frozen=True)
class Chirp:
    """A sweep that passes frequency f at the time sum(seconds * (f / f_start) ** power)."""

    f_start: float
    seconds: Floats

    def time(self, frequencies: Floats) -> Floats:
        """Seconds from merger at `frequencies` (hertz)."""
        time: Floats = (frequencies[:, None] / self.f_start) ** _POWERS @ self.seconds
        return time

    def turns(self, frequencies: Floats) -> Floats:
        """The phase at `frequencies` (hertz), in whole turns."""
        root = np.cbrt(self.f_start / frequencies)
        slow, middle, fast = -self.f_start * self.seconds / (_POWERS + 1)
        turns: Floats = root * root * (fast + root * (middle + slow * root * root))
        return turns


@dataclass(frozen=True)
class Group:
    """Templates that are short filters once `chirp` has been taken out of the data."""

    members: Integers
    """Positions among the binaries that were grouped."""
    band: Band
    chirp: Chirp
    residuals: Residuals
    outline: Outline

    @property
    def duration(self) -> float:
        """The length of the longest template, in seconds."""
        return self.band.reach - float(self.chirp.seconds.sum())


def group_templates(
    binaries: Binaries, f_start: Floats, approximant: str, f_high: float
) -> list[Group]:
    """Make the waveforms, each from its `f_start` up to at most `f_high` (hertz), in groups."""
    groups = []
    for start in np.unique(f_start).tolist():
        rows = np.flatnonzero(f_start == start)
        nodes = start * NODE_RATIO ** np.arange(math.ceil(math.log(f_high / start, NODE_RATIO)) + 1)
        waveforms = sample_waveforms(binaries[rows], approximant, nodes)
        f_stop = np.minimum(waveforms.f_end, f_high)
        rates = band_rates(start, f_stop)
        # Wider bands have the same blocks and windows, and can share a chirp.
        kinds = np.minimum(rates, 2 * LOW_RATE)
        for kind in np.unique(kinds).tolist():
            for members, chirp in _gather(waveforms, kinds == kind, Band(start, kind, kind)):
                band = _split(Band(start, int(rates[members].max()), 0), waveforms, members)
                residuals = fit_residuals(
                    waveforms, members, chirp.turns(nodes), chirp.time(nodes), band.bottom, f_high
                )
                _, whole = band.subbands()
                hertz = whole.centres / band.block, whole.widths / band.block
                outline = outline_residuals(residuals, *hertz)
                groups.append(Group(rows[members], band, chirp, residuals, outline))
    return sorted(groups, key=attrgetter("band"))


def _split(band: Band, waveforms: SampledWaveforms, members: Integers) -> Band:
    """The `band` with the narrowest low band above which they all fit a block as they are."""
    too_long = (abs(waveforms.time[members]) > band.reach).any(axis=0)
    needed = band_rates(band.f_start, waveforms.frequencies[too_long]).max(initial=LOW_RATE)
    return replace(band, low_rate=min(int(needed), band.rate))


def _gather(
    waveforms: SampledWaveforms, eligible: Booleans, band: Band
) -> Iterator[tuple[Integers, Chirp]]:
    """Repeatedly take the longest template that is left, and all that keep pace with it."""
    # The time is smooth, so a few nodes tell how far two templates stray.
    nodes, time = waveforms.frequencies[::4], waveforms.time[:, ::4]
    sounding = nodes < waveforms.f_end[:, None]
    fit = np.linalg.pinv((nodes[:, None] / band.f_start) ** _POWERS)
    left = np.flatnonzero(eligible)
    left = left[np.argsort(time[left, 0], kind="stable")]
    while len(left):
        seconds = fit @ time[left[0]]
        # All others are shorter, so a shorter chirp reaches more of them.
        seconds[0] += min(0.8 * band.reach, max(-0.5 * seconds.sum(), 0.0))
        chirp = Chirp(band.f_start, seconds)
        near = left[: np.searchsorted(time[left, 0], time[left[0], 0] + 2 * band.reach)]
        stray = np.abs(time[near] - chirp.time(nodes)) * sounding[near]
        stray[0] = 0
        taken = np.flatnonzero(stray.max(axis=1) <= band.reach)[:_LARGEST_GROUP]
        yield left[taken], chirp
        left = np.delete(left, taken)
