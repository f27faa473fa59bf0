"""The `matchedfilter` package's hierarchical kernel, on blocks that are de-chirped for it."""

import time

import matchedfilter
import numpy as np
import scipy.fft

from gwdask.inspiral.filter.dechirp import Spectra, pad_chunks
from gwdask.inspiral.filter.groups import group_templates
from gwdask.inspiral.filter.high_band import HighBand
from gwdask.inspiral.filter.residuals import evaluate_residual
from gwdask.kernels.lanes import LANES

GROUPS, MOST_TEMPLATES, CHUNKS, REPEATS, DISMISSAL = 4, 256, 2, 16, 0.01


def unit_filters(group, weights):
    """Some of its residuals, each of norm 1 under these `weights`."""
    rows = np.zeros((min(len(group.members), MOST_TEMPLATES), 2, len(weights) + LANES), np.float32)
    for template, row in enumerate(rows):
        evaluate_residual(group.residuals, template, group.band.block, row)
    filters = (rows[:, 0] - 1j * rows[:, 1])[:, : len(weights)]
    return filters / np.sqrt(abs(filters) ** 2 @ weights)[:, None]


def block_spectra(group, spectra, seconds):
    band, high = group.band, HighBand(spectra)
    blocks, tables = np.arange(band.count_blocks(seconds)), []
    for stretch, series in enumerate(spectra.dechirp(group)):
        low = scipy.fft.fft(spectra.padding.cut(series, band, band.block)[blocks], norm="forward")
        unwinding = high.unwinding(group, band.block)
        parts = np.empty((len(blocks), 2, len(unwinding)), np.float32)
        high.fill(parts, band, stretch, band.block, blocks, unwinding)
        rest = parts[:, 0] + 1j * parts[:, 1]
        tables.append(np.hstack([low, rest]))
    return np.vstack(tables)


def run_matchedfilter(whitened, templates, approximant, threshold) -> tuple[float, int, int]:
    """Templates per core; and how many peaks it loses, of those that its flat filter finds.

    Only its kernel is timed. That tries several ways in its first calls, and the best call counts.
    """
    f_high = whitened.f_high("H1")
    groups = [
        group
        for rows in templates.slices
        for group in group_templates(
            templates.binaries[rows], templates.f_start[rows], approximant, f_high
        )
    ]
    # Those at even steps through the bank.
    ends = np.cumsum([len(own.members) for own in groups])
    groups = [
        groups[n] for n in np.searchsorted(ends, (np.arange(GROUPS) + 0.5) / GROUPS * ends[-1])
    ]
    chunks = whitened.chunks("H1")[1 : CHUNKS + 1]
    seconds = chunks[0][1] - chunks[0][0]
    padding = pad_chunks(groups, seconds)
    starts = [start - padding.lead for start, _ in chunks]
    series = np.array([whitened.read("H1", own, own + padding.duration) for own in starts])
    responses = np.array([whitened.response("H1", start, 32) for start, _ in chunks])
    spectra, costs, lost, peaks = Spectra(series, responses, padding, groups), [], 0, 0
    for group in groups:
        weights = spectra.weights(group.band, group.band.block).mean(axis=0)
        filters, data = unit_filters(group, weights), block_spectra(group, spectra, seconds)
        size, shape = len(weights), {"ndata": len(data), "ntemplates": len(filters)}
        flat = matchedfilter.MatchedFilter(size, **shape)
        quick = matchedfilter.HierarchicalFilter(size, **shape, snr=threshold, fd=DISMISSAL)
        quick.set_reference(weights * np.mean(abs(filters) ** 2, axis=0))
        # Its thresholds are for white data and whitened templates.
        amplitudes = np.sqrt(weights)
        white = np.divide(
            data, amplitudes, np.zeros_like(data), where=amplitudes > 1e-4 * amplitudes.max()
        )
        for own in flat, quick:
            own.set_templates((filters * amplitudes).astype(np.complex64))
            own.set_data(white.astype(np.complex64))
        options = {"binsize": size, "threshold": threshold, "window": (size // 8, size - size // 8)}
        times = []
        for _ in range(REPEATS):
            start = time.process_time()
            found = quick.run(**options)["index"] >= 0
            times.append(time.process_time() - start)
        costs.append(min(times) / (len(data) * group.band.stride * len(filters)))
        every = flat.run(**options)["index"] >= 0
        lost, peaks = lost + np.sum(every & ~found), peaks + every.sum()
    return 1 / np.mean(costs), lost, peaks
