"""The events of many lags of a stretch. Zero lag and injections are the case of one lag."""

from typing import NamedTuple

import numpy as np

from gwdask.arrays import Floats
from gwdask.burst.basis import DELAYS_IN_SAMPLE, make_basis, with_fewer_delays
from gwdask.burst.configurations import RATE
from gwdask.burst.correlation import Correlation
from gwdask.burst.energies import MEASURES
from gwdask.burst.reconstruction import Network, Reconstruction, reconstruct_windows
from gwdask.burst.screen import Screen, screen
from gwdask.burst.sky import longest_delay, make_sky
from gwdask.burst.statistics import eta0
from gwdask.burst.stretch import MARGIN, Seconds, Stretch, make_stretch
from gwdask.burst.subnetwork import ACTIVE_ENERGY

# No event below either passes the vetoes.
_DEEP_CORRELATION, _DEEP_NORM = 0.7, 2.5
_SKY_POINTS_OF_PAIR, _SKY_POINTS_OF_NETWORK = 16, 32
# The screen's delays for Hanford and Livingston then fill two vectors.
_ROUGH_STRIDE, _ROUGH_REACH = 3, 1
_SEED_ENERGY, _SHARED_ENERGY = 12.0, 24.0


class Depth(NamedTuple):
    """How much of its lags' events a search may pass over."""

    eta0: float = 0.0
    """The screen is set for coherent events this loud. With 0 it loses next to none."""
    for_vetoes: bool = False
    """Whether to drop what is quieter than that, or sure to be vetoed."""


STANDARD = Depth()


def make_network(
    detectors: tuple[str, ...], thresholds: Floats, least_rho: float, pattern_reach: int
) -> Network:
    """For two or more detectors, with `thresholds` as a `Network` has them."""
    shape = RATE, thresholds.shape[1], longest_delay(detectors)
    basis = make_basis(*shape)
    return Network(
        basis,
        with_fewer_delays(basis, DELAYS_IN_SAMPLE),
        with_fewer_delays(make_basis(*shape, _ROUGH_REACH), _ROUGH_STRIDE),
        make_sky(detectors, RATE),
        thresholds,
        2 * pattern_reach + 1,
        float(least_rho),
        _SKY_POINTS_OF_PAIR if len(detectors) == 2 else _SKY_POINTS_OF_NETWORK,
    )


def find_events(
    stretch: Stretch, network: Network, seconds: range, lags: int, depth: Depth = STANDARD
) -> list[Reconstruction]:
    """Those of `lags` from 0 on that have a seed in these `seconds`, each once."""
    least = _standard_screen(network)
    if depth.eta0 and len(stretch.excess) == 2:
        least = _deep_screen(network, depth.eta0)
        whole = Correlation(0.58 * depth.eta0**2, discount=0.15, active=2 * ACTIVE_ENERGY)
        network = network._replace(correlation=whole)
    found = reconstruct_windows(stretch, network, screen(stretch, network, seconds, lags, least))
    # Two windows may lead to one event.
    distinct = {(event.lag, *event.pixels[0].tolist()): event for event in found}
    return [one for one in distinct.values() if not depth.for_vetoes or _is_deep(one, depth.eta0)]


def compile_search() -> None:
    """Compile the kernels of `find_events`, or load them, by a search of no data."""
    network, seconds = make_network(("H1", "L1"), np.ones((1, 1)), 1, 0), 2 * MARGIN + 1
    nothing = Seconds(
        np.zeros((seconds, RATE), np.float32),
        np.zeros((seconds, 1, RATE), np.uint8),
        np.zeros((seconds, 1), np.float32),
    )
    find_events(make_stretch(network.basis, [nothing] * 2), network, range(MARGIN, MARGIN + 1), 1)


def _standard_screen(network: Network) -> Screen:
    """The screens' figures are measured: each is about the highest that loses next to nothing."""
    correlation = Correlation(0.43 * network.least_rho**2, 0.125, 2 * ACTIVE_ENERGY)
    return Screen(_SEED_ENERGY, _SHARED_ENERGY, 0.05, 0.0, 0.0, correlation)


def _deep_screen(network: Network, least_eta0: float) -> Screen:
    # A pattern counts a pixel's energy once for each of its own.
    energy = least_eta0**2 * network.pattern_size
    return Screen(
        seed_energy=max(0.16 * energy, _SEED_ENERGY),
        shared_energy=max(0.09 * energy, _SHARED_ENERGY),
        share=0.1,
        ratio=0.7,
        lead_energy=0.12 * energy,
        correlation=Correlation(0.42 * least_eta0**2, discount=0.16, active=0.0),
    )


def _is_deep(event: Reconstruction, least_eta0: float) -> bool:
    own = dict(zip(MEASURES, event.measures, strict=False))
    coherent = own["correlation"] > _DEEP_CORRELATION and own["norm"] > _DEEP_NORM
    return bool(coherent and eta0(own["coherent_energy"], own["chisq"]) >= least_eta0)
