"""Training the boosted trees, so that no result depends on how the rows are shared out.

XGBoost would draw each tree's rows by their place in a worker's memory, and round its sums by their
order. So the loss here draws rows by a key of their own, and gives numbers that add up exactly.
"""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from scipy.special import expit

from gwdask.arrays import Booleans, Floats, Integers
from gwdask.config.burst import BoostingSettings
from gwdask.ranking.boosting import FEATURES

if TYPE_CHECKING:
    import xgboost

_KEYS = 2**16
_GRID = 2.0**24
# Fewer signals are scaled up to this weight, or the released limits on a leaf would stunt trees.
_SIGNAL_WEIGHT = 10_000
_MOST_BINS, _SIGNALS_IN_BIN = 100, 20
# More of these never makes an event less of a signal, however far it lies beyond the training.
_RISING = ("eta0", "correlation")


class Recipe(NamedTuple):
    """The weights of noise against signals."""

    cap: float
    """Above this `eta0`, they weigh the same in all."""
    power: float
    """q: the higher it is, the sooner the noise's excess falls."""
    excess: float
    """A: how many times the noise outweighs the signals at the lowest `eta0`."""


RECIPES = {"released": Recipe(11, 1, 14), "paper": Recipe(8, 5, 20)}


def sample_weights(eta0: Floats, injected: Booleans, shares: Floats, recipe: Recipe) -> Floats:
    """The paper's, where a noise event counts for its `shares` of one."""
    bulk = eta0 < recipe.cap
    quiet = eta0[bulk & injected]
    count = int(np.clip(len(quiet) // _SIGNALS_IN_BIN, 1, _MOST_BINS))
    edges = np.quantile(quiet, np.arange(1, count) / count) if len(quiet) else np.empty(0)
    bins = np.where(bulk, np.searchsorted(edges, eta0, "right"), count)
    signals, noise = (
        np.maximum(np.bincount(bins[own], shares[own], count + 1), 1)
        for own in (injected, ~injected)
    )
    excess = np.append(recipe.excess ** (np.linspace(1, 0, count) ** recipe.power), 1)
    weights = shares * np.where(injected, 1, (excess * signals / noise)[bins])
    return np.asarray(weights * max(_SIGNAL_WEIGHT / injected.sum(), 1), np.float32)


def packed_labels(injected: Booleans, held_out: Booleans, keys: Integers) -> Floats:
    """All that the loss needs to know of a row, in the one number that XGBoost carries for it."""
    return np.asarray((keys % _KEYS).astype(int) * 4 + held_out * 2 + injected, np.float32)


def logistic_loss(margins: Floats, injected: Booleans) -> Floats:
    """Of each row."""
    return np.asarray(np.logaddexp(0, np.where(injected, -margins, margins), dtype=float))


class _Loss:
    """Of rows with `packed_labels`. Each worker has a copy, and all draw the same keys."""

    def __init__(self, row_share: float, seed: int) -> None:
        self._row_share, self._random = row_share, np.random.default_rng(seed)
        self._known = False

    def gradients(self, margins: Floats, rows: xgboost.DMatrix) -> tuple[Floats, Floats]:
        """The slope and the curvature, which are 0 for rows that this tree does not see."""
        self._unpack(rows)
        drawn = self._random.random(_KEYS) < self._row_share
        weights, probability = self._training * drawn[self._keys], expit(margins)
        slope = np.rint(weights * (probability - self._injected)) / _GRID
        return slope, np.rint(weights * probability * (1 - probability)) / _GRID

    def held_out(self, margins: Floats, rows: xgboost.DMatrix) -> tuple[str, float]:
        """The sum, of which XGBoost takes the mean over workers."""
        self._unpack(rows)
        losses = logistic_loss(margins[self._held], self._injected[self._held])
        return "loss", float(np.rint(losses * self._stopping).sum())

    def _unpack(self, rows: xgboost.DMatrix) -> None:
        if not self._known:
            labels, weights = rows.get_label().astype(int), rows.get_weight() * np.float32(_GRID)
            self._keys, self._injected, held = labels >> 2, labels & 1 > 0, labels & 2 > 0
            self._training, self._stopping = weights * ~held, weights[held]
            self._held, self._known = np.flatnonzero(held), True


def training_arguments(
    rows: Any, settings: BoostingSettings, choice: Mapping[str, Any]
) -> dict[str, Any]:
    """For XGBoost's `train`, with or without Dask, at a `choice` from the settings' grid."""
    loss = _Loss(choice["row_share"], settings.seed)
    parameters = {
        "max_depth": choice["depth"],
        "eta": choice["learning_rate"],
        "min_child_weight": choice["min_child_weight"],
        "gamma": choice["gamma"],
        "colsample_bytree": choice["column_share"],
        "monotone_constraints": tuple(int(name in _RISING) for name in FEATURES),
        "seed": settings.seed,
        "tree_method": "hist",
        "base_score": 0.0,
        "disable_default_eval_metric": True,
        "nthread": 1,
    }
    return {
        "params": parameters,
        "dtrain": rows,
        "num_boost_round": settings.most_trees,
        "evals": [(rows, "held")],
        "obj": loss.gradients,
        "custom_metric": loss.held_out,
        "early_stopping_rounds": settings.patience,
        "verbose_eval": False,
    }


def best_trees(booster: xgboost.Booster) -> xgboost.Booster:
    """Up to the one at which the held-out loss was least."""
    return booster[: booster.best_iteration + 1]


def fit_trees(
    rows: Integers, labels: Floats, weights: Floats, settings: BoostingSettings,
    choice: Mapping[str, Any],
) -> xgboost.Booster:  # fmt: skip
    """In this process, from `binned` rows and their `packed_labels`."""
    import xgboost

    matrix = xgboost.DMatrix(rows, labels, weight=weights, nthread=1)
    return best_trees(xgboost.train(**training_arguments(matrix, settings, choice)))
