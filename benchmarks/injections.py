"""The cost of injections beside that of the clean search, and what leaving out faint ones loses.

python -m benchmarks.injections PRESET --seconds 4096 --count 200
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np

import gwdask
from benchmarks.common import describe_machine, peak_megabytes, warm_up
from gwdask.cluster.local import local_client
from gwdask.config.injections import FAINTEST_SNR
from gwdask.pipeline.data.condition import condition
from gwdask.pipeline.data.simulate import simulate
from gwdask.pipeline.inspiral.bank import obtain_bank
from gwdask.pipeline.inspiral.bank_files import read_bank
from gwdask.pipeline.inspiral.injections import analyse_injections
from gwdask.pipeline.inspiral.matched_filter import filter_strain
from gwdask.pipeline.inspiral.plan import plan_inspiral
from gwdask.pipeline.inspiral.recovery import FOUND_WITHIN, rank_injections
from gwdask.pipeline.inspiral.windows import WINDOW
from tests.pipeline.inspiral.stored_triggers import classical_search, classically_scored

THRESHOLD = 5.5


def measure(client, config, folder: Path) -> None:
    settings = config.inspiral
    store = simulate(client, config.simulation, folder / "strain")
    f_low = min(settings.f_low, 20)
    whitened = condition(client, store, config.conditioning, "CBC", f_low, folder / "whitened")
    bank = read_bank(obtain_bank(client, settings.bank, settings.approximant, settings.f_low))
    plan, detectors = plan_inspiral(config, whitened, bank, []), whitened.detectors
    _, triggers = filter_strain(
        client, whitened, plan.templates, settings.approximant, THRESHOLD, folder / "clean", True
    )
    scored = classically_scored(client, triggers, detectors, folder / "scored")
    live = {name: whitened.live_segments(name) for name in detectors}
    clean = classical_search(scored, live, folder, 0.005, templates=len(bank)).find(client)
    result = analyse_injections(
        client, config, whitened, plan.injections, plan.templates, THRESHOLD, folder, True
    )
    passes = [
        classically_scored(client, own.triggers, detectors, folder / f"scored-{number}")
        for number, own in enumerate(result.passes)
    ]
    recovery = rank_injections(client, result, passes, clean, plan.observing_seconds, folder)

    table, analysed = recovery.table, np.count_nonzero(result.table["pass"] >= 0)
    signals, filtering, tiling = (stage.cpu_seconds() for stage in result.stages)
    ranking = sum(stage.cpu_seconds() for stage in recovery.stages)
    print(f"{len(bank):,} templates; {analysed} injections in {len(result.passes)} passes")
    print(
        f"CPU seconds for each: optimal SNR {signals / analysed:.3f}, filter "
        f"{filtering / analysed:.3f}, Q-transform {tiling / analysed:.3f}, coincidence "
        f"{ranking / analysed:.3f}"
    )
    for name, seconds, cpu in (
        ("clean", plan.observing_seconds, triggers.stage.cpu_seconds()),
        ("windows", analysed * (2 * WINDOW + 1), filtering),
    ):
        speed = len(bank) * len(detectors) * seconds / cpu
        print(f"{name}: {speed / 1e6:.2f} million template-seconds a CPU second")
    print(f"{sum(len(own.triggers) for own in result.passes) / analysed:,.0f} triggers for each")
    faint = table["optimal_snr"] < FAINTEST_SNR
    everything = table["gps"].min() - 1, table["gps"].max() + 1
    noise = np.concatenate(
        [triggers.loudest(own, everything, "snr", 0, 6)["gps"] for own in detectors]
    )
    for name, found in (
        ("a trigger above 6", np.fmax.reduce([table[f"snr_{own}"] for own in detectors]) >= 6),
        (
            "one in the clean data",
            (np.abs(table["gps"][:, None] - noise) <= FOUND_WITHIN).any(axis=1),
        ),
        ("an event", np.isfinite(table["far"])),
    ):
        print(
            f"With {name}: {found[~faint].sum()} of {(~faint).sum()}, and {found[faint].sum()} of "
            f"the {faint.sum()} below an optimal SNR of {FAINTEST_SNR:g}"
        )
    print(f"Peak memory of the worker: {peak_megabytes(client):.0f} MB")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("preset", choices=["nsbh", "bbh", "imbh"])
    parser.add_argument("--seconds", type=int, default=4096)
    parser.add_argument("--count", type=int, default=200)
    options = parser.parse_args()
    population = {"name": options.preset, "count": options.count, "min_snr": 0}
    changes = {"simulation.duration": options.seconds, "simulation.noise": "gaussian"}
    config = gwdask.load_config(options.preset, changes | {"injections": [population]})
    print(describe_machine())
    with local_client(1) as client, tempfile.TemporaryDirectory() as folder:
        warm_up(client, Path(folder))
        measure(client, config, Path(folder))
