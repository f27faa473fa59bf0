"""From the moments of a lag that may hold an event to the events in them."""

from typing import NamedTuple

import numpy as np

from gwdask.arrays import Complexes, Floats, Integers
from gwdask.burst.basis import Basis
from gwdask.burst.correlation import Correlation, is_correlated
from gwdask.burst.energies import measure
from gwdask.burst.likelihood import best_fit
from gwdask.burst.sky import Sky
from gwdask.burst.stretch import (
    Stretch,
    amplitudes_at,
    count_present,
    delayed_amplitudes,
    sensitivities,
)
from gwdask.burst.subnetwork import ACTIVE_ENERGY, active_rows, passes_subnetwork
from gwdask.burst.superclusters import gather_clusters, group_clusters, order_saturated
from gwdask.kernels.compiled import kernel


class Network(NamedTuple):
    """All that decides the events but the data."""

    basis: Basis
    coarse: Basis
    """The same, with delays of whole samples."""
    rough: Basis
    """For the screen."""
    sky: Sky
    thresholds: Floats
    """Rows of `gwdask.burst.excess.network_thresholds`: for two detectors, three, and so on."""
    pattern_size: int
    """The pixels in the pattern of the maps."""
    least_rho: float
    sky_points: int
    """How many are tried for each event."""
    correlation: Correlation = Correlation(0.0, 0.0, 0.0)
    """What the pixels of an event in two detectors must have, if its `least` is not 0."""


class Reconstruction(NamedTuple):
    """One event."""

    lag: int
    pixels: Integers
    """Rows of level, n and m, in the first detector."""
    delays: Integers
    """Of each detector, as a `Basis` counts them."""
    measures: Floats
    """See `gwdask.burst.energies.measure`, which also gives the other three."""
    energies: Floats
    data: Complexes
    signal: Complexes


@kernel
def reconstruct_windows(
    stretch: Stretch, network: Network, windows: Integers
) -> list[Reconstruction]:
    """The events in each window, for which see `gather_clusters`."""
    events = []
    for window in windows:
        lag, basis = window[0], network.basis
        present = count_present(
            stretch.weights, lag, window[1] // basis.rate, window[2] // basis.rate
        )
        thresholds = network.thresholds[present - 2]
        clusters = gather_clusters(stretch.excess, basis, thresholds, present, window)
        order_saturated(stretch.basebands, basis, clusters, lag)
        for pixels in group_clusters(basis, clusters):
            events.extend(reconstruct(stretch, network, pixels, lag, present))
    return events


@kernel
def reconstruct(
    stretch: Stretch, network: Network, pixels: Integers, lag: int, present: int
) -> list[Reconstruction]:
    """The event of these pixels in so many `present` detectors, or none if it fails a cut."""
    events: list[Reconstruction] = []
    basis, sky = network.basis, network.sky
    delayed = delayed_amplitudes(stretch, network.coarse, pixels, lag)
    active, together = ACTIVE_ENERGY * present, np.zeros(len(pixels), np.int64)
    if network.correlation.least and not is_correlated(
        delayed, network.coarse.middle, together, network.correlation
    ):
        return events
    rows = active_rows(network.coarse, delayed, active)
    if passes_subnetwork(basis, sky, pixels, delayed, rows, active, network.least_rho):
        pixels = pixels[rows]
        delayed = delayed_amplitudes(stretch, basis, pixels, lag)
        weights = sensitivities(stretch, basis, pixels, lag)
        cell, fit = best_fit(sky, delayed, weights, present, network.sky_points)
        if cell >= 0:
            delays = sky.delays[cell].copy()
            found = measure(basis, pixels, amplitudes_at(delayed, delays), fit, present)
            if found[0][0] >= network.least_rho:
                events.append(Reconstruction(lag, pixels, delays, *found))
    return events
