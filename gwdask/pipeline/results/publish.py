"""Writing a run's results: its tables, its report, and last its summary."""

from functools import cache, partial

import numpy as np
from distributed import Client

from gwdask.arrays import concatenate_rows
from gwdask.cluster.tasks import Task, run_tasks
from gwdask.io.files import replacing, write_json
from gwdask.pipeline.results.catalogue import (
    compile_catalogue,
    merge_candidates,
    with_combined_rates,
)
from gwdask.pipeline.results.event_pages import plan_event_pages
from gwdask.pipeline.results.outcome import Outcome
from gwdask.pipeline.results.report import draw_report
from gwdask.pipeline.results.summary import summarise
from gwdask.pipeline.storage.run_folder import Run
from gwdask.pipeline.storage.tables import (
    BACKGROUND,
    CANDIDATES,
    DROPPED,
    EVENTS,
    INJECTIONS,
    SEGMENTS,
    SENSITIVITY,
)


def publish(client: Client, outcome: Outcome, run: Run) -> None:
    """A blind run gets its background in place of candidates and events."""
    results, simulated = outcome.results, outcome.store.simulated
    tables = [result.recovered for result in results if result.recovered]
    empty = {name: own for name, own in INJECTIONS.empty().items() if name != "far_combined"}
    injections = with_combined_rates(concatenate_rows([empty, *tables]), outcome.trials)
    if tables:
        INJECTIONS.write(run.folder / INJECTIONS.path, injections, simulated)
    candidates = merge_candidates([result.candidates for result in results])
    DROPPED.write(run.folder / DROPPED.path, outcome.dropped, simulated)
    catalogue = compile_catalogue(outcome, candidates, injections)
    published = {SEGMENTS: catalogue.segments, SENSITIVITY: catalogue.sensitivity}
    if outcome.config.blind:
        curves = [
            own | {"search": np.full(len(own["far"]), search)}
            for search, own in outcome.backgrounds.items()
        ]
        BACKGROUND.write(run.folder / BACKGROUND.path, concatenate_rows(curves), simulated)
    else:
        published |= {CANDIDATES: candidates, EVENTS: catalogue.events}
    for table, rows in published.items():
        table.write_with_csv(run.folder / table.path, rows, simulated)
    summary = summarise(outcome)
    pages = plan_event_pages(client, run, summary, outcome, catalogue.events)
    links = {row: name for row, (name, _) in pages.items()}
    # The first page is drawn while workers draw those of the events, and is written after them.
    index = cache(partial(draw_report, summary, candidates, catalogue, outcome, injections, links))
    tasks = (Task(write, name) for name, write in pages.values())
    run_tasks(client, "report", tasks, run.folder, meanwhile=index)
    with replacing(run.report) as draft:
        draft.write_text(index(), encoding="utf-8")
    write_json(run.folder / "summary.json", summary)
