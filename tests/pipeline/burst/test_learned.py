"""Whole burst searches with the learned ranking."""

import shutil

import numpy as np
import pandas as pd
import pytest

import gwdask
from gwdask.burst.statistics import as_if_quieter
from gwdask.errors import InputError
from gwdask.pipeline.burst.background import FOLDS
from gwdask.pipeline.burst.lessons import Lessons
from gwdask.ranking.boosting import load_boosting
from gwdask.report.text import describe_results

pytestmark = pytest.mark.validation

T = 1_240_000_000
MERGER = {"mass1": 38.8, "mass2": 33.4, "ra": 2.0, "dec": 0.6, "inclination": 0.4}
FAR_BEYOND = {"min_total_mass": 40, "min_distance": 1, "trains_burst": False}
SETTINGS = {
    "searches": "burst",
    "conditioning.sample_rate": 1024,
    "simulation": {
        "duration": 4000,
        "noise": "realistic",
        "sample_rate": 1024,
        "signals": [MERGER | {"time": 900.3, "snr": 20}, MERGER | {"time": 2900.3, "snr": 500}],
    },
    "injections": [
        {"name": "bbh", "count": 700, "min_total_mass": 40, "typical_snr": 13},
        {"name": "precessing", "count": 60, "min_total_mass": 40},
        {"name": "loud", "like": "bbh", "count": 30, "typical_snr": 700} | FAR_BEYOND,
    ],
    "burst": {
        "ranking": "learned",
        "standard_years": 0.15,
        "known_events": {"found": T + 900.3, "absent": T + 1500, "later": T + 9000},
    },
}


@pytest.fixture(scope="module")
def run(client, tmp_path_factory):
    return gwdask.run(SETTINGS, out=tmp_path_factory.mktemp("learned"), client=client)


def table(run, name):
    return pd.read_parquet(run.folder / "burst" / name)


def test_signals_come_first_even_far_beyond_the_training(run):
    first = run.candidates[:2].sort_values("gps")
    assert run.summary["ranking"] == {"burst": "learned"}
    assert first.gps.to_numpy() == pytest.approx([T + 900.3, T + 2900.3], abs=0.3)
    assert first.far_is_limit.all()
    assert table(run, "candidates.parquet").far_learned.tolist() == run.candidates.far.tolist()


def test_signals_that_fill_the_maps_and_ruin_chisq_rank_above_all_background(run):
    loud = run.injections.query("set == 'loud' and optimal_snr > 300")
    events = table(run, "injections.parquet").set_index("injection_gps").loc[loud.gps]
    assert len(loud) > 15
    assert events.chisq.median() > 5
    assert events.norm.min() > 4
    assert loud.far_is_limit.mean() > 0.85


def test_an_event_is_scored_by_the_trees_of_its_fold(run):
    folds = load_boosting(run.folder / "burst" / "boosting.npz").folds
    for name in ("candidates.parquet", "injections.parquet"):
        events = table(run, name)
        columns = as_if_quieter({name: events[name].to_numpy() for name in events})
        fold = FOLDS.by_time(events.gps.to_numpy(), 0, 1)[1].astype(int)
        margins = np.choose(fold, [own.margins(columns) for own in folds])
        assert events.probability.to_numpy() == pytest.approx(1 / (1 + np.exp(-margins)), abs=0.02)


