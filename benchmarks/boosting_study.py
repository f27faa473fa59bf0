"""XGBoost against the vetoes, on three days of glitchy noise; and its speed on those events.

python -m benchmarks.boosting_study FOLDER bbh|imbh [YEARS [COUNT [SEED [SECONDS]]]]

The run takes 15 GB in FOLDER, and resumes there.
"""

import sys
import time

import numpy as np
import pandas as pd

import gwdask
from benchmarks.common import describe_machine, peak_megabytes
from gwdask.arrays import select_rows
from gwdask.cluster.local import local_client
from gwdask.pipeline.burst.lessons import Partitions, training_arrays
from gwdask.ranking.boosting import FEATURES, load_boosting
from gwdask.ranking.boosting_fit import fit_trees
from gwdask.report.text import gain_text

ROWS = 1_000_000
LOUD = {"name": "loud", "count": 200, "typical_snr": 500, "min_distance": 1, "trains_burst": False}


def report_gains(summary: dict) -> None:
    study = summary["boosting"]
    print(f"{summary['background_years']['burst']:.1f} years; at {study['far']:g} a year:")
    for name, own in study["gains"].items():
        rivals = (
            f"{rival} {own[rival]['efficiency']:.3f} (gain {gain_text(own[rival])})"
            for rival in ("vetoes", "retuned")
        )
        found = own["learned"]
        print(f"{name}: {found['recovered']:,}, XGBoost {found['efficiency']:.3f},", *rivals)


def report_loud(run: gwdask.Run) -> None:
    table = pd.read_parquet(run.folder / "injections.parquet").query("set == 'loud'")
    found = table[(table.optimal_snr > 200) & table.far.notna()]
    print(
        f"Of {np.sum(table.optimal_snr > 200)} with an SNR over 200, {len(found)} are recovered, "
        f"{np.sum(found.far < 1)} are rarer than one a year, and {found.far_is_limit.sum()} rank "
        "above all background"
    )


def report_speed(run: gwdask.Run, config) -> None:
    """Training takes one fold's rows, drawn again and moved by a bin or two, on one core."""
    random, table = (
        np.random.default_rng(0),
        Partitions(run.folder / "burst/training/fold-0").load(),
    )
    table = select_rows(table, random.integers(len(table["key"]), size=ROWS))
    table["rows"] = np.clip(table["rows"] + random.integers(-2, 3, table["rows"].shape), 0, 127)
    table["key"], settings = random.integers(2**32, size=ROWS), config.burst.boosting
    began = time.perf_counter()
    trees = fit_trees(*training_arrays(table), settings, run.summary["boosting"]["folds"][0])
    print(f"{ROWS:,} rows: {trees.num_boosted_rounds()} trees, {time.perf_counter() - began:.0f} s")

    model = load_boosting(run.folder / "burst" / "boosting.npz").folds[0]
    events = pd.read_parquet(run.folder / "burst/events/standard").sample(ROWS, replace=True)
    events = events.assign(glitch_rate=0.0, sensitivity=1.0)
    columns = {name: events[name].to_numpy() for name in FEATURES}
    began = time.perf_counter()
    model.margins(columns)
    rate = ROWS / (time.perf_counter() - began)
    print(f"Scoring with {model.booster.num_boosted_rounds()} trees: {rate:,.0f} events a second")


def main(
    folder: str, preset: str, years: str = "200", count: str = "6500", seed: str = "12",
    seconds: str = "259200",
) -> None:  # fmt: skip
    print(describe_machine())
    settings = {"searches": "burst", "background.years": float(years)}
    settings |= {"simulation.duration": int(seconds), "simulation.seed": int(seed)}
    sets = [
        own.model_dump() | {"count": int(count)} for own in gwdask.load_config(preset).injections
    ]
    settings["injections"] = [*sets, LOUD | {"like": preset}]
    config = gwdask.load_config(preset, settings)
    with local_client() as client:
        run = gwdask.run(config, out=folder, client=client)
        print(f"A worker's peak: {peak_megabytes(client):.0f} MB", run.summary["cpu_seconds"])
    print(run.summary["burst"]["tiers"], run.summary["burst"]["floors"], sep="\n")
    report_gains(run.summary)
    report_loud(run)
    report_speed(run, config)


if __name__ == "__main__":
    main(*sys.argv[1:])
