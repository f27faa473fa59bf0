"""The state of the detectors round a burst, which its ranking knows in place of its time."""

from dataclasses import dataclass, replace
from functools import lru_cache, partial
from itertools import batched

import numpy as np
from distributed import Client

from gwdask.arrays import Columns, Floats, Integers, concatenate_rows, select_rows
from gwdask.burst.cleaning import BANDWIDTH
from gwdask.burst.excess import STEP
from gwdask.io.files import load_table
from gwdask.io.paths import Location
from gwdask.pipeline.burst.maps import STAGE, Maps
from gwdask.pipeline.storage.stage import Covering, Stage, content_key

VERSION = 1
_CHUNKS_IN_TASK = 64
# Gaussian noise has a pixel of this standardised energy a few times an hour.
_LOUD_ENERGY = 30
# Seconds. An injection is in no map, so an event's own seconds must not count either.
_NEAREST, _FURTHEST = 4, 60
_LOWEST_FREQUENCY = 20
# Finer steps would let trees learn the time of each glitch.
_SENSITIVITY_STEP = 0.05


@dataclass(frozen=True)
class Surroundings:
    """A handle on the state of each live second."""

    stage: Stage
    files: dict[str, tuple[Location, ...]]
    """By detector."""

    def of(self, events: Columns) -> Columns:
        """The `events`, with their `glitch_rate` and `sensitivity`."""
        loud, logs, seen = np.zeros((3, len(events["gps"])))
        for name, files in self.files.items():
            own = np.isfinite(events[f"gps_{name}"])
            if own.any():
                gps = events[f"gps_{name}"][own]
                seconds, ranges, glitches = _load(files, self.stage.key)
                edges = gps + np.array([[-_FURTHEST], [-_NEAREST], [_NEAREST], [_FURTHEST]])
                counts = np.diff(np.searchsorted(glitches, edges), axis=0)[::2].sum(axis=0)
                loud[own] = np.maximum(loud[own], counts)
                logs[own] += ranges[np.maximum(np.searchsorted(seconds, gps, "right") - 1, 0)]
                seen += own
        return events | {
            "glitch_rate": loud * 3600 / (2 * (_FURTHEST - _NEAREST)),
            "sensitivity": np.exp(np.rint(logs / seen / _SENSITIVITY_STEP) * _SENSITIVITY_STEP),
        }


def survey(client: Client, maps: Maps, folder: Location) -> Surroundings:
    """Note each live second's range, and whether it is loud."""
    live = [list(map(list, maps.live_segments(name))) for name in maps.detectors]
    stage = Stage(STAGE, folder, content_key(VERSION, maps.stage.key, live))
    parts: dict[str, Covering[Columns]] = {}
    files = {}
    for name in maps.detectors:
        groups = batched(maps.whitened.chunks(name), _CHUNKS_IN_TASK, strict=False)
        own = {
            f"{name}-{some[0][0]}": Covering(
                partial(_survey, maps, name, some), [name], some[0][0], some[-1][1]
            )
            for some in groups
        }
        parts |= own
        files[name] = tuple(map(stage.table_path, own))
    replace(stage, name="burst surroundings").store_tables(client, parts)
    return Surroundings(stage, files)


def _survey(maps: Maps, detector: str, chunks: tuple[tuple[int, int], ...]) -> Columns:
    tables = []
    for start, end in chunks:
        gps = np.arange(start, end)
        data = maps.read(detector, gps)
        frequencies = BANDWIDTH * np.arange(data.weights.shape[1], dtype=float)
        band = frequencies >= _LOWEST_FREQUENCY
        squares = data.weights[:, band] @ frequencies[band] ** (-7 / 3)
        loud = data.excess.max(axis=(1, 2)) > _LOUD_ENERGY**0.5 / STEP
        tables.append(select_rows({"gps": gps, "squares": squares, "loud": loud}, squares > 0))
    return concatenate_rows(tables)


@lru_cache(maxsize=4)
def _load(files: tuple[Location, ...], key: str) -> tuple[Integers, Floats, Floats]:
    """The live seconds, the log of the range over its median, and the middles of loud seconds."""
    table = concatenate_rows(list(map(load_table, files)))
    logs = np.log(table["squares"]) / 2
    return table["gps"], logs - np.median(logs), table["gps"][table["loud"]] + 0.5
