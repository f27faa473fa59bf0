"""The screened search of many lags, against searching all of each lag alone."""

import numpy as np
import pytest

from gwdask.burst.configurations import CONFIGURATIONS
from gwdask.burst.search import Depth, find_events
from gwdask.burst.statistics import describe
from gwdask.burst.stretch import MARGIN, make_stretch
from gwdask.burst.vetoes import passing
from gwdask.config.load import load_config
from tests.burst.reference import by_pixels, plain_events, simulated_maps

T, SECONDS, LAGS = 1_240_000_000, 700, 500
SEARCHED = range(MARGIN, MARGIN + SECONDS)


@pytest.fixture(scope="module", params=CONFIGURATIONS)
def maps(request, client, tmp_path_factory):
    settings = {"gps_start": T, "duration": SECONDS + LAGS, "noise": "realistic"}
    config = load_config({"simulation": settings, "burst": {"configuration": request.param}})
    return simulated_maps(client, config, tmp_path_factory.mktemp("maps"))


def stretch_of(maps, lag=0):
    gps = T - MARGIN + np.arange(SECONDS + LAGS + 2 * MARGIN)
    data = [maps.read(name, gps + k * lag) for k, name in enumerate(maps.detectors)]
    return make_stretch(maps.basis, data)


@pytest.fixture(scope="module")
def stretch(maps):
    return stretch_of(maps)


@pytest.fixture(scope="module")
def plain(maps, stretch):
    events = (
        one for lag in range(LAGS) for one in plain_events(stretch, maps.network, SECONDS, lag)
    )
    return by_pixels(events, maps.basis, SECONDS)


def test_the_screen_keeps_the_events_of_each_lag(maps, stretch, plain):
    fast = by_pixels(find_events(stretch, maps.network, SEARCHED, LAGS), maps.basis, SECONDS)
    assert len(plain) > 30
    assert len(fast) >= 0.97 * len(plain)
    for key, event in fast.items():
        assert event.measures == pytest.approx(plain[key].measures)


def test_a_lag_is_the_zero_lag_of_shifted_strain(maps, plain):
    key, event = max(plain.items(), key=lambda item: item[1].lag)
    shifted = find_events(stretch_of(maps, event.lag), maps.network, SEARCHED, 1)
    again = by_pixels(shifted, maps.basis, SECONDS)[0, key[1]]
    assert again.measures == pytest.approx(event.measures, rel=1e-3)


def test_deep_lags_keep_only_loud_coherent_events(maps, stretch, plain):
    table = describe(maps.basis, list(plain.values()), 2)
    wanted = (table["correlation"] > 0.7) & (table["norm"] > 2.5) & (table["eta0"] >= 7)
    deep = find_events(stretch, maps.network, SEARCHED, LAGS, Depth(7.0, True))
    kept = np.array([key in by_pixels(deep, maps.basis, SECONDS) for key in plain])
    assert kept.any()
    assert wanted[kept].all()
    assert kept[passing(maps.configuration.cuts, table) & (table["eta1"] >= 7)].all()


def test_a_high_floor_keeps_what_is_above_it(client, tmp_path):
    merger = {"time": 60.3, "mass1": 38.8, "mass2": 33.4, "snr": 40, "ra": 2.0, "dec": 0.6}
    config = load_config({"simulation": {"gps_start": T, "duration": 128, "signals": [merger]}})
    maps = simulated_maps(client, config, tmp_path)
    stretch = stretch_of(maps)
    assert len(find_events(stretch, maps.network, SEARCHED, 1, Depth(25.0, True))) == 1
    assert not find_events(stretch, maps.network, SEARCHED, 1, Depth(60.0, True))
