"""The report: one page that needs no other file."""

import base64
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import yaml

from gwdask.arrays import Columns, select_rows
from gwdask.io.templates import page_template
from gwdask.report import text

MOST_LISTED = 20
"""Of each search's candidates."""
_SORTED_BY = "name", "gps", "searches", "detectors", "snr", "chirp_mass", "far", "p_astro", "flags"


def render_page(
    summary: Mapping[str, Any],
    events: Columns,
    candidates: Columns,
    figures: Mapping[str, bytes],
    tables: Mapping[str, Sequence[Sequence[str]]],
    pages: Mapping[int, str],
) -> str:
    """The page's HTML. `figures` are SVG files, by name; any may be missing.

    `tables` are the searches' own. `pages` are by row of the `events`.
    """
    shown = max(MOST_LISTED * 2, max(pages, default=0) + 1)
    return page_template("gwdask.report", "index").render(
        summary=summary,
        finding=text.finding(events, summary),
        events=text.event_table(events, shown),
        keys=[np.nan_to_num(events[name][:shown]).tolist() for name in _SORTED_BY],
        pages=pages,
        blind=text.is_blind(summary),
        inspiral_rankings=text.INSPIRAL_RANKINGS,
        headings=text.HEADINGS,
        candidates={
            name: select_rows(candidates, candidates["search"] == name)
            for name in summary["ranking"]
        },
        rows_of=partial(text.candidate_rows, count=MOST_LISTED),
        statistics=text.STATISTICS,
        rankings=text.RANKINGS,
        tables=tables,
        gain_text=text.gain_text,
        detectors=list(summary["analysed_seconds"]),
        background=text.backgrounds(summary),
        figures=_embedded(figures),
        config=yaml.safe_dump(summary["config"], sort_keys=False, allow_unicode=True),
    )


def render_event(
    summary: Mapping[str, Any], event: Columns, figures: Mapping[str, bytes], **facts: Any
) -> str:
    """The page of one row of `EVENTS`. The `facts` are what was `seen`, and the searches' own."""
    return page_template("gwdask.report", "event").render(
        summary=summary, row=text.event_table(event, 1), figures=_embedded(figures),
        inspiral_rankings=text.INSPIRAL_RANKINGS, **facts,
    )  # fmt: skip


def _embedded(figures: Mapping[str, bytes]) -> dict[str, str]:
    return {name: base64.b64encode(svg).decode() for name, svg in figures.items() if svg}
