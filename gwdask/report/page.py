"""The report: one page that needs no other file."""

import base64
from collections.abc import Mapping
from functools import partial
from typing import Any

import jinja2
import yaml

from gwdask.arrays import Columns, select_rows
from gwdask.report import text

MOST_LISTED = 20
"""Of each search's candidates."""


def render_page(
    summary: Mapping[str, Any],
    events: Columns,
    candidates: Columns,
    bursts: Columns,
    figures: Mapping[str, bytes],
) -> str:
    """The page's HTML. `figures` are SVG files, by name; any may be missing.

    `bursts` are the columns of `BURST_CANDIDATES`, or none.
    """
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("gwdask.report", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
    )
    return environment.get_template("index.html.jinja").render(
        summary=summary,
        events=text.event_table(events, text.MOST_EVENTS),
        inspiral_rankings=text.INSPIRAL_RANKINGS,
        headings=text.HEADINGS,
        candidates={
            name: select_rows(candidates, candidates["search"] == name)
            for name in summary["ranking"]
        },
        rows_of=partial(text.candidate_rows, count=MOST_LISTED),
        statistics=text.STATISTICS,
        rankings=text.RANKINGS,
        compared=text.comparison_table(bursts, MOST_LISTED) if summary["boosting"] else [],
        known=text.known_table(summary),
        gain_text=text.gain_text,
        detectors=list(summary["analysed_seconds"]),
        background=text.backgrounds(summary),
        figures={name: base64.b64encode(svg).decode() for name, svg in figures.items() if svg},
        config=yaml.safe_dump(summary["config"], sort_keys=False, allow_unicode=True),
    )
