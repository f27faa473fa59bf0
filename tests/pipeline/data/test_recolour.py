import re

import numpy as np
import pytest
import scipy.signal
from gwpy.timeseries import TimeSeries
from numpy.testing import assert_allclose, assert_array_equal

import gwdask
from gwdask.conditioning.stretch import condition_stretch
from gwdask.config.conditioning import ConditioningSettings
from gwdask.errors import InputError
from gwdask.signals.noise_curves import noise_psd
from gwdask.simulation.noise import NoiseModel, gaussian_noise
from gwdask.strain.masks import STATE, State
from tests.strain.conftest import write_gwosc  # noqa: F401

T = 1_240_000_000


@pytest.fixture
def recoloured(client, tmp_path):
    def make(path, name="out", chunk_seconds=None, **settings):
        simulation = {"recolour": str(path), "detectors": {"H1": "aligo_early"}} | settings
        config = {"simulation": simulation}
        return gwdask.simulate(config, tmp_path / name, chunk_seconds=chunk_seconds, client=client)

    return make


def old_noise(seconds, rate=1024):
    model = NoiseModel.of_curve("aligo_design", rate)
    return gaussian_noise(model, 7, "H1", T, T + seconds).ravel()


def band_ratios(strain, rate, edges):
    """Measured over wanted PSD, as medians so that lines do not count."""
    frequencies, psd = scipy.signal.welch(strain, rate, nperseg=4 * rate)
    ratio = psd / noise_psd("aligo_early", frequencies)
    return [np.median(band) for band in np.split(ratio, np.searchsorted(frequencies, edges))[1:-1]]


def whitened(store, start, end):
    strain = store.read("H1", start, end)
    settings = ConditioningSettings(gate_snr=None)
    return condition_stretch(strain, store.sample_rate("H1"), settings, 20.0).whitened


def test_real_strain_takes_the_curve_and_keeps_its_event(recoloured, real_data):
    path = real_data / "events/GW150914"
    store = recoloured(path, detectors={"H1": "aligo_early", "L1": "aligo_early"})
    (start, end), edges = store.layout.spans[0], [15, 30, 60, 120, 240, 480, 900]
    assert (start, end, store.simulated) == (1126259446, 1126259478, True)
    for name in store.detectors:
        assert_allclose(band_ratios(store.read(name, start, end), 2048, edges), 1, atol=0.15)
    old = TimeSeries.read(next(path.glob("H-*")), format="hdf5.gwosc")
    new = TimeSeries(store.read("H1", start, end), t0=start, sample_rate=2048)
    before, after = (
        series.q_gram(qrange=(5, 12), frange=(50, 300)).to_pandas().nlargest(1, "energy").iloc[0]
        for series in (
            old.whiten(4, 2).crop(start + 8, end - 8),
            new.whiten(4, 2).crop(start + 8, end - 8),
        )
    )
    assert after["time"] == pytest.approx(before["time"], abs=0.01)
    assert after["energy"] == pytest.approx(before["energy"], rel=0.15)


def test_a_real_glitch_keeps_its_snr_and_missing_bands_are_filled(
    recoloured, real_data, client, tmp_path
):
    path = next((real_data / "events/GW190514_065416").glob("H-*"))
    old, new = gwdask.ingest(path, tmp_path / "old", client=client), recoloured(path)
    start, end = old.layout.spans[0]
    glitch = slice(*((second - start - 2) * 2048 for second in (1241852048, 1241852051)))
    before, after = (whitened(store, start, end)[glitch] for store in (old, new))
    assert np.linalg.norm(before) > 300
    assert np.dot(before, after) / np.dot(before, before) == pytest.approx(1, abs=0.03)
    # The file is at 1024 Hz.
    quiet = new.read("H1", 1241852055, end)
    assert_allclose(band_ratios(quiet, 2048, [10, 14, 25, 100, 440, 520, 1000]), 1, atol=0.25)


def test_what_was_filtered_away_is_not_amplified(recoloured, write_gwosc, tmp_path, capsys):  # noqa: F811
    band = scipy.signal.butter(12, [30, 300], "bandpass", fs=1024, output="sos")
    strain = scipy.signal.sosfilt(band, old_noise(136))[8 * 1024 :]
    store = recoloured(write_gwosc(tmp_path / "old.hdf5", strain, T))
    bottom, top = map(int, re.findall(r"from (\d+) to (\d+) Hz", capsys.readouterr().err)[0])
    assert 25 < bottom < 35
    assert 260 < top < 310
    edges = [10, 25, 40, 250, 330, 1000]
    assert_allclose(band_ratios(store.read("H1", T, T + 128), 2048, edges), 1, atol=0.12)


