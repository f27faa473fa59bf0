import pickle
from dataclasses import replace

import numpy as np
import pytest
from sklearn.ensemble import RandomForestClassifier

from gwdask import InputError
from gwdask.io.files import load_table, save_table
from gwdask.ranking.forest import (
    Recipe,
    as_arrays,
    drawing_chances,
    feature_matrix,
    fit_forest,
    training_weights,
)
from gwdask.ranking.forest_model import Conditions, Model, Record, load_model, require_fit

RECIPE = Recipe(("snr", "telling", "idle"), trees=16, leaf_size=4, signal_weight=10)
CONDITIONS = Conditions(
    features=RECIPE.features, settings={"inspiral.f_low": 30}, chirp_masses=(1.5, 8),
    templates=1000, origins=["detector"], segments={"H1": [(0, 100), (200, 300)]},
)  # fmt: skip


def triggers(seed, count=3000):
    rng = np.random.default_rng(seed)
    injected = rng.random(count) < 0.3
    return {
        "gps": 5.0 * np.arange(count), "injected": injected, "snr": rng.uniform(6, 14, count),
        "telling": rng.normal(3 * injected), "idle": rng.normal(size=count),
    }  # fmt: skip


@pytest.fixture(scope="module")
def model():
    trees, _ = fit_forest(triggers(0), RECIPE, [0])
    return Model(Record(conditions=CONDITIONS, training={"H1": {}}, versions={}), {"H1": trees})


@pytest.fixture
def saved(model, tmp_path):
    model.save(tmp_path / "forest.npz")
    return tmp_path / "forest.npz"


def test_arrays_score_as_scikit_learn_does():
    known, rows = triggers(0), feature_matrix(triggers(1, 9000), RECIPE.features)
    forest = RandomForestClassifier(8, min_samples_leaf=3, random_state=0)
    forest.fit(feature_matrix(known, RECIPE.features), known["injected"])
    scores = as_arrays(forest.estimators_).score(rows)
    assert scores == pytest.approx(forest.predict_proba(rows)[:, 1])


def test_the_forest_learns_what_tells_the_classes_apart_unless_labels_are_shuffled():
    fresh = triggers(1)
    rows = feature_matrix(fresh, RECIPE.features)
    trees, importances = fit_forest(triggers(0), RECIPE, [0])
    assert importances[1] > 0.8
    assert np.corrcoef(trees.score(rows), fresh["injected"])[0, 1] > 0.8
    trees, _ = fit_forest(triggers(0), RECIPE, [0], shuffle_labels=True)
    assert abs(np.corrcoef(trees.score(rows), fresh["injected"])[0, 1]) < 0.15


def test_signals_are_weighted_by_snr_and_one_glitch_has_a_bounded_weight():
    gps = np.concatenate([[50, 60, 0, 30], np.linspace(40, 70, 1000)])
    table = {"gps": gps, "injected": np.arange(1004) < 2, "snr": np.full(1004, 20.0)}
    weights = training_weights(table, 10)
    assert weights[:4].tolist() == [0.25, 0.25, 1, 1]
    assert weights[4:].sum() == pytest.approx(20)
    assert training_weights(table, None)[0] == 1


def test_only_the_quiet_noise_of_a_large_set_is_thinned():
    snr, injected = np.linspace(6, 14, 200_100), np.arange(200_100) < 100
    chances = drawing_chances(injected, np.ones(len(snr)), snr)
    assert chances.tolist() == [1] * 100 + [0.2] * 150_000 + [1] * 50_000
    assert np.all(drawing_chances(injected[::10], np.ones(len(snr[::10])), snr[::10]) == 1)


def test_every_tree_learns_the_loud_signals_although_they_weigh_little():
    known = triggers(0)
    known["snr"][np.flatnonzero(known["injected"])[:30]] = 300
    known["telling"][known["snr"] == 300] = -9
    trees, _ = fit_forest(known, RECIPE, [0])
    assert trees.score(np.array([[300, -9, 0]], np.float32))[0] > 0.9


def test_a_saved_model_scores_the_same(model, saved):
    loaded, rows = load_model(saved), feature_matrix(triggers(1), RECIPE.features)
    assert loaded.record == model.record
    assert np.array_equal(loaded.forests["H1"].score(rows), model.forests["H1"].score(rows))


class Touch:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return self.path.touch, ()


def test_loading_runs_no_code(saved):
    mark = saved.with_name("ran")
    np.savez(saved, record=np.array([Touch(mark)], object))
    saved.with_name("pickled").write_bytes(pickle.dumps(Touch(mark)))
    for path in (saved, saved.with_name("pickled")):
        with pytest.raises(InputError, match="not a gwdask forest"):
            load_model(path)
    assert not mark.exists()


@pytest.mark.parametrize("length", [0, 3, 1000, -30])
def test_a_truncated_model_is_refused(saved, length):
    saved.write_bytes(saved.read_bytes()[:length])
    with pytest.raises(InputError, match="damaged"):
        load_model(saved)


@pytest.mark.parametrize(("name", "value"), [("right", 0), ("right", 10**6), ("feature", 3)])
def test_trees_that_lead_nowhere_are_refused(model, saved, name, value):
    array = getattr(model.forests["H1"], name).copy()
    array[0] = value
    replace(model, forests={"H1": replace(model.forests["H1"], **{name: array})}).save(saved)
    with pytest.raises(InputError, match="not whole"):
        load_model(saved)


def test_a_newer_format_is_refused(saved):
    save_table(saved, load_table(saved) | {"record": np.array('{"gwdask_forest": 2}')})
    with pytest.raises(InputError, match="newer"):
        load_model(saved)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"features": ("snr", "telling")}, "other features .*idle"),
        ({"settings": {"inspiral.f_low": 20}}, "other features, with inspiral.f_low = 30"),
        ({"chirp_masses": (4, 100)}, "chirp masses of 1.5-8"),
        ({"templates": 3000}, "a bank of 1,000 templates"),
        ({"segments": {"V1": [(400, 500)]}}, "no forest for V1"),
        ({"segments": {"H1": [(90, 150)]}}, "trained on 10 s of these H1 data"),
    ],
)
def test_a_model_that_does_not_fit_the_run_is_refused(saved, change, cause):
    run = CONDITIONS.model_copy(update={"segments": {"H1": [(100, 200)]}})
    require_fit(saved, run)
    with pytest.raises(InputError, match=cause):
        require_fit(saved, run.model_copy(update=change))
