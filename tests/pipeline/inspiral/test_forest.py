"""The forest in whole runs, on realistic noise."""

import shutil

import h5py
import numpy as np
import pandas as pd
import pytest

import gwdask
from gwdask.inspiral.bank import Bank
from gwdask.pipeline.inspiral.bank_files import write_bank
from gwdask.pipeline.inspiral.forest import stage as forest
from gwdask.ranking.features import FEATURES
from gwdask.ranking.forest_model import load_model
from gwdask.signals.waveforms import Binaries

pytestmark = pytest.mark.validation

POPULATION = {
    "name": "near", "approximant": "IMRPhenomD", "count": 200, "max_distance": 900,
    "min_mass1": 14, "max_mass1": 25, "min_mass2": 14, "max_mass2": 25,
}  # fmt: skip
LOUD = 1_240_001_500


@pytest.fixture(scope="module")
def config(tmp_path_factory):
    bank = tmp_path_factory.mktemp("bank") / "bank.hdf"
    masses, spins = np.geomspace(5, 30, 64), np.zeros(64)
    write_bank(bank, Bank(Binaries(masses, masses, spins, spins), spins))
    return {
        "inspiral": {"bank": bank, "snr_threshold": 5.5},
        "conditioning": {"sample_rate": 1024},
        "injections": [POPULATION],
        "forest": {"trees": 12, "repeats": 2, "study": True, "scan_leaf_sizes": [2, 200]},
        "simulation": {
            "duration": 12_000,
            "sample_rate": 1024,
            "noise": "realistic",
            "signals": [{"time": 1500, "mass1": 20, "mass2": 20, "snr": 30}],
        },
    }


@pytest.fixture(scope="module")
def study(config, client, tmp_path_factory):
    return gwdask.run(config, out=tmp_path_factory.mktemp("study"), client=client)


@pytest.fixture
def copy(study, tmp_path):
    return shutil.copytree(study.folder, tmp_path / "run")


def singles_of(run):
    return pd.read_parquet(run.folder / "inspiral/singles")


def test_noise_features_agree_with_the_stored_triggers_one_by_one(study):
    triggers = pd.read_parquet(study.folder / "inspiral/triggers").query("detector == 'L1'")
    clusters = pd.read_parquet(study.folder / "qtransform/triggers").query("detector == 'L1'")
    gps, snr = triggers.query("snr >= 6").sort_values("gps")[["gps", "snr"]].to_numpy().T
    kept = [snr[row] == snr[abs(gps - at) <= 0.025].max() for row, at in enumerate(gps)]
    gps, snr = gps[kept], snr[kept]
    noise = singles_of(study).query("detector == 'L1' and not injected")
    assert noise.gps.tolist() == gps.tolist()
    for row in noise.itertuples():
        assert row.count_10s == np.sum(abs(gps - row.gps) <= 10)
        assert row.excess_1s == pytest.approx(snr[abs(gps - row.gps) <= 1].max() - row.snr)
        assert row.q_snr == clusters.snr[abs(clusters.gps - row.gps) <= 10].to_numpy().max(
            initial=0
        )


