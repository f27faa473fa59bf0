"""The statistic of Mishra et al. (2021): XGBoost's probability that a burst is a signal."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from gwdask.arrays import Columns, Floats, Integers
from gwdask.io.paths import Location
from gwdask.ranking.boosters import Booster
from gwdask.ranking.storage import Conditions, FoldsRecord, ModelFormat

FORMAT = ModelFormat("boosting", 1, "burst/boosting.npz")
Record = FoldsRecord[Conditions]
FEATURES = (
    "eta0", "correlation", "norm", "coherent_share", "chisq", "duration", "bandwidth", "frequency",
    "chirp_mass", "chirp_ellipticity", "outer_amplitude", "scaled_quality", "line_share",
    "glitch_rate", "sensitivity",
)  # fmt: skip
LEAST_ETA0 = 6.5
"""A quieter event is not learned from, and ranks at 0."""
# XGBoost keeps so many values apart, on any number of workers.
_EDGES = 127
_BLIP_QUALITY, _BLIP_LIMIT = 0.8, 0.15


def feature_edges(signals: Columns, cap: float) -> Floats:
    """Bins with equal numbers of signals, and one for all `eta0` above `cap`: (features, edges)."""
    capped = signals | {"eta0": np.minimum(signals["eta0"], cap)}
    shares = np.linspace(0, 1, _EDGES + 2)[1:-1]
    return np.array([np.nanquantile(capped[name], shares) for name in FEATURES], np.float32)


def binned(events: Columns, edges: Floats) -> Integers:
    """What the trees see, shaped (events, features)."""
    columns = [
        np.searchsorted(own, events[name].astype(np.float32), "right")
        for name, own in zip(FEATURES, edges, strict=True)
    ]
    return np.stack(columns, axis=1).astype(np.uint8)


def reduced_snr(events: Columns, margins: Floats, penalise_blips: bool) -> Floats:
    """Equation 3, from the log odds of a signal. It lies between 0 and `eta0`."""
    probability = expit(margins.astype(float)) * (events["eta0"] > LEAST_ETA0)
    if penalise_blips:
        cycles = events["outer_amplitude"] * (events["scaled_quality"] - _BLIP_QUALITY)
        probability = np.maximum(probability - np.maximum(_BLIP_LIMIT - cycles, 0), 0)
    return np.asarray(events["eta0"] * -np.log1p(-0.995 * np.sqrt(probability)) / 5.3, np.float32)


@dataclass(frozen=True, eq=False)
class Boosted(Booster):
    """Trees that see features by their bins."""

    edges: Floats

    def margins(self, events: Columns) -> Floats:
        """The log odds that each is a signal."""
        return self.sums(binned(events, self.edges).astype(np.float32))

    def shifts(self, events: Columns) -> Floats:
        """What each feature adds to the `margins`, as Shapley values: (events, features)."""
        import xgboost

        rows = xgboost.DMatrix(binned(events, self.edges), nthread=1)
        return np.asarray(self.booster.predict(rows, pred_contribs=True))[:, :-1]

    def importances(self) -> dict[str, float]:
        """Each feature's share of the fall in the loss."""
        return dict(zip(FEATURES, self.gain_shares().tolist(), strict=True))


@dataclass(frozen=True)
class BoostingModel:
    """A sum of trees for each fold of the run that trained it, which has not seen that fold."""

    record: Record
    folds: list[Boosted]

    def save(self, path: Location) -> None:
        """Replace the file at `path`."""
        arrays = {
            f"{fold}.{name}": getattr(own, name)
            for fold, own in enumerate(self.folds)
            for name in ("edges", "trees")
        }
        FORMAT.save(path, self.record, arrays)


def load_boosting(path: Location) -> BoostingModel:
    """The model at `path`, or `InputError` if that is not a whole one."""
    with FORMAT.opened(path) as (content, arrays):
        record = Record(**content)
        count = len(record.conditions.features)
        folds = [
            Boosted(arrays[f"{fold}.trees"], arrays[f"{fold}.edges"].reshape(count, _EDGES))
            for fold in range(len(record.folds))
        ]
        if not all(own.is_sound(count) for own in folds):
            raise ValueError
    return BoostingModel(record, folds)
