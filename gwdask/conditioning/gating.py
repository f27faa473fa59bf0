"""Gates: very loud glitches are found in the whitened strain and painted out of it.

Zeroing the strain would make its lines and low frequencies ring. In-painting (Zackay et al.,
arXiv:1908.05644) instead gives the samples of a hole the values that leave the least whitened
energy, so that no matched filter depends on what the hole held.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import fft

from gwdask.arrays import Booleans, Floats
from gwdask.conditioning.blocks import BlockSpectra
from gwdask.conditioning.whitening import frequency_response, whiten
from gwdask.strain.masks import true_runs

# Energy is summed, and holes are cut, in ticks.
_TICKS_A_SECOND = 16
# A hole starts as the ticks that hold this share of the loudest tick's energy. The rest may be
# only the filter's ringing, which goes when the hole is painted.
_CORE_SHARE = 1e-3
# It grows while ticks this close to it stand this far out of the noise.
_NEIGHBOURHOOD = 4
_RESIDUE_SIGMAS = 5.0
_MOST_ROUNDS = 8
# Painting costs the square of a hole's length in samples. What exceeds either limit is blanked.
_LONGEST_PAINTED = 4 * _TICKS_A_SECOND
_PAINTING_BUDGET = 4 * 8192**2
# Holes within reach of each other are painted in turn, this many times.
_SWEEPS = 3
# The filter passes nothing outside its band, which would make the equations singular.
_REGULARISATION = 1e-9
_BLANKING_RAMP = 2


@dataclass(frozen=True)
class Gate:
    """A stretch that was removed. Times are seconds from the first sample."""

    start: float
    end: float
    peak: float
    """The time of the largest whitened sample."""
    snr: float
    """The root of the whitened energy that it held beyond that of noise."""


def edge_energies(strain: Floats, input_rate: int, taps: Floats, sample_rate: int) -> Floats:
    """The whitened energy in the first and last seconds of `strain`, which are cut off.

    A glitch there still rings into the whitened time. The strain is faded in and out, which
    weakens a glitch by as much as the filter's own taper weakens that ringing.
    """
    reach = len(taps) // sample_rate
    count = reach * input_rate
    ends = np.concatenate([strain[: 2 * count], strain[-2 * count :]])
    fade = np.sin(np.linspace(0, np.pi / 2, count)) ** 2
    ends[:count] *= fade
    ends[-count:] *= fade[::-1]
    whitened = whiten(BlockSpectra(ends, input_rate, sample_rate, reach), taps, sample_rate)
    return _tick_energy(whitened, len(taps))[[0, -1]]


def gate_glitches(
    whitened: Floats,
    taps: Floats,
    sample_rate: int,
    threshold: float,
    edges: Floats,
    listed: Sequence[tuple[float, float]] = (),
) -> tuple[Floats, list[Gate]]:
    """Remove transients with an SNR above `threshold` within one second.

    Args:
        whitened: Whole seconds of whitened strain, with no corrupt edges.
        taps: The filter that whitened it.
        sample_rate: Hertz.
        threshold: The root of the whitened energy beyond that of noise.
        edges: The `edge_energies` of the strain.
        listed: Ranges to remove in any case, in seconds from the first sample.

    Returns:
        The gated strain, and the gates in order of time.
    """
    tick = sample_rate // _TICKS_A_SECOND
    energy = _tick_energy(whitened, tick)
    noise = float(np.median(energy))
    excess = energy - noise
    holes = _cores(excess, threshold)
    hidden = np.maximum(edges - noise * len(taps) / tick, 0)
    holes[[0, -1]] |= hidden > threshold**2
    excess[[0, -1]] += hidden
    for start, end in np.maximum(np.reshape(listed, (-1, 2)) * _TICKS_A_SECOND, 0):
        holes[math.floor(start) : math.ceil(end)] = True
    if not holes.any():
        return whitened, []

    painter = _Painter(taps, tick)
    # A tick's energy is a chi-squared variate, whose cube root is nearly Gaussian.
    allowed = noise * (1 + _RESIDUE_SIGMAS * np.sqrt(2 / (9 * max(noise, 1.0)))) ** 3
    for round_ in range(_MOST_ROUNDS):
        holes = _closed(holes, _NEIGHBOURHOOD)
        gated, removed = painter.remove(whitened, holes)
        left = _tick_energy(gated, tick)
        residue = (left > allowed) & _widened(holes, _NEIGHBOURHOOD) & ~removed
        growth = _widened(residue, 2**round_ // 2) | _cores(left - noise, threshold)
        if not (growth & ~holes).any():
            break
        holes |= growth

    gates = []
    for first, last in true_runs(removed).tolist():
        peak = first * tick + int(np.argmax(np.abs(whitened[first * tick : last * tick])))
        snr = float(np.sqrt(np.maximum(excess[first:last], 0).sum()))
        gates.append(Gate(first / _TICKS_A_SECOND, last / _TICKS_A_SECOND, peak / sample_rate, snr))
    return gated, gates


class _Painter:
    """Removes holes from strain that was whitened by one filter."""

    def __init__(self, taps: Floats, tick: int) -> None:
        self._tick, self._reach = tick, len(taps)
        self._length = fft.next_fast_len(_LONGEST_PAINTED * tick + 2 * self._reach, real=True)
        self._response = frequency_response(taps / np.abs(taps).max(), self._length)
        self._correlation = fft.irfft(self._response**2, self._length)
        self._correlation[0] *= 1 + _REGULARISATION

    def remove(self, whitened: Floats, holes: Booleans) -> tuple[Floats, Booleans]:
        """The strain without the ticks in `holes`, and the ticks that are lost."""
        tick, reach = self._tick, self._reach
        blanked, painted = np.zeros_like(holes), []
        cost = 0
        for first, last in sorted(true_runs(holes).tolist(), key=lambda hole: hole[1] - hole[0]):
            cost += ((last - first) * tick) ** 2
            affordable = last - first <= _LONGEST_PAINTED and cost <= _PAINTING_BUDGET
            if affordable and first > 0 and last < len(holes):
                painted.append((first * tick, last * tick))
            else:
                blanked[first:last] = True
        painted.sort()

        # Nothing of a glitch is left beyond the filter's reach.
        blanked = _widened(blanked, reach // tick)
        padded = np.pad(whitened, reach)
        gated = padded[reach:-reach]
        ramp = np.sin(np.linspace(0, np.pi / 2, _BLANKING_RAMP * tick)) ** 2
        for first, last in true_runs(blanked):
            before, after = gated[: first * tick][::-1], gated[last * tick :]
            gated[first * tick : last * tick] = 0
            for side in (before[: len(ramp)], after[: len(ramp)]):
                side *= ramp[: len(side)]

        starts, ends = np.array(painted, int).reshape(-1, 2).T
        close = starts[1:] - ends[:-1] < 2 * reach
        coupled = np.append(close, False) | np.append(False, close)
        for sweep in range(_SWEEPS):
            for index, (start, end) in enumerate(painted):
                if sweep == 0 or coupled[index]:
                    self._paint(padded[start : end + 2 * reach])
        return gated, holes | _widened(blanked, _BLANKING_RAMP)

    def _paint(self, stretch: Floats) -> None:
        """Project out all that could come from strain a reach or more inside `stretch`."""
        from scipy.linalg import solve_toeplitz

        hole = slice(self._reach, len(stretch) - self._reach)
        overwhitened = self._filtered(stretch.astype(float))[hole]
        strain = np.zeros(len(stretch))
        strain[hole] = solve_toeplitz(self._correlation[: len(overwhitened)], overwhitened)
        stretch -= self._filtered(strain)[: len(stretch)]

    def _filtered(self, series: Floats) -> Floats:
        filtered: Floats = fft.irfft(fft.rfft(series, self._length) * self._response, self._length)
        return filtered


def _tick_energy(whitened: Floats, tick: int) -> Floats:
    ticks = whitened.reshape(-1, tick)
    energy: Floats = np.einsum("ij,ij->i", ticks, ticks).astype(float)
    return energy


def _cores(excess: Floats, threshold: float) -> Booleans:
    """The loudest ticks of each stretch that has a squared SNR above `threshold`² in a second."""
    loud = np.convolve(excess, np.ones(_TICKS_A_SECOND), "same") > threshold**2
    cores = np.zeros(len(excess), bool)
    for first, last in true_runs(loud):
        cores[first:last] = excess[first:last] > _CORE_SHARE * excess[first:last].max()
    return cores


def _widened(mask: Booleans, ticks: int) -> Booleans:
    return np.convolve(mask, np.ones(2 * ticks + 1))[ticks : ticks + len(mask)] > 0


def _closed(mask: Booleans, ticks: int) -> Booleans:
    """`mask` with its gaps of up to twice `ticks` filled, and those of `ticks` at its ends."""
    return ~_widened(~_widened(mask, ticks), ticks)
