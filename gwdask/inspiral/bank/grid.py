"""Whitened waveforms on a coarse logarithmic grid of frequencies.

Multiplying both masses by a factor divides every frequency by it, which slides a waveform along
such a grid. One call of LALSimulation therefore gives a binary at any number of total masses.
"""

import math
from dataclasses import dataclass

import numpy as np

from gwdask.arrays import Floats, Integers
from gwdask.inspiral.bank.region import Region
from gwdask.kernels.compiled import kernel
from gwdask.kernels.lanes import LANES
from gwdask.signals.noise_curves import noise_psd
from gwdask.signals.waveforms import Binaries, end_frequency, sample_waveforms

_SAMPLES_PER_BIN = 64
_WAVEFORMS_AT_ONCE = 256
# A band narrower than this, in the logarithm of frequency, gets as many bins as one this wide. It
# holds only a ringdown against the seismic wall, where both change much faster than an inspiral.
_LEAST_WIDTH = 3.0


@dataclass(frozen=True)
class Whitened:
    """Binaries with their whitened waveforms, which are shaped (binaries, frequencies)."""

    binaries: Binaries
    frequencies: Floats
    """Hertz."""
    amplitude: Floats
    """Its squares add up to 1, if the last counts only as far as the waveform fills its bin."""
    turns: Floats
    """The phase in turns, less a phase that all waveforms of the grid share."""
    length: Floats
    """How many bins each waveform fills. TaylorF2 stops at full amplitude, so fractions matter."""

    def __len__(self) -> int:
        return len(self.amplitude)

    def __getitem__(self, rows: Integers) -> Whitened:
        arrays = self.amplitude, self.turns, self.length
        return Whitened(self.binaries[rows], self.frequencies, *(array[rows] for array in arrays))

    def __add__(self, other: Whitened) -> Whitened:
        return Whitened(
            join([self.binaries, other.binaries]),
            self.frequencies,
            np.concatenate([self.amplitude, other.amplitude]),
            np.concatenate([self.turns, other.turns]),
            np.concatenate([self.length, other.length]),
        )


def as_table(binaries: Binaries) -> Floats:
    """The parameters as four rows, from which `Binaries(*table)` makes them again."""
    return np.stack([binaries.mass1, binaries.mass2, binaries.spin1z, binaries.spin2z])


def join(groups: list[Binaries]) -> Binaries:
    """All the binaries of `groups`, of which there may be none."""
    return Binaries(*np.hstack([np.empty((4, 0)), *map(as_table, groups)]))


class Grid:
    """The frequencies on which the waveforms of a region are compared."""

    def __init__(self, region: Region, spacing: float) -> None:
        """Neighbouring frequencies differ in their logarithm by `spacing` at most."""
        self._approximant = region.approximant
        lightest = region.lightest()
        top = min(region.limits.f_high, end_frequency(lightest, region.approximant)[0])
        width = math.log(top / region.f_low)
        bins = math.ceil(max(width, _LEAST_WIDTH) / spacing / LANES) * LANES
        self._step = width / bins
        self._f_low = region.f_low
        self._frequencies = region.f_low * np.exp(self._step * (np.arange(bins) + 0.5))

        # Integrating an inspiral's power over each bin takes account of narrow lines in the noise.
        fine_edges = np.geomspace(region.f_low, top, bins * _SAMPLES_PER_BIN + 1)
        fine = np.sqrt(fine_edges[1:] * fine_edges[:-1])
        power = fine ** (-7 / 3) * np.diff(fine_edges) / noise_psd(region.limits.noise_curve, fine)
        self._weight = np.sqrt(power.reshape(bins, -1).sum(axis=1)) * self._frequencies ** (7 / 6)
        # Taking off what is common keeps the phase of long signals within single precision.
        self._shared = sample_waveforms(lightest, region.approximant, self._frequencies).phase[0]

    def whiten(self, binaries: Binaries, scales: Floats | None = None) -> Whitened:
        """The waveforms of `binaries`, or of each with its masses times each of its `scales`."""
        scales = np.ones((len(binaries), 1)) if scales is None else scales
        bins, copies = len(self._frequencies), scales.shape[1]
        shifts = np.log(scales) / self._step
        below, above = math.floor(shifts.min(initial=0)), math.floor(shifts.max(initial=0)) + 1
        frequencies = self._frequencies[0] * np.exp(self._step * np.arange(below, bins + above))
        per_step = frequencies * self._step
        f_end = end_frequency(binaries, self._approximant)[:, None]
        length = np.log(f_end / self._f_low) / self._step - shifts

        amplitude, turns = np.empty((2, len(binaries), copies, bins), np.float32)
        for start in range(0, len(binaries), _WAVEFORMS_AT_ONCE):
            rows = slice(start, start + _WAVEFORMS_AT_ONCE)
            waveforms = sample_waveforms(binaries[rows], self._approximant, frequencies)
            _slide(
                waveforms.amplitude, waveforms.amplitude_slope * per_step,
                waveforms.phase, -2 * np.pi * waveforms.time * per_step,
                shifts[rows] - below, length[rows], self._weight, self._shared,
                amplitude[rows], turns[rows],
            )  # fmt: skip
        scaled = Binaries(
            (binaries.mass1[:, None] * scales).ravel(),
            (binaries.mass2[:, None] * scales).ravel(),
            binaries.spin1z.repeat(copies),
            binaries.spin2z.repeat(copies),
        )
        amplitude, turns = amplitude.reshape(-1, bins), turns.reshape(-1, bins)
        return Whitened(
            scaled, self._frequencies, amplitude, turns, length.ravel().astype(np.float32)
        )


@kernel
def _slide(
    amplitude: Floats, amplitude_slope: Floats, phase: Floats, phase_slope: Floats, shifts: Floats,
    length: Floats, weight: Floats, shared: Floats, whitened: Floats, turns: Floats,
) -> None:  # fmt: skip
    """Fill `whitened` and `turns` by interpolation. Shifts and slopes count grid steps."""
    for row in range(len(shifts)):
        for copy in range(shifts.shape[1]):
            whole = int(shifts[row, copy])
            x = shifts[row, copy] - whole
            power = 0.0
            for node in range(len(weight)):
                at = node + whole
                ended = amplitude[row, at + 1] == 0
                value = weight[node] * _between(
                    amplitude[row, at], amplitude_slope[row, at],
                    amplitude[row, at + 1], amplitude_slope[row, at + 1], x, ended,
                )  # fmt: skip
                angle = _between(
                    phase[row, at], phase_slope[row, at],
                    phase[row, at + 1], phase_slope[row, at + 1], x, ended,
                )  # fmt: skip
                filled = min(max(length[row, copy] - node, 0.0), 1.0)
                whitened[row, copy, node] = value if filled > 0 else 0.0
                turns[row, copy, node] = (angle - shared[node]) / (2 * math.pi)
                power += value * value * filled
            norm = np.float32(1 / math.sqrt(power))
            for node in range(len(weight)):
                whitened[row, copy, node] *= norm


@kernel
def _between(
    value: float, slope: float, next_value: float, next_slope: float, x: float, ended: bool
) -> float:
    """The cubic a share `x` of the way to the next frequency; the tangent if the model `ended`."""
    bow = (3 - 2 * x) * (next_value - value - slope) + (x - 1) * (next_slope - slope)
    return value + x * slope + (0.0 if ended else x * x * bow)
