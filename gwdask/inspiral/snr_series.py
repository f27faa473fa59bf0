"""One template's SNR at every moment round an event, by the plain filter."""

import math
from typing import NamedTuple

import numpy as np
import scipy.fft
from numpy.typing import NDArray

from gwdask.arrays import Floats
from gwdask.signals.waveforms import Binaries, sample_waveforms

Complex = NDArray[np.complexfloating]

SERIES_RATE = 8192
"""Hertz. Sky maps interpolate between samples."""


class SnrSeries(NamedTuple):
    """The complex SNR, with the phase of the triggers."""

    start: int
    """The GPS second of the first sample."""
    values: Complex
    sigma: float
    """In Mpc, where the template would have an SNR of 1."""

    def sample_at(self, gps: float) -> int:
        """The nearest."""
        return round((gps - self.start) * SERIES_RATE)

    def loudest(self, first: float, last: float) -> int:
        """The sample of the highest SNR between these GPS times."""
        low = self.sample_at(first)
        return low + int(abs(self.values[low : self.sample_at(last) + 1]).argmax())


def whitened_template(
    binary: Binaries, approximant: str, f_start: float, response: Floats, duration: int
) -> Complex:
    """At 1 Mpc, times a `response` that is given at the frequencies of so many seconds."""
    frequencies = np.arange(len(response)) / duration
    band = frequencies > f_start
    sampled = sample_waveforms(binary, approximant, np.append(f_start, frequencies[band]))
    waveform = np.zeros(len(frequencies), complex)
    waveform[band] = (sampled.amplitude * np.exp(1j * sampled.phase))[0, 1:]
    waveform *= response
    return waveform


def snr_series(whitened: Floats, template: Complex, start: int, duration: int) -> SnrSeries:
    """Of the `duration` seconds from GPS `start`. A template's length at first is wrong."""
    power, length = float(np.sum(abs(template) ** 2)), duration * SERIES_RATE
    product = scipy.fft.rfft(whitened) * template.conj() * math.sqrt(2 / power / len(whitened))
    values = scipy.fft.ifft(product[:length], length, norm="forward")
    return SnrSeries(start, values, math.sqrt(4 * power / duration))
