"""The scan over the forest's leaf size and signal weight, through dask-ml's grid search."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np
from distributed import Client
from sklearn.base import BaseEstimator

from gwdask.arrays import Floats, Integers, select_rows
from gwdask.cluster.grid_search import Splits, grid_search
from gwdask.pipeline.inspiral.forest.training import Training
from gwdask.ranking.detections import SUPPORTING_EVENTS, Trial
from gwdask.ranking.folds import BOTH_FOLDS
from gwdask.ranking.forest import feature_matrix, fit_forest

_RATES = 8
_HIGHEST_RATE = 0.2


def scan_forest(
    client: Client, training: Training, census: dict[str, int]
) -> tuple[dict[str, Any], float]:
    """Cross-validate each pair of settings. Gives the curves, best first, and the seconds spent."""
    settings = training.settings
    lowest = min(len(BOTH_FOLDS) * SUPPORTING_EVENTS / census["noise"], _HIGHEST_RATE / 2)
    alphas = np.geomspace(lowest, _HIGHEST_RATE, _RATES)
    grid = {"leaf_size": settings.scan_leaf_sizes, "signal_weight": settings.scan_signal_weights}
    splits = Splits(len(training.repeats()) * len(BOTH_FOLDS), partial(_splits, training))
    scoring = {str(index): partial(_detections, index) for index in range(_RATES)}
    results, seconds = grid_search(
        client, f"scan of {training.detector}", _Candidate(training, alphas), grid, scoring, splits,
        census["rows"],
    )  # fmt: skip
    by_split = [
        [results[f"split{split}_test_{index}"] for index in range(_RATES)]
        for split in range(splits.count)
    ]
    by_repeat = np.reshape(by_split, (settings.repeats, len(BOTH_FOLDS), _RATES, -1)).sum(axis=1)
    curves = [
        choice | {"detections": found.mean(axis=0).tolist(), "scatter": found.std(axis=0).tolist()}
        for choice, found in zip(results["params"], np.moveaxis(by_repeat, 2, 0), strict=True)
    ]
    # By ratios, so that the low rates, with their few detections, count as much as the high.
    curves.sort(key=lambda curve: -np.log1p(curve["detections"]).sum())
    return {"alphas": alphas.tolist(), "curves": curves}, seconds


def _splits(training: Training) -> Iterator[tuple[Integers, Integers]]:
    for repeat in training.repeats():
        for fold in BOTH_FOLDS:
            train, test = training.split(repeat, fold)
            yield np.flatnonzero(train), np.flatnonzero(test & training.usable)


class _Candidate(BaseEstimator):  # type: ignore[misc]
    def __init__(
        self,
        training: Training,
        alphas: Floats,
        leaf_size: int = 1,
        signal_weight: float | None = None,
    ) -> None:
        self.training, self.alphas = training, alphas
        self.leaf_size, self.signal_weight = leaf_size, signal_weight

    def fit(self, rows: Integers, _: None = None) -> Self:
        training = self.training
        recipe = replace(
            training.recipe, leaf_size=self.leaf_size, signal_weight=self.signal_weight
        )
        seed = [training.settings.seed]
        self.trees_, _importance = fit_forest(select_rows(training.triggers, rows), recipe, seed)
        self.curve_: Floats | None = None
        return self

    def curve(self, rows: Integers) -> Floats:
        """N_d in the held-out `rows`, which is worked out once for all rates."""
        if self.curve_ is None:
            held_out = select_rows(self.training.triggers, rows)
            scores = self.trees_.score(feature_matrix(held_out, self.training.recipe.features))
            trial = Trial.of(held_out["gps"], held_out["injected"], held_out["snr"], np.inf)
            self.curve_ = trial.detections(scores, self.alphas)[0]
        return self.curve_


def _detections(index: int, candidate: _Candidate, rows: Integers) -> float:
    return float(candidate.curve(rows)[index])
