"""Two runs' sensitivity to the same injections."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas

from gwdask.arrays import Floats
from gwdask.errors import InputError
from gwdask.pipeline.results.sensitivity import COMBINED, SAME_INJECTION
from gwdask.pipeline.storage.run_folder import Run
from gwdask.ranking.resampling import blocks_of_time, ratio, spread

FARS = (12.0, 1.0)
"""Per year."""
_SAME = ["gps", "distance", "mass1", "mass2", "ra", "dec", "inclination", "weight"]


def compare_runs(first: Run, second: Run, fars: Sequence[float]) -> pandas.DataFrame:
    """A row for each set and search that they share, at each false-alarm rate a year."""
    if not fars or not all(0 < far < math.inf for far in fars):
        raise InputError("A false-alarm rate must be a positive number, per year.")
    several = any(len(run.summary["ranking"]) > 1 for run in (first, second))
    ours, theirs = (_by_search(run.injections, several) for run in (first, second))
    rows = []
    for name, search in (key for key in ours if key in theirs):
        one, other = (each[name, search].reset_index() for each in (ours, theirs))
        if len(one) != len(other) or not np.allclose(
            one[_SAME], other[_SAME], rtol=1e-12, atol=0, equal_nan=True
        ):
            raise InputError(
                f"The injections {name} differ between {first.folder} and {second.folder}. They "
                "are the same only with the same settings, over the same GPS time."
            )
        rows += [
            {"set": name, "search": search} | row for row in compare_injections(one, other, fars)
        ]
    if not rows:
        raise InputError(
            f"{first.folder} and {second.folder} share no set of injections and search."
        )
    return pandas.DataFrame(rows)


def _by_search(table: pandas.DataFrame, combined: bool) -> dict[Any, pandas.DataFrame]:
    if combined:
        once = table.drop_duplicates(list(SAME_INJECTION))
        table = pandas.concat([once.assign(search=COMBINED, far=once["far_combined"]), table])
    return dict(iter(table.groupby(["set", "search"], sort=False)))


def compare_injections(
    first: pandas.DataFrame, second: pandas.DataFrame, fars: Sequence[float]
) -> Iterator[dict[str, Any]]:
    """A row for each rate, from two tables of the same injections."""
    blocks, draws = blocks_of_time(first["gps"].to_numpy())
    count = draws.shape[1]

    def resampled(table: pandas.DataFrame, far: float, weights: Any) -> Floats:
        return np.asarray(draws @ np.bincount(blocks, weights * (table["far"] <= far), count))

    for far in fars:
        row: dict[str, Any] = {"far": far}
        for name, weights in (("found", 1.0), ("volume", first["weight"])):
            ours, theirs = (resampled(table, far, weights) for table in (first, second))
            ratios = ratio(ours, theirs)
            row |= {f"{name}_first": ours[0], f"{name}_second": theirs[0]}
            error = float(spread(ratios[1:])) if count > 1 else np.nan
            row |= {f"{name}_ratio": ratios[0], f"{name}_error": error}
        yield row
