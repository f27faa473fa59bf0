"""Scoring the bursts of zero lag and of injections under each ranking."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import batched

import numpy as np
from distributed import Client
from scipy.special import expit

from gwdask.arrays import Columns, concatenate_rows, select_rows
from gwdask.io.files import load_table
from gwdask.io.paths import Location
from gwdask.pipeline.burst.injections import Injected
from gwdask.pipeline.burst.lags import LagRange, Tier
from gwdask.pipeline.burst.maps import STAGE
from gwdask.pipeline.burst.rankings import Learned, Ranking
from gwdask.pipeline.storage.stage import Stage, content_key
from gwdask.ranking.boosting import FEATURES

_FILES_IN_TASK = 64


def score_candidates(
    client: Client, zero: Tier, rankings: Sequence[Ranking], folder: Location
) -> tuple[Stage, Columns]:
    """The events of zero lag in the order of the first ranking, with `rank_vetoes` and so on."""
    stage = Stage(STAGE, folder, content_key(zero.stage.key, [own.key for own in rankings]))
    parts = {band.name: partial(_of_band, band, rankings) for band in zero.bands}
    events = replace(stage, name="burst scores").run_tables(client, parts)
    return stage, select_rows(events, np.lexsort((-events["eta0"], -events["rank"])))


def score_injections(
    client: Client, injected: Injected, rankings: Sequence[Ranking], folder: Location
) -> Injected:
    """The same, for its events."""
    if not injected.files:
        return replace(injected, events=_scored(injected.events, rankings))
    searched = injected.stages[-1]
    stage = Stage(searched.name, folder, content_key(searched.key, [own.key for own in rankings]))
    groups = batched(injected.files, _FILES_IN_TASK, strict=False)
    parts = {files[0].stem: partial(_of_files, files, rankings) for files in groups}
    events = stage.run_tables(client, parts)
    return replace(injected, events=events, stages=[*injected.stages, stage])


def _of_band(band: LagRange, rankings: Sequence[Ranking]) -> Columns:
    events, own = band.events(rankings[0], whole=True), rankings[0]
    shape = len(events["gps"]), len(FEATURES)
    shifts = own.shifts(events) if isinstance(own, Learned) else np.full(shape, np.nan)
    events |= {f"shift_{name}": values for name, values in zip(FEATURES, shifts.T, strict=True)}
    return _scored(events | {"veto": events["veto"].astype(str)}, rankings)


def _of_files(files: Sequence[Location], rankings: Sequence[Ranking]) -> Columns:
    return _scored(concatenate_rows(list(map(load_table, files))), rankings)


def _scored(events: Columns, rankings: Sequence[Ranking]) -> Columns:
    nulls = np.full(len(events["gps"]), np.nan)
    table = events | dict.fromkeys(("glitch_rate", "sensitivity", "probability"), nulls)
    if isinstance(own := rankings[0], Learned):
        table = own.surroundings.of(table) | {"probability": expit(own.margins(events))}
    return table | {f"rank_{ranking.name}": ranking(events) for ranking in rankings}
