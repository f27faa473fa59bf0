"""XGBoost's trees, held as plain bytes."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from gwdask.arrays import Floats, Integers

if TYPE_CHECKING:
    import xgboost


@dataclass(frozen=True, eq=False)
class Booster:
    """One sum of trees."""

    trees: Integers
    """The bytes of XGBoost's own binary JSON."""

    @cached_property
    def booster(self) -> xgboost.Booster:
        """On one thread."""
        # Importing it takes over a second, which a run without it is spared.
        import xgboost

        return xgboost.Booster({"nthread": 1}, model_file=bytearray(self.trees.tobytes()))

    def is_sound(self, features: int) -> bool:
        """Whether it loads, and takes so many `features`. XGBoost may raise `ValueError` too."""
        return bool(self.trees.size) and self.booster.num_features() == features

    def sums(self, rows: Floats) -> Floats:
        """Of the leaves that `rows`, shaped (rows, features), fall in."""
        return np.asarray(self.booster.inplace_predict(rows, predict_type="margin")).reshape(
            len(rows)
        )

    def gain_shares(self) -> Floats:
        """Each feature's share of the fall in the loss."""
        gains = self.booster.get_score(importance_type="total_gain")
        values = np.array([gains.get(f"f{n}", 0.0) for n in range(self.booster.num_features())])
        return np.asarray(values / (values.sum() or 1))


def xgboost_version() -> str:
    """Whichever of its distributions is installed."""
    import xgboost

    return str(xgboost.__version__)
