"""What a run's searches found."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from igwn_segments.utils import vote

from gwdask.arrays import Columns, concatenate_rows
from gwdask.config.run import Config
from gwdask.io.paths import Location
from gwdask.pipeline.data.qtransform import QTriggers
from gwdask.pipeline.data.whitened import WhitenedStrain
from gwdask.pipeline.search import Result
from gwdask.significance.slides import YEAR
from gwdask.significance.trials import Trials
from gwdask.strain.store import StrainStore


@dataclass(frozen=True)
class Outcome:
    """With what they were given."""

    config: Config
    strain: Sequence[Location]
    """The user's paths."""
    store: StrainStore
    whitened: dict[str, WhitenedStrain]
    """By search."""
    results: list[Result]
    notes: list[str]
    blinding: dict[str, Any] | None
    """As in the summary."""

    @property
    def backgrounds(self) -> dict[str, Columns]:
        """By search, the curves of a blind run."""
        return {own.name: own.background for own in self.results if own.background}

    @property
    def reported(self) -> WhitenedStrain:
        """The first search's strain, whose time and gates the run reports."""
        return next(iter(self.whitened.values()))

    @property
    def clusters(self) -> QTriggers | None:
        """The Q-transform's, if any search made them."""
        return next((own.clusters for own in self.results if own.clusters is not None), None)

    @property
    def dropped(self) -> Columns:
        """The columns of `DROPPED`."""
        return concatenate_rows([self.reported.lost(), self.results[0].dropped])

    @cached_property
    def trials(self) -> Trials:
        """Of all the searches."""
        results = self.results
        return Trials(
            {own.name: 1 / own.background_years for own in results if own.background_years},
            abs(vote([vote(own.live.values(), 2) for own in results], 1)) / YEAR,
            max(own.observing_seconds for own in results) / YEAR,
            sum(int(own.candidates["single_detector"].sum()) for own in results),
        )
