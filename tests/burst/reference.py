"""The plain burst search: one lag at a time, with the data shifted, and no screen."""

import numpy as np
from scipy.sparse.csgraph import connected_components

from gwdask.burst.reconstruction import reconstruct_windows
from gwdask.burst.stretch import MARGIN, Stretch
from gwdask.pipeline.burst.maps import make_maps
from gwdask.pipeline.data.condition import condition
from gwdask.pipeline.data.simulate import simulated_strain


def simulated_maps(client, config, folder):
    """The maps of a run in this folder, made if they are not there."""
    store = simulated_strain(client, config.simulation, folder / "strain")
    whitened = condition(client, store, config.conditioning, "BURST", 16.0, folder / "whitened")
    return make_maps(client, whitened, config.burst, folder / "burst" / "maps")


def plain_events(stretch, network, seconds, lag):
    """Those of so many `seconds` after the margin, from every pixel of every level."""
    basis, count = network.basis, seconds + 2 * MARGIN
    shape = *stretch.excess.shape[:2], count * basis.rate
    shifted = Stretch(
        np.empty(shape, "u1"), np.empty(shape, "c8"), stretch.weights[:, :count].copy()
    )
    for k in range(len(stretch.excess)):
        own = slice(k * lag, k * lag + count)
        shifted.weights[k] = stretch.weights[k, own]
        shifted.excess[k] = stretch.excess[k, :, own.start * basis.rate : own.stop * basis.rate]
        for level, bands in enumerate(basis.bands):
            by_second = stretch.basebands[k, level].reshape(bands, -1, basis.rate // bands)
            shifted.basebands[k, level].reshape(bands, count, -1)[:] = by_second[:, own]
    everything = [[0, MARGIN * basis.rate, (MARGIN + seconds) * basis.rate, -1]]
    events = reconstruct_windows(shifted, network, np.array(everything))
    return [event._replace(lag=lag) for event in events]


def by_pixels(events, basis, seconds):
    """By their lag and pixels, those that begin more than a second inside the `seconds`."""
    return {
        (event.lag, event.pixels.tobytes()): event
        for event in events
        if 1
        < min(event.pixels[:, 1] * basis.bands[event.pixels[:, 0]]) / basis.rate - MARGIN
        < seconds - 1
    }


def plain_clusters(amplitudes, threshold):
    """The sets of (n, m) that detectors share, from standardised (detectors, n, m) amplitudes."""
    energy = np.sum(amplitudes**2, axis=0)
    clipped = np.pad(np.where(energy < threshold, 0, np.minimum(energy, 2 * threshold)), 2)

    def beside(sign, offsets):
        return sum(np.roll(clipped, (-sign * n, -sign * m), (0, 1)) for n, m in offsets)

    up, down = (beside(sign, [(0, 1), (1, 0), (1, 1)]) for sign in (1, -1))
    far_up, far_down = (beside(sign, [(1, 2), (2, 1), (2, 2)]) for sign in (1, -1))
    support = np.max([up + down, up + far_up, down + far_down], axis=0)
    black = (clipped >= 2 * threshold) | (clipped * support >= 4 * threshold**2)
    pixels = np.argwhere(black[2:-2, 2:-2])
    count, labels = connected_components(np.all(abs(pixels[:, None] - pixels) <= (2, 3), axis=2))
    clusters = set()
    for own in (pixels[labels == label] for label in range(count)):
        each = amplitudes[:, *own.T]
        total = np.sum(each**2, axis=0)
        shared = np.sum((1 - total / each.sum(axis=0) ** 2) * (total - 2.32 * len(each)))
        if shared >= 25 and total[total - each.max(axis=0) ** 2 > 2.32].sum() >= 0.1 * total.sum():
            clusters.add(frozenset(map(tuple, own.tolist())))
    return clusters
