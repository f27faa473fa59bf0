"""Scoring every trigger and quiet partner, into the table that coincidence reads."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
from distributed import Client

from gwdask.arrays import Columns, Floats, concatenate_rows
from gwdask.inspiral.coincidence import PARTNER, SEED, TRIGGER
from gwdask.inspiral.terms import Terms
from gwdask.io.paths import Location
from gwdask.pipeline.inspiral.analysis import Analysis, Block
from gwdask.pipeline.inspiral.partners import Partners
from gwdask.pipeline.inspiral.triggers import Triggers
from gwdask.pipeline.storage.stage import Covering, Stage, content_key
from gwdask.pipeline.storage.table import TriggerFile
from gwdask.pipeline.storage.tables import SCORED_TRIGGERS

_VERSION = 1
TRIGGERS_SCORED_AT_ONCE = 750_000


class Origin(NamedTuple):
    """Where some triggers come from."""

    analysis: Analysis
    detector: str
    block: Block


@dataclass(frozen=True)
class Statistic:
    """A ranking, ready for use."""

    name: str
    key: str
    """Of its scores."""
    scores: Callable[[Columns, Origin], Floats]
    """Small enough to send with every task."""
    terms: Terms


def squared_reweighted_snr(triggers: Columns, origin: Origin) -> Floats:
    """The scores of the ranking `reweighted`."""
    return np.asarray(np.square(triggers["reweighted_snr"], dtype=float))


def score_triggers(
    client: Client, statistic: Statistic, analysis: Analysis, partners: Partners | None,
    detectors: list[str], name: str, folder: Location, simulated: bool,
) -> Triggers:  # fmt: skip
    """Store them in `folder`, as the stage `name`."""
    files = analysis.triggers.files + (partners.triggers.files if partners else [])
    blocks = Triggers(analysis.triggers.stage, files).blocks(TRIGGERS_SCORED_AT_ONCE)
    key = content_key(
        _VERSION, SCORED_TRIGGERS.version, statistic.key, analysis.triggers.stage.key,
        analysis.clusters.stage.key, partners and partners.key, blocks,
    )  # fmt: skip
    stage, paths = Stage(name, folder, key), [folder / f"{n}.parquet" for n in range(len(blocks))]
    parts = {}
    for block, path in zip(blocks, paths, strict=True):
        near = analysis.near(block), partners and partners.near(block)
        work = partial(_score_block, statistic.scores, *near, detectors, block, path, simulated)
        parts[path.stem] = Covering(work, detectors, *block)
    rows = stage.run(client, parts)
    scored = [
        TriggerFile(path, math.floor(start), math.ceil(end), rows[path.stem])
        for (start, end), path in zip(blocks, paths, strict=True)
    ]
    return Triggers(stage, scored, SCORED_TRIGGERS)


def _score_block(
    scores: Callable[[Columns, Origin], Floats], analysis: Analysis, partners: Partners | None,
    detectors: list[str], block: Block, path: Location, simulated: bool,
) -> int:  # fmt: skip
    count = 0
    with SCORED_TRIGGERS.writer(path, simulated) as add:
        for detector in detectors:
            triggers = _with_roles(
                analysis.triggers.read(detector, *block), partners, detector, block
            )
            if size := len(triggers["gps"]):
                triggers["score"] = scores(triggers, Origin(analysis, detector, block))
                add(triggers | {"detector": np.full(size, detector)})
                count += size
    return count


def _with_roles(
    triggers: Columns, partners: Partners | None, detector: str, block: Block
) -> Columns:
    triggers["role"] = np.full(len(triggers["gps"]), TRIGGER, np.int8)
    if not partners:
        return triggers
    own = partners.seeds["detector"] == detector
    for gps, template in zip(*(partners.seeds[n][own] for n in ("gps", "template")), strict=True):
        then = slice(*(np.searchsorted(triggers["gps"], gps, side) for side in ("left", "right")))
        triggers["role"][then][triggers["template"][then] == template] = SEED
    quiet = partners.triggers.read(detector, *block)
    return concatenate_rows(
        [triggers, quiet | {"role": np.full(len(quiet["gps"]), PARTNER, np.int8)}]
    )
