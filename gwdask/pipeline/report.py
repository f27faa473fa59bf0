"""Gathering what the report shows."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import scipy.fft

from gwdask.arrays import Columns, select_rows
from gwdask.files import replacing
from gwdask.inspiral.templates import Templates, chirp_time
from gwdask.paths import Location
from gwdask.pipeline.burst_report import burst_figures
from gwdask.pipeline.catalogue import Catalogue
from gwdask.pipeline.forest_report import forest_figures
from gwdask.pipeline.inspiral import InspiralResult
from gwdask.pipeline.inspiral_plan import InspiralPlan
from gwdask.pipeline.outcome import Outcome
from gwdask.pipeline.sensitivity import COMBINED
from gwdask.pipeline.whitened import WhitenedStrain
from gwdask.report.page import render_page
from gwdask.report.plots import (
    Trace,
    importance_plot,
    significance_plot,
    strain_plot,
    timeline_plot,
)
from gwdask.report.sensitivity_plot import sensitivity_plot
from gwdask.signals.waveforms import sample_waveforms

_MARKED = 5
# Seconds before and after the merger that are drawn, for all but the heaviest binaries.
_SHOWN = (-0.3, 0.1)
# Seconds read on each side of a template, which keeps the band-pass from wrapping round.
_MARGIN = 4
# The share of the template's power that lies below the band-pass's corner.
_IN_BAND = 0.97


def write_report(
    path: Location,
    summary: Mapping[str, Any],
    candidates: Columns,
    catalogue: Catalogue,
    outcome: Outcome,
) -> None:
    """Write the report's page to `path`."""
    whitened = outcome.reported
    live = {
        name: np.array(whitened.live_segments(name)).reshape(-1, 2) for name in whitened.detectors
    }
    figures = {"timeline": timeline_plot(live, whitened.gates(), catalogue.events["gps"][:_MARKED])}
    if outcome.plan and outcome.inspiral:
        settings = summary["config"]["inspiral"]
        figures |= _inspiral_figures(whitened, outcome.plan, outcome.inspiral, settings)
    if burst := outcome.bursts.get("burst"):
        figures |= burst_figures(burst)
    combined = select_rows(catalogue.sensitivity, catalogue.sensitivity["search"] == COMBINED)
    if np.any(combined["distance"] > 0):
        figures["sensitivity"] = sensitivity_plot(combined)
    page = render_page(
        summary, catalogue.events, candidates, burst.ranked if burst else {}, figures
    )
    with replacing(path) as draft:
        draft.write_text(page, encoding="utf-8")


def _inspiral_figures(
    whitened: WhitenedStrain,
    plan: InspiralPlan,
    result: InspiralResult,
    settings: Mapping[str, Any],
) -> dict[str, bytes]:
    candidates, figures = result.candidates, forest_figures(result, plan.templates, settings)
    if not candidates["single_detector"].all():
        figures["significance"] = significance_plot(candidates, plan.coincident_seconds)
    if (model := result.ranking.model) and model.folds:
        figures["ranking_importances"] = importance_plot(
            {"trees": model.importances()}, "the logistic loss"
        )
    if len(candidates["gps"]):
        gps, first = float(candidates["gps"][0]), select_rows(result.events, slice(1))
        traces = event_traces(whitened, plan.templates, settings["approximant"], first, gps)
        figures["strain"] = strain_plot(list(traces), gps)
    return figures


def event_traces(
    whitened: WhitenedStrain, templates: Templates, approximant: str, event: Columns, gps: float
) -> Iterator[Trace]:
    """The strain of each detector that has any at `gps`, and the template of a one-row `event`."""
    binary, f_start = templates.binaries[event["template"]], templates.f_start[event["template"][0]]
    lead = math.ceil(1.2 * chirp_time(binary, f_start)[0]) + _MARGIN
    start, duration, rate = int(gps) - lead, lead + _MARGIN, whitened.sample_rate
    frequencies = scipy.fft.rfftfreq(duration * rate, 1 / rate)
    band = frequencies > f_start
    sampled = sample_waveforms(binary, approximant, np.append(f_start, frequencies[band]))
    waveform = np.zeros(len(frequencies), complex)
    waveform[band] = (sampled.amplitude * np.exp(1j * sampled.phase))[0, 1:]
    time = np.arange(duration * rate) / rate - (gps - start)

    for number, detector in enumerate(whitened.detectors):
        chunks = [first for first, end in whitened.chunks(detector) if first <= gps < end]
        if not chunks:
            continue
        shape = waveform * whitened.response(detector, chunks[0], duration)
        power = np.cumsum(np.abs(shape) ** 2)
        corner = frequencies[np.searchsorted(power, _IN_BAND * power[-1])] or frequencies[-1]
        gain = 1 / (1 + (frequencies / corner) ** 8)
        gain /= np.sqrt(np.mean(gain**2))
        strain = scipy.fft.irfft(
            gain * scipy.fft.rfft(whitened.read(detector, start, start + duration))
        )
        shown = (time > _SHOWN[0] * max(100 / corner, 1)) & (
            time < _SHOWN[1] * max(100 / corner, 1)
        )
        snr, sigma, phase, merger = (
            event[name][0, number] for name in ("snr", "sigma", "phase", "gps")
        )
        template = None
        if np.isfinite(snr):
            placed = shape * np.exp(1j * (phase - 2 * np.pi * frequencies * (merger - start)))
            template = scipy.fft.irfft(gain * placed)[shown] * snr / sigma * math.sqrt(2 * rate)
        yield Trace(detector, time[shown], strain[shown], template)