def test_trees_learn_nothing_of_their_fold_or_of_a_candidate(run, client, tmp_path, monkeypatch):
    offered = []
    monkeypatch.setattr(
        "gwdask.pipeline.burst.boosting.Lessons",
        lambda *given: offered.append(Lessons(*given)) or offered[-1],
    )
    again = gwdask.run(SETTINGS, out=shutil.copytree(run.folder, tmp_path / "run"), client=client)
    assert again.candidates.equals(run.candidates)
    for fold in (0, 1):
        rows = [offered[0]._signals(fold), offered[0]._noise(fold)[0]]
        signals, noise = (own["glitch"] // 4 for own in rows)
        starts, ends = np.transpose(FOLDS.blocks(T, T + 4000, 0, fold))
        times = np.append(signals, noise)[:, None]
        assert not np.any((times > starts - 63) & (times < ends + 63))
        assert abs(noise - (T + 900.3)).min() > 1
        assert len(signals) == run.summary["boosting"]["folds"][fold]["signals"]
    untrained = pd.read_parquet(run.folder / "injections.parquet").set == "precessing"
    assert not offered[0].signal_weights[untrained].any()


def test_training_across_the_workers_gives_the_same_ranks(run, client, tmp_path, monkeypatch):
    monkeypatch.setattr("gwdask.cluster.boosting.trains_across", lambda client: True)
    monkeypatch.setattr("gwdask.pipeline.burst.training._fit_alone", print)
    folder = shutil.copytree(run.folder, tmp_path / "run")
    shutil.rmtree(folder / "burst" / "training")
    again = gwdask.run(SETTINGS, out=folder, client=client)
    assert table(again, "injections.parquet").equals(table(run, "injections.parquet"))


def test_a_list_of_settings_is_scanned_in_each_fold(run, client, tmp_path):
    grid = {"burst.boosting": {"gamma": [1e6, 2], "learning_rate": 0.3, "patience": 3}}
    folder = shutil.copytree(run.folder, tmp_path / "run")
    again = gwdask.run(SETTINGS, out=folder, settings=grid, client=client)
    for fold in again.summary["boosting"]["folds"]:
        assert [tried["choice"]["gamma"] for tried in fold["scan"]] == [fold["gamma"], 1e6]


def test_efficiencies_agree_with_each_injections_own_rate(run):
    far, gains = (run.summary["boosting"][name] for name in ("far", "gains"))
    injections = pd.read_parquet(run.folder / "injections.parquet").set_index("gps")
    events = table(run, "injections.parquet").query("set == 'bbh'")
    for name, own in gains["bbh"].items():
        best = events.sort_values(f"rank_{name}").groupby("injection_gps").last()
        found = (best[f"far_{name}"] <= far * 1.001) & (best[f"rank_{name}"] > 0)
        share = np.average(found, weights=injections.weight[best.index])
        assert 0.2 < own["efficiency"] == pytest.approx(share, abs=0.03)
        assert own["recovered"] == len(best)


def test_the_report_compares_the_rankings(run):
    page, text = run.report.read_text(), describe_results(run.events, run.summary)
    assert all(f'id="{name}"' in page for name in ("efficiencies", "rankings", "known"))
    found, absent, later = (line.split() for line in text.splitlines()[-3:])
    assert (found[0], found.count("<")) == ("found", 2)
    assert (absent[:3], later[:3]) == (["absent", "not", "found"], ["later", "no", "data"])


def test_a_saved_model_ranks_other_data_but_not_its_own(run, client, tmp_path):
    model = {"burst.model": run.folder / "burst" / "boosting.npz", "injections": []}
    other = {"duration": 200, "seed": 5, "signals": [MERGER | {"time": 90.3, "snr": 20}]}
    settings = model | {"simulation": other}
    applied = gwdask.run(SETTINGS, out=tmp_path, settings=settings, client=client)
    assert applied.summary["ranking"] == {"burst": "learned"}
    assert applied.candidates["rank"][0] > 0.5 * applied.candidates.snr[0]
    with pytest.raises(InputError, match=r"with burst\.configuration = bbh"):
        heavy = settings | {"burst.configuration": "imbh"}
        gwdask.run(SETTINGS, out=tmp_path, settings=heavy, client=client)
    with pytest.raises(InputError, match="would flatter"):
        own = shutil.copytree(run.folder, tmp_path.with_name("own"))
        gwdask.run(SETTINGS, out=own, settings=model, client=client)


def test_with_too_little_to_train_the_vetoes_rank(client, tmp_path):
    settings = {"simulation": {"duration": 1600, "signals": []}, "background.years": 0.001}
    settings |= {"injections": [{"name": "imbh", "count": 10}], "conditioning.span": [0, T + 1500]}
    run = gwdask.run(SETTINGS, out=tmp_path, settings=settings, client=client)
    assert run.summary["ranking"] == {"burst": "vetoes"}
    assert any("Training needs 100 recovered" in note for note in run.summary["notes"])
    assert run.summary["dropped_seconds"]["H1"]["outside conditioning.span"] == 100


@pytest.mark.parametrize(
    ("preset", "settings", "message"),
    [
        ("bbh", {"burst.ranking": "learned", "injections": []}, "needs injections"),
        ("bbh", {"burst.ranking": "learned", "burst.folds": 1}, "needs two folds"),
        ("bbh", {"burst.model": "absent.npz"}, "saves it as burst/boosting.npz"),
        ("bbh", {"burst.boosting.gamma": list(range(2000))}, "2,000 combinations"),
        ("o1-imbh", {}, "for GPS 1126051217-"),
        ("o2-imbh", {}, "for GPS 1164556817-"),
    ],
)
def test_what_cannot_work_is_refused_at_once(tmp_path, preset, settings, message):
    with pytest.raises(InputError, match=message):
        gwdask.run(preset, out=tmp_path / "run", settings=settings)
    assert not (tmp_path / "run").exists()
