"""Which injections the burst search finds, and at what false-alarm rate."""

import math
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from distributed import Client

from gwdask.arrays import Columns, Floats, Integers, concatenate_rows, select_rows
from gwdask.burst.configurations import veto_ranks
from gwdask.burst.search import find_events
from gwdask.burst.stretch import MARGIN, Seconds, make_stretch
from gwdask.config.section import DETECTORS
from gwdask.pipeline.burst_background import Lags
from gwdask.pipeline.burst_lags import VERSION
from gwdask.pipeline.burst_maps import Maps
from gwdask.pipeline.burst_tiles import by_detector, event_table
from gwdask.pipeline.injection_plan import InjectionPlan
from gwdask.pipeline.injection_recovery import Recovery, all_missed
from gwdask.pipeline.injection_strain import inject
from gwdask.pipeline.injections import STAGE, measure_injections, rows_to_analyse
from gwdask.pipeline.matched_filter import inside
from gwdask.pipeline.stage import Stage, content_key
from gwdask.signals.mergers import mergers_of

# Seconds from an injection's merger within which the centre of its event lies.
_FOUND = (-1.5, 0.5)
# The seconds that are searched before and after that of the merger.
_BEFORE, _AFTER = 4, 3
_WINDOW = _BEFORE + 1 + _AFTER + 2 * MARGIN
_SIGNALS_IN_TASK = 64


def recover_injections(
    client: Client, maps: Maps, plan: InjectionPlan, lags: Lags, removed: Columns, folder: Path
) -> Recovery:
    """Search for each alone. The `removed` candidates are out of quieter events' background."""
    measured, table = measure_injections(client, maps.whitened, plan.table, folder / "signals")
    rows = rows_to_analyse(table)
    table = all_missed(table, "burst") | {"pass": np.full(len(plan), -1)}
    table["pass"][rows] = 0
    if not len(rows):
        return Recovery(table, [measured])
    inputs = measured.key, maps.stage.key, maps.thresholds, maps.network.least_rho
    stage = Stage(STAGE, folder / "events", content_key(VERSION, *inputs))
    groups = np.array_split(rows, math.ceil(len(rows) / _SIGNALS_IN_TASK))
    parts = {
        str(own[0]): partial(_search, maps, own, select_rows(plan.table, own)) for own in groups
    }
    events = stage.run_tables(client, parts)
    events["rank"] = veto_ranks(events)
    events = select_rows(events, np.argsort(-events["rank"], kind="stable"))
    events = select_rows(events, np.unique(events["row"], return_index=True)[1])

    count = len(events["row"])
    places = events | {"fold": np.zeros(count, int), "position": np.zeros(count)}
    both = concatenate_rows(
        [
            {name: each[name] for name in ("rank", "gps", "fold", "position")}
            for each in (places, removed)
        ]
    )
    order = np.argsort(-both["rank"], kind="stable")
    counting, rates = lags.rates(client, folder / "rates", select_rows(both, order), order >= count)
    back = np.argsort(order)[:count]
    events |= {"far": rates.far[back], "far_is_limit": rates.is_limit[back], "snr": events["eta0"]}
    for name in ("rank", "snr", "far", "far_is_limit", *(f"snr_{name}" for name in DETECTORS)):
        table[name][events["row"]] = events[name]
    return Recovery(table, [measured, stage, replace(counting, name=STAGE)])


def _search(maps: Maps, rows: Integers, planned: Columns) -> Columns:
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
    return select_rows(events | by_detector(maps, gps, snr) | {"row": rows[number]}, own)
