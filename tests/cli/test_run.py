"""Commands that succeed."""

import subprocess
import sys

import h5py
import numpy as np
import pandas
import pytest

import gwdask
from gwdask.pipeline.results.summary import SUMMARY_KEYS

RANKING = ["ranking", "slides", "ranking", "coincidence", "slides"]
SEARCH = ["qtransform", "inspiral", "ranking", "partners", *RANKING, "features", "scoring"]


def test_a_run_finds_the_signal_and_accounts_for_itself(first_run):
    top, summary = first_run.candidates.iloc[0], first_run.summary
    assert top.gps == pytest.approx(1_240_000_020, abs=0.05)
    assert top.detectors == "H1,L1"
    assert summary["analysed_seconds"] == {"H1": 36, "L1": 36}
    assert list(summary) == list(SUMMARY_KEYS)


def test_a_copied_run_computes_nothing_and_says_so_once_a_stage(command, config, run, first_run):
    outcome = command("run", config)
    done = [line.split()[0] for line in outcome.err.splitlines() if "already done" in line]
    assert (outcome.status, outcome.computed) == (0, [])
    assert done == ["simulate", "conditioning", *SEARCH]
    assert "SIMULATED" in outcome.out
    assert outcome.out.endswith(f"Report: {run.report}\n")
    assert run.candidates.equals(first_run.candidates)


@pytest.mark.parametrize(
    ("change", "stages"),
    [
        ("inspiral.cluster_window=1", ["clustering"]),
        ("inspiral.timing_slack=0.004", RANKING[:2] + RANKING[3:]),
        ("inspiral.f_low=27", SEARCH[1:]),
        ("qtransform.snr_threshold=6", ["qtransform", *RANKING, "features", "scoring"]),
        ("conditioning.psd_duration=2", ["conditioning", *SEARCH]),
    ],
)
def test_a_change_recomputes_only_what_it_touches(command, config, run, change, stages):
    outcome = command("run", config, "--set", change)
    assert (outcome.status, outcome.computed) == (0, stages)
    assert len(list(run.folder.glob("whitened/*"))) == 1


def test_no_triggers_is_a_result(command, config, run):
    outcome = command("run", config, "--set", "inspiral.snr_threshold=1000")
    assert outcome.status == 0
    assert "No events." in outcome.out
    assert run.report.exists()
    assert pandas.read_parquet(run.folder / "inspiral/triggers").snr.empty
    assert pandas.read_csv(run.folder / "candidates.csv").far.empty


def test_one_detector_from_a_store_under_a_home_with_spaces(command, config, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "my home [1]"))
    alone = "simulation.detectors={L1: aligo_o3}"
    assert command("simulate", config, "--set", alone, "--out", "~/noise é").status == 0
    assert command("ingest", "~/noise é", "--out", "~/a store", "--chunk-seconds", 16).status == 0
    assert command("run", config, "--strain", "~/a store", "--out", "~/a run").status == 0
    run = gwdask.Run(tmp_path / "my home [1]" / "a run")
    assert run.candidates[["detectors", "single_detector"]].values.tolist() == [["L1", True]]
    assert np.isfinite(run.candidates.far).all()
    assert run.summary["simulated"]


def test_the_bank_command_writes_a_bank(command, config, tmp_path):
    outcome = command("bank", config, "--out", "banks/copy.hdf")
    assert outcome.out == f"Bank: {tmp_path / 'banks/copy.hdf'}\n"
    assert (tmp_path / "banks/copy.hdf").read_bytes() == config.with_name("bank.hdf").read_bytes()


def test_a_store_that_a_call_returns_is_strain_for_a_run(config, client, first_run, tmp_path):
    store = gwdask.simulate(config, tmp_path / "store", client=client)
    run = gwdask.run(config, store, tmp_path / "run", client=client)
    assert run.candidates.equals(first_run.candidates)


def test_the_bank_command_keeps_injections_that_could_pass_for_a_bank(command, config, tmp_path):
    with h5py.File(tmp_path / "injections.hdf", "w") as file:
        file.update(mass1=[30.0], mass2=[20.0], tc=[1e9])
    before = (tmp_path / "injections.hdf").read_bytes()
    assert command("bank", config, "--out", "injections.hdf").status == 2
    assert (tmp_path / "injections.hdf").read_bytes() == before


def test_help_imports_nothing_slow():
    call = [sys.executable, "-X", "importtime", "-m", "gwdask", "run", "--help"]
    result = subprocess.run(call, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "bbh, bns, demo, imbh" in " ".join(result.stdout.split())
    assert imported & {"dask", "numpy", "typer"} == {"typer"}
