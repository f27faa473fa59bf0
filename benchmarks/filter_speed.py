"""Templates per core: the matched filter beside `pycbc_inspiral`, on the same strain and bank.

python -m benchmarks.filter_speed [PRESET]...

It needs FFTW, and takes about ten minutes a preset, nearly all of them PyCBC's.
"""

import os
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

import h5py
import numpy as np

import gwdask
from benchmarks.common import describe_machine, one_detector, warm_up
from gwdask.cluster.local import local_client
from gwdask.inspiral.bank import Bank
from gwdask.inspiral.bank.files import read_bank, write_bank

THRESHOLD, TEMPLATES = 5.5, 5000
# PyCBC's segments, and what it discards at their ends. That is too little for the longest `nsbh`
# templates, which favours it.
SEGMENT, START_PAD, END_PAD, FILTER_PAD = 256, 24, 8, 8
# A whole number of its segments, so that it filters nothing twice.
ANALYSED = 17 * (SEGMENT - START_PAD - END_PAD)
DURATION = ANALYSED + START_PAD + END_PAD + 2 * FILTER_PAD
# PyCBC's fast version of TaylorF2.
PYCBC_NAMES = {"TaylorF2": "SPAtmplt"}


def run_gwdask(client, preset: str, bank: Path, strain: Path, out: Path) -> tuple[float, int]:
    """Templates per core, from whitened strain to stored triggers, and the number of those."""
    settings = {"inspiral.bank": bank, "inspiral.snr_threshold": THRESHOLD, "injections": []}
    settings["searches"] = "inspiral"
    summary = gwdask.run(preset, strain, out, settings=settings, client=client).summary
    work = summary["inspiral"]["templates"] * summary["analysed_seconds"]["H1"]
    return work / summary["cpu_seconds"]["inspiral"], summary["inspiral"]["triggers"]


def run_pycbc(preset: str, bank: Path, store, folder: Path) -> tuple[float, int]:
    """The same by PyCBC's own clock, with its set-up and conditioning left out."""
    config = gwdask.load_config(preset)
    start, inspiral = config.simulation.gps_start, config.inspiral
    with h5py.File(folder / "strain.hdf", "w") as file:
        file["H1:STRAIN/0"] = store.read("H1", start, start + DURATION).astype(float)
        file["H1:STRAIN/segments/start"] = [start]
        file["H1:STRAIN/segments/end"] = [start + DURATION]
    options = {
        "hdf-store": folder / "strain.hdf", "channel-name": "H1:STRAIN", "sample-rate": 2048,
        "gps-start-time": start + FILTER_PAD, "gps-end-time": start + DURATION - FILTER_PAD,
        "pad-data": FILTER_PAD, "strain-high-pass": 0.75 * inspiral.f_low,
        "segment-length": SEGMENT, "segment-start-pad": START_PAD, "segment-end-pad": END_PAD,
        "psd-estimation": "median", "psd-segment-length": 8, "psd-segment-stride": 4,
        "psd-inverse-length": 4, "bank-file": bank, "low-frequency-cutoff": inspiral.f_low,
        "approximant": PYCBC_NAMES.get(inspiral.approximant, inspiral.approximant),
        "snr-threshold": THRESHOLD, "chisq-bins": 16,
        "cluster-window": 1, "cluster-function": "symmetric", "processing-scheme": "cpu:1",
        "fft-backends": "fftw", "fftw-measure-level": 1, "output": folder / "H1-TRIGGERS.hdf",
    }  # fmt: skip
    command = [str(Path(sys.executable).with_name("pycbc_inspiral"))]
    command += [text for name, value in options.items() for text in (f"--{name}", str(value))]
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run(command, check=True, env=os.environ | {"OMP_NUM_THREADS": "1"})
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    with h5py.File(options["output"]) as file:
        search = {name: values[0] for name, values in file["H1/search"].items()}
        triggers = len(file["H1/snr"])
    # Its clock is the wall's, so time in which it was not running is taken out.
    cpu_seconds = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    busy = min(cpu_seconds / search["run_time"], 1)
    return search["templates_per_core"] / (1 - search["setup_time_fraction"]) / busy, triggers


def compare(preset: str, folder: Path) -> None:
    with local_client(1) as client:
        whole, sample = folder / "whole.hdf", folder / "sample.hdf"
        bank = read_bank(gwdask.bank(preset, whole, client=client))
        rows = np.sort(np.random.default_rng(0).permutation(len(bank))[:TEMPLATES])
        write_bank(sample, Bank(bank.binaries[rows], bank.f_lower[rows]))
        settings = one_detector(preset, DURATION)
        store = gwdask.simulate(preset, folder / "strain", settings=settings, client=client)
        # Like PyCBC's set-up, imports and compilation are left out.
        warm_up(client, folder)
        ours = run_gwdask(client, preset, sample, store.path, folder / "sample")
        ours_whole = run_gwdask(client, preset, whole, store.path, folder / "whole")
    theirs = run_pycbc(preset, sample, store, folder)
    for name, count, (speed, triggers) in [
        ("pycbc_inspiral", len(rows), theirs),
        ("gwdask", len(rows), ours),
        ("gwdask", len(bank), ours_whole),
    ]:
        print(
            f"{preset}: {name}, {count:,} templates: {speed:,.0f} per core, "
            f"{speed / theirs[0]:.1f} times PyCBC, {triggers:,} triggers",
            flush=True,
        )


if __name__ == "__main__":
    print(f"{describe_machine()}. {DURATION:,} s of Gaussian noise, threshold {THRESHOLD}.")
    for preset in sys.argv[1:] or ["nsbh", "bbh"]:
        with tempfile.TemporaryDirectory() as folder:
            compare(preset, Path(folder))
