"""The burst search's background: which lags it takes, and the false-alarm rates that they give."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import starmap
from typing import NamedTuple

import numpy as np
from distributed import Client
from igwn_segments import segment, segmentlist
from igwn_segments.utils import vote

from gwdask.arrays import Booleans, Columns, Floats, Integers, concatenate_rows, select_rows
from gwdask.clustering import least_nearby
from gwdask.config.burst import BurstSettings
from gwdask.io.paths import Location
from gwdask.pipeline.burst.lags import LagRange, Tier
from gwdask.pipeline.burst.maps import STAGE
from gwdask.pipeline.burst.rankings import Ranking
from gwdask.pipeline.burst.tiles import detector_columns
from gwdask.pipeline.storage.stage import Stage, content_key
from gwdask.ranking.folds import Folds
from gwdask.significance.background import Background, Rates, ranks_above, tally
from gwdask.significance.slides import EVENT_WINDOW, Ring, Trimmed, build_ring, microseconds

FOLDS = Folds(guard=64, seed=0)
SHARED_FOR_FOLDS = 10_000
"""Seconds."""
# Seconds. So much of the data on each side of a piece of the ring goes with it.
_PAD = 3


def fold_rings(live: list[segmentlist], settings: BurstSettings) -> list[Ring]:
    """A ring of whole seconds for each fold of the time that detectors share."""
    shared = vote(live, 2)
    spans = [shared]
    to_train = not settings.model and (
        abs(shared) >= SHARED_FOR_FOLDS or settings.ranking == "learned"
    )
    if abs(shared) and (settings.folds or 1 + to_train) == 2:
        start, end = shared.extent()
        spans = [
            segmentlist(starmap(segment, FOLDS.blocks(start, end, 0, fold))) for fold in (0, 1)
        ]
    rings = (build_ring([own & span for own in live], 1, _PAD) for span in spans)
    return [ring for ring in rings if ring]


class Rated(NamedTuple):
    """Events under one ranking."""

    stage: Stage
    columns: Columns
    """`rank`, `far`, `far_is_limit` and `far_exclusive`."""
    removed: Columns
    """The candidates that are out of the background of quieter events."""


@dataclass(frozen=True)
class Lags:
    """The stored background."""

    rings: list[Ring]
    tiers: list[Tier]
    seconds: list[float]
    """The live time of each tier."""
    floors: dict[str, float] = field(default_factory=dict)
    """By ranking, the rank from which a deep tier counts. For any other it never does."""

    @property
    def coincident_seconds(self) -> float:
        """The time in which two or more detectors are live."""
        return sum(ring.zero_lag_seconds for ring in self.rings)

    @property
    def count(self) -> int:
        """The number of lags."""
        return self.tiers[-1].last_lag

    def key(self, ranking: Ranking) -> str:
        """Of their events under a ranking."""
        tiers = [(tier.stage.key, tier.last_lag, floor) for tier, _, floor in self.under(ranking)]
        return content_key(tiers, ranking.key)

    def under(self, ranking: Ranking) -> Iterator[tuple[Tier, float, float]]:
        """Each tier that can count, its seconds, and its floor."""
        for tier, seconds in zip(self.tiers, self.seconds, strict=True):
            floor = self.floors.get(ranking.name) if tier.depth.eta0 else -np.inf
            if floor:
                yield tier, seconds, floor

    def rate(
        self, client: Client, ranking: Ranking, events: Columns, folder: Location,
        removed: Columns | None = None,
    ) -> Rated:  # fmt: skip
        """Of scored candidates; or of injections' events, given the `removed` candidates."""
        count = len(events["gps"])
        places = {name: events[name] for name in ("gps", "fold", "position")}
        places["rank"] = events[f"rank_{ranking.name}"]
        both = concatenate_rows([places, removed] if removed else [places])
        order = np.argsort(-both["rank"], kind="stable")
        both, back = select_rows(both, order), np.argsort(order)[:count]
        leaving = order >= count if removed else None
        stage, rates = self._rates(client, ranking, both, leaving, folder / ranking.name)
        columns = {"rank": both["rank"], "far": rates.far, "far_is_limit": rates.is_limit}
        columns["far_exclusive"] = rates.exclusive
        gone = removed or select_rows(both, slice(rates.removed))
        return Rated(stage, select_rows(columns, back), gone)

    def curve(self, client: Client, ranking: Ranking, folder: Location) -> tuple[Stage, Columns]:
        """The `far` at each `rank` that the background reaches."""
        ranks = ranks_above(0)
        nowhere = {name: np.zeros(len(ranks), int) for name in ("gps", "fold", "position")}
        staying = np.zeros(len(ranks), bool)
        stage, rates = self._rates(client, ranking, nowhere | {"rank": ranks}, staying, folder)
        return stage, rates.curve(ranks)

    def _rates(
        self, client: Client, ranking: Ranking, events: Columns, leaving: Booleans | None,
        folder: Location,
    ) -> tuple[Stage, Rates]:  # fmt: skip
        """Of `events` of descending `rank`. `leaving` is as for `Background.rates`."""
        ranks, gps, count = events["rank"], events["gps"], len(events["rank"])
        sources = np.where(True if leaving is None else leaving, np.arange(count), count)
        key = content_key(self.key(ranking), ranks.tolist(), gps.tolist(), sources.tolist())
        stage, lags = Stage(STAGE, folder, key), 0
        background = Background(count, self.coincident_seconds)
        for tier, seconds, floor in self.under(ranking):
            background.open_places = min(background.open_places, int(np.sum(ranks >= floor)))
            if background.open_places:
                counted = partial(_tally, ranking, max(floor, ranks[-1]), ranks, gps, sources)
                parts = {band.name: partial(counted, band) for band in tier.bands}
                rows = replace(stage, name="burst rates").run_tables(client, parts)["tally"]
                background.add(rows, seconds)
                lags = tier.last_lag
        # The loudest event has the most lags, and only those that it is counted in lose time.
        trimmed = [Trimmed(ring, range(1, min(lags + 1, ring.steps))) for ring in self.rings]
        positions = microseconds(events["position"])
        return stage, background.rates(
            lambda number: trimmed[events["fold"][number]].cut(positions[number]), leaving
        )


def _tally(
    ranking: Ranking, floor: float, ranks: Floats, gps: Floats, sources: Integers, band: LagRange
) -> Columns:
    events = band.events(ranking, floor)
    return {"tally": tally(ranks, events["rank"], _sources(events, gps, sources))}


def _sources(events: Columns, gps: Floats, sources: Integers) -> Integers:
    """The least of the `sources` at times `gps` that each event draws on, or else their number."""
    order = np.argsort(gps)
    drawn = [
        least_nearby(times, microseconds(gps[order]), sources[order], EVENT_WINDOW, len(gps))
        for times in microseconds(np.nan_to_num(detector_columns(events, "gps")))
    ]
    return np.asarray(np.min(drawn, axis=0), np.int64)


def apart_from(events: Columns, gps: Floats) -> Columns:
    """The events that draw on none of these times."""
    return select_rows(events, _sources(events, gps, np.arange(len(gps))) == len(gps))
