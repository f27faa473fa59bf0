import subprocess
import sys
from contextlib import ExitStack

import numpy as np
import pandas as pd
import pytest
import yaml

import gwdask
from gwdask.inspiral.bank import Bank
from gwdask.pipeline.inspiral.bank_files import write_bank
from gwdask.signals.waveforms import Binaries

MASSES = {"min_mass1": 20, "max_mass1": 40, "min_mass2": 20, "max_mass2": 40}
SEARCH = {
    "searches": ["inspiral", "burst"],
    "injections": [{"name": "near", "count": 6, "min_distance": 400, "max_distance": 900} | MASSES],
    "conditioning": {"chunk_duration": 64, "sample_rate": 1024},
    "inspiral": {"bank": "bank.hdf", "snr_threshold": 4.5},
    "burst": {"most_years": 0.0002},
    "report": {"sky_maps": 0},
    "background": {"years": 0.02},
    "simulation": {
        "duration": 400,
        "sample_rate": 1024,
        "noise": "realistic",
        "signals": [{"time": 260, "mass1": 30, "mass2": 30, "snr": 25}],
    },
}


@pytest.fixture(scope="session")
def search(tmp_path_factory):
    """The file of a small search that has nearly every stage."""
    folder = tmp_path_factory.mktemp("search")
    masses, spins = np.linspace(15, 45, 40), np.zeros(40)
    write_bank(folder / "bank.hdf", Bank(Binaries(masses, masses, spins, spins), spins))
    (folder / "search.yaml").write_text(yaml.safe_dump(SEARCH))
    return folder / "search.yaml"


@pytest.fixture(scope="session")
def undisturbed(search, client, tmp_path_factory):
    run = gwdask.run(search, out=tmp_path_factory.mktemp("undisturbed"), client=client)
    assert set(run.candidates.search[:2]) == {"inspiral", "burst"}
    assert run.events.gps[0] == pytest.approx(1_240_000_260, abs=0.05)
    return run


@pytest.fixture(scope="session")
def assert_undisturbed(undisturbed):
    def compare(folder):
        for table in ("candidates", "events", "injections"):
            ours, theirs = getattr(gwdask.Run(folder), table), getattr(undisturbed, table)
            pd.testing.assert_frame_equal(ours, theirs, check_exact=True)

    return compare


@pytest.fixture
def start(tmp_path):
    """Start the command in a process of its own, which ends with the test."""
    with ExitStack() as stack:

        def begin(*argv, **options):
            command = [sys.executable, "-m", "gwdask", *map(str, argv)]
            pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
            process = subprocess.Popen(
                command, cwd=tmp_path, start_new_session=True, **pipes | options
            )
            stack.enter_context(process)
            stack.callback(process.kill)
            return process

        yield begin
