"""The burst search's lags, in tiles of a block of time by a range of lags."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise

import numpy as np
from distributed import Client

from gwdask.arrays import Columns, Floats, concatenate_rows, select_rows
from gwdask.burst.search import Depth
from gwdask.clustering import loudest_within
from gwdask.config.section import DETECTORS
from gwdask.io.files import load_table, read_json, write_json
from gwdask.io.paths import Location
from gwdask.pipeline.burst.maps import STAGE, Maps
from gwdask.pipeline.burst.tiles import Tile, details_path
from gwdask.pipeline.storage.stage import Covering, Stage, content_key, discard
from gwdask.pipeline.storage.table import Table, read_parquet
from gwdask.pipeline.storage.tables import BURST_EVENTS
from gwdask.significance.slides import EVENT_WINDOW, SECOND, Ring, microseconds

VERSION = 2
"""Of the events."""
# A tile of two detectors holds about 1.6 GB. In deep lags, loading it is a fifth of its work.
_MOST_SECONDS, _MOST_LAGS = 4800, 6800
# Where there are few lags, tiles are smaller so that all workers get some.
_FEWEST_SECONDS = 1024
_EDGES = "_edges.json"
_PLACING = (
    "fold", "lag", "position", "eta0",
    *(f"{kind}_{name}" for kind in ("gps", "snr") for name in DETECTORS),
)  # fmt: skip


@dataclass(frozen=True)
class LagRange:
    """All the time of one fold, in a range of lags."""

    fold: int
    lags: range
    files: tuple[Location, ...]

    @property
    def name(self) -> str:
        """For a part of a stage."""
        return f"{self.fold}-{self.lags.start}"

    def tables(self) -> Iterator[Columns]:
        """All its events, a tile at a time."""
        for events in map(read_parquet, self.files) if self.files else [BURST_EVENTS.empty()]:
            yield select_rows(events, events["lag"] < self.lags.stop)

    def events(
        self, ranking: Callable[[Columns], Floats], floor: float = -np.inf, whole: bool = False
    ) -> Columns:
        """The first event of each moment of each lag, with its `rank`, if that reaches a `floor`.

        Unless they are wanted `whole`, they have no statistic but `eta0`.
        """
        tables = []
        for table in self.tables():
            own = table if whole else {name: table[name] for name in _PLACING}
            ranks = ranking(table)
            tables.append(select_rows(own | {"rank": ranks}, ranks >= floor))
        events = concatenate_rows(tables)
        positions = microseconds(events["position"])
        times = (
            events["lag"].astype(np.int64) * (positions.max(initial=0) + 2 * EVENT_WINDOW)
            + positions
        )
        order = np.argsort(times, kind="stable")
        return select_rows(
            events, order[loudest_within(times[order], events["rank"][order], EVENT_WINDOW)]
        )


@dataclass(frozen=True)
class Tier:
    """Lags that are searched to one depth."""

    stage: Stage
    bands: list[LagRange]
    depth: Depth

    @property
    def last_lag(self) -> int:
        """Of any fold."""
        return max(band.lags.stop for band in self.bands) - 1

    def details(self, table: Table) -> Columns:
        """Of zero lag, the rows of `BURST_PIXELS` or `BURST_WAVEFORMS`."""
        paths = (details_path(path, table) for band in self.bands for path in band.files)
        return concatenate_rows([table.empty(), *map(load_table, paths)])


def unsearched(depth: Depth, folder: Location) -> Tier:
    """What a blind run has for zero lag: no events."""
    return Tier(Stage(STAGE, folder, content_key("blind")), [LagRange(0, range(0), ())], depth)


def run_lags(
    client: Client, maps: Maps, rings: list[Ring], lags: range, depth: Depth, folder: Location,
    simulated: bool,
) -> Tier:  # fmt: skip
    """Store the events of `lags` in every ring. A longer range keeps the tiles that are done."""
    key = content_key(
        VERSION, BURST_EVENTS.version, maps.stage.key, maps.thresholds, maps.least_rho,
        [(ring.pieces.tolist(), list(map(list, ring.live))) for ring in rings], lags.start,
        maps.settings.standard_years, depth, simulated,
    )  # fmt: skip
    stage, detectors = Stage(STAGE, folder, key), maps.detectors
    edges = _edges(stage, lags, tile_shape(len(lags), len(detectors))[1])
    parts: dict[str, Covering[None]] = {}
    bands = []
    for first, last in pairwise(edges):
        for fold, ring in enumerate(rings):
            whole, own = range(first, min(last, ring.steps)), {}
            if not whole:
                continue
            seconds, _ = tile_shape(len(whole), len(detectors))
            blocks = np.linspace(0, ring.steps, -(-ring.steps // seconds) + 1).astype(int)
            times = pairwise((ring.gps(blocks * SECOND) / SECOND).tolist())
            for (start, end), gps in zip(pairwise(blocks.tolist()), times, strict=True):
                tile = Tile(maps, ring, fold, range(start, end), whole, depth)
                name = f"{fold}-{first}-{start}"
                work = partial(tile.store, folder / f"{name}.parquet", simulated)
                own[name] = Covering(work, detectors, *gps)
            files = tuple(folder / f"{name}.parquet" for name in own)
            bands.append(LagRange(fold, range(first, min(whole.stop, lags.stop)), files))
            parts |= own
    replace(stage, name=f"burst {folder.name}").run(client, parts)
    return Tier(stage, bands, depth)


def tile_shape(lags: int, detectors: int) -> tuple[int, int]:
    """The most seconds and the most lags in a tile, where there are so many of these."""
    return min(max(lags, _FEWEST_SECONDS), _MOST_SECONDS), _MOST_LAGS // (detectors - 1) ** 2


def discard_up_to(folder: Location, lag: int) -> None:
    """Delete what `run_lags` stored there, unless it all lies beyond a `lag`."""
    if (_stored_edges(folder) or [lag])[0] <= lag:
        discard(folder)


def _edges(stage: Stage, lags: range, most: int) -> list[int]:
    """Where ranges of lags begin and end: first those of earlier runs, then new ones."""
    stage.open()
    if not (edges := _stored_edges(stage.folder)):
        # Tiles are named for their first lag alone, so without the edges none can be trusted.
        discard(stage.folder)
        stage.open()
        edges = [lags.start]
    if (left := lags.stop - edges[-1]) > 0:
        edges += np.linspace(edges[-1], lags.stop, -(-left // most) + 1).astype(int)[1:].tolist()
        write_json(stage.folder / _EDGES, edges)
    return edges[: np.searchsorted(edges, lags.stop) + 1]


def _stored_edges(folder: Location) -> list[int]:
    try:
        return list(read_json(folder / _EDGES))
    except FileNotFoundError, ValueError:
        return []