def test_of_very_long_data_forests_take_some_blocks_and_score_the_rest_out_of_fold(
    config, study, copy, client, monkeypatch
):
    whole = singles_of(study).query("detector == 'H1'")
    monkeypatch.setattr(
        "gwdask.pipeline.inspiral.triggers.TRIGGERS_IN_TASK",
        study.summary["inspiral"]["triggers"] // 8,
    )
    monkeypatch.setattr("gwdask.pipeline.inspiral.forest.singles.MOST_NOISE_BYTES", 1e9)
    settings = {"forest.study": False, "forest.repeats": 1, "background.years": 0.01}
    settings |= {"inspiral.ranking": "reweighted", "inspiral.partner_threshold": None}
    gwdask.run(config, out=copy, settings=settings, client=client)
    size = sum(path.stat().st_size for path in copy.glob("inspiral/features/H1-?.npz"))
    monkeypatch.setattr("gwdask.pipeline.inspiral.forest.singles.MOST_NOISE_BYTES", 0.6 * size)
    run = gwdask.run(config, out=copy, settings=settings, client=client)

    singles = singles_of(run).query("detector == 'H1'")
    assert sorted(singles.gps) == sorted(whole.gps)
    assert 0.25 < run.summary["forest"]["H1"]["noise"] / (~whole.injected).sum() < 0.75
    spare = pd.concat(map(pd.read_parquet, copy.glob("inspiral/singles/H1-*.parquet")))
    assert spare.score.mean() < singles.score[singles.injected].mean() / 2

    # Under the rule that scores the rest, the triggers that were taken get their own scores.
    taken = pd.read_parquet(copy / "inspiral/singles/H1.parquet")
    trainings = []
    monkeypatch.setattr(forest, "_cross_validate", lambda _, __, own: trainings.append(own["H1"]))
    gwdask.run(config, out=copy, settings=settings, client=client)
    again = trainings[0].score_spare(trainings[0].triggers)
    np.testing.assert_allclose(again, taken.score, rtol=1e-6)


def test_triggers_in_pycbcs_and_omicrons_files_get_the_runs_own_features(study, tmp_path):
    def exported(kind, name, **options):
        return gwdask.export(study, kind, tmp_path / name, **options)

    triggers, model = exported("pycbc-triggers", "a.hdf"), study.folder / "inspiral/forest.npz"
    omicron = [exported("omicron", f"{name}.h5", detector=name) for name in ("H1", "L1")]
    given = {"bank": exported("pycbc-bank", "bank.hdf"), "model": model}
    noise = singles_of(study).query("not injected").sort_values(["detector", "gps"])
    for merged in (True, False):
        table = gwdask.rank(triggers, omicron=omicron, out=tmp_path / f"{merged}.csv", **given)
        assert table.score.is_monotonic_decreasing
        table = table.sort_values(["detector", "gps"])
        np.testing.assert_allclose(
            table[list(FEATURES)], noise[list(FEATURES)], rtol=1e-5, atol=1e-5
        )
        assert np.corrcoef(table.score, noise.score)[0, 1] > 0.3
        with h5py.File(triggers, "r+") as file:
            for name in ("H1", "L1") * merged:
                del file[f"{name}/template_id"]
    with pytest.raises(gwdask.InputError, match="no Omicron triggers of L1"):
        gwdask.rank(triggers, omicron=omicron[0], **given)


def test_triggers_on_real_glitches_of_omicron_score_below_those_in_quiet_time(
    study, real_data, tmp_path
):
    omicron = real_data / "formats/omicron/triggers_L1.txt"
    time, _, snr = np.loadtxt(omicron).T[:3]
    glitches = time[snr > 30]
    calm = np.arange(time.min(), time.max(), 30)
    calm = calm[abs(calm[:, None] - time).min(axis=1) < 100]
    calm = calm[abs(calm[:, None] - time[snr > 6.5]).min(axis=1) > 12]
    with h5py.File(tmp_path / "pycbc.hdf", "w") as file:
        file["L1/end_time"] = gps = np.append(glitches, calm)
        file["L1/snr"], file["L1/template_id"] = np.full(len(gps), 8.0), np.full(len(gps), 55)
    model = study.folder / "inspiral/forest.npz"
    table = gwdask.rank(tmp_path / "pycbc.hdf", bank=study.bank, omicron=omicron, model=model)
    on_glitch = table.gps.isin(glitches)
    assert min(on_glitch.sum(), (~on_glitch).sum()) >= 3
    assert table.score[on_glitch].max() < table.score[~on_glitch].median()


def test_signals_are_the_triggers_of_their_injections(study):
    injections = pd.read_parquet(study.folder / "injections.parquet")
    signals = singles_of(study).query("detector == 'H1' and injected")
    own = injections.iloc[signals.injection.astype(int)]
    assert signals.injection.is_unique
    assert abs(signals.gps.to_numpy() - own.gps_H1).max() <= 0.1
    assert np.median(signals.snr.to_numpy() / own.optimal_snr_H1) == pytest.approx(1, abs=0.08)
    assert np.isin(np.flatnonzero(injections.optimal_snr_H1 > 12), signals.injection).mean() > 0.9


