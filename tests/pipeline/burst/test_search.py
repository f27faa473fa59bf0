"""Whole burst searches, of simulated and real strain."""

import numpy as np
import pandas as pd
import pytest

import gwdask
from gwdask.errors import InputError
from tests.burst import scenes

T = 1_240_000_000
MERGER = {"time": 60.3, "mass1": 38.8, "mass2": 33.4, "snr": 24, "ra": 2.0, "dec": 0.6}


@pytest.fixture
def search(client, tmp_path):
    def run(settings, strain=None, preset="bbh"):
        config = gwdask.load_config(preset, {"searches": ["burst"], "injections": []} | settings)
        return gwdask.run(config, strain, tmp_path / "run", client=client)

    return run


def events_of(run):
    return pd.read_parquet(run.folder / "burst" / "events")


def simulated(detectors=("H1", "L1"), **more):
    curves = dict.fromkeys(detectors, "aligo_o3")
    own = {"duration": 128, "detectors": curves, "noise": "gaussian", "signals": [MERGER]}
    return {"simulation": own | more}


def test_a_merger_is_in_the_report(search, monkeypatch):
    monkeypatch.setattr("gwdask.pipeline.results.event_pages._MOST_PAGES", 1)
    run = search(simulated())
    first = run.candidates.iloc[0]
    assert (first.search, first.veto, first.far_is_limit) == ("burst", "", True)
    assert first.gps == pytest.approx(T + MERGER["time"], abs=0.1)
    assert "Burst 1: its pixels" in run.report.read_text()
    (page,) = run.report.parent.glob("1-GW*.html")
    assert page.read_text().count("<figure>") == 2
    pixels = pd.read_parquet(run.folder / "burst" / "pixels.parquet")
    assert pixels.energy.sum() == pytest.approx(first.snr_H1**2 + first.snr_L1**2, rel=0.15)


def test_one_detector_is_refused(search):
    with pytest.raises(InputError, match=r"two detectors .* only H1"):
        search(simulated(("H1",)))


def test_more_years_add_lags_within_two_folds(search):
    settings = simulated(duration=1600, noise="realistic") | {"burst.folds": 2}
    few = events_of(search(settings | {"background.years": 0.005}))
    run = search(settings | {"background.years": 0.015})
    many = events_of(run)
    assert run.summary["background_years"]["burst"] == pytest.approx(0.015, rel=0.01)
    assert len(many) > len(few) > 10
    assert set(many.fold) == {0, 1}
    assert set(zip(few.lag, few.gps, strict=True)) <= set(zip(many.lag, many.gps, strict=True))


def test_deep_lags_count_only_for_candidates_above_their_floor(search, monkeypatch):
    monkeypatch.setattr("gwdask.pipeline.burst.depth._FEWEST_LOUDER", 1)
    # So heavy a merger is vetoed, and ranks below any floor.
    heavy = MERGER | {"time": 400.3, "mass1": 300, "mass2": 300}
    settings = simulated(duration=1200, noise="realistic", signals=[MERGER, heavy])
    whole = search(settings)
    before, years = whole.candidates, whole.summary["background_years"]["burst"]
    run = search(settings | {"burst.standard_years": 0.02})
    standard, deep = run.summary["burst"]["tiers"]
    assert deep["least_eta0"] > 0
    assert standard["years"] + deep["years"] == pytest.approx(years)
    assert run.candidates.far[0] == before.far[0] == pytest.approx(1 / years)

    events, vetoed = events_of(run), run.candidates[run.candidates.veto != ""].iloc[0]
    early = events[
        events.lag.between(1, round(standard["years"] / years * run.summary["burst"]["lags"]))
    ]
    louder = np.sum((early.veto == "") | (early.eta0 >= vetoed.snr))
    assert vetoed.far == pytest.approx((1 + louder) / standard["years"], rel=0.5)
    assert events[events.lag > early.lag.max() + 9].eta0.min() >= deep["least_eta0"]

    fewer = search(settings | {"burst.standard_years": 0.02, "background.years": 0.01})
    assert len(events_of(fewer)) == len(events)
    assert not events_of(search(settings)).duplicated(["lag", "gps"]).any()


def test_a_third_detector_costs_nothing_while_it_is_off(client, tmp_path):
    settings = {"searches": "burst", "background.years": 1e-6, "injections": []}
    bursts = scenes.write_scene(
        tmp_path / "strain", [(scenes.merger, 20)] * 8, 3, ("H1", "L1", "V1")
    )
    scenes.rewrite(tmp_path / "strain" / "V1.hdf5", lambda series: series[: 20 * scenes.RATE])
    runs = (
        gwdask.run(
            "bbh",
            sorted((tmp_path / "strain").iterdir())[:count],
            tmp_path / str(count),
            settings=settings,
            client=client,
        )
        for count in (2, 3)
    )
    pair, network = (scenes.recovered(run, bursts[1:]).eta0 for run in runs)
    assert pair.notna().sum() >= 5
    assert network.notna()[pair.notna()].all()
    assert (network / pair).median() == pytest.approx(1, abs=0.05)


def test_loud_injections_are_found_and_faint_ones_missed(search):
    population = {"name": "bbh", "count": 40, "min_total_mass": 50, "max_distance": 2500}
    run = search(simulated(duration=600, signals=[]) | {"injections": [population]})
    table = pd.read_parquet(run.folder / "injections.parquet")
    loud, faint = table[table.optimal_snr > 15], table[table.optimal_snr < 6]
    assert min(len(loud), len(faint)) >= 3
    assert (loud.snr / loud.optimal_snr).median() == pytest.approx(0.92, abs=0.12)
    assert loud.snr.notna().mean() > 0.8
    assert faint.snr.isna().all()


# The first two are what cWB published, which is the root of its likelihood.
@pytest.mark.parametrize(
    ("event", "snr"), [("GW150914", 25.2), ("GW170814", 17.2), ("GW190521_074359", 25.9)]
)
def test_a_real_merger_comes_first(search, real_data, event, snr):
    known = pd.read_csv(real_data / "events" / "expected.csv", index_col="event").loc[event]
    first = search({}, real_data / "events" / event).candidates.iloc[0]
    assert (first.gps, first.veto) == (pytest.approx(known.gps, abs=0.1), "")
    # This is only the coherent part.
    assert 0.7 * snr < first.snr < snr
    each = first.filter(like="snr_").astype(float)
    assert np.sqrt((each**2).sum()) == pytest.approx(snr, rel=0.1)
