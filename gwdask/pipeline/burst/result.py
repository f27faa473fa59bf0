"""What the coherent search found, as the summary and the report show it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from distributed import Client
from scipy import fft

from gwdask.arrays import Columns, nearest_row, select_rows
from gwdask.burst.configurations import RATE
from gwdask.pipeline.burst.background import Lags
from gwdask.pipeline.burst.boosting import Learning
from gwdask.pipeline.burst.maps import Maps
from gwdask.pipeline.burst.study import Study
from gwdask.pipeline.search import Look, Result
from gwdask.report import boosting_plots, text
from gwdask.report.burst_plots import event_plot
from gwdask.report.page import MOST_LISTED
from gwdask.report.plots import Trace, importance_plot, significance_plot
from gwdask.significance.slides import YEAR

# The share of the signal's power that the low-pass of the strain leaves out.
_LEFT_OUT = 0.01
_UPSAMPLING = 4
# Seconds from an event of the list to its burst.
_SAME = 1.0
MAIN = "burst"
"""Of the searches of several configurations, the report has figures of this one."""


@dataclass(frozen=True, kw_only=True)
class BurstResult(Result):
    """With all that it was made from."""

    ranked: Columns
    """Row for row with the candidates, the columns of `BURST_CANDIDATES`."""
    pixels: Columns
    waveforms: Columns
    known_events: dict[str, dict[str, Any]]
    maps: Maps
    lags: Lags
    learning: Learning
    study: Study | None
    removed_from_background: int

    def describe(self, summary: dict[str, Any]) -> None:
        """Under its name, and that with `boosting` for `burst`."""
        maps, lags, settings = self.maps, self.lags, summary["config"]["burst"]
        if settings["configuration"] != "both":
            settings |= {"threshold": maps.least_rho, "folds": len(lags.rings)}
            settings["ranking"] = self.ranked_by
        summary[self.name] = {
            "analysed_seconds": {name: abs(own) for name, own in self.live.items()},
            "dropped_seconds": {name: maps.dropped(name) for name in maps.detectors},
            "coincident_seconds": lags.coincident_seconds,
            "lags": lags.count,
            "tiers": [
                {
                    "least_eta0": tier.depth.eta0,
                    "years": seconds / YEAR,
                    "cpu_seconds": tier.stage.cpu_seconds(),
                }
                for tier, seconds in zip(lags.tiers, lags.seconds, strict=True)
            ],
            "floors": lags.floors,
            "removed_from_background": self.removed_from_background,
            "known_events": self.known_events,
        }
        if (model := self.learning.model) and self.study:
            summary[self.name.replace("burst", "boosting")] = {
                "folds": model.record.folds,
                "importances": [trees.importances() for trees in model.folds],
                "far": self.study.far,
                "gains": self.study.gains,
            }
            summary["versions"]["xgboost"] = model.record.versions["xgboost"]

    def figures(self) -> dict[str, bytes]:
        """Those that it has results for."""
        if self.name != MAIN:
            return {}
        times, study, learning = self.candidates["gps"], self.study, self.learning
        figures = {
            f"burst_{number}": _reconstruction(*self._details(gps))
            for number, gps in enumerate(times[:MOST_LISTED].tolist())
        }
        if len(times):
            seconds = self.lags.coincident_seconds
            figures["burst_significance"] = significance_plot(self.candidates, seconds)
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

    def tables(self) -> Mapping[str, Sequence[Sequence[str]]]:
        """The known events, and the candidates under both rankings."""
        if self.name != MAIN:
            return {}
        compared = text.comparison_table(self.ranked, MOST_LISTED) if self.learning.model else []
        return {"known": text.known_table(self.known_events), "compared": compared}

    def looks(self, client: Client, events: Columns) -> dict[int, Look]:
        """The reconstruction, and the `shifts` of the features that moved its rank most."""
        bursts = {
            row: nearest_row(self.ranked, gps)
            for row, gps in enumerate(events["gps"])
            if np.any(abs(self.ranked["gps"] - gps) < _SAME)
        }
        return {
            row: Look(
                partial(_draw_event, *self._details(own["gps"])),
                {"shifts": text.largest_shifts(own) if self.learning.model else ""},
            )
            for row, own in bursts.items()
        }

    def _details(self, gps: float) -> tuple[Columns, Columns, float]:
        pixels, own = (select_rows(one, one["gps"] == gps) for one in (self.pixels, self.waveforms))
        return pixels, own, gps


def _draw_event(pixels: Columns, own: Columns, gps: float) -> dict[str, bytes]:
    return {"burst": _reconstruction(pixels, own, gps)}


def _reconstruction(pixels: Columns, own: Columns, gps: float) -> bytes:
    """From the rows of `BURST_PIXELS` and `BURST_WAVEFORMS` that are of one event."""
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
    return event_plot(pixels, traces, gps)