def test_the_forest_beats_the_snr_and_shuffled_labels_teach_nothing(study):
    curves = pd.read_parquet(study.folder / "inspiral/detections.parquet")
    for _, own in curves.groupby("detector"):
        found = own[own.alpha.between(0.02, 0.1)].groupby("statistic").detections.mean()
        assert found["forest"] > 2 * max(found["snr"], found["shuffled_labels"])


def test_the_curve_follows_from_the_stored_scores_without_the_real_signal(study):
    singles = singles_of(study).query("detector == 'H1'")
    assert (abs(singles.gps[~singles.injected] - LOUD) < 0.1).any()
    singles = singles[abs(singles.gps - study.candidates.gps[0]) > 1]
    noise, signals = singles.score[~singles.injected].to_numpy(), singles[singles.injected]
    stated = study.summary["forest"]["H1"]["gains"]["averaged"]
    rates = np.mean(noise >= signals.score.to_numpy()[:, None], axis=1)
    found = np.sum((8 / signals.snr[rates <= stated["alpha"]]) ** 2)
    assert stated["detections"] == pytest.approx(found, rel=1e-5)


def test_the_saved_model_takes_the_best_of_the_scan(study):
    scan = study.summary["forest"]["H1"]["scan"]["curves"]
    assert [curve["leaf_size"] for curve in scan] == [2, 2, 200, 200]
    record = load_model(study.folder / "inspiral/forest.npz").record
    assert record.training["H1"]["leaf_size"] == 2
    assert record.conditions.features == tuple(FEATURES)
    assert study.report.read_text("utf-8").count("<figure>") == 16


def test_a_model_scores_another_run_but_not_its_own_data(config, client, study, tmp_path):
    settings = {"forest.model": study.folder / "inspiral/forest.npz", "simulation.duration": 2000}
    with pytest.raises(gwdask.InputError, match="was trained on"):
        gwdask.run(
            config, out=tmp_path / "run", settings=settings | {"injections": []}, client=client
        )
    own = gwdask.simulate(config, tmp_path / "own", settings=settings, client=client)
    copied = gwdask.ingest(own, tmp_path / "copied", client=client)
    settings, tmp_path = settings | {"simulation.signals": []}, tmp_path / "run"
    for strain, more in (
        (copied, {}),
        (None, {"simulation.recolour": str(own.path), "simulation.seed": 1}),
    ):
        with pytest.raises(gwdask.InputError, match="was trained on"):
            gwdask.run(config, strain, tmp_path, settings=settings | more, client=client)
    settings |= {"simulation.seed": 5, "injections.0.count": 60}
    run = gwdask.run(config, out=tmp_path, settings=settings, client=client)
    medians = singles_of(run).groupby("injected").score.median()
    assert medians[False] < 0.2 < 0.8 < medians[True]
    assert list(run.summary["forest"]) == ["H1", "L1"]


@pytest.mark.parametrize("least_snr", [5, 1000])
def test_too_few_injections_give_a_reason_and_no_forest(config, client, copy, least_snr):
    settings = {"injections.0.count": 20, "injections.0.min_snr": least_snr}
    run = gwdask.run(config, out=copy, settings=settings, client=client)
    assert (
        sum("has no forest" in note and "injections" in note for note in run.summary["notes"]) == 2
    )
    assert singles_of(run).score.isna().all()
    assert not (copy / "inspiral/forest.npz").exists()
    assert not (copy / "inspiral/detections.parquet").exists()


def test_scores_do_not_depend_on_the_study_or_on_the_blocks(
    config, client, study, copy, monkeypatch
):
    monkeypatch.setattr("gwdask.pipeline.inspiral.triggers.TRIGGERS_IN_TASK", 4000)
    run = gwdask.run(config, out=copy, settings={"forest.study": False}, client=client)
    assert (copy / "inspiral/features/H1-1.npz").exists()
    pd.testing.assert_frame_equal(singles_of(run), singles_of(study), check_exact=True)
