"""Gathering what the report shows."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from gwdask.arrays import Columns, select_rows
from gwdask.pipeline.results.catalogue import Catalogue
from gwdask.pipeline.results.data_report import data_figures
from gwdask.pipeline.results.outcome import Outcome
from gwdask.pipeline.results.sensitivity import COMBINED, combined_injections
from gwdask.report.data_plots import found_plot
from gwdask.report.page import render_page
from gwdask.report.plots import curve_plot, own_style, timeline_plot
from gwdask.report.sensitivity_plot import sensitivity_plot

_MARKED = 5


@own_style()
def draw_report(
    summary: Mapping[str, Any],
    candidates: Columns,
    catalogue: Catalogue,
    outcome: Outcome,
    injections: Columns,
    pages: Mapping[int, str],
) -> str:
    """The HTML of the report's first page."""
    whitened = outcome.reported
    live = {
        name: np.array(whitened.live_segments(name)).reshape(-1, 2) for name in whitened.detectors
    }
    figures = {"timeline": timeline_plot(live, whitened.gates(), catalogue.events["gps"][:_MARKED])}
    tables: dict[str, Sequence[Sequence[str]]] = {}
    for result in outcome.results:
        figures |= result.figures()
        tables |= result.tables()
    for search, curve in outcome.backgrounds.items():
        figures[f"{search}_curve"] = curve_plot(curve) if len(curve["far"]) else b""
    combined = select_rows(catalogue.sensitivity, catalogue.sensitivity["search"] == COMBINED)
    if np.any(combined["distance"] > 0):
        figures["sensitivity"] = sensitivity_plot(combined)
    if len(injections["gps"]) and injections["optimal_snr"].max() > 3:
        once = combined_injections(injections)
        far = np.fmax(1.0, np.nanmin(once["far_combined"], initial=np.inf))
        figures["found"] = found_plot(
            once | {"far": once["far_combined"]}, float(far) if np.isfinite(far) else 1.0
        )
    f_low = summary["config"][next(iter(outcome.whitened))]["f_low"]
    figures |= data_figures(whitened, f_low, outcome.clusters)
    return render_page(summary, catalogue.events, candidates, figures, tables, pages)
