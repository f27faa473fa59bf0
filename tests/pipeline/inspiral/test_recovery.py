"""An injection that is a candidate over again must get that candidate's false-alarm rate."""

import numpy as np
import pytest

from gwdask.pipeline.inspiral.candidates import rank_events
from gwdask.pipeline.inspiral.injections import InjectionPass, InjectionResult
from gwdask.pipeline.inspiral.recovery import rank_injections
from gwdask.pipeline.storage.tables import INJECTIONS
from gwdask.significance.slides import YEAR
from tests.pipeline.inspiral.stored_triggers import (
    EPOCH,
    classical_search,
    noise,
    segments,
    store,
    table,
)

LOUD = [
    ("H1", 100, 50.0, 14.0), ("L1", 100, 50.005, 12.0), ("L1", 100, 80.0, 6.0),
    ("H1", 101, 90.0, 9.0), ("L1", 101, 90.0, 7.5), ("H1", 101, 20.0, 7.0),
    ("H1", 102, 120.0, 10.0), ("H1", 102, 140.0, 11.0),
]  # fmt: skip


def search(client, columns, detectors, folder):
    live = dict.fromkeys(detectors, segments((0, 200)))
    return classical_search(store(columns, folder, [0, 200]), live, folder, 0.005).find(client)


def recover(client, clean, triggers, times, folder):
    blank = {name: np.zeros(len(times)) for name in ("set", "mass1", "mass2", "distance")}
    known = {"gps": times, "pass": np.zeros(len(times), int)}
    outputs = ("snr", "far", "rank", "template", "single_detector", "search")
    blank |= {c.name: blank["set"] for c in INJECTIONS.columns if not c.name.startswith(outputs)}
    own = InjectionPass(np.arange(len(times)), triggers, None)
    result = InjectionResult(blank | known, [own], [], [])
    return rank_injections(client, result, [triggers], clean, 200.0, folder).table


@pytest.mark.parametrize("removal_rate", [0.01, 500])
def test_candidates_keep_their_rates(client, tmp_path, monkeypatch, removal_rate):
    monkeypatch.setattr("gwdask.significance.background.REMOVAL_RATE", removal_rate)
    monkeypatch.setattr("gwdask.significance.background._ENOUGH", np.inf)
    live = dict.fromkeys(["H1", "L1"], segments((0, 200)))
    clean = search(client, noise(1, live, 100, 0.3, LOUD), list(live), tmp_path)
    assert (clean.rates.removed >= 2) == (removal_rate > 1)
    ranked = rank_events(clean, 200.0, 200.0)
    times = np.fmin.reduce(ranked["gps"], axis=1)
    # Every other one, so that the ranks are not simply those of the clean search.
    rows = np.argsort(times)
    rows = rows[(np.arange(len(rows)) % 2 == 0) | (ranked["rank"][rows] > 9)]
    found = recover(client, clean, clean.pairing.triggers, times[rows] + 0.3, tmp_path)
    single = ranked["single_detector"][rows]
    assert single.sum() == 2
    assert len(rows) > 15
    assert found["single_detector"].tolist() == single.tolist()
    assert found["rank"].tolist() == ranked["rank"][rows].tolist()
    assert found["far"][~single] == pytest.approx(ranked["far"][rows][~single], 1e-9)
    assert found["far_is_limit"][~single].tolist() == ranked["far_is_limit"][rows][~single].tolist()
    # The clean data hold the same single, which is as loud.
    assert found["far"][single] == pytest.approx(ranked["far"][rows][single] + YEAR / 200)


@pytest.mark.parametrize("detectors", [["H1"], ["H1", "L1"]])
def test_rates_need_no_candidate_in_the_clean_data(client, tmp_path, detectors):
    def own(rows):
        return table([row for row in rows if row[0] in detectors])

    background = own([("H1", 0, 10, 7.0), ("L1", 0, 30, 7.0), ("L1", 0, 60, 5.0)])
    clean = search(client, background, detectors, tmp_path)
    rows = [("H1", 0, 100, 6.0), ("L1", 0, 100, 7.0), ("H1", 0, 150, 9.0), ("H1", 0, 180.6, 9.0)]
    triggers = store(own(rows), tmp_path / "injected", [0, 200])
    found = recover(client, clean, triggers, EPOCH + np.array([100.0, 150.0, 180.0]), tmp_path)
    pair = 2 * YEAR / clean.pairing.slide_seconds.sum() if len(detectors) > 1 else np.nan
    assert found["far"] == pytest.approx([pair, YEAR / 200, np.nan], nan_ok=True)
    assert found["snr_H1"] == pytest.approx([6, 9, np.nan], nan_ok=True)
