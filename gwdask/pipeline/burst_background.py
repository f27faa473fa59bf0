"""The burst search's background: which lags it takes, and the false-alarm rates that they give."""

from dataclasses import dataclass, replace
from functools import partial
from itertools import starmap
from pathlib import Path

import numpy as np
from distributed import Client
from igwn_segments import segment, segmentlist
from igwn_segments.utils import vote

from gwdask.arrays import Booleans, Columns, Floats, Integers
from gwdask.clustering import least_nearby
from gwdask.config.section import DETECTORS
from gwdask.pipeline.burst_lags import Band, Tier, discard_up_to, run_lags
from gwdask.pipeline.burst_maps import STAGE, Maps
from gwdask.pipeline.stage import Stage, content_key
from gwdask.pipeline.tables import BURST_EVENTS
from gwdask.ranking.folds import Folds
from gwdask.significance.background import Background, Rates, tally
from gwdask.significance.slides import EVENT_WINDOW, YEAR, Ring, Trimmed, build_ring, microseconds

FOLDS = Folds(guard=64, seed=0)
_SHARED_FOR_FOLDS = 10_000
# Seconds. So much of the data on each side of a piece of the ring goes with it.
_PAD = 3
# Deep lags keep what is louder than so many events a year of the standard ones, and than so many.
_DEEP_RATE, _FEWEST_LOUDER = 2.0, 20
_TIMES = tuple(f"gps_{name}" for name in DETECTORS)


def fold_rings(maps: Maps) -> list[Ring]:
    """A ring of whole seconds for each fold of the time that detectors share."""
    live = [maps.live_segments(name) for name in maps.detectors]
    shared = vote(live, 2)
    spans = [shared]
    if abs(shared) and (maps.settings.folds or 1 + (abs(shared) >= _SHARED_FOR_FOLDS)) == 2:
        start, end = shared.extent()
        spans = [
            segmentlist(starmap(segment, FOLDS.blocks(start, end, 0, fold))) for fold in (0, 1)
        ]
    rings = (build_ring([own & span for own in live], 1, _PAD) for span in spans)
    return [ring for ring in rings if ring]


def lag_seconds(rings: list[Ring], seconds: float) -> Floats:
    """The live time of lags 1, 2, ... in all the rings, up to the first that reaches `seconds`."""
    each = [ring.slides_for(seconds) for ring in rings]
    total = np.zeros(max(map(len, each)))
    for own in each:
        total[: len(own)] += own
    return total[: np.searchsorted(np.cumsum(total), seconds) + 1]


@dataclass(frozen=True)
class Lags:
    """The stored background."""

    rings: list[Ring]
    tiers: list[Tier]
    seconds: list[float]
    """The live time of each tier."""
    count: int

    @property
    def coincident_seconds(self) -> float:
        """The time in which two or more detectors are live."""
        return sum(ring.zero_lag_seconds for ring in self.rings)

    def rates(
        self, client: Client, folder: Path, events: Columns, leaving: Booleans | None = None
    ) -> tuple[Stage, Rates]:
        """Of zero-lag `events` of descending `rank`, with their `fold`, `position` and `gps`.

        `leaving` is as for `Background.rates`.
        """
        ranks, count = events["rank"], len(events["rank"])
        sources = np.where(True if leaving is None else leaving, np.arange(count), count)
        keys = [tier.stage.key for tier in self.tiers]
        key = content_key(
            keys, self.count, ranks.tolist(), events["gps"].tolist(), sources.tolist()
        )
        stage, background = Stage(STAGE, folder, key), Background(count)
        for tier, seconds in zip(self.tiers, self.seconds, strict=True):
            if tier.least_eta0:
                background.open_places = min(
                    background.open_places, int(np.sum(ranks >= tier.least_eta0))
                )
            if background.open_places:
                parts = {
                    f"{band.fold}-{band.lags.start}": partial(
                        _tally, band, ranks, events["gps"], sources
                    )
                    for band in tier.bands
                }
                background.add(
                    replace(stage, name="burst rates").run_tables(client, parts)["tally"], seconds
                )
        # The loudest event has the most lags, and only those that it is counted in lose time.
        lags = (
            self.count
            if count and ranks[0] >= self.tiers[-1].least_eta0
            else self.tiers[0].bands[-1].lags.stop - 1
        )
        trimmed = [Trimmed(ring, range(1, min(lags + 1, ring.steps))) for ring in self.rings]
        positions = microseconds(events["position"])
        return stage, background.rates(
            lambda number: trimmed[events["fold"][number]].cut(positions[number]), leaving
        )


def _tally(band: Band, ranks: Floats, gps: Floats, sources: Integers) -> Columns:
    events = band.events(_TIMES)
    return {"tally": tally(ranks, events["rank"], _sources(events, gps, sources))}


def _sources(events: Columns, gps: Floats, sources: Integers) -> Integers:
    """The least of the `sources` at times `gps` that each event draws on, or else their number."""
    order = np.argsort(gps)
    drawn = [
        least_nearby(
            microseconds(np.nan_to_num(events[name])), microseconds(gps[order]), sources[order],
            EVENT_WINDOW, len(gps),
        )
        for name in _TIMES
    ]  # fmt: skip
    return np.asarray(np.min(drawn, axis=0), np.int64)


def run_background(
    client: Client, maps: Maps, rings: list[Ring], seconds: Floats, signals: Floats, folder: Path,
    simulated: bool,
) -> Lags:  # fmt: skip
    """Store the events of the lags that are live for so many `seconds`, in the run `folder`.

    What draws on the GPS times of `signals` may leave the background, and sets no tier's floor.
    """
    parent = folder / BURST_EVENTS.path
    standard = min(
        int(np.searchsorted(np.cumsum(seconds), maps.settings.standard_years * YEAR)) + 1,
        len(seconds),
    )
    tiers = [
        run_lags(client, maps, rings, range(1, standard + 1), 0.0, parent / "standard", simulated)
    ]
    live = [float(seconds[:standard].sum())]
    if standard < len(seconds):
        louder = max(round(_DEEP_RATE * live[0] / YEAR), _FEWEST_LOUDER)
        parts = {
            f"loudest-{band.fold}-{band.lags.start}-{band.lags.stop}-{louder}": partial(
                _loudest, band, signals, louder
            )
            for band in tiers[0].bands
        }
        ranks = np.concatenate(list(tiers[0].stage.run(client, parts).values()))
        least = max(float(np.sort(np.append(ranks, np.zeros(louder)))[-louder]), 0.0)
        lags = range(standard + 1, len(seconds) + 1)
        tiers.append(run_lags(client, maps, rings, lags, least, parent / "deep", simulated))
        live.append(float(seconds[standard:].sum()))
    else:
        discard_up_to(parent / "deep", standard)
    return Lags(rings, tiers, live, len(seconds))


def _loudest(band: Band, signals: Floats, count: int) -> list[float]:
    events = band.events(_TIMES)
    noise = _sources(events, signals, np.arange(len(signals))) == len(signals)
    return list(map(float, np.sort(events["rank"][noise])[-count:]))
