"""The waveform that an event's pixels make, and how much it looks like a blip."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy import fft

from gwdask.arrays import Complexes, Floats, Integers
from gwdask.burst import wdm
from gwdask.burst.basis import Basis
from gwdask.kernels.compiled import kernel

UPSAMPLING = 4
# Of a pixel's duration: its waveform is left so much room on each side.
_ROOM = 4
_LEAST_LOBE = 1 / 7.58859


class Spectra(NamedTuple):
    """Real transforms of whitened waveforms, all of one span."""

    start: int
    """The sample at which the span starts."""
    values: Complexes
    """(waveforms, frequencies)."""

    def series(self) -> Floats:
        """The waveforms, at `UPSAMPLING` times the rate of the strain."""
        length = 2 * (self.values.shape[1] - 1) * UPSAMPLING
        series: Floats = fft.irfft(self.values * UPSAMPLING, length)
        return series


def synthesise(basis: Basis, pixels: Integers, coefficients: Complexes) -> Spectra:
    """The sum of the pixels' waveforms, for each column of `coefficients`."""
    bands = basis.bands[pixels[:, 0]]
    centres = pixels[:, 1] * bands
    start, end = (centres - _ROOM * bands).min(), (centres + _ROOM * bands).max()
    length = 1 << int(end - start - 1).bit_length()
    values = np.zeros((coefficients.shape[1], length // 2 + 1), np.complex64)
    _add_pixels(values, bands, centres - start, pixels[:, 2].copy(), coefficients, *_tables(length))
    return Spectra(int(start), values)


@lru_cache(maxsize=16)
def _tables(length: int) -> tuple[Floats, Complexes]:
    turns = np.arange(length) / length
    return wdm.window(2 * turns), np.exp(-2j * np.pi * turns)


@kernel
def _add_pixels(
    values: Complexes, bands: Integers, centres: Integers, numbers: Integers,
    coefficients: Complexes, window: Floats, circle: Complexes,
) -> None:  # fmt: skip
    for row in range(len(bands)):
        half = len(circle) // (2 * bands[row])
        for offset in range(1 - half, half):
            place = numbers[row] * half + offset
            shape = window[abs(offset) * bands[row]] * np.sqrt(bands[row])
            own = shape * circle[place * centres[row] & (len(circle) - 1)]
            for waveform in range(len(values)):
                values[waveform, place] += own * coefficients[row, waveform]


@kernel
def lobe_statistics(series: Floats) -> tuple[float, float]:
    """The energy of a waveform's outer lobes over that of the main three, and its quality factor.

    A lobe is the largest magnitude between two crossings of zero.
    """
    lobes, count, main = np.zeros(len(series) + 2), 1, 1
    for place in range(len(series)):
        count += place > 0 and (series[place] > 0) != (series[place - 1] > 0)
        lobes[count] = max(lobes[count], abs(series[place]))
        main = count if lobes[count] > lobes[main] else main
    peak, before, after, outer = lobes[main], lobes[main - 1], lobes[main + 1], 0.0
    for lobe in range(count + 1):
        if abs(lobe - main) > 1 and lobes[lobe] > peak * _LEAST_LOBE:
            outer += lobes[lobe] ** 2
    quality = np.pi / np.sqrt(-2 * np.log(min((before + after) / (2 * peak), 1 - 1e-6)))
    return outer / (before**2 + peak**2 + after**2), quality
