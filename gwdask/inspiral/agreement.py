"""How signals' times, phases and amplitudes differ between two detectors, as tables.

A table is shaped (`RATIOS`, `DELAYS`, `PHASES`). As in PyCBC, a ratio is the second detector's
amplitude over the first's, and delays and phases are the first's less the second's. Bins are
centred on whole steps, and the delays' zero is in the middle.
"""

from collections.abc import Sequence
from typing import NamedTuple

import lal
import numpy as np
import scipy.fft
from scipy.ndimage import convolve1d

from gwdask.arrays import Complexes, Floats

RATIOS, DELAYS, PHASES = 21, 80, 24
_SOURCES = 300_000


class Steps(NamedTuple):
    """The widths of a table's bins."""

    ratio: float
    delay: float
    """Seconds."""
    phase: float
    """Radians."""


class Arrivals(NamedTuple):
    """Isotropic sources at one distance, shaped (detectors, sources)."""

    delay: Floats
    """Seconds after the Earth's centre."""
    amplitude: Complexes


# PyCBC's, for errors of 1 ms in time and of 1 in each of two SNRs of 5.
PRODUCTION_STEPS = Steps(2**0.5 / 5, 0.001, float(np.arctan(2**0.5 / 5)))
_PRODUCTION_RATIOS = int(4 / PRODUCTION_STEPS.ratio)
_PRODUCTION_FLOOR = 1e-8

_RATIO_STEP = 0.075
# Errors are those of a network SNR near the threshold of detection.
_THRESHOLD_SNR = 8.0
# Shares of the signals, and how many times the errors of a perfect template they have.
_SCATTERS = ((0.9, 1.1), (0.1, 2.0))
# The share that could have any delay and phase.
_ASTRAY = 0.003
_ANGLES, _FINE = 96, 4


def draw_arrivals(detectors: Sequence[str], sensitivities: Floats) -> Arrivals:
    """Always the same sources, in detectors of these relative `sensitivities`."""
    random = np.random.default_rng(0)
    # The axes of the wave's frame: a random direction, and one at right angles to it.
    x, other = random.standard_normal((2, 3, _SOURCES))
    y = np.cross(x, other, axis=0)
    x, y = (own / np.linalg.norm(own, axis=0) for own in (x, y))
    cosine, travel = random.uniform(-1, 1, _SOURCES), np.cross(x, y, axis=0)
    delays, amplitudes = [], []
    for name, sensitivity in zip(detectors, sensitivities, strict=True):
        site = lal.cached_detector_by_prefix[name]
        along_x, along_y = site.response @ x, site.response @ y
        plus, cross = np.sum(x * along_x - y * along_y, axis=0), 2 * np.sum(x * along_y, axis=0)
        amplitudes.append(sensitivity * (plus * (1 + cosine**2) / 2 + 1j * cross * cosine))
        delays.append(site.location @ travel / lal.C_SI)
    return Arrivals(np.array(delays), np.array(amplitudes))


def production_table(arrivals: Arrivals, first: int, second: int) -> Floats:
    """The log of PyCBC's density, over that of noise in ratio and phase. The first is quieter."""
    steps, ratio = PRODUCTION_STEPS, arrivals.amplitude[second] / arrivals.amplitude[first]
    turn = round(2 * np.pi / steps.phase)
    bins = (
        np.minimum(np.rint(abs(ratio) / steps.ratio), RATIOS - 1),
        np.rint((arrivals.delay[first] - arrivals.delay[second]) / steps.delay) + DELAYS // 2,
        np.rint(-np.angle(ratio) % (2 * np.pi) / steps.phase) % turn,
    )
    weights = abs(arrivals.amplitude[first]) ** 3 * (bins[0] <= _PRODUCTION_RATIOS)
    table = _histogram(bins, weights, (RATIOS, DELAYS, turn))
    for axis, mode in enumerate(("constant", "constant", "wrap")):
        table = convolve1d(table, np.exp(-(np.arange(-2, 3) ** 2) / 2), axis, mode=mode)
    table[_PRODUCTION_RATIOS + 1 :] = 0
    table /= table.sum() * np.prod(steps)
    table = np.maximum(table, _PRODUCTION_FLOOR * table.max())[..., np.arange(PHASES) % turn]
    return np.asarray(np.log(table * 2 * np.pi * _PRODUCTION_RATIOS * steps.ratio))


class SignalDensity:
    """Of the signals in two detectors, for any template."""

    def __init__(self, arrivals: Arrivals, first: int, second: int, window: float) -> None:
        """Delays are tabulated up to `window` seconds."""
        self.steps = Steps(_RATIO_STEP, window / (DELAYS // 2 - 1), 2 * np.pi / PHASES)
        one, two = arrivals.amplitude[first], arrivals.amplitude[second]
        delay = (arrivals.delay[first] - arrivals.delay[second]) / self.steps.delay
        # Twice the delays, so that no error wraps round.
        shape = _ANGLES, 2 * DELAYS, _FINE * PHASES
        bins = (
            np.minimum(np.arctan2(abs(two), abs(one)) * 2 / np.pi * _ANGLES, _ANGLES - 1),
            np.rint(delay) % shape[1],
            np.rint(np.angle(one / two) / self.steps.phase * _FINE) % shape[2],
        )
        # With amplitudes A (cos t, sin t), signals that fill space number 3 / A^4 dA.
        weights = 3 * np.hypot(abs(one), abs(two)) ** 3 / len(one)
        self._ratios = np.arange(RATIOS) * _RATIO_STEP
        off = np.arctan(self._ratios)[:, None] - (np.arange(_ANGLES) + 0.5) * np.pi / 2 / _ANGLES
        blur = np.exp(-((off * _THRESHOLD_SNR) ** 2) / 2) * _THRESHOLD_SNR / np.sqrt(2 * np.pi)
        blurred = np.tensordot(blur, _histogram(bins, weights, shape), 1)
        self._spectra = scipy.fft.rfft2(blurred)[..., : PHASES // 2 + 1]

    def table(self, mean_frequency: float, bandwidth: float) -> Floats:
        """The log of their number, times the fifth power of the first detector's amplitude.

        It is in a unit of each amplitude and a second of delay, over that of a uniform phase. An
        error in time turns the phase at the template's `mean_frequency` (hertz).
        """
        ratios, steps = self._ratios[:, None, None], self.steps
        squares = _THRESHOLD_SNR**2 / (1 + ratios**2)
        variance = 1 / squares + 1 / np.maximum(squares * ratios**2, 9)
        orders = np.arange(PHASES // 2 + 1)
        frequencies = scipy.fft.fftfreq(2 * DELAYS, steps.delay)[:, None] + orders * mean_frequency
        exponent = variance * ((frequencies / bandwidth) ** 2 + orders**2) / 2
        errors = sum(share * np.exp(-exponent * times**2) for share, times in _SCATTERS)
        table = scipy.fft.irfft2(self._spectra * errors) * PHASES / steps.delay
        table = np.maximum(np.roll(table, DELAYS // 2, axis=1)[:, :DELAYS], 0)
        table += _ASTRAY * table.mean(axis=(1, 2), keepdims=True)
        return np.asarray(np.log(table) - 2.5 * np.log1p(ratios**2))


def _histogram(bins: Sequence[Floats], weights: Floats, shape: tuple[int, ...]) -> Floats:
    cells = np.ravel_multi_index([own.astype(int) for own in bins], shape)
    return np.bincount(cells, weights, np.prod(shape)).reshape(shape)
