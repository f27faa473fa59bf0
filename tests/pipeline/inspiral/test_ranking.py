"""The rankings of coincidences and the list of events, in whole runs on realistic noise."""

import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import gwdask
from gwdask.inspiral.bank import Bank
from gwdask.pipeline.inspiral.bank_files import write_bank
from gwdask.pipeline.inspiral.partners import PartnerSearch
from gwdask.ranking.folds import Folds
from gwdask.ranking.trigger_model import load_trigger_model
from gwdask.signals.waveforms import Binaries
from gwdask.significance.slides import YEAR

pytestmark = pytest.mark.validation

START = 1_240_000_000
POPULATION = {
    "name": "near", "approximant": "IMRPhenomD", "count": 300, "max_distance": 4000,
    "min_mass1": 25, "max_mass1": 32, "min_mass2": 25, "max_mass2": 32, "typical_snr": 10,
}  # fmt: skip
OVERHEAD = {"ra": 2.2, "dec": 0.8, "inclination": 0, "mass1": 30, "mass2": 28}
LOUD = {1500.5: 200, 2500.5: 60, 3500.5: 30, 4500.5: 15}


@pytest.fixture(scope="module")
def config(tmp_path_factory):
    bank = tmp_path_factory.mktemp("bank") / "bank.hdf"
    masses, spins = np.geomspace(10, 60, 96), np.zeros(96)
    write_bank(bank, Bank(Binaries(masses, masses, spins, spins), spins))
    signals = [OVERHEAD | {"time": time, "snr": snr} for time, snr in LOUD.items()]
    return {
        "inspiral": {"bank": bank, "snr_threshold": 5.25},
        "conditioning": {"sample_rate": 1024},
        "injections": [POPULATION],
        "forest": {"trees": 1, "repeats": 1},
        "simulation": {
            "duration": 9000,
            "sample_rate": 1024,
            "noise": "realistic",
            "signals": signals,
        },
    }


@pytest.fixture(scope="module")
def learned(config, client, tmp_path_factory):
    return gwdask.run(config, out=tmp_path_factory.mktemp("learned"), client=client)


@pytest.fixture
def again(config, client, learned, tmp_path):
    """A copy of that run, with other settings."""
    folder = shutil.copytree(learned.folder, tmp_path / "again")
    return lambda **more: gwdask.run(config, out=folder, settings={"inspiral": more}, client=client)


def scored(run):
    table = pd.read_parquet(run.folder / "inspiral/scored")
    return table.sort_values(["detector", "gps", "template"], ignore_index=True)


def test_signals_far_louder_than_those_of_training_come_first_and_in_order(learned):
    assert learned.summary["ranking"] == {"inspiral": "learned"}
    first = learned.candidates.head(len(LOUD))
    assert (first.gps - START).tolist() == pytest.approx(list(LOUD), abs=0.1)
    assert first["rank"].is_monotonic_decreasing
    assert (learned.events.p_astro[: len(LOUD)] > 0.95).all()
    assert (learned.events.p_astro[len(LOUD) :] < 0.5).all()
    assert (first.far_exclusive <= first.far * 1.01).all()


def test_the_learned_ranking_finds_more_than_the_quadrature_sum(learned, again):
    other = again(ranking="reweighted")
    assert scored(other)[["gps", "role"]].equals(scored(learned)[["gps", "role"]])
    (row,) = gwdask.compare(learned, other, fars=[1000]).itertuples()
    assert row.volume_ratio > 1 + row.volume_error
    assert not (other.folder / "inspiral/ranking.npz").exists()


def test_the_trees_leave_clean_noise_alone_where_the_bank_has_no_injections(learned, again):
    ours, bare = scored(learned), scored(again(trees=0))
    lowered = bare.score - ours.score
    assert lowered.min() >= 0
    assert lowered[(ours.template < 30) & (ours.snr < 5.6)].median() < 0.1


def test_no_trigger_is_learned_by_the_trees_that_score_it_nor_a_real_signal_by_any(learned):
    work = learned.folder / "inspiral/ranking/training"
    noise = np.concatenate([np.load(path)["gps"] for path in work.glob("noise-*.npz")])
    weights = np.concatenate([np.load(path)["weight"] for path in work.glob("noise-*.npz")])
    assert abs(noise[:, None] - START - np.array(list(LOUD))).min() > 0.9
    durations = np.load(learned.folder / "inspiral/ranking/bank/bank.npz")["duration"]
    folds, record = (
        Folds(durations.max() + 20, 0),
        load_trigger_model(learned.folder / "inspiral/ranking.npz").record,
    )
    for fold, seen in enumerate(record.folds):
        assert seen["noise"] == round(weights[folds.by_time(noise, 0, fold)[0]].sum())


