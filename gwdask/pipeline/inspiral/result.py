"""What the templated search found, as the summary and the report show it."""

from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from distributed import Client

from gwdask.arrays import Columns, nearest_row
from gwdask.config.run import Config
from gwdask.inspiral.snr_series import SERIES_RATE
from gwdask.pipeline.inspiral import sky_maps
from gwdask.pipeline.inspiral.analysis import Analysis
from gwdask.pipeline.inspiral.bank import read_verification
from gwdask.pipeline.inspiral.coincidence import Events
from gwdask.pipeline.inspiral.followup import Followup
from gwdask.pipeline.inspiral.forest.report import forest_figures
from gwdask.pipeline.inspiral.forest.stage import ForestResult
from gwdask.pipeline.inspiral.injections import InjectionResult
from gwdask.pipeline.inspiral.plan import InspiralPlan
from gwdask.pipeline.search import Inputs, Look, Result
from gwdask.ranking.trigger_model import TriggerModel
from gwdask.report.event_plots import sky_plot, snr_plot
from gwdask.report.plots import importance_plot, significance_plot, strain_plot
from gwdask.significance.slides import YEAR

# The p_astro from which an event gets a sky map.
_LIKELY = 0.5
# Seconds on each side of an event.
_SNR_SHOWN = 0.15


@dataclass(frozen=True, kw_only=True)
class InspiralResult(Result):
    """With all that it was made from."""

    config: Config
    inputs: Inputs
    plan: InspiralPlan
    bank: Path
    clean: Analysis
    injections: InjectionResult | None
    partners: dict[str, int] | None
    """The numbers of `seeds` and of quiet `triggers`."""
    model: TriggerModel | None
    events: Events
    forest: ForestResult

    def describe(self, summary: dict[str, Any]) -> None:
        """Under `inspiral` and `forest`."""
        verification, model = read_verification(self.bank), self.model
        summary["config"]["inspiral"] |= {
            "snr_threshold": self.plan.threshold,
            "ranking": None if self.ranked_by == "own" else self.ranked_by,
        }
        summary["inspiral"] = {
            "templates": len(self.plan.templates),
            "bank_verification": verification and asdict(verification),
            "triggers": len(self.clean.triggers),
            "slides": len(self.plan.slide_seconds),
            "removed_from_background": self.events.rates.removed,
            "partners": self.partners,
            "combinations": self._combinations(),
            "trees": model and {"folds": model.record.folds, "importances": model.importances()},
        }
        summary["forest"] = {
            name: {key: getattr(own, key) for key in ("noise", "signals", "gains", "importances")}
            | {"scan": self.forest.scans.get(name)}
            for name, own in self.forest.verdicts.items()
        }

    def figures(self) -> dict[str, bytes]:
        """Those that it has results for."""
        figures = forest_figures(self.forest, self._analysis_of, self.plan.templates, self.config)
        if not self.candidates["single_detector"].all():
            seconds = self.plan.coincident_seconds
            figures["significance"] = significance_plot(self.candidates, seconds)
        if self.model:
            shares = {"trees": self.model.importances()}
            figures["ranking_importances"] = importance_plot(shares, "the logistic loss")
        return figures

    def looks(self, client: Client, events: Columns) -> dict[int, Look]:
        """The `template` as it was matched, and sky maps of the first likely coincidences."""
        whitened, approximant = self.inputs.whitened, self.config.inspiral.approximant
        followups = {
            row: Followup(whitened, nearest_row(self.candidates, gps), approximant)
            for row, gps in enumerate(events["gps"])
            if self.name in events["searches"][row]
        }
        worthy = (events["p_astro"] >= _LIKELY) & ~events["single_detector"]
        most = self.config.report.sky_maps * sky_maps.is_installed()
        mapped = {row: followups[row] for row in [own for own in followups if worthy[own]][:most]}
        maps = sky_maps.make_sky_maps(client, mapped, self.inputs.run.folder / "inspiral/skymaps")
        return {
            row: Look(partial(_draw_event, own, maps.get(row)), {"template": own.candidate})
            for row, own in followups.items()
        }

    def _analysis_of(self, injection: int) -> Analysis:
        if injection < 0 or not self.injections:
            return self.clean
        return Analysis.of(self.injections.passes[self.injections.table["pass"][injection]])

    def _combinations(self) -> dict[str, dict[str, float]]:
        if not (ring := (pairing := self.events.pairing).ring):
            return {}
        times = ring.seconds_by_combination(range(1)), pairing.seconds_by_combination
        return {
            ",".join(name for bit, name in enumerate(pairing.detectors) if mask >> bit & 1): {
                "seconds": seconds,
                "background_years": background / YEAR,
            }
            for mask, (seconds, background) in enumerate(zip(*times, strict=True))
            if seconds or background
        }


def _draw_event(followup: Followup, sky: Columns | None) -> dict[str, bytes]:
    gps, matches, series = float(followup.candidate["gps"]), list(followup.matches()), {}
    for match in matches:
        first, last = (match.series.sample_at(gps + own) for own in (-_SNR_SHOWN, _SNR_SHOWN))
        time = np.arange(first, last, 2) / SERIES_RATE + (match.series.start - gps)
        series[match.detector] = time, abs(match.series.values[first:last:2])
    traces = list(map(followup.trace, matches))
    figures = {"snr": snr_plot(series, gps), "strain": strain_plot(traces, gps)}
    return figures | ({"sky": sky_plot(sky["levels"], sky["areas"])} if sky else {})
