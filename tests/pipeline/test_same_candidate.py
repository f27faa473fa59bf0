"""One stretch of strain gives one candidate, however it is stored."""

import numpy as np
import pytest
from gwpy.timeseries import TimeSeries
from scipy.signal import resample_poly

import gwdask
from tests.pipeline.conftest import SIGNAL

START, SECONDS, RATE = 1_240_000_000, 48, 16384


@pytest.fixture(scope="module")
def strain(client, tmp_path_factory):
    simulation = {"duration": SECONDS, "sample_rate": RATE, "signals": [SIGNAL | {"time": 24}]}
    store = gwdask.simulate(
        {"simulation": simulation}, tmp_path_factory.mktemp("store"), client=client
    )
    return {name: store.read(name, START, START + SECONDS) for name in store.detectors}


def series(detector, samples, rate=RATE):
    name = f"{detector}:GDS-CALIB_STRAIN"
    return TimeSeries(samples, t0=START, sample_rate=rate, name=name, channel=name)


def doubles_in_hdf5(detector, samples, folder):
    series(detector, samples.astype(np.float64)).write(folder / f"{detector}.hdf5")


def singles_in_overlapping_frames(detector, samples, folder):
    whole = series(detector, samples.astype(np.float32))
    for name, (first, last) in zip("abc", [(24, SECONDS), (0, 30), (0, 30)], strict=True):
        whole[first * RATE : last * RATE].write(str(folder / f"{name}-{detector}.gwf"))


def text_at_4_khz(detector, samples, folder):
    slower = resample_poly(samples.astype(np.float64), 1, 4, window=("kaiser", 14))
    np.savetxt(folder / f"{detector[0]}-{detector}_GWOSC_4KHZ-{START}-{SECONDS}.txt", slower)


@pytest.fixture(scope="module")
def first_candidate(strain, small_search, client, tmp_path_factory):
    def stored_as(write):
        folder, out = tmp_path_factory.mktemp("strain"), tmp_path_factory.mktemp("run")
        for detector, samples in strain.items():
            write(detector, samples, folder)
        run = gwdask.run(small_search, folder, out, settings={"report.pages": 0}, client=client)
        return run.candidates.iloc[0]

    return stored_as


@pytest.fixture(scope="module")
def reference(first_candidate):
    found = first_candidate(doubles_in_hdf5)
    assert (found.detectors, found.gps) == ("H1,L1", pytest.approx(START + 24, abs=0.05))
    return found


@pytest.mark.parametrize("write", [singles_in_overlapping_frames, text_at_4_khz])
def test_the_candidate_is_the_same(first_candidate, reference, write):
    found = first_candidate(write)
    assert (found.mass1, found.far) == (reference.mass1, reference.far)
    assert found.gps == pytest.approx(reference.gps, abs=1e-4)
    assert found.snr == pytest.approx(reference.snr, rel=2e-3)