def test_drift_stays(recoloured, write_gwosc, tmp_path):  # noqa: F811
    level = np.repeat([1.0, 1.0, 1.0, 1.3, 0.8], 128)
    strain = old_noise(640) * np.interp(np.arange(640 * 1024) / 1024, np.arange(640), level)
    store = recoloured(write_gwosc(tmp_path / "old.hdf5", strain, T))
    pieces = store.read("H1", T, T + 640).reshape(5, -1)
    measured = [band_ratios(piece, 2048, [30, 400])[0] for piece in pieces]
    assert_allclose(np.sqrt(measured), level[::128], rtol=0.02)


def test_gaps_and_masks_stay_for_any_chunking(recoloured, write_gwosc, client, tmp_path):  # noqa: F811
    strain = old_noise(700, 4096).reshape(700, -1)
    strain[100:103], strain[150, 7], strain[200:205] = np.nan, np.nan, 0
    strain[250:260] *= 1e6
    fails = {"CBC_CAT1": range(250, 260), "CBC_CAT2": [30], "NO_CBC_HW_INJ": [40]}
    write_gwosc(tmp_path / "files/a.hdf5", strain[:400].ravel(), T, 4096, fails=fails)
    write_gwosc(tmp_path / "files/b.hdf5", strain[450:].ravel(), T + 450, 4096)
    write_gwosc(tmp_path / "files/scrap.hdf5", strain[:5].ravel(), T + 10**6, 4096)
    old = gwdask.ingest(tmp_path / "files", tmp_path / "old", client=client)
    new = recoloured(tmp_path / "files")
    assert recoloured(old.path, "other", 37).fingerprint == new.fingerprint
    assert new.layout.spans == old.layout.spans
    assert_array_equal(new.masks("H1"), old.masks("H1"))
    finite = np.isfinite(new.read("H1", T, T + 400).reshape(400, -1)).all(axis=1)
    assert_array_equal(finite, old.masks("H1")[STATE, :400] != State.INCOMPLETE)

    # No edge of a segment or of a block, and nothing of the lost lock, shows as a glitch.
    band = scipy.signal.butter(8, [40, 400], "bandpass", fs=2048, output="sos")
    for start, end in [(0, 100), (205, 250), (260, 400), (450, 700)]:
        quiet = scipy.signal.sosfiltfilt(band, new.read("H1", T + start, T + end))[256:-256]
        assert np.abs(quiet).max() < 5.7 * quiet.std()
        assert_allclose(quiet.reshape(-1, 512).std(axis=1) / quiet.std(), 1, atol=0.4)


def test_another_run_of_the_detector_gets_its_own_filter(recoloured, write_gwosc, tmp_path):  # noqa: F811
    write_gwosc(tmp_path / "files/a.hdf5", old_noise(64), T)
    write_gwosc(tmp_path / "files/b.hdf5", 3 * old_noise(64), T + 10**7)
    store = recoloured(tmp_path / "files")
    for span in store.layout.spans:
        assert_allclose(band_ratios(store.read("H1", *span), 2048, [30, 400]), 1, atol=0.05)


def test_signals_are_timed_from_the_first_second(recoloured, write_gwosc, tmp_path):  # noqa: F811
    path = write_gwosc(tmp_path / "old.hdf5", old_noise(64), T + 5000)
    loud = recoloured(path, signals=[{"time": 40, "mass1": 30, "mass2": 25, "snr": 30}])
    assert loud.signals["gps"].tolist() == [T + 5040]
    signal = loud.read("H1", T + 5000, T + 5064) - recoloured(path, "quiet").read(
        "H1", T + 5000, T + 5064
    )
    assert np.abs(signal).argmax() / 2048 == pytest.approx(40, abs=0.1)


def test_bad_input(recoloured, write_gwosc, client, tmp_path):  # noqa: F811
    path = write_gwosc(tmp_path / "old.hdf5", old_noise(64), T)
    for source, settings, cause in [
        (tmp_path / "nothing", {}, "does not exist"),
        (path, {"detectors": {"L1": "aligo_o3"}}, "no L1 strain to recolour, only H1"),
        (path, {"signals": [{"time": 70, "mass1": 30, "mass2": 25, "snr": 9}]}, "outside the H1"),
        (write_gwosc(tmp_path / "short.hdf5", old_noise(10), T), {}, "no 16 s of unbroken H1"),
    ]:
        with pytest.raises(InputError, match=cause):
            recoloured(source, **settings)
        assert not (tmp_path / "out").exists()
    old = gwdask.ingest(path, tmp_path / "old", client=client)
    with pytest.raises(InputError, match="would replace"):
        recoloured(old.path, "old")
    assert not gwdask.ingest(path, tmp_path / "old", client=client).simulated


def test_a_configuration_names_its_strain_from_its_own_folder(tmp_path):
    (tmp_path / "mine.yaml").write_text("simulation: {recolour: data}")
    assert gwdask.load_config(tmp_path / "mine.yaml").simulation.recolour == str(tmp_path / "data")
