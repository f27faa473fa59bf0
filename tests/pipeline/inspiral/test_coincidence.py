import numpy as np
import pyarrow.parquet as pq
import pytest
from scipy import stats

from gwdask.arrays import select_rows
from gwdask.config.inspiral import InspiralSettings
from gwdask.inspiral.coincidence import arrange, coincidence_windows, find_events
from gwdask.inspiral.terms import quadrature_terms
from gwdask.pipeline.inspiral.triggers import cluster_over_bank
from gwdask.pipeline.storage.tables import TRIGGERS
from gwdask.significance.slides import SECOND, YEAR, build_ring, microseconds
from tests.pipeline.inspiral.stored_triggers import (
    EPOCH,
    classical_search,
    noise,
    segments,
    store,
    table,
)
from tests.significance.reference_slides import Trigger, false_alarm_rates, loudest

SETTINGS = InspiralSettings(timing_slack=0.015)
LIVE = {
    "H1": segments((0, 21), (22, 40), (5000, 5020)),
    "L1": segments((3, 45), (5000, 5011), (5012, 5025)),
    "V1": segments((10, 30), (5005, 5030)),
}
CUTS = [0, 45, 5030]
# Two signals, one at the ring's wrap; a glitch; and a quiet pair that the glitch outshines.
LOUD = [
    ("H1", 0, 5019.9, 14.0), ("L1", 0, 5019.905, 12.0),
    ("H1", 1, 15.5, 9.0), ("L1", 1, 15.49, 7.5),
    ("H1", 2, 33.0, 10.0), ("H1", 3, 33.4, 5.0), ("L1", 3, 33.4, 5.0),
]  # fmt: skip


@pytest.fixture
def small_tasks(monkeypatch):
    for module in ("triggers", "coincidence"):
        monkeypatch.setattr(f"gwdask.pipeline.inspiral.{module}.TRIGGERS_IN_TASK", 60)


def with_signals(live, templates=8):
    columns = noise(1, live, templates, 0.2, LOUD)
    # As in the filter's output, a template's triggers are more than a second apart.
    keep = np.ones(len(columns["gps"]), bool)
    for detector, template, seconds, snr in LOUD:
        same = (columns["detector"] == detector) & (columns["template"] == template)
        near = np.abs(columns["gps"] - EPOCH - seconds) <= 1
        keep &= ~(same & near & (columns["reweighted_snr"] != snr))
    return select_rows(columns, keep)


def search(client, triggers, live, folder, seconds=1e9, step=0.1):
    return classical_search(triggers, live, folder, SETTINGS.timing_slack, seconds, step).find(
        client
    )


def brute_force(columns, live, step, removal_rate):
    ring, triggers, singles = build_ring(list(live.values()), step), [], []
    for number, detector in enumerate(live):
        own = select_rows(columns, columns["detector"] == detector)
        gps, snrs = microseconds(own["gps"]), own["reweighted_snr"].astype(float)
        single = loudest(gps, snrs, SECOND) & (snrs >= SETTINGS.single_threshold)
        singles += snrs[single].tolist()
        rivals = np.where(single & (np.abs(gps[:, None] - gps) <= SECOND), snrs, 0).max(axis=1)
        rows = zip(own["template"].tolist(), ring.position(gps).tolist(), snrs, rivals, strict=True)
        triggers += [Trigger(number, *row) for row in rows if row[1] >= 0]
    windows = coincidence_windows(list(live), SETTINGS.timing_slack).tolist()
    return singles, *false_alarm_rates(triggers, windows, ring, ring.steps - 1, removal_rate)


def assert_same(one, two):
    for name in ("singles", "coincidences"):
        np.testing.assert_equal(getattr(one, name), getattr(two, name))
    np.testing.assert_equal(vars(one.rates), vars(two.rates))


