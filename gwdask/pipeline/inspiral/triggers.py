"""Stored triggers: reading them by time, and clustering them over the bank."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import pairwise

import numpy as np
import pyarrow.dataset
from distributed import Client

from gwdask.arrays import Columns, Integers, select_rows
from gwdask.clustering import loudest_within
from gwdask.io.paths import Location
from gwdask.pipeline.storage.stage import Covering, Stage, content_key
from gwdask.pipeline.storage.table import Table, TriggerFile, open_parquet
from gwdask.pipeline.storage.tables import CLUSTERED_TRIGGERS, TRIGGERS
from gwdask.significance.slides import microseconds
from gwdask.significance.tiles import accumulate

TRIGGERS_IN_TASK = 4_000_000
"""How many of all detectors' triggers a task is meant to read, which bounds its memory."""
_VERSION = 2
_ROWS_IN_BATCH = 131_072
# Seconds. Windows are compared in whole microseconds, so a little more is read.
_ROUNDING = 1e-3


@dataclass(frozen=True)
class Triggers:
    """A handle on the output of the filter."""

    stage: Stage
    files: list[TriggerFile]
    table: Table = TRIGGERS

    def __len__(self) -> int:
        return int(self._extents[:, 2].sum())

    def extents(self) -> tuple[Integers, Integers]:
        """Each file's GPS start and end, and its number of rows."""
        return self._extents[:, :2], self._extents[:, 2]

    @cached_property
    def _extents(self) -> Integers:
        return np.array([file[1:] for file in self.files], np.int64, order="F").reshape(-1, 3)

    def touching(self, ranges: Sequence[tuple[float, float]]) -> Triggers:
        """A smaller handle, for a task that reads only these GPS ranges."""
        (starts, ends, rows), near = self._extents.T, np.zeros(len(self.files), bool)
        for start, end in ranges:
            near |= (starts < end) & (ends > start)
        return replace(self, files=[self.files[row] for row in np.flatnonzero(near & (rows > 0))])

    @property
    def measures(self) -> list[str]:
        """Every column but `detector`."""
        return [column.name for column in self.table.columns if column.name != "detector"]

    def blocks(self, most: int | None = None) -> list[tuple[float, float]]:
        """GPS ranges that share the triggers out evenly, `most` or `TRIGGERS_IN_TASK` to each."""
        spans, rows = self.extents()
        times, before = accumulate(spans, rows)
        blocks = math.ceil(len(self) / (most or TRIGGERS_IN_TASK))
        cuts = np.interp(np.linspace(0, before[-1], blocks + 1)[1:-1], before, times)
        return list(pairwise([float(spans.min()), *cuts.tolist(), float(spans.max())]))

    def batches(self, detectors: Sequence[str], columns: Sequence[str]) -> Iterator[Columns]:
        """Every trigger, a few at a time. The column `detector` is the index in `detectors`."""
        for file in self.files:
            with open_parquet(file.path, read_dictionary=["detector"]) as parquet:
                for batch in parquet.iter_batches(
                    _ROWS_IN_BATCH, columns=["detector", *columns], use_threads=False
                ):
                    names = batch["detector"]
                    numbers = np.array([*map(detectors.index, names.dictionary.to_pylist())])
                    found = {name: batch[name].to_numpy() for name in columns}
                    yield found | {"detector": numbers.astype(np.int8)[names.indices.to_numpy()]}

    def read(
        self, detector: str, start: float, end: float, by: str = "snr", least: float = 0.0
    ) -> Columns:
        """The `measures` of those whose column `by` reaches `least`, by time and then template."""
        field = pyarrow.dataset.field
        wanted = (field("detector") == detector) & (field("gps") >= start) & (field("gps") < end)
        paths = [file.path for file in self.touching([(start, end)]).files]
        dataset = pyarrow.dataset.dataset(
            [str(path).removeprefix("s3://") for path in paths], self.table.schema(), "parquet",
            getattr(self.stage.folder, "fs", None),
        )  # fmt: skip
        table = dataset.to_table(self.measures, wanted & (field(by) >= least), use_threads=False)
        found = {name: table[name].to_numpy() for name in self.measures}
        # Several times as fast as `lexsort`.
        moments = np.unique(found["gps"], return_inverse=True)[1]
        return select_rows(found, np.argsort(moments << 32 | found["template"]))

    def loudest(
        self, detector: str, block: tuple[float, float], by: str, window: float, least: float = 0.0
    ) -> Columns:
        """The triggers of a block that exceed all others in the column `by` for `window` seconds.

        Only those in which that column reaches `least` take part. They come in order of time.
        """
        start, end = block[0] - window - _ROUNDING, block[1] + window + _ROUNDING
        found = self.read(detector, start, end, by, least)
        keep = loudest_within(microseconds(found["gps"]), found[by], int(microseconds(window)))
        found = select_rows(found, keep & (found["gps"] >= block[0]) & (found["gps"] < block[1]))
        return found | {"detector": np.full(len(found["gps"]), detector)}


def cluster_over_bank(
    client: Client,
    triggers: Triggers,
    detectors: Sequence[str],
    window: float,
    folder: Location,
    simulated: bool,
) -> Stage:
    """Store the triggers whose SNR is their detector's highest for `window` seconds each way."""
    blocks = triggers.blocks()
    stage = Stage("clustering", folder, content_key(_VERSION, triggers.stage.key, window, blocks))
    parts = {}
    for index, (start, end) in enumerate(blocks):
        near = triggers.touching([(start - window - _ROUNDING, end + window + _ROUNDING)])
        for detector in detectors:
            path = folder / f"{detector}-{index}.parquet"
            work = partial(_cluster, near, detector, (start, end), window, path, simulated)
            parts[path.stem] = Covering(work, [detector], start, end)
    stage.run(client, parts)
    return stage


def _cluster(
    triggers: Triggers,
    detector: str,
    block: tuple[float, float],
    window: float,
    path: Location,
    simulated: bool,
) -> None:
    CLUSTERED_TRIGGERS.write(path, triggers.loudest(detector, block, "snr", window), simulated)
