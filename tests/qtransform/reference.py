"""Whitened strain in memory, sine-Gaussians, and a plain Q-transform in double precision."""

from dataclasses import dataclass, field
from itertools import starmap

import numpy as np
from igwn_segments import segment, segmentlist

from gwdask.qtransform.energies import REACH, TICKS, tile_energies

GPS = 1_200_000_000
RATE = 2048


@dataclass
class Whitened:
    """One detector, with only the public methods of `WhitenedStrain`. Times count from `GPS`."""

    series: np.ndarray
    spans: list
    dead: list = field(default_factory=list)
    sample_rate: int = RATE
    detectors = ("H1",)

    def chunks(self, detector):
        return [(GPS + start, GPS + end) for start, end in self.spans]

    def f_high(self, detector):
        return self.sample_rate * 15 / 32

    def live_segments(self, detector):
        dead = segmentlist(segment(GPS + start, GPS + end) for start, end in self.dead)
        return segmentlist(starmap(segment, self.chunks(detector))).coalesce() - dead

    def read(self, detector, start, end):
        index = np.arange((start - GPS) * self.sample_rate, (end - GPS) * self.sample_rate)
        inside = np.searchsorted(np.ravel(self.spans) * self.sample_rate, index, "right") % 2
        return (self.series.take(index, mode="clip") * inside).astype(np.float32)


def white(seconds, seed=0, rate=RATE):
    return np.random.default_rng(seed).standard_normal(seconds * rate)


def sine_gaussian(seconds, time, frequency, q, snr, phase=0.0, rate=RATE):
    """Of this optimal SNR in `white`, and with nothing above 15/16 of the Nyquist frequency."""
    f = np.fft.rfftfreq(seconds * rate, 1 / rate)
    lobes = sum(
        np.exp(-((q * (f / frequency - sign) / 2) ** 2) + 1j * sign * phase) for sign in (1, -1)
    )
    series = np.fft.irfft(lobes * np.exp(-2j * np.pi * f * time) * (f < rate * 15 / 32))
    return series * snr / np.linalg.norm(series)


def plain_energies(series, row, rate=RATE):
    """One row, by one transform of all of `series`, which is taken to be periodic."""
    seconds = len(series) // rate
    offset = (np.fft.rfftfreq(len(series), 1 / rate) - row.frequency) * row.q / row.frequency
    inside = offset**2 < 11
    window = (1 - offset[inside] ** 2 / 11) ** 2
    tiles = np.fft.ifft(np.fft.rfft(series)[inside] * window, row.rate * seconds, norm="forward")
    return np.abs(tiles) ** 2 / (len(series) * np.sum(window**2))


def fast_energies(series, rows, live=None, rate=RATE):
    """Each row's energies and mean, with `series` continued periodically."""
    seconds = len(series) // rate
    live = np.ones(seconds * TICKS, bool) if live is None else live
    return {
        found.row: (found.in_time_order(seconds * found.row.rate), found.mean)
        for found in tile_energies(np.pad(series, REACH * rate, "wrap"), rate, live, rows)
    }


def plain_clusters(tiles, window):
    """Tiles of (start, end, ...) as lists, one for each cluster."""
    clusters, reached = [], -np.inf
    for tile in sorted(tiles):
        if tile[0] - reached < window:
            clusters[-1].append(tile)
            reached = max(reached, tile[1])
        else:
            clusters.append([tile])
            reached = tile[1]
    return clusters
