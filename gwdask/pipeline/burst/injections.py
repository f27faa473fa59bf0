"""Which injections the burst search finds, and at what false-alarm rate."""

import math
from dataclasses import dataclass
from functools import partial

import numpy as np
from distributed import Client

from gwdask.arrays import Columns, Floats, Integers, inside, select_rows
from gwdask.burst.search import find_events
from gwdask.burst.stretch import MARGIN, Seconds, make_stretch
from gwdask.config.section import DETECTORS
from gwdask.io.paths import Location
from gwdask.pipeline.burst.background import FOLDS
from gwdask.pipeline.burst.lags import VERSION
from gwdask.pipeline.burst.maps import Maps
from gwdask.pipeline.burst.tiles import by_detector, event_table
from gwdask.pipeline.injections.plan import InjectionPlan
from gwdask.pipeline.injections.strain import inject
from gwdask.pipeline.injections.table import (
    STAGE,
    all_missed,
    measure_injections,
    over_times,
    rows_to_analyse,
)
from gwdask.pipeline.storage.stage import Stage, content_key
from gwdask.pipeline.storage.tables import BURST_EVENTS
from gwdask.ranking.labels import explained
from gwdask.signals.mergers import mergers_of

# Seconds from an injection's merger within which the centre of its event lies.
_FOUND = (-1.5, 0.5)
# The seconds that are searched before and after that of the merger.
_BEFORE, _AFTER = 4, 3
_WINDOW = _BEFORE + 1 + _AFTER + 2 * MARGIN
_SIGNALS_IN_TASK = 64


@dataclass(frozen=True)
class Injected:
    """What the injections gave, before any ranking."""

    table: Columns
    """The columns of `INJECTIONS`, as if all were missed."""
    events: Columns
    """With each one's `row` of the table. An injection may have several."""
    files: list[Location]
    """Where a worker finds those events."""
    stages: list[Stage]

    def best(self, ranks: Floats) -> Integers:
        """The event of each recovered injection that has the highest of these `ranks`."""
        order = np.argsort(-ranks, kind="stable")
        return order[np.unique(self.events["row"][order], return_index=True)[1]]

    def recovered(self, rated: Columns) -> Columns:
        """The `table`, with the events' `rank`, `far` and `far_is_limit`."""
        best = select_rows(self.events | rated, self.best(rated["rank"]))
        best["snr"] = best["eta0"]
        table = dict(self.table)
        for name in ("rank", "far", "far_is_limit", "snr", *(f"snr_{name}" for name in DETECTORS)):
            table[name] = table[name].copy()
            table[name][best["row"]] = best[name]
        return table


def search_injections(
    client: Client, maps: Maps, plan: InjectionPlan, folds: int, folder: Location, blind: bool
) -> Injected:
    """Search for each alone, in a run of so many `folds`.

    A `blind` run keeps no event that is too loud for its injection, as that is the data's own.
    """
    measured, table = measure_injections(client, maps.whitened, plan.table, folder / "signals")
    rows = rows_to_analyse(table)
    table = all_missed(table, "burst") | {"pass": np.full(len(plan), -1)}
    table["pass"][rows] = 0
    if not len(rows):
        return Injected(table, BURST_EVENTS.empty() | {"row": rows}, [], [measured])
    inputs = measured.key, maps.stage.key, maps.whitened.cuts, maps.thresholds, maps.least_rho
    stage = Stage(
        STAGE, folder / "events", content_key(VERSION, *inputs, folds, *["blind"] * blind)
    )
    optimal = table["optimal_snr"] if blind else np.full(len(plan), np.inf)
    groups = np.array_split(rows, math.ceil(len(rows) / _SIGNALS_IN_TASK))
    parts = {
        str(own[0]): over_times(
            partial(_search, maps, folds, own, some, optimal[own]), maps.whitened, some["gps"]
        )
        for own in groups
        for some in [select_rows(plan.table, own)]
    }
    events = stage.run_tables(client, parts)
    return Injected(table, events, list(map(stage.table_path, parts)), [measured, stage])


def _search(
    maps: Maps, folds: int, rows: Integers, planned: Columns, optimal_snr: Floats
) -> Columns:
    """The events of some injections, whose windows are laid end to end, and each one's `row`."""
    starts = np.floor(planned["gps"]).astype(np.int64) - _BEFORE - MARGIN
    windows = []
    for merger, start in zip(mergers_of(planned), starts.tolist(), strict=True):
        injected = inject(maps.whitened, [merger]).holding()
        windows.append([
            maps.read_with(name, start, injected.signals(name, start, start + _WINDOW))
            for name in maps.detectors
        ])  # fmt: skip
    detectors = [
        Seconds(*map(np.concatenate, zip(*own, strict=True))) for own in zip(*windows, strict=True)
    ]
    seconds = range(MARGIN, len(rows) * _WINDOW - MARGIN)
    events = event_table(
        maps, find_events(make_stretch(maps.basis, detectors), maps.network, seconds, 1)
    )
    times, snr = events.pop("time"), events.pop("snr")
    number = (times[:, 0] // _WINDOW).astype(int)
    gps: Floats = times + (starts[number] - number * _WINDOW)[:, None]
    live = [inside(gps[:, 0], np.ravel(maps.live_segments(name))) for name in maps.detectors]
    late = gps[:, 0] - planned["gps"][number]
    own = (np.sum(live & (snr.T > 0), axis=0) >= 2) & (late > _FOUND[0]) & (late < _FOUND[1])
    own &= explained(np.linalg.norm(snr, axis=1), optimal_snr[number])
    events |= by_detector(maps, gps, snr) | {"row": rows[number], "position": np.zeros(len(gps))}
    events["fold"] = FOLDS.by_time(events["gps"], 0, 1)[1] * (folds - 1)
    return select_rows(events, own)
