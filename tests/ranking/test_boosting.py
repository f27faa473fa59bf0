"""The burst search's learned ranking, on made-up events."""

import os
import signal
from functools import partial

import numpy as np
import pytest
import xgboost
from scipy import stats

from gwdask.burst.vetoes import Cut, passing, tune_cuts
from gwdask.cluster.boosting import train_across, trains_across
from gwdask.cluster.local import local_client
from gwdask.config.burst import BoostingSettings
from gwdask.errors import InputError
from gwdask.pipeline.burst.lessons import Partitions, training_arrays
from gwdask.pipeline.burst.scan import scan_boosting
from gwdask.ranking.boosting import (
    FEATURES,
    Boosted,
    BoostingModel,
    Record,
    binned,
    feature_edges,
    load_boosting,
    reduced_snr,
)
from gwdask.ranking.boosting_fit import (
    RECIPES,
    best_trees,
    fit_trees,
    sample_weights,
    training_arguments,
)
from gwdask.ranking.efficiency import NoiseCurve, at_or_above
from gwdask.ranking.resampling import block_draws, spread
from gwdask.ranking.storage import Conditions

SETTINGS = BoostingSettings(learning_rate=0.1, patience=10, column_share=0.8)
CHOICE = {name: values[0] for name, values in SETTINGS.grid.items()}


def events(seed, count=8000):
    """Signals have `norm` higher by 2, so the log odds are 2 (`norm` - 1)."""
    random, injected = np.random.default_rng(seed), np.arange(count) % 2 == 0
    table = {name: random.normal(size=count) for name in FEATURES}
    return table | {"norm": table["norm"] + 2 * injected, "injected": injected}


EDGES = feature_edges(events(9), 11)


def lessons(shuffled=False):
    table, random = events(0), np.random.default_rng(1)
    count = len(table["norm"])
    return {
        "rows": binned(table, EDGES),
        "injected": random.permutation(table["injected"]) if shuffled else table["injected"],
        "weight": random.uniform(0.5, 1.5, count).astype(np.float32),
        "group": random.integers(5, size=count),
        "key": random.integers(2**63, size=count, dtype=np.uint64),
    }


def boosted(booster):
    return Boosted(np.frombuffer(booster.save_raw("ubj"), np.uint8), EDGES)


@pytest.fixture(scope="module")
def trees():
    return boosted(fit_trees(*training_arrays(lessons()), SETTINGS, CHOICE))


def test_the_trees_learn_the_odds_and_say_where_they_come_from(trees):
    fresh = events(2)
    margins, shifts, near = trees.margins(fresh), trees.shifts(fresh), abs(fresh["norm"] - 1) < 1
    assert np.mean(abs(margins - 2 * (fresh["norm"] - 1))[near]) < 0.45
    assert trees.importances()["norm"] > 0.6
    assert np.ptp(margins - shifts.sum(axis=1)) < 1e-4
    assert FEATURES[abs(shifts).mean(axis=0).argmax()] == "norm"


def test_shuffled_labels_teach_nothing():
    trees = boosted(fit_trees(*training_arrays(lessons(shuffled=True)), SETTINGS, CHOICE))
    assert abs(trees.margins(events(2))).mean() < 0.15


def test_with_every_row_the_loss_is_xgboosts_own():
    table, choice = lessons(), CHOICE | {"row_share": 1, "column_share": 1, "depth": 3}
    few = SETTINGS.model_copy(update={"most_trees": 5})
    ours = fit_trees(*training_arrays(table), few, choice)
    parameters = training_arguments(None, few, choice)["params"]
    parameters |= {"objective": "binary:logistic", "base_score": 0.5}
    weights = table["weight"] * (table["group"] > 0)
    rows = xgboost.DMatrix(table["rows"], table["injected"], weight=weights)
    theirs = xgboost.train(parameters, rows, 5).predict(rows, output_margin=True)
    assert ours.predict(rows) == pytest.approx(theirs, abs=1e-4)


class KillOnce(xgboost.callback.TrainingCallback):
    def __init__(self, mark):
        self.mark = mark

    def after_iteration(self, model, epoch, evals_log):
        if epoch == 5 and xgboost.collective.get_rank() == 1 and not self.mark.exists():
            self.mark.touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return False


def test_workers_give_one_tasks_trees_even_if_one_is_lost(trees, tmp_path):
    arrays = training_arrays(lessons())
    partitions = [partial(tuple, [own[first::8] for own in arrays]) for first in range(8)]

    def arguments(rows):
        callbacks = [KillOnce(tmp_path / "killed")]
        return training_arguments(rows, SETTINGS, CHOICE) | {"callbacks": callbacks}

    with local_client(3) as client:
        assert not trains_across(client)
        booster, _ = train_across(client, partitions, len(FEATURES), arguments)
    assert (tmp_path / "killed").exists()
    fresh = events(2)
    assert np.array_equal(boosted(best_trees(booster)).margins(fresh), trees.margins(fresh))


