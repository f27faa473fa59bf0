"""The tables of what the burst search found."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from igwn_segments import segmentlist

from gwdask.arrays import Columns, plain
from gwdask.config.section import DETECTORS
from gwdask.pipeline.burst.background import Rated
from gwdask.pipeline.burst.rankings import RANKINGS
from gwdask.pipeline.burst.tiles import detector_columns

# Seconds from a known event's merger within which the centre of its burst lies.
_KNOWN_WITHIN = 1.0


def ranked_table(events: Columns, rated: Mapping[str, Rated]) -> Columns:
    """Scored `events`, with their rates under each ranking. One that the run lacks gives nulls."""
    nulls, table = np.full(len(events["gps"]), np.nan), dict(events)
    absent = {"rank": nulls, "far": nulls, "far_is_limit": np.zeros(len(nulls), bool)}
    for name in RANKINGS:
        columns = rated[name].columns if name in rated else absent
        table |= {f"{column}_{name}": values for column, values in columns.items()}
    return table


def candidate_table(events: Columns, search: str, simulated: bool) -> Columns:
    """The columns of `CANDIDATES`, for events with the columns of a `Rated`."""
    count, seen = len(events["gps"]), np.isfinite(detector_columns(events, "snr")).T
    kept: tuple[str, ...] = ("gps", "chirp_mass", "rank", "far", "far_is_limit", "far_exclusive")
    kept += tuple(f"snr_{name}" for name in DETECTORS)
    of_template = ("template", "mass1", "mass2", "spin1z", "spin2z", "f_start")
    return {
        **{name: events[name] for name in kept},
        **{name: np.full(count, np.nan) for name in of_template},
        "search": np.full(count, search),
        "detectors": np.array([",".join(np.compress(own, DETECTORS)) for own in seen], str),
        "single_detector": np.zeros(count, bool),
        "snr": events["eta0"],
        "veto": events["veto"].astype(str),
        "simulated": np.full(count, simulated),
    }


def known_events(
    known: Mapping[str, float], ranked: Columns, shared: segmentlist
) -> dict[str, dict[str, Any]]:
    """By name: the `gps`, whether it was `analysed`, and any `burst` in a `ranked_table`."""
    shown = ["eta0", *(f"{column}_{name}" for name in RANKINGS for column in ("rank", "far"))]
    events: dict[str, dict[str, Any]] = {}
    for name, gps in sorted(known.items(), key=lambda item: item[1]):
        events[name] = {"gps": gps, "analysed": gps in shared, "burst": None}
        for row in np.flatnonzero(abs(ranked["gps"] - gps) < _KNOWN_WITHIN)[:1]:
            limits = (f"far_is_limit_{ranking}" for ranking in RANKINGS)
            events[name]["burst"] = {column: plain(ranked[column][row]) for column in shown} | {
                column: bool(ranked[column][row]) for column in limits
            }
    return events
