"""What a year of three detectors and 10,000 years of background cost the command and the scheduler.

python -m benchmarks.planning [TEMPLATES [DAYS]]

The stages are planned for real, from a store that has masks and no samples. Their tasks are not
run: each gets a made-up result. Then tasks that do nothing go through a real scheduler.
"""

import pickle
import resource
import sys
import tempfile
import time
from contextlib import contextmanager
from functools import partial
from itertools import islice
from pathlib import Path
from unittest.mock import patch

import numpy as np
from distributed import Client, Nanny, Scheduler, Security, SpecCluster

import gwdask
from benchmarks.common import describe_machine
from gwdask.burst.search import STANDARD
from gwdask.cluster.tasks import Task, run_tasks
from gwdask.inspiral.bank import Bank
from gwdask.pipeline.burst.background import fold_rings
from gwdask.pipeline.burst.lags import run_lags
from gwdask.pipeline.burst.maps import make_maps
from gwdask.pipeline.data.condition import condition
from gwdask.pipeline.data.qtransform import find_q_triggers
from gwdask.pipeline.inspiral.analysis import Analysis
from gwdask.pipeline.inspiral.bank_files import write_bank
from gwdask.pipeline.inspiral.coincidence import Pairing
from gwdask.pipeline.inspiral.matched_filter import filter_strain
from gwdask.pipeline.inspiral.plan import plan_inspiral
from gwdask.pipeline.inspiral.scores import Statistic, score_triggers, squared_reweighted_snr
from gwdask.pipeline.storage import stage as stages
from gwdask.signals.waveforms import Binaries
from gwdask.significance.slides import YEAR, slide_seconds
from gwdask.strain import discovery
from gwdask.strain.layout import Layout
from gwdask.strain.masks import passing_masks
from gwdask.strain.store import StrainStore
from gwdask.strain.writing import StorePlan, finish_draft

EPOCH, DETECTORS = 1_250_000_000, ("H1", "L1", "V1")
# Mean seconds of a lock and of the time between two, and from one gate to the next.
LOCK, DOWN, GATE = 8 * 3600, 2 * 3600, 1800
# In a second of one detector, for each template: as at a threshold of 5.5.
TRIGGER_RATE = 3.3e-4
rng = np.random.default_rng(1)


