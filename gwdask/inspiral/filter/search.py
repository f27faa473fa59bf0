"""From spectra of whitened strain and a group of templates to triggers."""

from collections.abc import Iterator, Sequence

import numpy as np
import scipy.fft
from numpy.lib.stride_tricks import sliding_window_view

from gwdask.arrays import Booleans, Columns, Complexes, Floats, Integers, select_rows
from gwdask.clustering import loudest_within
from gwdask.inspiral.filter.band import OVERLAP, Band
from gwdask.inspiral.filter.dechirp import Spectra
from gwdask.inspiral.filter.exact import Measured, Windows, circle_table, measure_peaks
from gwdask.inspiral.filter.groups import Group
from gwdask.inspiral.filter.peaks import CELLS, Peaks, scan_blocks
from gwdask.inspiral.filter.residuals import residuals_across_lanes
from gwdask.inspiral.filter.screen import plan_levels
from gwdask.lanes import LANES, aligned_zeros

# Peaks that are within this fraction of a neighbour may turn out louder when measured exactly.
_CLOSE_CALL = 0.02


def filter_group(
    group: Group, spectra: Spectra, chunk_seconds: Sequence[int], threshold: float, window: float
) -> Iterator[tuple[int, Columns]]:
    """Yield the index and the triggers of each stretch that has any.

    A trigger is a sample whose SNR reaches `threshold` and is its template's greatest for `window`
    seconds on each side, at most 1. Its columns are `template` (as in `group.members`), `sample`
    (from the start of the chunk), `snr`, `phase` (radians), `reduced_chisq`, `sigma` (the SNR at
    1 Mpc) and the template's `peak_frequency` (hertz).
    """
    band = group.band
    bins = band.block * band.rate
    residuals = residuals_across_lanes(group.residuals, band.block, bins)
    screens, wholes = plan_levels(residuals, spectra.weights(band, band.block), threshold)
    work = aligned_zeros(bins, 2, LANES)
    room = len(group.members) * band.count_blocks(max(chunk_seconds)) * CELLS
    peaks = Peaks(np.empty(room, np.int64), np.empty(room), np.empty(room))

    for stretch, series in enumerate(spectra.dechirp(group)):
        count = band.count_blocks(chunk_seconds[stretch])
        blocks = _cut(series, band, spectra.padding.lead, band.block)[:count]
        block_spectra = scipy.fft.fft(blocks, norm="forward").view(np.float32)
        found = scan_blocks(
            block_spectra, residuals, screens[stretch], wholes[stretch], work, peaks
        )
        if found:
            rough = Peaks._make(column[:found] for column in peaks)
            triggers = _measure(rough, group, spectra, stretch, series, window)
            samples = chunk_seconds[stretch] * spectra.sample_rate
            owned = (triggers["sample"] >= 0) & (triggers["sample"] < samples)
            yield stretch, select_rows(triggers, owned & (triggers["snr"] >= threshold))


def _cut(series: Complexes, band: Band, lead: int, duration: int) -> Complexes:
    """Views of `duration` seconds, each centred on the share of one block."""
    first = (lead - OVERLAP) * band.rate - (duration - band.stride) * band.rate // 2
    return sliding_window_view(series[first:], duration * band.rate)[:: band.stride * band.rate]


def _measure(
    peaks: Peaks, group: Group, spectra: Spectra, stretch: int, series: Complexes, seconds: float
) -> Columns:
    """Cluster peaks, measuring only those that may survive, so that glitches cost little."""
    band, rate = group.band, spectra.sample_rate
    reach = round(seconds * rate)
    order = np.argsort(peaks.template, kind="stable")
    template, position = peaks.template[order], peaks.position[order]
    amplitude = np.sqrt(peaks.power[order])
    sample = np.rint((position * band.stride - OVERLAP) * rate).astype(np.int64)
    apart = template * 2 * spectra.padding.duration * rate
    chosen = _loudest(apart + sample, amplitude, reach, _CLOSE_CALL)

    block = position[chosen].astype(np.int64)
    needed, window = np.unique(block, return_inverse=True)
    complex_spectra = scipy.fft.fft(
        _cut(series, band, spectra.padding.lead, band.window)[needed],
        norm="forward",
        overwrite_x=True,
    )
    parts = np.stack([complex_spectra.real, complex_spectra.imag], axis=1)
    weights = spectra.weights(band, band.window)[stretch]
    windows = Windows(parts, weights, circle_table(band.window * rate), band.window)
    origin = (block * band.stride - OVERLAP) * rate - (band.window - band.stride) * rate // 2
    size = len(block)
    exact = Measured(
        template[chosen], window, sample[chosen] - origin,
        np.empty(size, complex), np.empty(size), np.empty(size), np.empty(size),
    )  # fmt: skip
    measure_peaks(windows, group.residuals, exact)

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


def _loudest(times: Integers, amplitude: Floats, window: int, tolerance: float = 0.0) -> Booleans:
    """`loudest_within` for times that are only nearly in order."""
    order = np.argsort(times, kind="stable")
    keep = np.empty(len(times), bool)
    keep[order] = loudest_within(times[order], amplitude[order], window, tolerance)
    return keep
