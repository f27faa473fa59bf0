"""A page of the report for each event that deserves one."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from distributed import Client

from gwdask.arrays import Columns, inside, select_rows
from gwdask.config.qtransform import QTransformSettings
from gwdask.io.files import replacing
from gwdask.pipeline.data.whitened import WhitenedStrain
from gwdask.pipeline.results.explain import explain_with
from gwdask.pipeline.results.outcome import Outcome
from gwdask.pipeline.search import Look
from gwdask.pipeline.storage.run_folder import Run
from gwdask.pipeline.storage.tables import EVENTS
from gwdask.qtransform.energies import REACH, TICKS
from gwdask.qtransform.scan import q_scan
from gwdask.qtransform.tiling import place_rows
from gwdask.report.page import render_event
from gwdask.report.plots import as_svg, own_style
from gwdask.report.scan import scan_figure

_MOST_PAGES, _POSSIBLE = 100, 0.1
# Seconds: of the Q-scan's panels and of the strain round them; and of one event.
_DURATIONS, _MARGIN, _SAME = (0.5, 4.0), 16, 1.0


def plan_event_pages(
    client: Client, run: Run, summary: dict[str, Any], outcome: Outcome, events: Columns
) -> Mapping[int, tuple[str, Callable[[], None]]]:
    """By row of the `events`, a file's name and what writes it once the run has its tables."""
    rows, count = np.arange(len(events["gps"])), outcome.config.report.pages
    if count is None:
        rows, count = rows[(events["p_astro"] >= _POSSIBLE) | (rows == 0)], _MOST_PAGES
    chosen = select_rows(events, rows := rows[:count])
    looks = [result.looks(client, chosen) for result in outcome.results]
    pages, tasks = _Pages(run, outcome.config.qtransform, summary, outcome.reported), {}
    for index, row in enumerate(rows.tolist()):
        name, event = f"{row + 1}-{events['name'][row]}.html", select_rows(events, rows[[index]])
        seen = [own[index] for own in looks if index in own]
        tasks[row] = name, partial(pages.write, name, event, seen)
    return tasks


@dataclass(frozen=True)
class _Pages:
    run: Run
    tiling: QTransformSettings
    summary: dict[str, Any]
    whitened: WhitenedStrain

    @own_style()
    def write(self, name: str, event: Columns, looks: list[Look]) -> None:
        gps = float(event["gps"][0])
        facts: dict[str, Any] = {}
        figures = {"scan": self._scan(gps)}
        # Of two that show the same, the first search's is kept.
        for look in reversed(looks):
            figures |= look.draw()
            facts |= look.facts
        seen = explain_with(self.run, self.summary, self.run.read(EVENTS.path), gps, _SAME / 2)
        page = render_event(self.summary, event, figures, seen=seen, **facts)
        with replacing(self.run.report.with_name(name)) as draft:
            draft.write_text(page, encoding="utf-8")

    def _scan(self, gps: float) -> bytes:
        whitened, scans, start = self.whitened, {}, int(gps) - _MARGIN
        ticks = start + (np.arange(2 * _MARGIN * TICKS) + 0.5) / TICKS
        for name in whitened.detectors:
            edges = np.ravel(live := whitened.live_segments(name))
            if gps in live:
                strain = whitened.read(name, start - REACH, start + 2 * _MARGIN + REACH)
                rows = place_rows(self.tiling, whitened.f_high(name))
                scans[name] = q_scan(
                    strain,
                    whitened.sample_rate,
                    inside(ticks, edges),
                    rows,
                    gps - start,
                    _DURATIONS,
                )
        return as_svg(scan_figure(scans, gps, self.summary["simulated"])) if scans else b""
