"""Gathering what the report shows."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from gwdask.arrays import Columns, select_rows
from gwdask.files import replacing
from gwdask.paths import Location
from gwdask.pipeline.burst_report import burst_figures
from gwdask.pipeline.catalogue import Catalogue
from gwdask.pipeline.data_report import data_figures
from gwdask.pipeline.forest_report import forest_figures
from gwdask.pipeline.inspiral import InspiralResult
from gwdask.pipeline.inspiral_plan import InspiralPlan
from gwdask.pipeline.outcome import Outcome
from gwdask.pipeline.sensitivity import COMBINED, combined_injections
from gwdask.report.data_plots import found_plot
from gwdask.report.page import render_page
from gwdask.report.plots import (
    curve_plot,
    importance_plot,
    own_style,
    significance_plot,
    timeline_plot,
)
from gwdask.report.sensitivity_plot import sensitivity_plot

_MARKED = 5


@own_style()
def write_report(
    path: Location,
    summary: Mapping[str, Any],
    candidates: Columns,
    catalogue: Catalogue,
    outcome: Outcome,
    injections: Columns,
    pages: Mapping[int, str],
) -> None:
    """Write the report's page to `path`."""
    whitened = outcome.reported
    live = {
        name: np.array(whitened.live_segments(name)).reshape(-1, 2) for name in whitened.detectors
    }
    figures = {"timeline": timeline_plot(live, whitened.gates(), catalogue.events["gps"][:_MARKED])}
    if outcome.plan and outcome.inspiral:
        settings = summary["config"]["inspiral"]
        figures |= _inspiral_figures(outcome.plan, outcome.inspiral, settings)
    if burst := outcome.bursts.get("burst"):
        figures |= burst_figures(burst)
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
    figures |= data_figures(
        whitened,
        summary["config"]["inspiral" if outcome.inspiral else "burst"]["f_low"],
        outcome.inspiral.clean.clusters if outcome.inspiral else None,
    )
    page = render_page(
        summary, catalogue.events, candidates, burst.ranked if burst else {}, figures, pages
    )
    with replacing(path) as draft:
        draft.write_text(page, encoding="utf-8")


def _inspiral_figures(
    plan: InspiralPlan,
    result: InspiralResult,
    settings: Mapping[str, Any],
) -> dict[str, bytes]:
    candidates, figures = result.candidates, forest_figures(result, plan.templates, settings)
    if not candidates["single_detector"].all():
        figures["significance"] = significance_plot(candidates, plan.coincident_seconds)
    if model := result.ranking.model:
        figures["ranking_importances"] = importance_plot(
            {"trees": model.importances()}, "the logistic loss"
        )
    return figures
