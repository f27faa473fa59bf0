"""Gathering the report's figures of burst candidates."""

import numpy as np
from scipy import fft

from gwdask.arrays import Columns, select_rows
from gwdask.burst.configurations import RATE
from gwdask.report.burst_plots import event_plot
from gwdask.report.plots import Trace

# The share of the signal's power that the low-pass of the strain leaves out.
_LEFT_OUT = 0.01
_UPSAMPLING = 4


def candidate_figure(pixels: Columns, waveforms: Columns, gps: float) -> bytes:
    """From the rows of `BURST_PIXELS` and `BURST_WAVEFORMS` that are of one event."""
    own = select_rows(waveforms, waveforms["gps"] == gps)
    names = np.unique(own["detector"]).tolist()
    series = np.array(
        [[own[kind][own["detector"] == name] for name in names] for kind in ("strain", "signal")]
    )
    spectra, count = fft.rfft(series), series.shape[-1] * _UPSAMPLING
    power = np.cumsum(np.sum(abs(spectra[1]) ** 2, axis=0))
    corner = 1.2 * np.searchsorted(power, (1 - _LEFT_OUT) * power[-1])
    spectra[0] /= 1 + (np.arange(len(power)) / corner) ** 16
    strains, signals = fft.irfft(spectra, count) * _UPSAMPLING
    time = own["time"][0] + np.arange(count) / (RATE * _UPSAMPLING)
    traces = [Trace(name, time, *pair) for name, *pair in zip(names, strains, signals, strict=True)]
    return event_plot(select_rows(pixels, pixels["gps"] == gps), traces, gps)
