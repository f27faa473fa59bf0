"""A page of the report for each event that deserves one."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from distributed import Client

from gwdask.arrays import Columns, select_rows
from gwdask.cluster.tasks import Task, run_tasks
from gwdask.config.run import Config
from gwdask.files import replacing
from gwdask.inspiral.snr_series import SERIES_RATE
from gwdask.pipeline import sky_maps
from gwdask.pipeline.burst_report import candidate_figure
from gwdask.pipeline.explain import explain_with
from gwdask.pipeline.followup import Followup
from gwdask.pipeline.matched_filter import inside
from gwdask.pipeline.outcome import Outcome
from gwdask.pipeline.run_folder import Run
from gwdask.pipeline.whitened import WhitenedStrain
from gwdask.qtransform.energies import REACH, TICKS
from gwdask.qtransform.scan import q_scan
from gwdask.qtransform.tiling import place_rows
from gwdask.report import text
from gwdask.report.event_plots import sky_plot, snr_plot
from gwdask.report.page import render_event
from gwdask.report.plots import as_svg, own_style, strain_plot
from gwdask.report.scan import scan_figure

_MOST_PAGES, _POSSIBLE, _LIKELY = 100, 0.1, 0.5
# The command draws so many itself, as it has the plotting library loaded and workers have not.
_DRAWN_HERE = 2
# Seconds: of the Q-scan's panels and of the strain round them; of the SNR; and of one event.
_DURATIONS, _MARGIN, _SNR_SHOWN, _SAME = (0.5, 4.0), 16, 0.15, 1.0


def write_event_pages(
    client: Client, run: Run, config: Config, summary: Mapping[str, Any], outcome: Outcome,
    events: Columns, candidates: Columns,
) -> dict[int, str]:  # fmt: skip
    """From a run that has its tables. Gives their file names, by row of the `events`."""
    rows = np.flatnonzero((events["p_astro"] >= _POSSIBLE) | (np.arange(len(events["gps"])) == 0))
    count = config.report.pages
    chosen = rows[:_MOST_PAGES].tolist() if count is None else range(len(events["gps"]))[:count]
    templated = select_rows(candidates, candidates["search"] == "inspiral")
    followups = {
        row: Followup(
            outcome.reported, _nearest(templated, events["gps"][row]), config.inspiral.approximant
        )
        for row in chosen
        if "inspiral" in events["searches"][row]
    }
    likely = [
        row
        for row in followups
        if events["p_astro"][row] >= _LIKELY and not events["single_detector"][row]
    ]
    mapped = likely[: config.report.sky_maps * sky_maps.is_installed()]
    maps = sky_maps.make_sky_maps(
        client, {row: followups[row] for row in mapped}, run.folder / "inspiral" / "skymaps"
    )

    names = {row: f"{row + 1}-{events['name'][row]}.html" for row in chosen}
    pages = [
        _Page(
            run,
            config,
            dict(summary),
            outcome.reported,
            row,
            select_rows(events, slice(row, row + 1)),
            followups.get(row),
            maps.get(row),
            *_burst(outcome, events["gps"][row]),
        )
        for row in chosen
    ]
    writers = [partial(page.write, names[page.row]) for page in pages]
    if len(writers) > _DRAWN_HERE:
        tasks = (Task(write, name) for write, name in zip(writers, names.values(), strict=True))
        run_tasks(client, "report", tasks, run.folder, lambda _: None)
    else:
        for write in writers:
            write()
    return names


def _nearest(table: Columns, gps: float) -> dict[str, Any]:
    row = abs(table["gps"] - gps).argmin()
    return {name: own[row] for name, own in table.items()}


def _burst(outcome: Outcome, gps: float) -> tuple[Callable[[], bytes] | None, str]:
    """What draws the reconstruction of a burst at that time, and what moved its rank most."""
    for result in outcome.bursts.values():
        if np.any(abs(result.ranked["gps"] - gps) < _SAME):
            own = _nearest(result.ranked, gps)
            pixels, waveforms = (
                select_rows(one, one["gps"] == own["gps"])
                for one in (result.pixels, result.waveforms)
            )
            shifts = text.largest_shifts(own) if result.learning.model else ""
            return partial(candidate_figure, pixels, waveforms, own["gps"]), shifts
    return None, ""


@dataclass(frozen=True)
class _Page:
    run: Run
    config: Config
    summary: dict[str, Any]
    whitened: WhitenedStrain
    row: int
    event: Columns
    followup: Followup | None
    sky: Columns | None
    draw_burst: Callable[[], bytes] | None
    shifts: str

    @own_style()
    def write(self, name: str) -> None:
        gps = float(self.event["gps"][0])
        figures = {"scan": self._scan(gps)} | self._matched(gps)
        if self.sky:
            figures["sky"] = sky_plot(self.sky["levels"], self.sky["areas"])
        if self.draw_burst:
            figures["burst"] = self.draw_burst()
        seen = explain_with(self.run, self.summary, self.run.read("events.parquet"), gps, _SAME / 2)
        template = self.followup.candidate if self.followup else None
        own = seen.own_triggers(template["template"]) if template else []
        page = render_event(
            self.summary,
            self.event,
            template,
            seen.verdict,
            own,
            self.shifts,
            seen.tables(),
            figures,
        )
        with replacing(self.run.report.with_name(name)) as draft:
            draft.write_text(page, encoding="utf-8")

    def _scan(self, gps: float) -> bytes:
        whitened, scans, start = self.whitened, {}, int(gps) - _MARGIN
        ticks = start + (np.arange(2 * _MARGIN * TICKS) + 0.5) / TICKS
        for name in whitened.detectors:
            edges = np.ravel(live := whitened.live_segments(name))
            if gps in live:
                strain = whitened.read(name, start - REACH, start + 2 * _MARGIN + REACH)
                rows = place_rows(self.config.qtransform, whitened.f_high(name))
                scans[name] = q_scan(
                    strain,
                    whitened.sample_rate,
                    inside(ticks, edges),
                    rows,
                    gps - start,
                    _DURATIONS,
                )
        return as_svg(scan_figure(scans, gps, self.summary["simulated"])) if scans else b""

    def _matched(self, gps: float) -> dict[str, bytes]:
        if not (followup := self.followup):
            return {}
        matches, series = list(followup.matches()), {}
        for match in matches:
            first, last = (match.series.sample_at(gps + own) for own in (-_SNR_SHOWN, _SNR_SHOWN))
            time = np.arange(first, last, 2) / SERIES_RATE + (match.series.start - gps)
            series[match.detector] = time, abs(match.series.values[first:last:2])
        traces = list(map(followup.trace, matches))
        return {"snr": snr_plot(series, gps), "strain": strain_plot(traces, gps)}
