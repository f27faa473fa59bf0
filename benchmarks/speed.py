"""Every stage of whole runs, and then the peers.

python -m benchmarks.speed FOLDER [--seconds 32] [--templates 500] [--noises glitchy] [--no-peers]

Each case is `bbh` with its own bank, on a noise curve and a seed that nothing was tuned to. FOLDER
keeps those that are done, and one that was stopped resumes there. With 100,000 templates, a day of
data takes hours and some 30 GB. So long a case runs once, by the command or by Python in turn.
"""

import argparse
import os
import shutil
import subprocess
import sys
import time
from contextlib import suppress
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
import psutil

import gwdask
from benchmarks.common import describe_machine
from gwdask.inspiral.bank import Bank
from gwdask.io.files import read_json, write_json
from gwdask.pipeline.inspiral.bank_files import read_bank, write_bank

CURVE, SEED = "aligo_design", 5417
LIGHTEST = {500: 27, 100_000: 2.6}
"""The least mass that gives a bank of a few more templates than these."""
NOISES = {"gaussian": "gaussian", "glitchy": "realistic"}
PEERS = (["filter_speed", "--curve", CURVE], ["conditioning"], ["qtransform"])
WAYS, LONG_SECONDS = ("command", "python"), 1000
IN_PYTHON = "import gwdask, sys; gwdask.run(*sys.argv[1:])"


def measured(ledger: Path, *arguments: object, **environment: str) -> dict[str, float]:
    """Of Python with these arguments, and all its children: `clock` and `cpu` seconds, and `GB`.

    They add to what an interrupted attempt left in the `ledger`.
    """
    earlier = read_json(ledger) if ledger.exists() else {"clock": 0, "cpu": 0, "GB": 0}
    before, began, cost = os.times(), time.perf_counter(), dict(earlier)
    command = [sys.executable, *map(str, arguments)]

    def account(cpu: float) -> None:
        cost.update(clock=earlier["clock"] + time.perf_counter() - began, cpu=earlier["cpu"] + cpu)
        write_json(ledger, cost)

    with psutil.Popen(command, stdout=subprocess.DEVNULL, env=os.environ | environment) as process:
        while process.poll() is None:
            with suppress(psutil.Error):
                family = process, *process.children(recursive=True)
                # Forked workers share pages, which this counts once.
                cost["GB"] = max(
                    cost["GB"], sum(own.memory_full_info().pss for own in family) / 1e9
                )
                account(sum(sum(own.cpu_times()[:4]) for own in family))
            with suppress(psutil.TimeoutExpired):
                process.wait(1)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)
    account(sum(os.times()[2:4]) - sum(before[2:4]))
    ledger.unlink()
    return cost


def kept(path: Path, measure) -> dict:
    if not path.exists():
        write_json(path, measure())
    return read_json(path)


def place_bank(folder: Path, size: int) -> Path:
    """Print what placing takes, from an empty cache. Gives a bank of just that `size`."""
    path, settings = (
        folder / f"bank-{size}.hdf",
        {"min_mass2": LIGHTEST[size], "noise_curve": CURVE},
    )

    def place() -> dict:
        changes = [f"--set=inspiral.bank.{name}={value}" for name, value in settings.items()]
        shutil.rmtree(cache := folder / "cache", ignore_errors=True)
        path.unlink(missing_ok=True)
        command = "-m", "gwdask", "bank", "bbh", "--out", path, *changes
        cache.mkdir()
        cost = measured(cache / "ledger.json", *command, GWDASK_CACHE=str(cache))
        bank = read_bank(path)
        rows = np.sort(np.random.default_rng(SEED).choice(len(bank), size, replace=False))
        write_bank(path, Bank(bank.binaries[rows], bank.f_lower[rows]))
        return cost | {"templates": len(bank)}

    cost = kept(path.with_suffix(".json"), place)
    print(f"{cost['templates']:,} templates are placed and verified in {cost['clock']:.0f} s.")
    return path


def simulated(folder: Path, seconds: int, noise: str) -> Path:
    signal = {"time": seconds / 2, "mass1": 36, "mass2": 31, "snr": 18}
    simulation = {"duration": seconds, "noise": NOISES[noise], "seed": SEED, "signals": [signal]}
    simulation["detectors"] = {"H1": CURVE, "L1": CURVE}
    store = folder / f"strain-{seconds}-{noise}"
    gwdask.simulate("bbh", store, settings={"simulation": simulation})
    return store


def time_run(strain: Path, bank: Path, way: str) -> dict:
    out = bank.with_name(f"run-{strain.name}-{bank.stem}-{way}")
    config, ledger = bank.with_name("search.json"), out.with_suffix(".ledger")
    # Sky maps are ligo.skymap's work, and take a minute each.
    settings = {"inspiral.bank": bank, "report.sky_maps": 0}
    config.write_text(gwdask.load_config("bbh", settings).model_dump_json())
    if way == "command":
        cost = measured(ledger, "-m", "gwdask", "run", config, "--strain", strain, "--out", out)
    else:
        cost = measured(ledger, "-c", IN_PYTHON, config, strain, out)
    stages = gwdask.Run(out).summary["cpu_seconds"]
    # The store's own time is that of the simulation, which is no part of the run.
    del stages["strain"]
    shutil.rmtree(out)
    return cost | {"stages": stages | {"start-up and report": cost["cpu"] - sum(stages.values())}}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=lambda name: Path(name).resolve())
    parser.add_argument("--seconds", type=int, nargs="+", default=[32, 86_400])
    parser.add_argument("--templates", type=int, nargs="+", choices=LIGHTEST, default=LIGHTEST)
    parser.add_argument("--noises", nargs="+", choices=NOISES, default=NOISES)
    parser.add_argument("--peers", action=argparse.BooleanOptionalAction, default=True)
    asked = parser.parse_args()
    (folder := asked.folder).mkdir(parents=True, exist_ok=True)
    print(describe_machine())
    banks = {size: place_bank(folder, size) for size in asked.templates}
    # So that no case pays for compiling.
    time_run(simulated(folder, 32, "gaussian"), banks[min(banks)], "python")
    for seconds, noise in product(asked.seconds, asked.noises):
        strain = simulated(folder, seconds, noise)
        for size, way in product(banks, WAYS):
            turn = list(NOISES).index(noise) + list(LIGHTEST).index(size)
            if seconds > LONG_SECONDS and way != WAYS[turn % 2]:
                continue
            case = f"{seconds} s, {noise}, {size} templates, {way}"
            cost = kept(folder / f"{case}.json", partial(time_run, strain, banks[size], way))
            shares = (f"{name} {own / cost['cpu']:.0%}" for name, own in cost["stages"].items())
            print(
                f"{case}: {cost['clock']:.1f} s, {cost['cpu']:.0f} CPU s, {cost['GB']:.1f} GB in "
                f"all; {', '.join(shares)}",
                flush=True,
            )
    for name, *options in PEERS * asked.peers:
        command = sys.executable, "-m", f"benchmarks.{name}", *options
        subprocess.run(command, check=True, env=os.environ | {"OMP_NUM_THREADS": "1"})


if __name__ == "__main__":
    main()
