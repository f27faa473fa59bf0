"""Deep lags, whose strict screen is first tried on the loudest events of the standard lags."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from distributed import Client

from gwdask.arrays import Columns, Floats, select_rows
from gwdask.burst.search import STANDARD, Depth
from gwdask.cluster.watch import gathering_background
from gwdask.io.paths import Location
from gwdask.pipeline.burst.background import Lags, apart_from
from gwdask.pipeline.burst.lags import LagRange, run_lags
from gwdask.pipeline.burst.maps import STAGE, Maps
from gwdask.pipeline.burst.rankings import Ranking, Vetoes
from gwdask.pipeline.burst.tiles import Tile
from gwdask.pipeline.storage.stage import Stage, content_key
from gwdask.significance.slides import YEAR, Ring

# Deep lags count above so many events a year of the standard ones, and above so many events.
_DEEP_RATE, _FEWEST_LOUDER = 2.0, 20
# The screens that are tried, over the vetoes' floor or the `eta0` of the threshold.
_STRICTNESS = (1.0, 0.9, 0.8, 0.7)
_OVER_THRESHOLD = 1.1 * math.sqrt(2)
# A zero-lag event that ranks above this share of its `eta0` may be a signal, and sets no floor.
_SIGNAL_LIKE = 0.25
_EVENTS_IN_TASK = 10


def deepen(
    client: Client, maps: Maps, lags: Lags, seconds: Floats, rankings: Sequence[Ranking],
    zero_lag: Columns, folder: Location, simulated: bool,
) -> tuple[Lags, Stage]:  # fmt: skip
    """Add lags that are live for so many `seconds`, in `folder`. The run's ranking comes first."""
    louder = max(round(_DEEP_RATE * lags.seconds[0] / YEAR), _FEWEST_LOUDER)
    signals = [
        zero_lag["gps"][zero_lag[f"rank_{own.name}"] > _SIGNAL_LIKE * zero_lag["eta0"]]
        for own in rankings
    ]
    key = content_key([lags.key(own) for own in rankings], louder, [s.tolist() for s in signals])
    trials = Stage(STAGE, folder.parent.with_name("depth"), key)
    told = replace(trials, name="burst depth")
    loudest = {
        own.name: _loudest(client, told, lags, own, gps, louder)
        for own, gps in zip(rankings, signals, strict=True)
    }
    loudest = {name: own for name, own in loudest.items() if np.sum(own["rank"] > 0) == louder}

    def floor(name: str, depth: Depth) -> float:
        """The rank down to which it finds them all, if those are the louder half; or else 0."""
        events, find = loudest[name], partial(_find_again, maps, lags.rings, depth)
        parts = {
            f"found-{name}-{depth.eta0}-{first}": partial(
                find, select_rows(events, slice(first, first + _EVENTS_IN_TASK))
            )
            for first in range(0, louder, _EVENTS_IN_TASK)
        }
        whole = int(np.cumprod(told.run_tables(client, parts)["found"]).sum())
        return float(events["rank"][whole - 1]) if 2 * whole >= louder else 0.0

    depths = _depths(maps, rankings[0], loudest.get(rankings[0].name))
    depth = next((depth for depth in depths if floor(rankings[0].name, depth)), STANDARD)
    floors = {name: own for name in loudest if depth.eta0 and (own := floor(name, depth))}
    numbers = range(lags.count + 1, lags.count + 1 + len(seconds))
    with gathering_background(float(seconds.sum()) / YEAR):
        tier = run_lags(client, maps, lags.rings, numbers, depth, folder, simulated)
    live = [*lags.seconds, float(seconds.sum())]
    return Lags(lags.rings, [*lags.tiers, tier], live, floors), trials


def _depths(maps: Maps, ranking: Ranking, loudest: Columns | None) -> list[Depth]:
    """The screens to try, from the strictest."""
    if not loudest:
        return []
    for_vetoes = isinstance(ranking, Vetoes)
    strictest = float(loudest["rank"][-1]) if for_vetoes else _OVER_THRESHOLD * maps.least_rho
    return [Depth(strictest * share, for_vetoes) for share in _STRICTNESS]


def _loudest(
    client: Client, stage: Stage, lags: Lags, ranking: Ranking, signals: Floats, count: int
) -> Columns:
    parts = {
        f"loudest-{ranking.name}-{band.name}": partial(_of_band, band, ranking, signals, count)
        for band in lags.tiers[0].bands
    }
    return _first(stage.run_tables(client, parts), count)


def _of_band(band: LagRange, ranking: Ranking, signals: Floats, count: int) -> Columns:
    return _first(apart_from(band.events(ranking), signals), count)


def _first(events: Columns, count: int) -> Columns:
    order = np.lexsort((events["position"], events["lag"], -events["rank"]))[:count]
    return {name: events[name][order] for name in ("rank", "fold", "lag", "position", "eta0")}


def _find_again(maps: Maps, rings: list[Ring], depth: Depth, events: Columns) -> Columns:
    found = []
    places = (events[name].tolist() for name in ("fold", "lag", "position", "eta0"))
    for fold, lag, position, eta0 in zip(*places, strict=True):
        seconds = range(int(position) - 1, int(position) + 2)
        again = Tile(maps, rings[fold], fold, seconds, range(lag, lag + 1), depth).search()[0]
        found.append(np.isclose(again["eta0"], eta0, rtol=0.01).any())
    return {"found": np.array(found)}
