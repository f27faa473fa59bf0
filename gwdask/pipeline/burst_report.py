"""Gathering the report's figures of the burst search."""

import numpy as np
from scipy import fft

from gwdask.arrays import Columns, select_rows
from gwdask.burst.configurations import RATE
from gwdask.pipeline.burst import BurstResult
from gwdask.report import boosting_plots
from gwdask.report.burst_plots import event_plot
from gwdask.report.page import MOST_LISTED
from gwdask.report.plots import Trace, importance_plot, significance_plot

# The share of the signal's power that the low-pass of the strain leaves out.
_LEFT_OUT = 0.01
_UPSAMPLING = 4


def burst_figures(result: BurstResult) -> dict[str, bytes]:
    """By name, those that the run has results for."""
    times, study, learning = result.candidates["gps"], result.study, result.learning
    figures = {
        f"burst_{number}": candidate_figure(result.pixels, result.waveforms, gps)
        for number, gps in enumerate(times[:MOST_LISTED].tolist())
    }
    if len(times):
        seconds = result.lags.coincident_seconds
        figures["burst_significance"] = significance_plot(result.candidates, seconds)
    if study and learning.model:
        folds = {f"fold {n}": own.importances() for n, own in enumerate(learning.model.folds)}
        figures["boosting_importances"] = importance_plot(folds, "the logistic loss")
        if study.background["events"].any():
            figures["burst_background"] = boosting_plots.background_plot(study.background)
        if len(study.efficiency["far"]):
            figures["efficiency"] = boosting_plots.efficiency_plot(study.efficiency)
            figures["by_mass"] = boosting_plots.mass_plot(study.efficiency)
    if learning.histograms:
        figures["features"] = boosting_plots.feature_plot(learning.histograms)
    return figures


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
