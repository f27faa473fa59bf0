"""Results do not depend on workers, the store's chunks, the order of detectors, or a kill."""

import subprocess
import sys
import time

import numpy as np
import pandas as pd
import pytest
import yaml

import gwdask
from gwdask.inspiral.bank import Bank
from gwdask.pipeline.inspiral.bank_files import write_bank
from gwdask.signals.waveforms import Binaries

pytestmark = pytest.mark.validation

CURVES = {"H1": "aligo_o3", "L1": "aligo_design", "V1": "virgo_design"}


@pytest.fixture(scope="module")
def config(tmp_path_factory):
    """Enough short chunks for several tasks of the filter."""
    folder = tmp_path_factory.mktemp("config")
    masses, spins = np.linspace(15, 45, 40), np.zeros(40)
    write_bank(folder / "bank.hdf", Bank(Binaries(masses, masses, spins, spins), spins))
    signals = [{"time": 260, "mass1": 30, "mass2": 30, "snr": 25}]
    content = {
        "conditioning": {"chunk_duration": 32},
        "report": {"sky_maps": 0},
        "inspiral": {"bank": "bank.hdf", "cluster_window": 0.1},
        "simulation": {"duration": 800, "detectors": CURVES, "signals": signals},
    }
    (folder / "search.yaml").write_text(yaml.safe_dump(content))
    return folder / "search.yaml"


def results(run):
    tables = "inspiral/triggers", "inspiral/clustered", "candidates.parquet"
    return [pd.read_parquet(run.folder / name) for name in tables]


@pytest.fixture(scope="module")
def expected(config, client, tmp_path_factory):
    run = gwdask.run(config, out=tmp_path_factory.mktemp("run"), client=client)
    assert run.candidates.gps[0] == pytest.approx(1_240_000_260, abs=0.05)
    assert len(run.candidates) > 20
    return results(run)


def assert_same(run, expected):
    for table, wanted in zip(results(run), expected, strict=True):
        pd.testing.assert_frame_equal(table, wanted, check_exact=True)


def test_detectors_in_reverse_from_stores_with_other_chunks(config, client, expected, tmp_path):
    settings = {"simulation.detectors": dict(reversed(CURVES.items()))}
    store = gwdask.simulate(
        config, tmp_path / "strain", settings=settings, chunk_seconds=77, client=client
    )
    assert_same(gwdask.run(config, store.path, tmp_path / "run", client=client), expected)


def test_one_worker_killed_in_the_filter_and_resumed(config, expected, tmp_path):
    command = [sys.executable, "-m", "gwdask", "run", config, "--out", tmp_path, "--workers", "1"]
    with subprocess.Popen(command, stderr=subprocess.PIPE) as process:
        while not (done := list(tmp_path.glob("inspiral/triggers/_receipts/*/[!.]*.json"))):
            assert process.poll() is None, process.stderr.read()
            time.sleep(0.005)
        process.kill()
        # The pipe closes when the worker has gone too.
        process.communicate()
    assert not (tmp_path / "summary.json").exists()
    written = done[0].stat().st_mtime_ns

    assert_same(gwdask.run(config, out=tmp_path, workers=1), expected)
    assert done[0].stat().st_mtime_ns == written