def test_the_scan_puts_the_settings_that_can_learn_first(client, tmp_path):
    Partitions(tmp_path).save(lessons())
    settings = BoostingSettings(learning_rate=0.3, patience=3, depth=2, gamma=[1e6, 2])
    (best, worst), _ = scan_boosting(client, Partitions(tmp_path), 8000, settings)
    assert (best["choice"]["gamma"], worst["choice"]["gamma"]) == (2, 1e6)
    assert worst["loss"] == pytest.approx(np.log(2), abs=0.01)
    ideal = np.mean(np.logaddexp(0, -2 * np.random.default_rng(0).normal(1, 1, 10**5)))
    assert best["loss"] == pytest.approx(ideal, abs=0.03)


def test_a_saved_model_scores_the_same_and_a_damaged_one_is_refused(trees, tmp_path):
    conditions = Conditions(features=FEATURES, settings={}, origins=[], segments={})
    record, path = Record(conditions=conditions, folds=[{}], versions={}), tmp_path / "model.npz"
    BoostingModel(record, [trees]).save(path)
    assert np.array_equal(load_boosting(path).folds[0].margins(events(2)), trees.margins(events(2)))
    for broken in (Boosted(trees.trees[:0], EDGES), Boosted(trees.trees, EDGES[1:])):
        BoostingModel(record, [broken]).save(path)
        with pytest.raises(InputError, match="damaged"):
            load_boosting(path)


@pytest.mark.parametrize("name", RECIPES)
def test_noise_outweighs_signals_as_the_recipe_says(name):
    cap, power, excess = RECIPES[name]
    injected = np.arange(400_000) % 4 == 0
    eta0 = 6.5 + np.random.default_rng(0).exponential(np.where(injected, 4, 2))
    weights = sample_weights(eta0, injected, np.ones(len(eta0)), RECIPES[name])
    edges = np.append(np.quantile(eta0[injected & (eta0 < cap)], np.arange(100) / 100), [cap, 999])
    edges[0] = 0
    signals, noise = (
        np.histogram(eta0, edges, weights=weights * own)[0] for own in (injected, ~injected)
    )
    expected = [excess ** ((1 - number / 99) ** power) for number in range(100)] + [1]
    assert noise / signals == pytest.approx(expected, rel=0.01)
    assert np.all(weights[injected] == 1)
    few = sample_weights(eta0[:2000], injected[:2000], np.ones(2000), RECIPES[name])
    assert few[injected[:2000]].sum() == pytest.approx(10_000)


def test_the_statistic_and_the_penalty_for_blips():
    own = {"eta0": np.array([20.0, 20, 20, 6]), "outer_amplitude": np.array([1, 1, 0.1, 1])}
    own["scaled_quality"], margins = np.full(4, 1.3), np.array([40, 0, 0, 40])

    def weight(probability):
        return -np.log(1 - 0.995 * probability**0.5) / 5.3

    assert reduced_snr(own, margins, False) == pytest.approx(
        [20 * 0.99968, 20 * weight(0.5), 20 * weight(0.5), 0], rel=1e-4
    )
    assert reduced_snr(own, margins, True)[1:3] == pytest.approx(20 * weight(np.array([0.5, 0.4])))


def test_tuning_moves_a_cut_to_where_the_noise_ends():
    random = np.random.default_rng(0)
    signals, noise = (
        {"norm": random.uniform(*span, 5000), "eta1": random.uniform(8, top, 5000)}
        for span, top in (((2, 12), 20), ((0, 3), 100))
    )
    signals["weight"] = np.ones(5000)
    cuts = tune_cuts([Cut("norm", 5, 8)], signals, noise, 1)
    assert not passing(cuts, noise).any()
    assert passing(cuts, signals).mean() == pytest.approx(0.89, abs=0.02)


def test_efficiency_and_its_error_are_those_of_two_normal_distributions():
    random, levels, count = np.random.default_rng(0), np.linspace(0, 9, 2000), 50
    found = []
    for _ in range(40):
        noise, signals = random.normal(3, 1, 20_000), random.normal(6, 1, 2000)
        counts = at_or_above(levels, noise, random.integers(count, size=len(noise)), count)
        curve = NoiseCurve(levels, counts, np.full(len(levels), 100.0))
        blocks, fars = random.integers(count, size=len(signals)), np.array([1e-3, 1.0])
        own = curve.efficiencies(signals, blocks, np.ones(2000), block_draws(count), fars)
        found.append([*own[0], spread(own[1:])[1]])
    beyond, efficiency, error = np.transpose(found)
    assert not beyond.any()
    assert efficiency.mean() == pytest.approx(stats.norm.sf(stats.norm.isf(0.005) - 3), abs=0.01)
    assert error.mean() == pytest.approx(efficiency.std(), rel=0.3)
