"""Spectra above the low band. Templates are short there, so all groups share them as they are."""

import numpy as np
import scipy.fft

from gwdask.arrays import Booleans, Complexes, Floats, Integers, phasors
from gwdask.inspiral.filter.band import Band
from gwdask.inspiral.filter.dechirp import Spectra
from gwdask.inspiral.filter.groups import Group
from gwdask.inspiral.filter.subbands import across_lanes
from gwdask.kernels.compiled import kernel


class HighBand:
    """Those of blocks and windows, each made when it is first needed."""

    def __init__(self, spectra: Spectra) -> None:
        self._spectra = spectra
        self._plain: dict[tuple[int, int], tuple[Complexes, Booleans, Floats]] = {}
        self._band: Band | None = None
        self._laid: dict[int, Floats] = {}

    def of_blocks(self, band: Band, stretch: int, count: int) -> Floats:
        """The first `count` blocks of a stretch, as `across_lanes` lays them."""
        if band != self._band:
            self._band, self._laid = band, {}
        if stretch not in self._laid:
            bins = (band.rate - band.low_rate) * band.block
            spectra, factors = np.empty((count, 2, bins), np.float32), np.ones(bins, np.complex64)
            self.fill(spectra, band, stretch, band.block, np.arange(count), factors)
            joined = spectra[:, 0] + 1j * spectra[:, 1]
            self._laid[stretch] = across_lanes(joined, band.low_rate * band.block)
        return self._laid[stretch]

    def fill(
        self, parts: Floats, band: Band, stretch: int, seconds: int, blocks: Integers,
        factors: Complexes,
    ) -> None:  # fmt: skip
        """With the bins after the low band's, in so many `seconds` round these `blocks`.

        Times `factors`, they go to the end of `parts`: (blocks, 2, bins), real and imaginary.
        """
        if len(factors):
            spectra, gain = self._whole(band, stretch, seconds, blocks)
            first = (band.bottom + band.low_rate) * seconds
            _weigh(spectra, blocks, first, gain, factors, parts)

    def unwinding(self, group: Group, seconds: int) -> Complexes:
        """What takes the group's chirp out of those bins, and shifts them as its low band is."""
        band = group.band
        hertz = band.bottom + np.arange(band.low_rate * seconds, band.rate * seconds) / seconds
        shift = band.bottom * self._spectra.padding.start(band, seconds)
        return phasors(-group.chirp.turns(hertz) - shift)

    def _whole(
        self, band: Band, stretch: int, seconds: int, blocks: Integers
    ) -> tuple[Complexes, Floats]:
        views = self._spectra.padding.cut(self._spectra.whitened[stretch], band, seconds)
        if (stretch, seconds) not in self._plain:
            hertz = np.arange(views.shape[1] // 2 + 1) / seconds
            self._plain[stretch, seconds] = (
                np.empty((len(views), len(hertz)), np.complex64),
                np.zeros(len(views), bool),
                self._spectra.gain(stretch, hertz),
            )
        spectra, known, gain = self._plain[stretch, seconds]
        if len(new := blocks[~known[blocks]]):
            spectra[new], known[new] = scipy.fft.rfft(views[new], norm="forward"), True
        return spectra, gain


@kernel
def _weigh(
    spectra: Complexes, rows: Integers, first: int, gain: Floats, factors: Complexes, parts: Floats
) -> None:
    held, start = max(min(len(factors), len(gain) - first), 0), parts.shape[2] - len(factors)
    weights = factors[:held] * gain[first : first + held]
    for row in range(len(rows)):
        spectrum, re, im = spectra[rows[row], first:], parts[row, 0, start:], parts[row, 1, start:]
        for at in range(held):
            value = spectrum[at] * weights[at]
            re[at], im[at] = value.real, value.imag
        re[held:] = im[held:] = 0
