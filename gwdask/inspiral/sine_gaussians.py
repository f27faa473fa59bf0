"""The sine-Gaussian test: power above where a heavy template ends tells of a blip.

The tiles, and the triggers that are tested, are those of PyCBC's searches.
"""

import math
from functools import cache

import numpy as np
import scipy.fft

from gwdask.arrays import Complexes, Floats, Integers
from gwdask.kernels.compiled import kernel

LEAST_TOTAL_MASS = 30.0
"""Solar masses."""
LEAST_REWEIGHTED_SNR = 6.0
_QUALITY = 20.0
# Hertz above the template's peak frequency, and on each side of a tile's centre.
_OFFSETS, _REACH = np.arange(15.0, 121.0, 15.0), 50.0
_USABLE_BAND = 0.9
_CUT_SECONDS = 2


def sine_gaussian_chisq(
    whitened: Floats, rate: int, response: Floats, times: Floats, peak_frequencies: Floats
) -> Floats:
    """Half the tiles' mean squared SNR, at `times` in seconds from the start of `whitened`.

    `response` is the inverse ASD from 0 to Nyquist. Where the tiles would pass the band, it is 1.
    """
    bins = _CUT_SECONDS * rate // 2 + 1
    gains = response[np.rint(np.linspace(0, len(response) - 1, bins)).astype(int)]
    seconds, cut = np.unique(times.astype(int), return_inverse=True)
    samples = seconds[:, None] * rate - rate // 2 + np.arange(_CUT_SECONDS * rate)
    spectra = scipy.fft.rfft(whitened[samples] * _taper(rate), norm="ortho")
    fits = peak_frequencies + _OFFSETS[-1] + _REACH <= _USABLE_BAND * rate / 2
    chisq = np.ones(len(times))
    chisq[fits] = _mean_powers(
        spectra, gains / gains.max(), cut[fits], times[fits] % 1 + 0.5, peak_frequencies[fits]
    )
    return chisq


@cache
def _taper(rate: int) -> Floats:
    edge = np.hanning(rate // 2)[: rate // 4]
    return np.concatenate([edge, np.ones(_CUT_SECONDS * rate - rate // 2), edge[::-1]])


@kernel
def _mean_powers(
    spectra: Complexes, gains: Floats, cuts: Integers, times: Floats, peak_frequencies: Floats
) -> Floats:
    means = np.zeros(len(times))
    for row in range(len(times)):
        angle = 2 * np.pi * times[row] / _CUT_SECONDS
        turn = complex(math.cos(angle), math.sin(angle))
        for offset in _OFFSETS:
            centre = (peak_frequencies[row] + offset) * _CUT_SECONDS
            first = max(int(centre - _REACH * _CUT_SECONDS), 0)
            # A Gaussian's ratios from bin to bin fall geometrically.
            curve = (_QUALITY / (2 * centre)) ** 2
            tile = math.exp(-curve * (first - centre) ** 2)
            ratio, fall = math.exp(-curve * (2 * (first - centre) + 1)), math.exp(-2 * curve)
            phase, output, norm = 1 + 0j, 0j, 1e-300
            for at in range(first, int(centre + _REACH * _CUT_SECONDS)):
                output += tile * gains[at] * spectra[cuts[row], at] * phase
                norm += (tile * gains[at]) ** 2
                tile, ratio, phase = tile * ratio, ratio * fall, phase * turn
            means[row] += (output.real**2 + output.imag**2) / norm / len(_OFFSETS)
    return means
