"""Injections, from their plan to their triggers."""

from dataclasses import dataclass

import numpy as np
from distributed import Client

from gwdask.arrays import Columns, Integers, digest, select_rows
from gwdask.config.run import Config
from gwdask.inspiral.templates import Templates
from gwdask.io.paths import Location
from gwdask.pipeline.data.qtransform import VERSION as Q_VERSION
from gwdask.pipeline.data.qtransform import QTriggers
from gwdask.pipeline.data.whitened import WhitenedStrain
from gwdask.pipeline.injections.plan import InjectionPlan
from gwdask.pipeline.injections.table import FOLDER, STAGE, measure_injections, rows_to_analyse
from gwdask.pipeline.inspiral.matched_filter import open_filter
from gwdask.pipeline.inspiral.triggers import Triggers
from gwdask.pipeline.inspiral.windows import (
    Placed,
    filter_windows,
    lead_seconds,
    q_transform_windows,
    reach,
)
from gwdask.pipeline.storage.stage import Stage, content_key
from gwdask.pipeline.storage.tables import Q_TRIGGERS
from gwdask.signals.mergers import Merger, mergers_of
from gwdask.signals.passes import assign_passes

_VERSION = 1


@dataclass(frozen=True)
class InjectionPass:
    """Injections that are far enough apart not to disturb each other, and their triggers."""

    rows: Integers
    """Its rows of the table, in order of time."""
    triggers: Triggers
    """All within 12 s of each merger. The windows are 25 s long, and there are none elsewhere."""
    q_triggers: QTriggers
    """All in the same windows, and for the length of the longest template before them."""
    mergers: tuple[Merger, ...] = ()


@dataclass(frozen=True)
class InjectionResult:
    """What became of the injections before coincidence."""

    table: Columns
    """The plan's columns; `pass`, which is -1 for an injection that was too faint or had no data;
    `detectors`, those that were live; `optimal_snr`; and for each detector of the run the arrival
    time `gps_H1`, and `optimal_snr_H1`, which is NaN where it has no data."""
    passes: list[InjectionPass]
    stages: list[Stage]
    notes: list[str]


def analyse_injections(
    client: Client,
    config: Config,
    whitened: WhitenedStrain,
    plan: InjectionPlan,
    templates: Templates,
    threshold: float,
    folder: Location,
    simulated: bool,
) -> InjectionResult:
    """Find the triggers of a plan that has injections, in the run `folder`."""
    folder = folder / FOLDER
    measured, table = measure_injections(client, whitened, plan.table, folder / "signals")
    rows = rows_to_analyse(table)
    rows = rows[np.argsort(table["gps"][rows], kind="stable")]
    mergers, lead = mergers_of(select_rows(table, rows)), lead_seconds(templates)
    numbers = assign_passes(np.array([reach(merger, lead) for merger in mergers]).reshape(-1, 2))
    table["pass"] = np.full(len(plan), -1)
    table["pass"][rows] = numbers
    members = [np.flatnonzero(numbers == number) for number in np.unique(numbers)]
    passes = [[mergers[index] for index in own] for own in members]
    inputs = _VERSION, measured.key, digest(table["pass"])

    bank = open_filter(
        STAGE, whitened, templates, config.inspiral.approximant, threshold,
        folder / "triggers", simulated, *inputs,
    )  # fmt: skip
    placed = [Placed(number, merger) for number, own in enumerate(passes) for merger in own]
    triggers = filter_windows(client, whitened, bank, len(templates.slices), placed)

    live = [list(map(list, whitened.live_segments(name))) for name in whitened.detectors]
    settings = config.qtransform
    versions = Q_VERSION, Q_TRIGGERS.version
    key = content_key(*inputs, versions, live, lead, settings.model_dump(), simulated)
    tiled = Stage(STAGE, folder / "qtransform", key)
    q_triggers = q_transform_windows(client, whitened, settings, passes, lead, tiled, simulated)
    return InjectionResult(
        table,
        [
            InjectionPass(rows[own], triggers[n], q_triggers[n], tuple(passes[n]))
            for n, own in enumerate(members)
        ],
        [measured, bank.stage, tiled],
        [_account(name, table) for name in dict.fromkeys(table["set"].tolist())],
    )


def _account(name: str, table: Columns) -> str:
    own = select_rows(table, table["set"] == name)
    analysed, dead = own["pass"] >= 0, np.count_nonzero(own["detectors"] == "")
    note = f"Of the {len(analysed):,} injections {name}, {analysed.sum():,} were analysed"
    if analysed.any():
        snrs = own["optimal_snr"][analysed]
        note += f", of optimal SNR {snrs.min():.1f} to {snrs.max():.1f}"
    if not analysed.all():
        note += f". The others had no data, or an optimal SNR below {own['min_snr'][0]:g}"
    return f"{note}." + f" No detector was live for {dead:,}." * bool(dead)
