"""What a run's searches found."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from igwn_segments import segmentlist
from igwn_segments.utils import vote

from gwdask.arrays import Columns, concatenate_rows
from gwdask.pipeline.burst import BurstResult
from gwdask.pipeline.burst_maps import NOISY
from gwdask.pipeline.inspiral import InspiralResult
from gwdask.pipeline.inspiral_plan import InspiralPlan
from gwdask.pipeline.whitened import WhitenedStrain
from gwdask.significance.slides import YEAR
from gwdask.significance.trials import Trials
from gwdask.strain.store import StrainStore


@dataclass(frozen=True)
class Outcome:
    """The parts of a search that did not run are None, or empty."""

    store: StrainStore
    whitened: dict[str, WhitenedStrain]
    """By kind of search."""
    plan: InspiralPlan | None
    inspiral: InspiralResult | None
    bursts: dict[str, BurstResult]
    """By the name of the search."""
    notes: list[str]
    blinding: dict[str, Any] | None
    """As in the summary."""

    @property
    def blind(self) -> bool:
        """Whether zero lag was left unsearched."""
        return bool(self.blinding and not self.blinding["unblinded"])

    @property
    def backgrounds(self) -> dict[str, Columns]:
        """By search, the curves of a blind run."""
        results = ({"inspiral": self.inspiral} if self.inspiral else {}) | self.bursts
        return {name: own.background for name, own in results.items() if own.background}

    @property
    def reported(self) -> WhitenedStrain:
        """The first search's strain, whose time and gates the run reports."""
        return next(iter(self.whitened.values()))

    @property
    def dropped(self) -> Columns:
        """The columns of `DROPPED`."""
        tables = [self.reported.lost()]
        for burst in list(self.bursts.values())[: not self.inspiral]:
            for name, spans in burst.maps.noisy.items():
                start, end = np.reshape(spans, (-1, 2)).T
                labels = {"detector": np.full(len(end), name), "reason": np.full(len(end), NOISY)}
                tables.append(labels | {"start": start, "end": end})
        return concatenate_rows(tables)

    @property
    def results(self) -> list[InspiralResult | BurstResult]:
        """Of the searches that ran."""
        return [*([self.inspiral] if self.inspiral else []), *self.bursts.values()]

    @property
    def background_years(self) -> dict[str, float]:
        """By search."""
        years = {"inspiral": self.plan.background_years} if self.plan else {}
        return years | {name: sum(own.lags.seconds) / YEAR for name, own in self.bursts.items()}

    @property
    def trials(self) -> Trials:
        """Of all the searches."""
        shared = [vote(own.values(), 2) for own in self.live_segments.values()]
        floors = {name: 1 / years for name, years in self.background_years.items() if years}
        if not (self.plan and self.inspiral):
            return Trials(floors, abs(vote(shared, 1)) / YEAR)
        singles = int(self.inspiral.candidates["single_detector"].sum())
        return Trials(
            floors, abs(vote(shared, 1)) / YEAR, self.plan.observing_seconds / YEAR, singles
        )

    @property
    def live_segments(self) -> dict[str, dict[str, segmentlist]]:
        """By search and detector."""
        sources = ({"inspiral": self.reported} if self.inspiral else {}) | {
            name: own.maps for name, own in self.bursts.items()
        }
        return {
            search: {name: own.live_segments(name) for name in own.detectors}
            for search, own in sources.items()
        }