@pytest.mark.usefixtures("small_tasks")
@pytest.mark.parametrize(
    ("detectors", "step", "removal_rate"), [(2, 0.3, 0.01), (2, 0.3, 3e4), (3, 0.5, 2e5)]
)
def test_the_stage_agrees_with_brute_force(
    client, tmp_path, monkeypatch, detectors, step, removal_rate
):
    # A minute of data cannot show that an event is rarer than one a century.
    monkeypatch.setattr("gwdask.significance.background.REMOVAL_RATE", removal_rate)
    live = dict(list(LIVE.items())[:detectors])
    columns = with_signals(live)
    found = search(client, store(columns, tmp_path, CUTS, 2), live, tmp_path, step=step)
    singles, events, far, is_limit, removed = brute_force(columns, live, step, removal_rate)

    assert found.singles["rank"].tolist() == sorted(singles, reverse=True)
    assert found.coincidences["time"].tolist() == [event.time for event in events]
    assert found.coincidences["rank"] == pytest.approx([event.rank for event in events])
    assert found.rates.far == pytest.approx(far, rel=1e-9)
    assert found.rates.is_limit.tolist() == is_limit.tolist()
    assert found.rates.removed == removed
    assert (removed >= 2) == (removal_rate > 1)
    assert is_limit[0]
    assert not is_limit[-1]
    assert found.coincidences["gps"][0, :2] - EPOCH == pytest.approx([5019.9, 5019.905], abs=1e-6)
    assert found.coincidences["template"][:2].tolist() == [0, 1]
    assert not np.any(np.abs(found.coincidences["gps"] - EPOCH - 33.4) < 0.01)


def test_an_event_s_own_triggers_stay_in_its_background(client, tmp_path):
    live = dict.fromkeys(["H1", "L1"], segments((0, 30)))
    rows = [("H1", 0, 10, 20.0), ("L1", 0, 10, 5.0), ("L1", 0, 17, 6.0)]
    rates = search(client, store(table(rows), tmp_path, [0, 30]), live, tmp_path).rates
    assert rates.far == pytest.approx([2 * YEAR / (30**2 / 0.1 - 30)])
    assert not rates.is_limit[0]


def test_events_do_not_depend_on_the_files_or_the_tasks(client, tmp_path, request):
    columns, few, many = with_signals(LIVE), tmp_path / "few", tmp_path / "many"
    whole = search(client, store(columns, few, [0, 5030]), LIVE, few, 3000)
    request.getfixturevalue("small_tasks")
    shuffled = select_rows(columns, np.random.default_rng(0).permutation(len(columns["gps"])))
    triggers = store(shuffled, many, [0, 15, 16, 33, 100, 4000, 5020, 5030], 2)
    assert_same(search(client, triggers, LIVE, many, 3000), whole)
    assert len(list(many.glob("events/pairs-0-*"))) > 4


def test_weighted_rates_are_close_to_those_from_every_slide(client, tmp_path, monkeypatch):
    live = dict.fromkeys(["H1", "L1"], segments((0, 400)))
    triggers = store(noise(2, live, 100, 0.2), tmp_path, [0, 400])
    weighted = search(client, triggers, live, tmp_path).rates.far
    monkeypatch.setattr("gwdask.significance.background._ENOUGH", np.inf)
    exact = search(client, triggers, live, tmp_path).rates.far
    assert weighted[0] == exact[0]
    assert weighted[-1] != exact[-1]
    assert weighted == pytest.approx(exact, rel=0.05)


def test_more_or_fewer_years_in_one_folder_give_what_a_fresh_folder_does(client, tmp_path):
    live = dict.fromkeys(["H1", "L1"], segments((0, 400)))
    triggers = store(noise(2, live, 100, 0.2), tmp_path, [0, 400])
    rates = []
    for slides in (500, 3500, 50):
        again = search(client, triggers, live, tmp_path, slides * 380)
        assert_same(again, search(client, triggers, live, tmp_path / str(slides), slides * 380))
        rates.append(again.rates.far[0])
    assert len(set(rates)) == 3


