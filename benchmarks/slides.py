"""The cost of coincidence and time slides, on synthetic scored triggers.

python -m benchmarks.slides [CASE]...
"""

import math
import sys
import tempfile
import time
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np
from igwn_segments import segment, segmentlist

from benchmarks.common import peak_megabytes
from gwdask.arrays import Columns, concatenate_rows, select_rows
from gwdask.cluster.local import local_client
from gwdask.inspiral.coincidence import TRIGGER, coincidence_windows
from gwdask.inspiral.terms import LIKELIHOOD, likelihood_terms
from gwdask.pipeline.inspiral.coincidence import Pairing
from gwdask.pipeline.inspiral.triggers import Triggers
from gwdask.pipeline.storage.stage import Stage
from gwdask.pipeline.storage.table import TriggerFile
from gwdask.pipeline.storage.tables import SCORED_TRIGGERS
from gwdask.significance.slides import YEAR, build_ring

DETECTORS = ["H1", "L1"]
EPOCH = 1_250_000_000
DAY = 86_400
# The filter writes a file for about so many seconds and templates.
SPAN, SLICE = 4096, 4000
# Each detector loses a second to a gate so often.
GATE_INTERVAL = 600


class Case(NamedTuple):
    seconds: int
    templates: int
    threshold: float
    triggers: float
    """Of noise, in each detector."""
    glitches: int = 0
    """In each detector. Each rings most of the first `SLICE` templates."""
    years: float = 1000


CASES = {
    "short": Case(30, 24_000, 4.0, 2.5e5),
    "hour": Case(3600, 28_000, 4.75, 2e6),
    "ten-hours": Case(36_000, 28_000, 4.75, 2e7),
    "day": Case(DAY, 28_000, 5.5, 8e5),
    "ten-days": Case(10 * DAY, 28_000, 5.5, 8e6),
    "glitchy-day": Case(DAY, 28_000, 5.5, 8e5, 500),
    "three-glitchy-days": Case(3 * DAY, 28_000, 5.5, 2.4e6, 1500, years=10_000),
    "ten-glitchy-days": Case(10 * DAY, 28_000, 5.5, 8e6, 5000),
}


def draw(case: Case, start: int, end: int, first: int, rng: np.random.Generator) -> Columns:
    """One detector's triggers in one file."""
    share = (end - start) / case.seconds
    count = rng.poisson(case.triggers * share * SLICE / case.templates)
    tables = [
        {
            "gps": rng.uniform(start, end, count),
            "template": rng.integers(first, first + SLICE, count),
            "snr": np.sqrt(case.threshold**2 + rng.exponential(2, count)),
        }
    ]
    for _ in range(0 if first else rng.poisson(case.glitches * share)):
        rung = np.flatnonzero(rng.random(SLICE) < 0.75)
        loudest = 7 + rng.exponential(2)
        tables.append(
            {
                "gps": rng.uniform(start + 1, end - 1) + rng.normal(0, 0.02, len(rung)),
                "template": rung,
                "snr": rng.uniform(case.threshold, loudest, len(rung)),
            }
        )
    found = concatenate_rows(tables)
    found = select_rows(found, np.lexsort((found["gps"], found["template"])))
    snr, ones = found["snr"], np.ones(len(found["gps"]))
    found |= {"phase": rng.uniform(-np.pi, np.pi, len(snr)), "sigma": ones, "role": TRIGGER * ones}
    return found | {"reweighted_snr": snr, "score": snr**2 / 2}


def store(case: Case, folder: Path) -> Triggers:
    rng, files = np.random.default_rng(0), []
    cuts = np.linspace(EPOCH, EPOCH + case.seconds, math.ceil(case.seconds / SPAN) + 1)
    for start, end in pairwise(cuts.astype(int).tolist()):
        for first in range(0, case.templates, SLICE):
            path, rows = folder / f"{start}-{first}.parquet", 0
            with SCORED_TRIGGERS.writer(path, simulated=True) as add:
                for detector in DETECTORS:
                    found = draw(case, start, end, first, rng)
                    add(found | {"detector": np.full(len(found["gps"]), detector)})
                    rows += len(found["gps"])
            files.append(TriggerFile(path, start, end, rows))
    return Triggers(Stage("inspiral", folder, "synthetic"), files, SCORED_TRIGGERS)


def live_segments(case: Case, rng: np.random.Generator) -> segmentlist:
    gates = EPOCH + rng.integers(0, case.seconds, case.seconds // GATE_INTERVAL)
    gated = segmentlist(segment(gate, gate + 1) for gate in gates.tolist()).coalesce()
    return segmentlist([segment(EPOCH, EPOCH + case.seconds)]) - gated


def measure(client, case: Case, folder: Path) -> str:
    triggers, rng = store(case, folder / "triggers"), np.random.default_rng(1)
    live = [live_segments(case, rng) for _ in DETECTORS]
    # This thread's time alone: the scheduler shares the process.
    began = time.thread_time()
    ring = build_ring(live, 0.1)
    seconds = ring.slides_for(case.years * YEAR)
    ones = np.ones((case.templates, 2))
    bank = {"sigma": ones, "bandwidth": 50 * ones, "mean_frequency": 100 * ones}
    windows = coincidence_windows(DETECTORS, np.full(case.templates, 0.005))
    terms = likelihood_terms(LIKELIHOOD, DETECTORS, windows, bank | {"log_prior": 0 * ones[:, 0]})
    events = Pairing(triggers, DETECTORS, ring, seconds, terms, 8, folder / "events").find(client)
    in_client = time.thread_time() - began
    peak = peak_megabytes(client)
    return (
        f"{len(triggers):,} triggers, {len(events.rates.far):,} events, {len(seconds):,} slides, "
        f"{seconds.sum() / YEAR:.4g} years; CPU seconds: {events.pairing.stage.cpu_seconds():.1f} "
        f"in tasks, {in_client:.1f} in the client; the worker's peak: {peak:.0f} MB"
    )


def main(names: list[str]) -> None:
    for name in names or CASES:
        with local_client(1) as client, tempfile.TemporaryDirectory() as folder:
            # Imports and compilation are left out.
            measure(client, Case(30, SLICE, 4.0, 1e4), Path(folder, "first"))
            print(f"{name}: {measure(client, CASES[name], Path(folder, name))}", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
