"""Choosing XGBoost's settings by cross-validation, within the time that the trees learn from."""

from collections.abc import Iterator
from functools import partial
from typing import Any, Self

import numpy as np
from distributed import Client
from sklearn.base import BaseEstimator

from gwdask.arrays import Integers, select_rows
from gwdask.cluster.grid_search import Splits, grid_search
from gwdask.config.burst import BoostingSettings
from gwdask.pipeline.burst.lessons import GROUPS, Partitions, training_arrays
from gwdask.ranking.boosting_fit import fit_trees, logistic_loss


def scan_boosting(
    client: Client, partitions: Partitions, rows: int, settings: BoostingSettings
) -> tuple[list[dict[str, Any]], float]:
    """Each `choice` from the grid with its `loss`, best first, and the seconds spent."""
    results, seconds = grid_search(
        client, "boosting scan", _Candidate(partitions, settings), settings.grid, _merit,
        Splits(GROUPS, partial(_splits, partitions)), rows,
    )  # fmt: skip
    tried = [
        {"choice": choice, "loss": -float(merit)}
        for choice, merit in zip(results["params"], results["mean_test_score"], strict=True)
    ]
    return sorted(tried, key=lambda one: one["loss"]), seconds


def _splits(partitions: Partitions) -> Iterator[tuple[Integers, Integers]]:
    groups = partitions.load()["group"]
    for group in range(GROUPS):
        yield np.flatnonzero(groups != group), np.flatnonzero(groups == group)


class _Candidate(BaseEstimator):  # type: ignore[misc]
    def __init__(self, partitions: Partitions, settings: BoostingSettings) -> None:
        self.partitions, self.settings = partitions, settings

    def set_params(self, **choice: Any) -> Self:
        self.choice_ = choice
        return self

    def fit(self, rows: Integers, _: None = None) -> Self:
        table = select_rows(self.partitions.load(), rows)
        arrays = training_arrays(table, table["group"].min())
        self.booster_ = fit_trees(*arrays, self.settings, self.choice_)
        return self


def _merit(candidate: _Candidate, rows: Integers) -> float:
    table, booster = select_rows(candidate.partitions.load(), rows), candidate.booster_
    margins = booster.inplace_predict(table["rows"])
    return -float(np.average(logistic_loss(margins, table["injected"]), weights=table["weight"]))