def test_thinning_the_triggers_changes_no_rate(client, tmp_path, monkeypatch):
    live = dict.fromkeys(["H1", "L1"], segments((0, 400)))
    triggers = store(noise(5, live, 200, 0.05), tmp_path, [0, 100, 400], 2)
    whole = search(client, triggers, live, tmp_path / "whole")
    monkeypatch.setattr("gwdask.pipeline.inspiral.coincidence._MOST_READINGS", 0)
    assert_same(search(client, triggers, live, tmp_path), whole)
    rows = [pq.read_metadata(path).num_rows for path in tmp_path.glob("events/thinned-*-0.parquet")]
    assert 0 < min(rows) < triggers.files[0].rows


@pytest.mark.parametrize("detectors", [2, 3])
def test_noise_has_one_rate_in_every_slide_and_the_foreground_follows_it(
    client, tmp_path, detectors
):
    spans = [[(0, 900), (1000, 2000)], [(100, 1500), (1600, 2000)], [(0, 300), (400, 2000)]]
    live = {name: segments(*own) for name, own in zip(list(LIVE)[:detectors], spans, strict=False)}
    columns, ring = noise(3, live, 60, 0.2), build_ring(list(live.values()), 0.1)
    found = search(client, store(columns, tmp_path, [0, 2000]), live, tmp_path, 4000 * 1500)
    # The number expected to be as loud grows by one from each event to the next, on average.
    expected = np.sort(found.rates.far) * ring.zero_lag_seconds / YEAR
    # Where fewer detectors are live, the rates end sooner.
    expected = expected[: 100 if detectors > 2 else None]
    assert len(expected) >= 100
    assert abs(len(expected) - expected[-1]) < 3 * np.sqrt(len(expected))
    assert stats.kstest(expected / expected[-1], "uniform").pvalue > 0.01
    if detectors > 2:
        # Slides mix the combinations of detectors, whose rates differ.
        return

    position = ring.position(microseconds(columns["gps"]))
    columns |= {"detector": (columns["detector"] == "L1").astype(int), "rival": 0 * position}
    columns = select_rows(columns | {"time": position}, np.tile(np.flatnonzero(position >= 0), 2))
    columns["time"][len(columns["time"]) // 2 :] += ring.length
    network, _ = arrange(columns, 2)
    terms = quadrature_terms(coincidence_windows(list(live), np.full(60, SETTINGS.timing_slack)))
    rates = []
    for first in np.linspace(1, ring.steps - 100, 6).astype(int).tolist():
        slides = range(first, first + 100)
        pieces = find_events(network, terms, slides, ring.step, 0, ring.length, 0.0)
        rates.append(sum(len(piece["rank"]) for piece in pieces) / ring.live_seconds(slides).sum())
    assert rates == pytest.approx([np.mean(rates)] * 6, rel=0.03)


@pytest.mark.parametrize("rows", [[], [("H1", 0, 10, 9.0)]])
@pytest.mark.parametrize("detectors", [["H1"], ["H1", "L1"]])
def test_no_coincidences_is_a_result(client, tmp_path, detectors, rows):
    live = dict.fromkeys(detectors, segments((0, 30)))
    found = search(client, store(table(rows), tmp_path, [0, 30]), live, tmp_path)
    assert found.singles["gps"].shape == (len(rows), len(detectors))
    assert found.coincidences["gps"].shape == (0, len(detectors))
    assert len(found.rates.far) == len(found.rates.is_limit) == found.rates.removed == 0


@pytest.mark.usefixtures("small_tasks")
@pytest.mark.parametrize(("templates", "window"), [(8, 0.25), (8, 4.0), (0, 1.0)])
def test_clustering_over_the_bank_keeps_each_detector_s_highest_snr(
    client, tmp_path, templates, window
):
    columns = noise(4, LIVE, templates, 0.1)
    triggers = store(columns, tmp_path, [0, 20, 45, 5030], 2, TRIGGERS)
    cluster_over_bank(client, triggers, list(LIVE), window, tmp_path / "clustered", True)
    found = pq.read_table(tmp_path / "clustered").to_pandas()
    for detector in LIVE:
        own = select_rows(columns, columns["detector"] == detector)
        expected = own["gps"][loudest(own["gps"], own["snr"], window)]
        assert sorted(found.gps[found.detector == detector]) == sorted(expected)
