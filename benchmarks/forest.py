"""The features of a million triggers, and a forest of the paper's 500,000 rows on two workers.

python -m benchmarks.forest RUN

RUN is a finished `nsbh` run. Its first detector's triggers above SNR 6 are laid end to end until
there are enough. For the forest each copy's features are moved by 1 %, so that no two are equal.
"""

import math
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

import gwdask
from benchmarks.common import describe_machine, peak_megabytes
from gwdask.arrays import concatenate_rows, select_rows
from gwdask.cluster.local import local_client
from gwdask.io.files import save_table
from gwdask.pipeline.data.qtransform import QTriggers
from gwdask.pipeline.inspiral.analysis import Analysis
from gwdask.pipeline.inspiral.forest.singles import Singles, describe_triggers
from gwdask.pipeline.inspiral.forest.stage import fit_on_all
from gwdask.pipeline.inspiral.forest.training import Training
from gwdask.pipeline.inspiral.profile import Profile
from gwdask.pipeline.inspiral.triggers import Triggers
from gwdask.pipeline.storage.stage import Stage
from gwdask.pipeline.storage.table import TriggerFile
from gwdask.pipeline.storage.tables import Q_TRIGGERS, TRIGGERS
from gwdask.ranking.features import FEATURES, LEAST_SNR

DESCRIBED, NOISE, SIGNALS = 1_000_000, 500_000, 6100
CONFIG = gwdask.load_config("nsbh")


def read(run: gwdask.Run, path: str, detector: str) -> dict:
    table = pd.read_parquet(run.folder / path, filters=[("detector", "==", detector)])
    return {name: values.to_numpy() for name, values in table.sort_values("gps").items()}


def shifted(table: dict, seconds: float) -> dict:
    return table | {
        name: table[name] + seconds for name in ("gps", "start", "end") if name in table
    }


def time_features(client, run: gwdask.Run, detector: str, singles: dict, folder: Path) -> None:
    start, end = int(singles["gps"][0]) - 100, int(singles["gps"][-1]) + 100
    copies, files = math.ceil(DESCRIBED / np.sum(~singles["injected"])), {}
    for table in (TRIGGERS, Q_TRIGGERS):
        rows, files[table] = read(run, table.path, detector), []
        if table is TRIGGERS:
            rows = select_rows(rows, rows["snr"] >= LEAST_SNR)
        for shift in range(0, copies * (end - start), end - start):
            path = folder / f"{table.path}-{shift}.parquet"
            table.write(path, shifted(rows, shift), True)
            files[table].append(TriggerFile(path, start + shift, end + shift, len(rows["gps"])))
    given = Stage("given", folder, "")
    clean = Analysis(
        Triggers(given, files[TRIGGERS]), QTriggers(given, {detector: files[Q_TRIGGERS]})
    )
    profile = Profile(Stage("given", run.folder / "inspiral/ranking/bank", ""), [detector])
    found = describe_triggers(client, clean, None, profile, folder / "out")
    print(
        f"Features of {len(found.load(detector)['gps']):,} triggers, clustered from "
        f"{len(clean.triggers):,}: {found.stage.cpu_seconds():.1f} CPU seconds",
        flush=True,
    )


def enlarged(table: dict, rows: int) -> dict:
    rng, span = np.random.default_rng(0), np.ptp(table["gps"]) + 100
    copies = [shifted(table, span * copy) for copy in range(math.ceil(rows / len(table["gps"])))]
    table = select_rows(concatenate_rows(copies), slice(rows))
    moved = (name for name in FEATURES if "count" not in name)
    return table | {name: (table[name] * rng.normal(1, 0.01, rows)).astype("f4") for name in moved}


def time_forest(client, detector: str, singles: dict, folder: Path) -> None:
    numbers = {name: singles[name] for name in ("gps", "injected", "injection", *FEATURES)}
    noise, signals = (select_rows(numbers, singles["injected"] == kind) for kind in (False, True))
    table = concatenate_rows([enlarged(noise, NOISE), enlarged(signals, SIGNALS)])
    save_table(folder / "rows.npz", table)
    stage = Stage("forest", folder / "forest", "key")
    stored = Singles(stage, {detector: (folder / "rows.npz",)}, 60)
    training = Training(stored, detector, np.empty(0), CONFIG.forest, stage)
    began = time.perf_counter()
    fit_on_all(client, stage, {detector: training}, {detector: training.recipe})
    print(
        f"{CONFIG.forest.trees} trees on {len(table['gps']):,} rows: "
        f"{time.perf_counter() - began:.0f} s, {stage.cpu_seconds():.0f} CPU seconds; "
        f"a worker's peak: {peak_megabytes(client):.0f} MB"
    )


if __name__ == "__main__":
    print(describe_machine())
    run = gwdask.Run(sys.argv[1])
    detector = min(run.summary["analysed_seconds"])
    singles = read(run, "inspiral/singles", detector)
    with local_client(2) as client, tempfile.TemporaryDirectory() as folder:
        time_forest(client, detector, singles, Path(folder))
        time_features(client, run, detector, singles, Path(folder))
