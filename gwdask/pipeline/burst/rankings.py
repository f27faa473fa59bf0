"""The statistics that can rank a run's bursts. Each is small enough to send with a task."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import ClassVar

import numpy as np

from gwdask.arrays import Columns, Floats, select_rows
from gwdask.burst.statistics import as_if_quieter
from gwdask.burst.vetoes import Cut, passing, veto_ranks
from gwdask.io.paths import Location
from gwdask.pipeline.burst.surroundings import Surroundings
from gwdask.ranking.boosting import FEATURES, Boosted, load_boosting, reduced_snr


@dataclass(frozen=True)
class Vetoes:
    """`eta1`, after the standard vetoes."""

    name: ClassVar = "vetoes"
    key: ClassVar = name

    def __call__(self, events: Columns) -> Floats:
        """The rank of each event."""
        return veto_ranks(events, events["veto"] == "")


@dataclass(frozen=True)
class Retuned:
    """`eta1`, after vetoes that were tuned on what the trees learned from."""

    name: ClassVar = "retuned"
    key: str
    cuts: list[list[Cut]]
    """For each fold, those that have not seen it."""

    def __call__(self, events: Columns) -> Floats:
        """The rank of each event."""
        passed = np.choose(events["fold"], [passing(own, events) for own in self.cuts])
        return veto_ranks(events, passed)


@dataclass(frozen=True)
class Learned:
    """XGBoost's reduced SNR."""

    name: ClassVar = "learned"
    key: str
    path: Location
    trained_here: bool
    """Then an event is scored by its own fold's trees, and otherwise by the mean of all."""
    surroundings: Surroundings
    penalise_blips: bool

    def __call__(self, events: Columns) -> Floats:
        """The rank of each event."""
        return reduced_snr(as_if_quieter(events), self.margins(events), self.penalise_blips)

    def margins(self, events: Columns) -> Floats:
        """See `Boosted.margins`."""
        return self._apply(Boosted.margins, events, ())

    def shifts(self, events: Columns) -> Floats:
        """See `Boosted.shifts`."""
        return self._apply(Boosted.shifts, events, (len(FEATURES),))

    def _apply(
        self, method: Callable[[Boosted, Columns], Floats], events: Columns, shape: tuple[int, ...]
    ) -> Floats:
        folds, events = _folds(self.path, self.key), self.surroundings.of(as_if_quieter(events))
        features = {name: events[name] for name in FEATURES}
        total = np.zeros((len(events["gps"]), *shape))
        for fold, trees in enumerate(folds):
            own = (events["fold"] == fold) | (not self.trained_here)
            if own.any():
                total[own] += method(trees, select_rows(features, own))
        return total if self.trained_here else total / len(folds)


Ranking = Vetoes | Retuned | Learned
RANKINGS = (Learned.name, Vetoes.name, Retuned.name)


@lru_cache(maxsize=1)
def _folds(path: Location, key: str) -> list[Boosted]:
    return load_boosting(path).folds
