"""A copy of the triggers without those that no slide can make part of a loud event."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from distributed import Client

from gwdask.arrays import Columns, select_rows
from gwdask.inspiral.terms import Terms
from gwdask.io.files import load_table, save_table
from gwdask.io.paths import Location
from gwdask.pipeline.inspiral.triggers import Triggers
from gwdask.pipeline.storage.stage import Stage

# Each part of the first pass sends the client a row for every template.
_MOST_PARTS = 64


def thin(
    client: Client, stage: Stage, triggers: Triggers, detectors: Sequence[str], terms: Terms,
    least_rank: float,
) -> Triggers:  # fmt: skip
    """Keep the triggers that reach `least_rank` with their template's best in other detectors.

    The copy lies in the folder of `stage`.
    """
    files = [file for file in triggers.files if file.rows]
    count, size = min(len(files), _MOST_PARTS), len(terms.templates)
    scans = {
        f"peaks-{first}": partial(
            _scan, replace(triggers, files=files[first::count]), detectors, size
        )
        for first in range(count)
    }
    peaks = replace(stage, name="slides (scan)").reduce_tables(client, scans, np.maximum)["peaks"]
    limits = stage.folder / f"limits-{least_rank}.npz"
    save_table(limits, {"least": terms.least_scores(peaks, least_rank)})

    paths = [stage.folder / f"thinned-{least_rank}-{index}.parquet" for index in range(len(files))]
    copies = {
        path.stem: partial(_copy, replace(triggers, files=[file]), detectors, limits, path)
        for file, path in zip(files, paths, strict=True)
    }
    rows = replace(stage, name="slides (thin)").run(client, copies)
    kept = [
        file._replace(path=path, rows=rows[path.stem])
        for file, path in zip(files, paths, strict=True)
    ]
    return replace(triggers, files=kept)


def _scan(triggers: Triggers, detectors: Sequence[str], size: int) -> Columns:
    peaks = np.full(size * len(detectors), -np.inf, np.float32)
    for batch in triggers.batches(detectors, ["template", "score"]):
        np.maximum.at(peaks, batch["template"] * len(detectors) + batch["detector"], batch["score"])
    return {"peaks": peaks.reshape(size, -1)}


def _copy(triggers: Triggers, detectors: Sequence[str], limits: Location, path: Location) -> int:
    least, count = load_table(limits)["least"], 0
    with triggers.table.writer(path, simulated=False) as add:
        for batch in triggers.batches(detectors, triggers.measures):
            kept = select_rows(batch, batch["score"] >= least[batch["template"], batch["detector"]])
            if len(kept["gps"]):
                add(kept | {"detector": np.array(detectors)[kept["detector"]]})
                count += len(kept["gps"])
    return count
