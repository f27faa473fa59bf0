"""From spectra of whitened strain and a group of templates to triggers."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy.fft

from gwdask.arrays import Booleans, Columns, Complexes, Floats, Integers, select_rows
from gwdask.clustering import loudest_within
from gwdask.inspiral.filter.band import OVERLAP
from gwdask.inspiral.filter.dechirp import Spectra
from gwdask.inspiral.filter.exact import Measured, Windows, circle_table, measure_peaks
from gwdask.inspiral.filter.families import Families
from gwdask.inspiral.filter.groups import Group
from gwdask.inspiral.filter.high_band import HighBand
from gwdask.inspiral.filter.peaks import CELLS, Blocks, Peaks, Work, scan_blocks
from gwdask.inspiral.filter.screen import plan_filters
from gwdask.inspiral.filter.subbands import across_lanes
from gwdask.kernels.lanes import LANES, aligned_zeros

# Peaks that are within this fraction of a neighbour may turn out louder when measured exactly.
_CLOSE_CALL = 0.02


def filter_groups(
    groups: Sequence[Group], spectra: Spectra, chunk_seconds: Sequence[int], threshold: float,
    window: float,
) -> Iterator[tuple[int, Columns]]:  # fmt: skip
    """Yield the index of a stretch and one group's triggers in it, wherever there are any.

    A trigger is a sample whose SNR reaches `threshold` and is its template's greatest for `window`
    seconds on each side, at most 1. Its columns are `template` (as in `group.members`), `sample`
    (from the start of the chunk), `snr`, `phase` (radians), `reduced_chisq`, `sigma` (the SNR at
    1 Mpc) and the template's `peak_frequency` (hertz).
    """
    high = HighBand(spectra)
    for group in groups:
        search = _GroupSearch(group, spectra, high, window)
        for stretch, triggers in search.triggers(chunk_seconds, threshold):
            samples = chunk_seconds[stretch] * spectra.sample_rate
            owned = (triggers["sample"] >= 0) & (triggers["sample"] < samples)
            yield stretch, select_rows(triggers, owned & (triggers["snr"] >= threshold))


@dataclass(frozen=True)
class _GroupSearch:
    group: Group
    spectra: Spectra
    high: HighBand
    window: float

    def triggers(
        self, chunk_seconds: Sequence[int], threshold: float
    ) -> Iterator[tuple[int, Columns]]:
        """With some that are a little too quiet, or just outside their chunk."""
        group, spectra, band = self.group, self.spectra, self.group.band
        unwinding = self.high.unwinding(group, band.block)
        filters = plan_filters(group, spectra.weights(band, band.block), unwinding, threshold)
        work = Work.up_to(band.low_rate * band.block, band.rate * band.block)
        room = len(group.members) * band.count_blocks(max(chunk_seconds)) * CELLS
        peaks = Peaks(np.empty(room, np.int64), np.empty(room), np.empty(room))
        for stretch, series in enumerate(spectra.dechirp(group)):
            count = band.count_blocks(chunk_seconds[stretch])
            cuts = spectra.padding.cut(series, band, band.block)[:count]
            low, high = (
                scipy.fft.fft(cuts, norm="forward"),
                self.high.of_blocks(band, stretch, count),
            )
            blocks = Blocks(low.view(np.float32), across_lanes(low, 0), high)
            if found := scan_blocks(blocks, *filters[stretch], work, peaks):
                rough = Peaks._make(column[:found] for column in peaks)
                yield stretch, self._measure(rough, filters.families, stretch, series, count)

    def _measure(
        self, peaks: Peaks, families: Families, stretch: int, series: Complexes, blocks: int
    ) -> Columns:
        """Cluster peaks, measuring only those that may survive, so that glitches cost little."""
        group, spectra = self.group, self.spectra
        band, rate = group.band, spectra.sample_rate
        reach = round(self.window * rate)
        order = np.argsort(peaks.member, kind="stable")
        family, lane = np.divmod(peaks.member[order], LANES)
        rows = families.firsts[family] + lane
        template = families.templates[rows]
        position = peaks.position[order] + families.delays[rows] * band.block / band.stride
        amplitude = np.sqrt(peaks.power[order])
        sample = np.rint((position * band.stride - OVERLAP) * rate).astype(np.int64)
        apart = rows * 2 * spectra.padding.duration * rate
        chosen = _loudest(apart + sample, amplitude, reach, _CLOSE_CALL)

        block = np.clip(position[chosen].astype(np.int64), 0, blocks - 1)
        needed, window = np.unique(block, return_inverse=True)
        first = spectra.padding.start(band, band.window) - spectra.padding.lead
        origin = block * band.stride * rate + round(first * rate)
        size = len(block)
        exact = Measured(
            template[chosen], window, sample[chosen] - origin,
            np.empty(size, complex), np.empty(size), np.empty(size), np.empty(size),
        )  # fmt: skip
        room = aligned_zeros(3, band.rate * band.window + LANES)
        measure_peaks(self._windows(stretch, series, needed), group.residuals, exact, room)

        sample[chosen], amplitude[chosen] = exact.sample + origin, np.abs(exact.output)
        # The band was shifted down by whole hertz, in step with whole seconds.
        shift = np.exp(2j * np.pi * (sample[chosen] * band.bottom % rate) / rate)
        triggers = {
            "template": group.members[exact.template],
            "sample": sample[chosen],
            "snr": amplitude[chosen] / exact.norm,
            "phase": np.angle(exact.output * shift),
            "reduced_chisq": exact.reduced_chisq,
            "sigma": exact.norm * spectra.units[stretch],
            "peak_frequency": band.bottom + (exact.peak_bin - 0.5) / band.window,
        }
        return select_rows(triggers, _loudest(apart + sample, amplitude, reach)[chosen])

    def _windows(self, stretch: int, series: Complexes, blocks: Integers) -> Windows:
        spectra, band, seconds = self.spectra, self.group.band, self.group.band.window
        cuts = spectra.padding.cut(series, band, seconds)[blocks]
        low = scipy.fft.fft(cuts, norm="forward", overwrite_x=True)
        parts, split = np.empty((len(blocks), 2, band.rate * seconds), np.float32), low.shape[1]
        parts[:, 0, :split], parts[:, 1, :split] = low.real, low.imag
        self.high.fill(parts, band, stretch, seconds, blocks, self._unwinding)
        circle = circle_table(seconds * spectra.sample_rate)
        return Windows(parts, spectra.weights(band, seconds)[stretch], circle, seconds)

    @cached_property
    def _unwinding(self) -> Complexes:
        return self.high.unwinding(self.group, self.group.band.window)


def _loudest(times: Integers, amplitude: Floats, window: int, tolerance: float = 0.0) -> Booleans:
    """`loudest_within` for times that are only nearly in order."""
    order = np.argsort(times, kind="stable")
    keep = np.empty(len(times), bool)
    keep[order] = loudest_within(times[order], amplitude[order], window, tolerance)
    return keep
