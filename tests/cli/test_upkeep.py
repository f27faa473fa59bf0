"""--dry-run, status and clean."""

import numpy as np
import pandas as pd
import pytest

import gwdask
from gwdask.io.files import file_sizes
from tests.pipeline.data.test_condition import write_gwosc


def test_a_dry_run_writes_nothing_and_foresees_the_data_and_the_background(
    command, config, first_run, tmp_path
):
    outcome = command("run", config, "--dry-run", "--workers", 2)
    assert outcome.status == 0
    assert "Core-hours" in outcome.out
    assert not list(tmp_path.iterdir())
    plan, summary = gwdask.plan(config), first_run.summary
    assert plan.live_seconds == summary["analysed_seconds"]
    assert plan.background_years == pytest.approx(summary["background_years"])
    assert plan.templates == summary["inspiral"]["templates"]
    stages = gwdask.status(first_run).stages
    for work in plan.work:
        if work.stage in ("simulate", "conditioning", "inspiral"):
            assert work.tasks == stages[work.stage].tasks
    (store,) = first_run.folder.glob("strain/*")
    assert gwdask.plan(config, store).live_seconds == plan.live_seconds


def test_a_dry_run_refuses_and_leaves_out_what_the_run_would(command, config):
    alone = "run", config, "--dry-run", "--set", "simulation.detectors={H1: aligo_o3}"
    refused = command(*alone, "--set", "searches=[burst]")
    assert refused.status == 2
    assert "It takes two detectors" in refused.err
    assert "The burst search is left out" in command(*alone, "--set=searches=[inspiral, burst]").err


def test_a_search_whose_own_flags_leave_no_time_is_left_out(command, config, tmp_path):
    (folder := tmp_path / "files").mkdir()
    for seed, name in enumerate(("H1", "L1")):
        strain = 1e-21 * np.random.default_rng(seed).standard_normal(40 * 2048)
        write_gwosc(folder, name, strain, [("BURST_CAT1", 0, 40)])
    assert command("ingest", folder, "--out", "store").status == 0
    both = "run", config, "--strain", "store", "--set=searches=[inspiral, burst]"
    for outcome in (command(*both, "--dry-run"), command(*both)):
        assert outcome.status == 0
        assert "The burst search is left out. No strain can be analysed." in outcome.err
    assert list(gwdask.Run("run").summary["ranking"]) == ["inspiral"]


def test_status_tells_the_stages_and_the_background(command, run):
    lines = command("status", "run").out.splitlines()
    assert lines[0].startswith("Finished after 0:")
    assert ["conditioning", "2", "of", "2"] in [line.split()[:4] for line in lines]
    assert lines[-1].endswith("years of background.")
    background = gwdask.status(run).background["inspiral"]
    assert background.years == pytest.approx(run.summary["background_years"]["inspiral"])
    assert background.rates == sorted(background.rates)


@pytest.mark.parametrize("name", ["status", "clean"])
def test_a_folder_without_a_run_is_refused(command, tmp_path, name):
    assert command(name, ".")[::2] == (2, f"gwdask: {tmp_path} holds no run.\n")


def test_cleaning_keeps_the_results_and_the_triggers_until_asked(command, config, run):
    (run.folder / "notes.txt").write_text("mine")
    before, candidates = file_sizes(run.folder), run.candidates
    freed = gwdask.clean(run)
    after = file_sizes(run.folder)
    assert freed == sum(before.values()) - sum(after.values()) > 0
    assert not [name for name in after if name.startswith(("strain/", "whitened/"))]
    assert {"notes.txt", "bank.hdf", "report/index.html"} <= after.keys()
    assert "inspiral" not in command("run", config).computed
    assert command("clean", "run", "--triggers").out.startswith("Freed ")
    assert len(pd.read_parquet(run.folder / "inspiral/singles"))
    assert "inspiral" in command("run", config).computed
    pd.testing.assert_frame_equal(run.candidates, candidates)


def test_cleaning_keeps_the_only_copy_of_strain(command, config, tmp_path):
    for name in "H1", "L1":
        command(
            "simulate", config, "--out", name, "--set", f"simulation.detectors={{{name}: aligo_o3}}"
        )
    assert command("run", config, "--strain", "H1", "--strain", "L1").status == 0
    (tmp_path / "H1").rename(tmp_path / "away")
    command("clean", "run")
    (store,) = tmp_path.glob("run/strain/*")
    (tmp_path / "away").rename(tmp_path / "H1")
    command("clean", "run")
    assert not store.exists()


def test_an_unfinished_run_is_not_cleaned(command, run):
    (run.folder / "summary.json").unlink()
    assert "needs its files to resume" in command("clean", "run").err
    assert list(run.folder.glob("whitened/*"))
