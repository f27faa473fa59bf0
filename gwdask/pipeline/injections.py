"""Injections, from their plan to their triggers."""

from dataclasses import dataclass
from functools import partial

import lalsimulation
import numpy as np
from distributed import Client

from gwdask.arrays import Columns, Integers, digest, select_rows
from gwdask.config.run import Config
from gwdask.inspiral.templates import Templates
from gwdask.paths import Location
from gwdask.pipeline.injection_plan import InjectionPlan, check_injections, plan_injections
from gwdask.pipeline.injection_strain import VERSION, arrival_time, optimal_snrs
from gwdask.pipeline.injection_windows import (
    Placed,
    filter_windows,
    lead_seconds,
    over_times,
    q_transform_windows,
    reach,
)
from gwdask.pipeline.matched_filter import inside, open_filter
from gwdask.pipeline.qtransform import VERSION as Q_VERSION
from gwdask.pipeline.qtransform import QTriggers
from gwdask.pipeline.stage import Stage, content_key
from gwdask.pipeline.tables import Q_TRIGGERS
from gwdask.pipeline.triggers import Triggers
from gwdask.pipeline.whitened import WhitenedStrain
from gwdask.signals.mergers import Merger, mergers_of
from gwdask.signals.passes import assign_passes

__all__ = [
    "FOLDER", "STAGE", "InjectionPass", "InjectionPlan", "InjectionResult",
    "analyse_injections", "check_injections", "measure_injections", "plan_injections",
    "rows_to_analyse",
]  # fmt: skip

FOLDER = STAGE = "injections"
"""The folder within a run's that holds the work on injections, and the name of all its stages."""
_VERSION = 1
_SIGNALS_IN_TASK = 200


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


def _digest(table: Columns) -> str:
    return digest(*(table[name] for name in sorted(table)))


def measure_injections(
    client: Client, whitened: WhitenedStrain, planned: Columns, folder: Location
) -> tuple[Stage, Columns]:
    """The table with arrival times and optimal SNRs. Every waveform that is needed gets made."""
    signals = {name: values for name, values in planned.items() if name != "trains_burst"}
    key = content_key(VERSION, whitened.stage.key, _digest(signals), lalsimulation.__version__)
    stage, detectors = Stage(STAGE, folder, key), whitened.detectors
    parts = {
        str(first): over_times(partial(_measure_some, whitened, some), whitened, some["gps"])
        for first in range(0, len(planned["gps"]), _SIGNALS_IN_TASK)
        for some in [select_rows(planned, slice(first, first + _SIGNALS_IN_TASK))]
    }
    table = planned | stage.run_tables(client, parts)
    snrs = np.array([table[f"optimal_snr_{name}"] for name in detectors])
    live = [inside(table[f"gps_{d}"], np.ravel(whitened.live_segments(d))) for d in detectors]
    names = [",".join(np.compress(own, detectors)) for own in np.transpose(live)]
    table["optimal_snr"] = np.sqrt(np.nansum(snrs**2, axis=0))
    return stage, table | {"detectors": np.array(names, str)}


def rows_to_analyse(table: Columns) -> Integers:
    """Of a table of `measure_injections`, those that have data and are loud enough."""
    return np.flatnonzero((table["optimal_snr"] >= table["min_snr"]) & (table["optimal_snr"] > 0))


def _measure_some(whitened: WhitenedStrain, planned: Columns) -> Columns:
    mergers, table = mergers_of(planned), {}
    snrs = [optimal_snrs(whitened, merger) for merger in mergers]
    for name in whitened.detectors:
        table[f"gps_{name}"] = np.array([arrival_time(merger, name) for merger in mergers])
        table[f"optimal_snr_{name}"] = np.array([own.get(name, np.nan) for own in snrs])
    return table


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
