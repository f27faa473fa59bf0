"""Chunks of whitened strain as spectra, and taking a group's chirp out of them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import scipy.fft

from gwdask.arrays import Complexes, Floats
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


def pad_chunks(groups: Sequence[Group], longest_chunk: int) -> Padding:
    """A stretch that is quick to transform, and holds all that templates and windows reach."""
    lead = max(group.duration + group.band.window / 2 for group in groups) + OVERLAP
    tail = max((group.band.window + group.band.stride) / 2 for group in groups) + OVERLAP
    needed = math.ceil(lead) + longest_chunk + math.ceil(tail) + _SETTLING
    return Padding(math.ceil(lead), scipy.fft.next_fast_len(needed, real=True))


class Spectra:
    """Stretches of whitened strain, weighted for a filter of amplitude f^(-7/6).

    Each row of `whitened` has a one-sided PSD of 2 / sample_rate, and the same row of `responses`
    is the 1 / ASD that made it so, on its real FFT's grid.
    """

    def __init__(self, whitened: Floats, responses: Floats, padding: Padding) -> None:
        self.padding = padding
        self.sample_rate = whitened.shape[1] // padding.duration
        frequencies = np.arange(responses.shape[1]) / padding.duration
        frequencies[0] = np.inf
        gains = responses * frequencies**INSPIRAL_SLOPE
        peaks = gains.max(axis=1)
        gains /= peaks[:, None]
        self.units: Floats = peaks * AMPLITUDE_UNIT
        """For each stretch, the unit in which a template's norm comes out."""
        self._scale = scale = 4 / (padding.duration * math.sqrt(2 * self.sample_rate))
        self._spectra = scipy.fft.rfft(whitened)
        self._spectra *= (gains * scale).astype(np.float32)
        self._cumulative_power = np.cumsum(np.square(gains, out=gains), axis=1, out=gains)
        self._weights: dict[tuple[Band, int], Floats] = {}

    def dechirp(self, group: Group) -> Complexes:
        """The stretches filtered with the group's chirp: (stretches, samples) in its band."""
        duration, band = self.padding.duration, group.band
        shift, first = band.bottom * duration, self._first_bin(band)
        last = min(shift + band.rate * duration, self._spectra.shape[1])
        turns = group.chirp.turns(np.arange(first, last) / duration)
        angle = (2 * np.pi * (np.rint(turns) - turns)).astype(np.float32)
        unwind = np.empty(len(angle), np.complex64)
        unwind.real, unwind.imag = np.cos(angle), np.sin(angle)
        shifted = np.zeros((len(self._spectra), band.rate * duration), np.complex64)
        np.multiply(
            self._spectra[:, first:last], unwind, out=shifted[:, first - shift : last - shift]
        )
        series: Complexes = scipy.fft.ifft(shifted, norm="forward", overwrite_x=True)
        return series

    def piece_powers(self) -> Floats:
        """What `gwdask.inspiral.variation` measures, shaped (stretches, pieces)."""
        duration, bins = self.padding.duration, self._spectra.shape[1]
        first, last = (min(edge * duration, bins) for edge in variation.BAND)
        series = scipy.fft.ifft(
            self._spectra[:, first:last], _PIECE_RATE * duration, norm="forward"
        )
        parts = series.view(np.float32).reshape(len(series), duration * variation.PIECES, -1)
        gains = self._cumulative_power[:, last - 1] - self._cumulative_power[:, first - 1]
        expected = gains * self._scale**2 * duration * self.sample_rate * parts.shape[2] / 2
        return np.asarray(np.einsum("spk,spk->sp", parts, parts) / expected[:, None])

    def weights(self, band: Band, duration: int) -> Floats:
        """What each bin of a `duration` s grid adds to the squared norm of a residual of 1."""
        if (band, duration) not in self._weights:
            edges = band.bottom + (np.arange(band.rate * duration + 1) - 0.5) / duration
            top = self._cumulative_power.shape[1] - 2
            where = np.clip(edges * self.padding.duration - 0.5, self._first_bin(band) - 1, top)
            below = where.astype(int)
            low, high = self._cumulative_power[:, below], self._cumulative_power[:, below + 1]
            power = np.diff(low + (where - below) * (high - low)) * (4 / self.padding.duration)
            self._weights[band, duration] = np.ascontiguousarray(power, np.float32)
        return self._weights[band, duration]

    def _first_bin(self, band: Band) -> int:
        return math.ceil(band.f_start * self.padding.duration)
