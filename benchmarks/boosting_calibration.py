"""Whether zero lag follows the learned ranking's false-alarm rates, in runs of noise alone.

python -m benchmarks.boosting_calibration [RUNS [VARIANT...]]

Each run is ranked again by trees that have seen what they score, which must fail the test, and by
trees that learned from shuffled labels, which must gain nothing.
"""

import sys
import tempfile
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
from scipy.stats import poisson

import gwdask
from gwdask.arrays import concatenate_rows
from gwdask.cluster.local import local_client
from gwdask.pipeline.burst.lessons import Lessons
from gwdask.pipeline.storage.stage import discard
from gwdask.significance.slides import YEAR

RATES = np.array([100, 300, 1000, 3000])
LEAKED_COPIES = 10
SETTINGS = {
    "searches": "burst",
    "background.years": 0.2,
    "conditioning.sample_rate": 1024,
    "simulation": {"duration": 15_000, "noise": "realistic", "sample_rate": 1024},
    "injections": [{"name": "bbh", "count": 600, "min_total_mass": 30}],
    "burst.ranking": "learned",
}
# Free to learn single events.
EAGER = {"burst.boosting": {"min_child_weight": 0, "gamma": 0, "row_share": 1, "depth": 20}}


class Swapped(Lessons):
    """The trees score the fold that they learned from."""

    def prepare(self, fold, partitions):
        return super().prepare(1 - fold, partitions)


class Leaking(Lessons):
    """They take the zero lag that they score for signals, as if injections were matched loosely."""

    def prepare(self, fold, partitions):
        events = pd.read_parquet(partitions.folder.parents[1] / "events" / "zero-lag")
        events = pd.concat([events.query("fold == @fold").assign(weight=0.0)] * LEAKED_COPIES)
        leaked = self._rows({name: events[name].to_numpy() for name in events}, 1 - fold)
        signals = concatenate_rows([self._signals(fold), leaked])
        with patch.object(Lessons, "_signals", lambda *_: signals):
            return super().prepare(fold, partitions)


class Shuffled(Lessons):
    def prepare(self, fold, partitions):
        census, table = super().prepare(fold, partitions), partitions.load()
        order = np.random.default_rng(fold).permutation(len(table["key"]))
        partitions.save(table | {name: table[name][order] for name in ("injected", "weight")})
        return census


VARIANTS = {
    "default": (Lessons, {}),
    "eager": (Lessons, EAGER),
    "swapped": (Swapped, EAGER),
    "leaking": (Leaking, {}),
    "shuffled": (Shuffled, {}),
}


def ranked(client, folder: Path, seed: int, variant: str) -> gwdask.Run:
    lessons, more = VARIANTS[variant]
    discard(folder / "burst" / "training")
    settings = {"simulation.seed": seed} | more
    with (
        patch("gwdask.pipeline.burst.boosting.Lessons", lessons),
        patch("gwdask.pipeline.results.publish.draw_report", return_value=""),
    ):
        return gwdask.run(SETTINGS, out=folder, settings=settings, client=client)


def main(runs: str = "20", *variants: str) -> None:
    counts = {name: np.zeros(len(RATES), int) for name in variants or VARIANTS}
    gains, years = {name: [] for name in counts}, 0.0
    with local_client() as client:
        for number in range(int(runs)):
            with tempfile.TemporaryDirectory() as folder:
                for name in counts:
                    run = ranked(client, Path(folder), 1000 + number, name)
                    counts[name] += np.sum(run.candidates.far.to_numpy()[:, None] < RATES, axis=0)
                    gains[name].append(run.summary["boosting"]["gains"]["bbh"]["vetoes"]["gain"])
                years += run.summary["burst"]["coincident_seconds"] / YEAR
            print(f"{number + 1} runs; below {RATES} a year, expected {np.round(years * RATES, 1)}")
            for name, found in counts.items():
                chances = np.round(poisson.sf(found - 1, years * RATES), 4)
                gain = np.mean(gains[name])
                print(
                    f"  {name}: {found}, chances of so many {chances}; gain {gain:.2f}", flush=True
                )


if __name__ == "__main__":
    main(*sys.argv[1:])
