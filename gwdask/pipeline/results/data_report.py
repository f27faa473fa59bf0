"""Gathering the report's figures of the detectors' state."""

import numpy as np
from igwn_segments import segment, segmentlist

from gwdask.arrays import Floats
from gwdask.inspiral.snr_series import whitened_template
from gwdask.pipeline.data.qtransform import QTriggers
from gwdask.pipeline.data.whitened import WhitenedStrain
from gwdask.report.data_plots import State, history_plot, spectra_plot
from gwdask.signals.waveforms import Binaries

# However long the data are, only so many chunks and files of glitches are read.
_MOST_CHUNKS, _MOST_BINS = 200, 48
_SECONDS, _LOWEST = 4, 10.0
_GLITCH_SNR, _SHORTEST_BIN, _LONGEST_LOOK = 8.0, 1800, 8192
# The range is the distance, averaged over sky and orientation, at which these have an SNR of 8.
_NEUTRON_STARS = Binaries(*np.array([[1.4], [1.4], [0.0], [0.0]]))
_SIGMA_OVER_RANGE = 8 * 2.2648
# Below this share of its peak, the whitening filter is rolling off.
_IN_BAND = 3e-3


def data_figures(
    whitened: WhitenedStrain, f_low: float, clusters: QTriggers | None
) -> dict[str, bytes]:
    """By name, with spectra from `f_low` hertz. One chunk has no history."""
    states = {name: detector_state(whitened, clusters, name) for name in whitened.detectors}
    figures = {"spectra": spectra_plot(states, f_low)}
    if any(len(state.gps) > 2 for state in states.values()):
        figures["history"] = history_plot(states)
    return figures


def detector_state(whitened: WhitenedStrain, clusters: QTriggers | None, detector: str) -> State:
    """From its whitening filters, and its `clusters` of the Q-transform."""
    chunks = whitened.chunks(detector)
    chunks = chunks[:: len(chunks) // _MOST_CHUNKS + 1]
    responses = abs(
        np.array([whitened.response(detector, own, _SECONDS) for own, _ in chunks], float)
    )
    frequencies = np.arange(responses.shape[1]) / _SECONDS
    template = whitened_template(
        _NEUTRON_STARS, "TaylorF2", _LOWEST, np.ones(len(frequencies)), _SECONDS
    )
    sigmas = np.sqrt(4 * responses**2 @ abs(template) ** 2 / _SECONDS)
    inside = responses > _IN_BAND * responses.max(axis=1, keepdims=True)
    inside &= frequencies <= whitened.f_high(detector)
    asds = 1 / np.where(inside, responses, np.nan)
    live = whitened.live_segments(detector)
    rate = _glitch_rate(clusters, detector, live) if clusters is not None and live else None
    return State(np.mean(chunks, axis=1), frequencies, asds, sigmas / _SIGMA_OVER_RANGE, rate)


def _glitch_rate(clusters: QTriggers, detector: str, live: segmentlist) -> tuple[Floats, Floats]:
    first, last = live.extent()
    edges = np.linspace(
        first, last, int(np.clip((last - first) // _SHORTEST_BIN, 1, _MOST_BINS)) + 1
    )
    rates = np.full(len(edges) - 1, np.nan)
    for row, start in enumerate(edges[:-1].tolist()):
        end = min(edges[row + 1], start + _LONGEST_LOOK)
        if seconds := abs(live & segmentlist([segment(start, end)])):
            loud = clusters.read(detector, start, end)["snr"] >= _GLITCH_SNR
            rates[row] = 3600 * loud.sum() / seconds
    return edges, rates
