"""Templates per core: the matched filter beside its peers, on the same strain and bank.

python -m benchmarks.filter_speed [PRESET]... [--curve NAME]

It needs FFTW and the extra `peers`, and takes five to ten minutes a preset.
"""

import argparse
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
from benchmarks.filter_peer import run_matchedfilter
from gwdask.cluster.local import local_client
from gwdask.inspiral.bank import Bank
from gwdask.pipeline.inspiral.bank_files import read_bank, write_bank
from gwdask.pipeline.inspiral.matched_filter import filter_strain
from tests.inspiral.comparison import fit, whiten

# PyCBC's speed hardly depends on the threshold or on the number of templates.
THRESHOLDS, THRESHOLD, TEMPLATES = (5.0, 5.5, 6.0), 5.5, 500
# One whole task of gwdask's, for each slice of the bank.
SECONDS = 8196
# PyCBC's segments, and what it discards at their ends. That is too little for the longest `nsbh`
# templates, which favours it.
SEGMENT, START_PAD, END_PAD, FILTER_PAD = 256, 24, 8, 8
# A whole number of its segments, so that it filters nothing twice.
ANALYSED = 6 * (SEGMENT - START_PAD - END_PAD)
DURATION = ANALYSED + START_PAD + END_PAD + 2 * FILTER_PAD
# PyCBC's fast version of TaylorF2.
PYCBC_NAMES = {"TaylorF2": "SPAtmplt"}


def run_gwdask(client, whitened, templates, approximant, threshold, folder: Path) -> float:
    """Templates per core, from whitened strain to stored triggers."""
    _, triggers = filter_strain(client, whitened, templates, approximant, threshold, folder, True)
    return len(templates) * abs(whitened.spans("H1")) / triggers.stage.cpu_seconds()


def run_pycbc(preset: str, bank: Path, store, folder: Path) -> float:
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
    # Its clock is the wall's, so time in which it was not running is taken out.
    cpu_seconds = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    busy = min(cpu_seconds / search["run_time"], 1)
    return search["templates_per_core"] / (1 - search["setup_time_fraction"]) / busy


def compare(preset: str, curve: str | None, folder: Path) -> None:
    config = gwdask.load_config(preset, {"inspiral.bank.noise_curve": curve} if curve else {})
    settings = config.inspiral
    with local_client(1) as client:
        bank = read_bank(gwdask.bank(config, folder / "whole.hdf", client=client))
        rows = np.sort(np.random.default_rng(0).permutation(len(bank))[:TEMPLATES])
        write_bank(folder / "few.hdf", few := Bank(bank.binaries[rows], bank.f_lower[rows]))
        simulation = one_detector(config, SECONDS) | {"simulation.seed": 91}
        store = gwdask.simulate(preset, folder / "strain", settings=simulation, client=client)
        whitened = whiten(client, store, settings, folder)
        # Like the peers' set-up, imports and compilation are left out.
        warm_up(client, folder)

        def ours(bank: Bank, threshold: float) -> float:
            templates = fit(bank, whitened, settings)
            return run_gwdask(
                client, whitened, templates, settings.approximant, threshold, folder / "triggers"
            )

        pycbc, own = run_pycbc(preset, folder / "few.hdf", store, folder), ours(few, THRESHOLD)
        print(f"{preset}: pycbc_inspiral {pycbc:,.0f}", flush=True)
        print(f"{preset}: gwdask, {TEMPLATES} templates {own:,.0f}, {own / pycbc:.0f} times that")
        for threshold in THRESHOLDS:
            own, templates = ours(bank, threshold), fit(bank, whitened, settings)
            peer, lost, of = run_matchedfilter(whitened, templates, settings.approximant, threshold)
            print(
                f"{preset}, at {threshold}: gwdask {own:,.0f}, {own / pycbc:.0f} times PyCBC;"
                f" matchedfilter {peer:,.0f}, which lost {lost} of {of:,}; ratio {own / peer:.2f}",
                flush=True,
            )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("presets", nargs="*", default=["nsbh", "bbh"])
    parser.add_argument("--curve", help="of the noise and the bank, in place of the preset's")
    asked = parser.parse_args()
    print(f"{describe_machine()}. {DURATION:,} s of Gaussian noise, threshold {THRESHOLD}.")
    for preset in asked.presets:
        with tempfile.TemporaryDirectory() as folder:
            compare(preset, asked.curve, Path(folder))
