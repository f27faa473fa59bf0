"""Signals and glitches that LALSimulation and PyCBC put in Gaussian noise."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import poisson

import gwdask
from gwdask.errors import InputError
from gwdask.pipeline.burst.maps import NOISY
from tests.burst import scenes

pytestmark = pytest.mark.validation

KINDS = [
    (scenes.merger, 24),
    (scenes.merger, 12),
    (scenes.sine_gaussian, 15),
    (scenes.noise_burst, 15),
]


def search(client, folder, preset="bbh", years=1e-6):
    settings = {"searches": "burst", "background.years": years, "injections": []}
    return gwdask.run(preset, folder / "strain", folder / "run", settings=settings, client=client)


@pytest.fixture(scope="module")
def recovered(client, tmp_path_factory):
    folder = tmp_path_factory.mktemp("signals")
    bursts = scenes.write_scene(folder / "strain", KINDS * 30)
    return scenes.recovered(search(client, folder), bursts)


@pytest.mark.parametrize("snr", [24, 12])
def test_mergers_have_the_statistics_that_cwb_gives_them(recovered, snr):
    own = recovered[(recovered.kind == "merger") & (recovered.snr == snr)]
    for name, (low, high) in scenes.CWB_RANGES[snr].items():
        assert low <= own[name].median() <= high, name


@pytest.mark.parametrize(("waveform", "snr"), KINDS)
def test_bursts_that_both_detectors_see_are_found(recovered, waveform, snr):
    own = recovered[(recovered.kind == waveform.__name__) & (recovered.snr == snr)]
    assert own[own.weaker_snr > 5].eta0.notna().mean() >= (1 if snr == 24 else 0.85)


def test_waveforms_overlap_the_injected_ones(recovered):
    assert recovered[recovered.snr == 24].overlap.median() > 0.9


@pytest.mark.parametrize("detectors", [("H1", "L1", "V1"), ("H1", "K1", "L1", "V1")])
def test_each_detector_of_a_network_has_its_waveform(client, tmp_path, detectors):
    bursts = scenes.write_scene(tmp_path / "strain", [(scenes.merger, 40)] * 5, 1, detectors)
    table = scenes.recovered(search(client, tmp_path), bursts)
    assert all(table[f"overlap_{name}"].median() > 0.85 for name in detectors)


def test_heavy_mergers_pass_the_imbh_vetoes(client, tmp_path):
    bursts = scenes.write_scene(tmp_path / "strain", [(scenes.heavy_merger, 18)] * 10)
    table = scenes.recovered(search(client, tmp_path, "imbh"), bursts)
    assert np.sum(table.veto == "") >= 8
    assert table.eta0.median() == pytest.approx(18, rel=0.1)


def test_glitches_pass_the_vetoes_no_more_often_than_in_the_lags(client, tmp_path):
    kinds = [(scenes.glitch, snr) for snr in np.geomspace(8, 200, 60)]
    scenes.write_scene(tmp_path / "strain", kinds)
    run = search(client, tmp_path, years=0.01)
    events = pd.read_parquet(run.folder / "burst" / "events")
    lags, passed = run.summary["burst"]["lags"], events[events.veto == ""]
    assert len(events) > 20
    assert np.sum(passed.lag == 0) <= poisson.ppf(0.99, np.sum(passed.lag > 0) / lags) <= 1


def test_noisy_time_is_dropped_and_reported(client, tmp_path):
    bursts = scenes.write_scene(tmp_path / "strain", [(scenes.merger, 24)] * 20, 2)

    def louder(series):
        series.value[100 * scenes.RATE : 120 * scenes.RATE] *= 3
        return series

    scenes.rewrite(tmp_path / "strain" / "H1.hdf5", louder)
    run = search(client, tmp_path)
    assert run.summary["burst"]["dropped_seconds"]["H1"][NOISY] == pytest.approx(20, abs=4)
    assert NOISY in run.report.read_text()
    assert not run.candidates.gps.between(scenes.START + 102, scenes.START + 118).any()
    assert scenes.recovered(run, bursts[10:]).eta0.notna().sum() >= 9


def test_detectors_with_no_common_time_are_refused(client, tmp_path):
    scenes.write_scene(tmp_path / "strain", [])

    def later(series):
        series.shift("100s")
        return series

    scenes.rewrite(tmp_path / "strain" / "L1.hdf5", later)
    with pytest.raises(
        InputError, match="common time to search for bursts, which H1 and L1 do not"
    ):
        search(client, tmp_path)
