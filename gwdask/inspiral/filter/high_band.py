"""Spectra above the low band. Templates are short there, so all groups share them as they are."""

import numpy as np
import scipy.fft

from gwdask.arrays import Booleans, Complexes, Floats, Integers, phasors
from gwdask.inspiral.filter.band import Band
from gwdask.inspiral.filter.dechirp import Spectra
from gwdask.inspiral.filter.groups import Group
from gwdask.inspiral.filter.subbands import across_lanes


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
            spectra = self.of(band, stretch, band.block, np.arange(count))
            self._laid[stretch] = across_lanes(spectra, band.low_rate * band.block)
        return self._laid[stretch]

    def of(self, band: Band, stretch: int, seconds: int, blocks: Integers) -> Complexes:
        """The bins that follow the low band's, in so many `seconds` round these `blocks`."""
        bins = np.zeros((len(blocks), (band.rate - band.low_rate) * seconds), np.complex64)
        if bins.size:
            first = (band.bottom + band.low_rate) * seconds
            held = self._whole(band, stretch, seconds, blocks)[
                blocks, first : first + bins.shape[1]
            ]
            bins[:, : held.shape[1]] = held
        return bins

    def unwinding(self, group: Group, seconds: int) -> Complexes:
        """What takes the group's chirp out of those bins, and shifts them as its low band is."""
        band = group.band
        hertz = band.bottom + np.arange(band.low_rate * seconds, band.rate * seconds) / seconds
        shift = band.bottom * self._spectra.padding.start(band, seconds)
        return phasors(-group.chirp.turns(hertz) - shift)

    def _whole(self, band: Band, stretch: int, seconds: int, blocks: Integers) -> Complexes:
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
            spectra[new], known[new] = scipy.fft.rfft(views[new], norm="forward") * gain, True
        return spectra
