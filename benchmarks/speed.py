"""Every stage of whole runs, and then the peers.

python -m benchmarks.speed FOLDER [--seconds 32] [--templates 500] [--noises glitchy] [--no-peers]

Each case is `bbh` with its own bank, on a noise curve and a seed that nothing was tuned to. FOLDER
keeps those that are done. With 100,000 templates, a day of data takes hours and some 30 GB.
"""

import argparse
import json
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
from gwdask.pipeline.inspiral.bank_files import read_bank, write_bank

CURVE, SEED = "aligo_design", 5417
LIGHTEST = {500: 27, 100_000: 2.6}
"""The least mass that gives a bank of a few more templates than these."""
NOISES = {"gaussian": "gaussian", "glitchy": "realistic"}
PEERS = (["filter_speed", "--curve", CURVE], ["conditioning"], ["qtransform"])
IN_PYTHON = "import gwdask, sys; gwdask.run(*sys.argv[1:])"


def measured(*arguments: object, **environment: str) -> dict[str, float]:
    """Of Python with these arguments, and all its children: `clock` and `cpu` seconds, and `GB`."""
    before, began, peak = os.times(), time.perf_counter(), 0
    command = [sys.executable, *map(str, arguments)]
    with psutil.Popen(command, stdout=subprocess.DEVNULL, env=os.environ | environment) as process:
        while process.poll() is None:
            with suppress(psutil.Error):
                family = process, *process.children(recursive=True)
                peak = max(peak, sum(own.memory_info().rss for own in family))
            time.sleep(0.2)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)
    after = os.times()
    cpu = sum(after[2:4]) - sum(before[2:4])
    return {"clock": time.perf_counter() - began, "cpu": cpu, "GB": peak / 1e9}


def kept(path: Path, measure) -> dict:
    if not path.exists():
        path.write_text(json.dumps(measure()))
    return json.loads(path.read_text())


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
        cost = measured(
            "-m", "gwdask", "bank", "bbh", "--out", path, *changes, GWDASK_CACHE=str(cache)
        )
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
    out, config = bank.with_name("run"), bank.with_name("search.json")
    shutil.rmtree(out, ignore_errors=True)
    # Sky maps are ligo.skymap's work, and take a minute each.
    settings = {"inspiral.bank": bank, "report.sky_maps": 0}
    config.write_text(gwdask.load_config("bbh", settings).model_dump_json())
    if way == "command":
        cost = measured("-m", "gwdask", "run", config, "--strain", strain, "--out", out)
    else:
        cost = measured("-c", IN_PYTHON, config, strain, out)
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
        for size, way in product(banks, ("command", "python")):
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