def hollow_store(folder: Path, seconds: int) -> StrainStore:
    parts, flags = [], passing_masks(1).ravel().tolist()
    for name in DETECTORS:
        edges = np.cumsum(rng.exponential([LOCK, DOWN], (seconds // DOWN, 2)).astype(int) + 1)
        lengths = np.diff([0, *edges[edges < seconds], seconds]).tolist()
        runs = [[*([0, 0, 0] if n % 2 else flags), own] for n, own in enumerate(lengths)]
        parts.append(
            {"detector": name, "first_row": 0, "mask_runs": runs, "digest": 0, "sizes": {}}
        )
    layout = Layout([(EPOCH, EPOCH + seconds)], dict.fromkeys(DETECTORS, 2048))
    plan = StorePlan(layout, dict.fromkeys(DETECTORS, "float32"), notes={"origins": []})
    finish_draft(folder, plan, parts, {"cpu_seconds": 0})
    return StrainStore(folder)


def made_up(stage: str, name: str, part):
    if name.startswith("thresholds"):
        return [1.0] * 14
    seconds = (part.end - part.start) * len(part.detectors)
    if stage == "conditioning":
        peak = rng.uniform(part.start + 1, part.end - 1)
        gate = {"start": peak - 0.2, "end": peak + 0.2, "peak": peak, "snr": 500.0}
        return {"f_high": 1000.0, "gates": [gate] * int(rng.random() < seconds / GATE)}
    if stage == "burst maps":
        return {"noisy": [], "shapes": [[1.0] * 7]}
    return {"ranking": 750_000, "inspiral": round(TRIGGER_RATE * 4000 * 32 * 256)}.get(stage, 1000)


def pretend(stage, client, parts):
    """In place of `Stage.run`."""
    stage.open()
    if parts:
        stages._seconds(parts.values())
        sample = list(islice(stage._tasks(parts, list(parts)), 20))
        size = np.mean([len(pickle.dumps(task)) for task in sample]) / 1000
        print(f"  {stage.name}: {len(parts):,} parts, {sample[0].parts} to a task of {size:.0f} kB")
    return {name: made_up(stage.name, name, part) for name, part in parts.items()}


def peak_gigabytes() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20


@contextmanager
def timed(name: str):
    start = time.process_time()
    yield
    print(
        f"{name}: {time.process_time() - start:.1f} s; peak {peak_gigabytes():.2f} GB", flush=True
    )


def plan_stages(folder: Path, templates: int, days: int) -> None:
    store, masses = hollow_store(folder / "strain", days * 86_400), np.linspace(3, 50, templates)
    bank = Bank(Binaries(masses, masses, 0 * masses, 0 * masses), 0 * masses)
    write_bank(folder / "bank.hdf", bank)
    settings = {"inspiral.bank": folder / "bank.hdf", "background.years": 10_000, "injections": []}
    config = gwdask.load_config("bbh", settings)
    with timed("The dry run"), patch.object(discovery, "_require_a_valid_second"):
        gwdask.plan(config, store)
    with timed("All stages"), patch.object(stages.Stage, "run", pretend):
        with timed("Conditioning"):
            whitened = condition(None, store, config.conditioning, "CBC", 20, folder / "whitened")
        with timed("The templated search's plan"):
            plan = plan_inspiral(config, whitened, bank, [])
        with timed("Triggers"):
            clusters = find_q_triggers(None, whitened, config.qtransform, folder / "q", True)
            arguments = plan.templates, "IMRPhenomD", 5.5, folder / "triggers", True
            analysis = Analysis(filter_strain(None, whitened, *arguments)[1], clusters)
        with timed("Scores"):
            statistic = Statistic("", "", squared_reweighted_snr, ())
            arguments = None, whitened.detectors, "ranking", folder / "scores", True
            scored = score_triggers(None, statistic, analysis, *arguments)
        with timed("Slides"):
            arguments = plan.ring, plan.slide_seconds, (), 8, folder / "slides"
            search = Pairing(scored, whitened.detectors, *arguments)
            works = search._tasks(scored, range(1, len(plan.slide_seconds) + 1))
            parts = {own.tile.name: own.covering(partial(own.pairs, None)) for own in works}
            assert search.stage.run(None, parts) and search.seconds_by_combination.any()
        with timed("Burst lags"):
            maps = make_maps(None, whitened, config.burst, folder / "maps")
            rings = fold_rings(list(map(maps.live_segments, maps.detectors)), config.burst)
            lags = range(1, len(slide_seconds(rings, 10_000 * YEAR)) + 1)
            run_lags(None, maps, rings, lags, STANDARD, folder / "lags", True)


def schedule(folder: Path, count: int = 20_000) -> None:
    """As on a batch cluster, the scheduler shares this process, and speaks TLS."""
    security = Security.temporary()
    where = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "protocol": "tls"}
    where |= {"security": security}
    worker = {"cls": Nanny, "options": where | {"nthreads": 8, "silence_logs": 50}}
    with (
        SpecCluster(
            {0: worker}, {"cls": Scheduler, "options": where}, security=security, silence_logs=50
        ) as cluster,
        Client(cluster) as client,
    ):
        start = time.process_time()
        nothing = (Task(partial(len, bytes(2000)), "") for _ in range(count))
        run_tasks(client, "nothing", nothing, folder, lambda _: None)
        cost = (time.process_time() - start) / count
    print(f"A task costs the command and the scheduler {1000 * cost:.2f} ms together.")


def main(templates: str = "100000", days: str = "365") -> None:
    print(describe_machine())
    with tempfile.TemporaryDirectory() as folder:
        schedule(Path(folder))
        print(f"Their peak: {peak_gigabytes():.2f} GB")
        plan_stages(Path(folder), int(templates), int(days))


if __name__ == "__main__":
    main(*sys.argv[1:])