def test_ranks_do_not_depend_on_the_blocks(learned, again, monkeypatch):
    monkeypatch.setattr("gwdask.pipeline.inspiral.triggers.TRIGGERS_IN_TASK", 9000)
    monkeypatch.setattr("gwdask.pipeline.inspiral.scores.TRIGGERS_SCORED_AT_ONCE", 20_000)
    other = again()
    assert (other.folder / "inspiral/ranking/training/noise-1.npz").exists()
    pd.testing.assert_frame_equal(scored(other), scored(learned), check_exact=True)


def test_a_model_ranks_another_run_but_not_its_own_data(config, client, learned, tmp_path):
    settings = {"inspiral.model": learned.folder / "inspiral/ranking.npz", "injections": []}
    settings["simulation"] = {"duration": 200, "signals": [OVERHEAD | {"time": 100, "snr": 12}]}
    with pytest.raises(gwdask.InputError, match="was trained on"):
        gwdask.run(config, out=tmp_path, settings=settings, client=client)
    settings["simulation"] |= {
        "seed": 1,
        "detectors": dict.fromkeys(["H1", "L1", "V1"], "aligo_o3"),
    }
    run = gwdask.run(config, out=tmp_path, settings=settings, client=client)
    assert run.summary["ranking"] == {"inspiral": "learned"}
    assert run.events.gps[0] == pytest.approx(START + 100, abs=0.1)

    settings["inspiral.model"] = None
    assert gwdask.run(config, out=tmp_path, settings=settings, client=client).summary[
        "ranking"
    ] == {"inspiral": "production"}
    for change, message in (
        ({"ranking": "learned"}, "needs injections"),
        ({"model": run.bank}, "not a gwdask ranking"),
    ):
        with pytest.raises(gwdask.InputError, match=message):
            gwdask.run(
                config, out=tmp_path, settings=settings | {"inspiral": change}, client=client
            )


def test_quiet_partners_find_signals_that_one_detector_hardly_saw(learned, again):
    ours, theirs = learned.injections, again(partner_threshold=None).injections
    paired = [table.far.notna() & ~table.single_detector for table in (ours, theirs)]
    quiet = ours[["snr_H1", "snr_L1"]].isna().any(axis=1)
    assert (paired[0] & quiet).sum() > 10
    assert not (paired[1] & quiet).any()


def test_every_slide_has_the_partners_that_a_search_of_all_the_data_finds(
    config, client, tmp_path, monkeypatch
):
    settings = {
        "injections": [], "background.years": 2500 * 1000 / YEAR, "inspiral.seed_interval": 30,
        "inspiral.snr_threshold": 4.5,
        "simulation": {"duration": 2500, "noise": "gaussian", "signals": []},
        "simulation.detectors": dict.fromkeys(["H1", "L1", "V1"], "aligo_o3"),
    }  # fmt: skip
    sparing = gwdask.run(config, out=tmp_path, settings=settings, client=client)
    candidates, partners, search = (
        sparing.candidates,
        sparing.summary["inspiral"]["partners"],
        PartnerSearch.in_slides,
    )

    def everywhere(self, client, triggers, ring, slides, folder):
        return search(self, client, triggers, ring, ring.steps, folder)

    monkeypatch.setattr(PartnerSearch, "in_slides", everywhere)
    whole = gwdask.run(config, out=tmp_path, settings=settings, client=client)
    assert whole.summary["inspiral"]["partners"]["triggers"] > 1.5 * partners["triggers"]
    pd.testing.assert_frame_equal(whole.candidates, candidates, rtol=1e-3)
    assert whole.summary["inspiral"]["combinations"]["H1,L1,V1"]["seconds"] == 2496
    settings["inspiral.partner_threshold"] = None
    without = gwdask.run(config, out=tmp_path, settings=settings, client=client)
    assert without.candidates.far[0] < 0.99 * candidates.far[0]


