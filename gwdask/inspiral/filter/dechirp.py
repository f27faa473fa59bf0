"""Chunks of whitened strain as spectra, and taking a group's chirp out of them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import scipy.fft
from numpy.lib.stride_tricks import sliding_window_view

from gwdask.arrays import Complexes, Floats, phasors
from gwdask.inspiral import variation
from gwdask.inspiral.filter.band import OVERLAP, Band
from gwdask.inspiral.filter.groups import Group
from gwdask.inspiral.filter.residuals import AMPLITUDE_UNIT, INSPIRAL_SLOPE

# Seconds for the whitening filter to settle.
_SETTLING = 2
# Complex samples a second, which hold the band of the noise's variation.
_PIECE_RATE = 512


@dataclass(frozen=True)
class Padding:
    """Where a chunk lies in the stretch of data that is read for it, in seconds."""

    lead: int
    duration: int

    def start(self, band: Band, seconds: int) -> float:
        """Of so many `seconds` that are centred on the share of the first block."""
        return self.lead - OVERLAP - (seconds - band.stride) / 2

    def cut[Series: (Floats, Complexes)](self, series: Series, band: Band, seconds: int) -> Series:
        """Views of so many `seconds` of one stretch, each centred on the share of one block."""
        rate = len(series) // self.duration
        first = round(self.start(band, seconds) * rate)
        return sliding_window_view(series[first:], seconds * rate)[:: band.stride * rate]


def pad_chunks(groups: Sequence[Group], longest_chunk: int) -> Padding:
    """A stretch that is quick to transform, and holds all that templates and windows reach."""
    lead = max(group.duration + group.band.window / 2 for group in groups) + OVERLAP
    tail = max((group.band.window + group.band.stride) / 2 for group in groups) + OVERLAP
    needed = math.ceil(lead) + longest_chunk + math.ceil(tail) + _SETTLING
    return Padding(math.ceil(lead), scipy.fft.next_fast_len(needed, real=True))


class Spectra:
    """Stretches of whitened strain, weighted for a filter of amplitude f^(-7/6).

    Each row of `whitened` has a one-sided PSD of 2 / sample_rate, and the same row of `responses`
    is the 1 / ASD that made it so, at even steps from 0 to Nyquist. They serve these `groups`.
    """

    def __init__(
        self, whitened: Floats, responses: Floats, padding: Padding, groups: Sequence[Group]
    ) -> None:
        self.padding, self.whitened = padding, whitened
        self.sample_rate = whitened.shape[1] // padding.duration
        self._hertz = np.linspace(0, self.sample_rate / 2, responses.shape[1])
        self._gains = responses * np.append(0, self._hertz[1:] ** INSPIRAL_SLOPE)
        peaks = self._gains.max(axis=1)
        self._gains /= peaks[:, None]
        self.units: Floats = peaks * AMPLITUDE_UNIT
        """For each stretch, the unit in which a template's norm comes out."""
        self._powers = np.cumsum(np.square(self._gains), axis=1) * self._hertz[1]
        self._weights: dict[tuple[Band, int], Floats] = {}

        top = max(variation.BAND[1], *(own.band.bottom + own.band.low_rate for own in groups))
        self._spectra = scipy.fft.rfft(whitened, norm="forward")[:, : top * padding.duration]
        hertz = np.arange(self._spectra.shape[1]) / padding.duration
        for stretch, spectrum in enumerate(self._spectra):
            spectrum *= self.gain(stretch, hertz)

    def gain(self, stretch: int, hertz: Floats) -> Floats:
        """What weights the coefficients of a Fourier series of the whitened strain."""
        gain = np.interp(hertz, self._hertz, self._gains[stretch]).astype(np.float32)
        return np.asarray(gain * math.sqrt(8 * self.sample_rate))

    def dechirp(self, group: Group) -> Complexes:
        """The stretches filtered with the group's chirp: (stretches, samples) in its low band."""
        duration, band = self.padding.duration, group.band
        shift, first = band.bottom * duration, math.ceil(band.f_start * duration)
        last = min(shift + band.low_rate * duration, self._spectra.shape[1])
        unwind = phasors(-group.chirp.turns(np.arange(first, last) / duration))
        shifted = np.zeros((len(self._spectra), band.low_rate * duration), np.complex64)
        np.multiply(
            self._spectra[:, first:last], unwind, out=shifted[:, first - shift : last - shift]
        )
        series: Complexes = scipy.fft.ifft(shifted, norm="forward", overwrite_x=True)
        return series

    def piece_powers(self) -> Floats:
        """What `gwdask.inspiral.variation` measures, shaped (stretches, pieces)."""
        duration = self.padding.duration
        first, last = (edge * duration for edge in variation.BAND)
        series = scipy.fft.ifft(
            self._spectra[:, first:last], _PIECE_RATE * duration, norm="forward"
        )
        parts = series.view(np.float32).reshape(len(series), duration * variation.PIECES, -1)
        expected = self._between(np.array(variation.BAND)) * parts.shape[2]
        return np.asarray(np.einsum("spk,spk->sp", parts, parts) / expected)

    def weights(self, band: Band, duration: int) -> Floats:
        """What each bin of a `duration` s grid adds to the squared norm of a residual of 1."""
        if (band, duration) not in self._weights:
            edges = band.bottom + (np.arange(band.rate * duration + 1) - 0.5) / duration
            self._weights[band, duration] = self._between(np.maximum(edges, band.f_start))
        return self._weights[band, duration]

    def _between(self, edges: Floats) -> Floats:
        ends = self._hertz + self._hertz[1] / 2
        below = [np.interp(edges, ends, own) for own in self._powers]
        return (4 * np.diff(below)).astype(np.float32)
