"""The Q-transform stage: from whitened strain to stored clusters of loud tiles."""

from bisect import bisect_left, bisect_right
from dataclasses import dataclass
from functools import cache, lru_cache, partial
from itertools import islice
from operator import attrgetter, itemgetter

import numpy as np
from distributed import Client
from igwn_segments import segment, segmentlist

from gwdask.arrays import Columns, concatenate_rows, select_rows
from gwdask.config.qtransform import QTransformSettings
from gwdask.io.paths import Location
from gwdask.pipeline.data.whitened import WhitenedStrain
from gwdask.pipeline.storage.stage import Covering, Stage, content_key
from gwdask.pipeline.storage.table import TriggerFile, read_parquet
from gwdask.pipeline.storage.tables import Q_TRIGGERS
from gwdask.qtransform.energies import REACH, TICKS
from gwdask.qtransform.tiling import place_rows
from gwdask.qtransform.triggers import TIMES, find_clusters, merge_clusters

VERSION = 1
_CHUNKS_IN_TASK = 32
_MEASURES = [column for column in Q_TRIGGERS.columns if column.name != "detector"]
_rows = lru_cache(maxsize=8)(place_rows)


@dataclass(frozen=True)
class QTriggers:
    """A handle on the stored clusters, small enough to send with every task."""

    stage: Stage
    files: dict[str, list[TriggerFile]]
    """By detector, in order of time."""

    def __len__(self) -> int:
        return sum(file.rows for files in self.files.values() for file in files)

    def touching(self, start: float, end: float) -> QTriggers:
        """A smaller handle, for a task that reads only this GPS range."""
        near = {
            name: files[
                bisect_right(files, start, key=attrgetter("end")) : bisect_left(
                    files, end, key=attrgetter("start")
                )
            ]
            for name, files in self.files.items()
        }
        return QTriggers(self.stage, near)

    def read(self, detector: str, start: float, end: float) -> Columns:
        """The clusters that peak from GPS `start` up to `end`, in order of time."""
        tables = [Q_TRIGGERS.empty()]
        for file in self.files.get(detector, []):
            if file.rows and file.start < end and file.end > start:
                stored = read_parquet(file.path, [name for name, *_ in _MEASURES])
                tables.append(_peaking_in(stored, detector, start, end))
        return concatenate_rows(tables)


def find_q_triggers(
    client: Client,
    whitened: WhitenedStrain,
    settings: QTransformSettings,
    folder: Location,
    simulated: bool,
) -> QTriggers:
    """Store in `folder` the clusters of loud tiles in every detector's live time."""
    live = {name: list(map(list, whitened.live_segments(name))) for name in whitened.detectors}
    inputs = whitened.stage.key, live, settings.model_dump(), simulated
    stage = Stage("qtransform", folder, content_key(VERSION, Q_TRIGGERS.version, *inputs))
    spans = {}
    for detector in whitened.detectors:
        # This refuses a band without tiles before any task starts.
        _rows(settings, whitened.f_high(detector))
        chunks = iter(whitened.chunks(detector))
        while batch := list(islice(chunks, _CHUNKS_IN_TASK)):
            spans[folder / f"{detector}-{batch[0][0]}.parquet"] = detector, batch
    store = partial(_store_triggers, whitened, settings, simulated)
    parts = {
        path.stem: Covering(partial(store, path, name, batch), [name], batch[0][0], batch[-1][1])
        for path, (name, batch) in spans.items()
    }
    counts = stage.run(client, parts)
    files: dict[str, list[TriggerFile]] = {name: [] for name in whitened.detectors}
    for path, (detector, batch) in spans.items():
        files[detector].append(TriggerFile(path, batch[0][0], batch[-1][1], counts[path.stem]))
    return QTriggers(stage, files)


def chunk_q_triggers(
    whitened: WhitenedStrain, detector: str, start: int, end: int, settings: QTransformSettings
) -> Columns:
    """The clusters that peak from GPS `start` up to `end`, exactly as the stage stores them.

    The work is that of every conditioning chunk in the range. A tile is always measured against
    the mean energy of its own chunk, so a cluster that comes near an edge needs the next chunk too.
    """
    chunks, window = whitened.chunks(detector), settings.cluster_window
    reach = window + 0.5 / min(row.rate for row in _rows(settings, whitened.f_high(detector)))
    unjoined = cache(lambda index: _unjoined_clusters(whitened, detector, *chunks[index], settings))
    tables = [Q_TRIGGERS.empty()]
    first = bisect_right(chunks, start, key=itemgetter(1))
    for index in range(first, bisect_left(chunks, end, key=itemgetter(0))):
        own, (own_start, own_end) = unjoined(index), chunks[index]
        pieces = [own]
        if index > 0 and (own["start"] < chunks[index - 1][1] + reach).any():
            pieces.insert(0, unjoined(index - 1))
        if index + 1 < len(chunks) and (own["end"] > chunks[index + 1][0] - reach).any():
            pieces.append(unjoined(index + 1))
        joined = merge_clusters(concatenate_rows(pieces), window)
        tables.append(_peaking_in(joined, detector, max(start, own_start), min(end, own_end)))
    return concatenate_rows(tables)


def _unjoined_clusters(
    whitened: WhitenedStrain, detector: str, start: int, end: int, settings: QTransformSettings
) -> Columns:
    """The clusters of the tiles that are centred in one chunk."""
    live = np.zeros((end - start) * TICKS, bool)
    for span in whitened.live_segments(detector) & segmentlist([segment(start, end)]):
        live[round((span[0] - start) * TICKS) : round((span[1] - start) * TICKS)] = True
    clusters = find_clusters(
        whitened.read(detector, start - REACH, end + REACH),
        whitened.sample_rate,
        live,
        _rows(settings, whitened.f_high(detector)),
        settings.snr_threshold,
        settings.cluster_window,
    )
    return clusters | {name: start + clusters[name] for name in TIMES}


def _peaking_in(clusters: Columns, detector: str, start: float, end: float) -> Columns:
    """Those clusters, with the columns and types of the stored table."""
    clusters = select_rows(clusters, slice(*np.searchsorted(clusters["gps"], [start, end])))
    measures = {name: clusters[name].astype(kind) for name, kind, *_ in _MEASURES}
    return {"detector": np.full(len(clusters["gps"]), detector)} | measures


def _store_triggers(
    whitened: WhitenedStrain,
    settings: QTransformSettings,
    simulated: bool,
    path: Location,
    detector: str,
    chunks: list[tuple[int, int]],
) -> int:
    clusters = chunk_q_triggers(whitened, detector, chunks[0][0], chunks[-1][1], settings)
    Q_TRIGGERS.write(path, clusters, simulated)
    return len(clusters["gps"])