def test_the_tables_for_a_paper_agree_with_the_injections_and_the_summary(learned):
    table, injections = (
        learned.sensitivity.query("far == 100 and detectors == ''"),
        learned.injections,
    )
    whole = table.query("search == 'inspiral' and lightest.isna()").iloc[0]
    assert whole.volume == pytest.approx(injections.weight[injections.far <= 100].sum())
    assert whole.volume_time == pytest.approx(whole.volume * 8996 / YEAR)
    assert 4 / 3 * np.pi * whole.distance**3 == pytest.approx(whole.volume)
    assert 0.3 < whole.volume_error / whole.volume * whole.found**0.5 < 3
    bins = table.query("search == 'inspiral' and lightest.notna()")
    assert np.average(bins.volume, weights=bins.injections) == pytest.approx(whole.volume)
    seconds = learned.segments.eval("seconds = end - start").groupby("detector").seconds.sum()
    assert seconds.to_dict() == pytest.approx(learned.summary["analysed_seconds"])
    assert pd.read_csv(learned.folder / "events.csv").name[0] == "GW190422_205122"


def test_three_searches_make_one_event_and_pay_for_their_trials(config, client, tmp_path):
    settings = {"searches": ["inspiral", "burst"], "burst.configuration": "both", "injections": []}
    signals = [OVERHEAD | {"time": 50, "snr": 25}]
    settings["simulation"] = {"duration": 100, "noise": "gaussian", "signals": signals}
    settings |= {"background.years": 2000 / YEAR}
    run = gwdask.run(config, out=tmp_path, settings=settings, client=client)
    event, rows = run.events.iloc[0], run.candidates.head(3).set_index("search")
    assert event.searches == "burst,burst-imbh,inspiral"
    assert (event.gps, event.mass1) == (rows.gps["inspiral"], rows.mass1["inspiral"])
    floors = 1 / np.array(list(run.summary["background_years"].values()))
    assert event.far == pytest.approx(rows.far.min() * np.sum(floors <= rows.far.min() * 1.000001))
    assert (abs(run.events.gps - event.gps) < 1).sum() == 1
    assert 'id="heavy-bursts"' in run.report.read_text("utf-8")


@pytest.fixture
def mine(tmp_path):
    """The manual's example."""
    manual = (Path(__file__).parents[3] / "docs/extending.md").read_text()
    (path := tmp_path / "mine.py").write_text(re.findall(r"(?s)```python(.*?)```", manual)[0])
    return path


def test_a_users_statistic_ranks_and_an_edit_redoes_no_filtering(again, mine, capsys):
    text = mine.read_text().rstrip()
    for power in (1, 2):
        mine.write_text(f"{text} ** {power}")
        run = again(statistic=f"{mine}:stricter_snr")
        assert "inspiral      already done" in capsys.readouterr().err
        first = run.candidates.query("not single_detector").iloc[0]
        own = run.triggers(first.gps - 0.1, first.gps + 0.1).query("template == @first.template")
        values = own.snr / np.maximum(own.reduced_chisq, 1) ** power
        assert first["rank"] == pytest.approx(np.hypot(*values), rel=1e-5)


def test_a_users_feature_sees_the_injections_in_the_strain(again, mine):
    run = again(features=f"{mine}:loudest_sample")
    assert "loudest_sample" in run.summary["inspiral"]["trees"]["importances"]
    assert run.candidates.gps[0] == pytest.approx(START + 1500.5, abs=0.1)
    files = run.folder.glob("inspiral/ranking/training/signals-*.npz")
    rows = np.concatenate([np.load(path)["features"] for path in files])
    snr, peak = rows[:, 0], rows[:, -1]
    assert np.median(peak[snr > 25]) > 1.3 * np.median(peak[snr < 7])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("def other(): pass", "has no function own"),
        ("def own(:", "SyntaxError"),
        ("def own(triggers, data):\n    return triggers['oops']", "line 2: KeyError: 'oops'"),
        ("def own(triggers, data):\n    return [1.0]", "a finite number for each"),
        ("def own(triggers, data):\n    return -triggers['snr']", "0 or more"),
    ],
)
def test_a_fault_in_a_users_function_is_named(again, mine, text, cause):
    mine.write_text(text)
    with pytest.raises(gwdask.InputError, match=cause):
        again(statistic=f"{mine}:own")
