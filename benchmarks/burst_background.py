"""The burst search's speed and memory on three days of glitchy noise, and what deep lags lose.

python -m benchmarks.burst_background FOLDER [YEARS [SECONDS]]

The run takes 15 GB in FOLDER, and resumes there. The rates count all the lags that it holds, so ask
for no fewer years than before.
"""

import sys
import time
from pathlib import Path

import pandas as pd

import gwdask
from benchmarks.common import describe_machine, peak_megabytes
from gwdask.arrays import concatenate_rows
from gwdask.burst.search import Depth
from gwdask.cluster.local import local_client
from gwdask.pipeline.burst.background import fold_rings
from gwdask.pipeline.burst.lags import run_lags
from gwdask.pipeline.burst.rankings import Vetoes
from gwdask.simulation.glitch_schedule import scheduled_glitches
from tests.burst.reference import simulated_maps

SEED, DAY = 11, 86_400


def report_speed(summary: dict) -> None:
    cpu, tiers = summary["cpu_seconds"], summary["burst"]["tiers"]
    zero_lag = cpu["conditioning"] + cpu["burst"] - sum(tier["cpu_seconds"] for tier in tiers)
    print(f"Zero lag: {summary['burst']['coincident_seconds'] / zero_lag:.0f} times real time")
    for tier in tiers:
        print(
            f"From eta0 {tier['least_eta0']:.2f}: {tier['years']:.1f} years in "
            f"{tier['cpu_seconds']:,.0f} core-s, {tier['years'] * DAY / tier['cpu_seconds']:,.0f} "
            "a core-day"
        )


def near_glitches(events: pd.DataFrame) -> pd.Series:
    near = pd.Series(False, events.index)
    for name in ("H1", "L1"):
        times = events[f"gps_{name}"]
        for glitch in scheduled_glitches(SEED, name, times.min(), times.max()):
            near |= abs(times - glitch.gps) < 0.5 + glitch.duration / 2
    return near


def report_zero_lag(zero: pd.DataFrame, standard: pd.DataFrame) -> None:
    lags, both = standard.lag.max(), pd.concat([zero, standard], ignore_index=True)
    glitchy = both[near_glitches(both)]
    passing = {"passing the vetoes": both[both.veto == ""], "both": glitchy[glitchy.veto == ""]}
    for name, own in ({"all": both, "at glitches": glitchy} | passing).items():
        count = (own.lag == 0).sum()
        print(f"Zero-lag events, {name}: {count}; a lag has {(len(own) - count) / lags:.2f}")


def report_deep_loss(client, config, run: gwdask.Run, standard: pd.DataFrame) -> None:
    """Search the standard lags as if they were deep."""
    maps, (first, deep) = simulated_maps(client, config, run.folder), run.summary["burst"]["tiers"]
    lags, folder = range(1, standard.lag.max() + 1), run.folder / "as-deep"
    depth = Depth(deep["least_eta0"], for_vetoes=True)
    rings = fold_rings(list(map(maps.live_segments, maps.detectors)), maps.settings)
    again = run_lags(client, maps, rings, lags, depth, folder, True)
    kept = pd.DataFrame(
        concatenate_rows([band.events(Vetoes(), whole=True) for band in again.bands])
    )
    passed = standard[standard.veto == ""].sort_values("eta1", ascending=False)
    found = pd.Series(zip(passed.lag, passed.gps, strict=True)).isin(
        set(zip(kept.lag, kept.gps, strict=True))
    )
    for name, own in (
        ("rarer than one a year", found[: int(first["years"])]),
        ("ranked within the deep tier", found[(passed.eta1 >= deep["least_eta0"]).to_numpy()]),
        (
            "that pass the vetoes with such an eta0",
            found[(passed.eta0 >= deep["least_eta0"]).to_numpy()],
        ),
    ):
        print(f"Of the standard events {name}, deep lags keep {own.sum()} of {len(own)}")


def main(folder: str, years: str = "1000", seconds: str = "259200") -> None:
    print(describe_machine())
    simulation = {"duration": int(seconds), "noise": "realistic", "seed": SEED}
    config = gwdask.load_config(
        {"searches": "burst", "simulation": simulation, "background": {"years": float(years)}}
    )
    began = time.perf_counter()
    with local_client() as client:
        run = gwdask.run(config, out=folder, client=client)
        elapsed = time.perf_counter() - began
        print(f"{elapsed:,.0f} s; a worker's peak: {peak_megabytes(client):.0f} MB")
        report_speed(run.summary)
        events = Path(folder) / "burst" / "events"
        standard = pd.read_parquet(events / "standard")
        report_zero_lag(pd.read_parquet(events / "zero-lag"), standard)
        if len(run.summary["burst"]["tiers"]) > 1:
            report_deep_loss(client, config, run, standard)


if __name__ == "__main__":
    main(*sys.argv[1:])
