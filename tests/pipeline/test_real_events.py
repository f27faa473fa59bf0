"""The `bbh` preset, unchanged, on real strain round known mergers."""

import numpy as np
import pandas as pd
import pytest

import gwdask

pytestmark = pytest.mark.validation


@pytest.fixture
def search(client, real_data, tmp_path):
    def run(event):
        known = pd.read_csv(real_data / "events" / "expected.csv", index_col="event").loc[event]
        found = gwdask.run("bbh", real_data / "events" / event, tmp_path, client=client)
        return found, known

    return run


def assert_first_is(candidates, known):
    pycbc_snr = np.sqrt((known.filter(like="pycbc_snr") ** 2).sum())
    assert candidates.gps[0] == pytest.approx(known.gps, abs=0.1)
    assert 0.93 < candidates.snr[0] / pycbc_snr < 1.15


def test_gw150914(search):
    run, known = search("GW150914")
    assert_first_is(run.candidates, known)
    first = run.candidates.iloc[0]
    assert (first.detectors, first.far_is_limit) == ("H1,L1", True)
    assert first.far == pytest.approx(1 / run.summary["background_years"]["inspiral"])
    assert first.chirp_mass == pytest.approx(known.catalogue_chirp_mass, rel=0.1)
    assert f"{first.gps:.3f}" in run.report.read_text()


def test_a_merger_ten_seconds_after_a_glitch(search):
    run, known = search("GW191230_180458")
    assert_first_is(run.candidates, known)


def test_a_merger_that_one_of_two_detectors_saw(search):
    run, known = search("GW200112_155838")
    assert_first_is(run.candidates, known)
    assert (run.candidates.detectors[0], run.candidates.single_detector[0]) == ("L1", True)


def test_a_very_loud_glitch_is_gated(search):
    (run, _), glitch = search("GW190514_065416"), 1241852049.1
    gates = pd.read_parquet(run.folder / "gates.parquet")
    assert ((gates.detector == "H1") & (gates.start < glitch) & (gates.end > glitch)).any()
    assert abs(run.candidates.gps[0] - glitch) > 1
