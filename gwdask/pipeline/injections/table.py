"""The table of injections, before any search: each one's arrival times and optimal SNRs."""

from collections.abc import Callable, Sequence
from functools import partial

import lalsimulation
import numpy as np
from distributed import Client

from gwdask.arrays import Columns, Floats, Integers, digest, inside, select_rows
from gwdask.config.section import DETECTORS
from gwdask.io.paths import Location
from gwdask.pipeline.data.whitened import WhitenedStrain
from gwdask.pipeline.injections.strain import VERSION, arrival_time, optimal_snrs
from gwdask.pipeline.storage.stage import Covering, Stage, content_key
from gwdask.signals.mergers import mergers_of

FOLDER = STAGE = "injections"
"""The folder within a run's that holds the work on injections, and the name of all its stages."""
MISSED = {
    "rank": np.nan, "snr": np.nan, "template": np.nan, "single_detector": False,
    "far": np.nan, "far_is_limit": False,
}  # fmt: skip
"""The columns of `INJECTIONS` that a search fills in, as they are if it finds nothing."""
_SIGNALS_IN_TASK = 200


def measure_injections(
    client: Client, whitened: WhitenedStrain, planned: Columns, folder: Location
) -> tuple[Stage, Columns]:
    """The table with arrival times and optimal SNRs. Every waveform that is needed gets made."""
    signals = [planned[name] for name in sorted(planned) if name != "trains_burst"]
    key = content_key(VERSION, whitened.stage.key, digest(*signals), lalsimulation.__version__)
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


def over_times[Result](
    work: Callable[[], Result], whitened: WhitenedStrain, gps: Sequence[float] | Floats
) -> Covering[Result]:
    """A part that is about injections at these times."""
    return Covering(work, whitened.detectors, min(gps), max(gps))


def all_missed(measured: Columns, search: str) -> Columns:
    """The table of `measured` injections, were a `search` to find none of them."""
    count = len(measured["gps"])
    blank = {name: np.full(count, value) for name, value in MISSED.items()}
    blank |= {
        f"{column}_{name}": np.full(count, np.nan)
        for column in ("gps", "optimal_snr", "snr")
        for name in DETECTORS
    }
    return blank | measured | {"search": np.full(count, search)}
