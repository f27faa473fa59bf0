"""The ranking's trees, on triggers whose share of glitches is known."""

import numpy as np
import pytest

from gwdask.arrays import concatenate_rows, select_rows
from gwdask.ranking.trigger_features import FEATURES
from gwdask.ranking.trigger_training import SignalRate, draw_noise, fit_trigger_trees

TEMPLATES, SECONDS, NOISE = 100, 1e6, 50_000
SIGN = FEATURES.index("box_snr")


def triggers(rng, count, marked):
    """A share of them are `marked` by a loud cluster. All other features tell nothing."""
    snr, features = 5.5 + rng.exponential(0.5, count), rng.random((count, len(FEATURES)), "f4")
    features[:, SIGN] = 20 * (rng.random(count) < marked)
    return {
        "gps": rng.uniform(0, SECONDS, count), "template": rng.integers(TEMPLATES, size=count),
        "corrected_snr": snr, "features": features, "weight": np.ones(count),
        "log_noise": np.log(2 * NOISE / SECONDS / TEMPLATES) - 2 * (snr - 5.5),
    }  # fmt: skip


@pytest.mark.parametrize("glitches", [0, NOISE])
def test_the_trees_learn_how_many_times_glitches_raise_the_rate(glitches):
    rng = np.random.default_rng(0)
    signals = triggers(rng, 2000, 0.05)
    noise = concatenate_rows([triggers(rng, NOISE, 0.05), triggers(rng, glitches, 1)])
    places = np.linspace(0, 3, TEMPLATES)[None]
    rate = SignalRate.of(signals, SECONDS, np.full(TEMPLATES, -np.log(TEMPLATES)), places)
    noise["weight"] = draw_noise(noise, rate)
    assert noise["weight"].sum() == pytest.approx(NOISE + glitches, rel=0.02)
    trees = fit_trigger_trees(signals, select_rows(noise, noise["weight"] > 0), rate, 40)
    clean, marked = (trees.sums(triggers(rng, 1000, share)["features"]).mean() for share in (0, 1))
    assert clean == pytest.approx(0, abs=0.25)
    assert clean - marked == pytest.approx(np.log(1 + glitches / (0.05 * NOISE)), abs=0.3)
