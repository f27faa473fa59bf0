import numpy as np
import pytest
from numpy.testing import assert_array_equal
from pydantic import ValidationError

from gwdask.config.simulation import SimulationSettings
from gwdask.errors import InputError
from gwdask.pipeline.data.ingest import ingest
from gwdask.pipeline.data.simulate import simulate, simulated_strain
from gwdask.signals.noise_curves import noise_psd
from gwdask.strain.segments import science_segments

T = 1_240_000_000
SIGNAL = {"time": 50, "mass1": 30, "mass2": 25, "snr": 30}


def test_same_data_for_any_chunking_and_order(client, tmp_path):
    # The first of the parts ends at 512 s or at 490 s, and a signal lies across each.
    signals = [SIGNAL | {"time": 513}, SIGNAL | {"time": 491}]
    detectors = {"H1": "aligo_o3", "V1": "virgo_o3"}
    common = {"duration": 530, "sample_rate": 8192}
    one = SimulationSettings(detectors=detectors, signals=signals, **common)
    other = SimulationSettings(
        detectors=dict(reversed(detectors.items())), signals=signals[::-1], **common
    )
    first = simulate(client, one, tmp_path / "first")
    second = simulate(client, other, tmp_path / "second", chunk_seconds=70)
    assert first.fingerprint == second.fingerprint
    assert_array_equal(first.read("V1", T, T + 530), second.read("V1", T, T + 530))
    assert first.signals["gps"].tolist() == second.signals["gps"].tolist() == [T + 491, T + 513]
    assert science_segments(first, "H1", "CBC") == [(T, T + 530)]


def test_the_store_holds_the_signal_that_it_lists(client, tmp_path, capsys):
    quiet = simulated_strain(client, SimulationSettings(duration=64), tmp_path)
    loud = simulated_strain(client, SimulationSettings(duration=64, signals=[SIGNAL]), tmp_path)
    assert "optimal SNR 30.0" in capsys.readouterr().err
    assert quiet.simulated
    assert len(quiet.signals["gps"]) == 0
    assert np.isnan(loud.signals["optimal_snr_V1"]).all()
    for name in ("H1", "L1"):
        spectrum = np.fft.rfft(loud.read(name, T, T + 64) - quiet.read(name, T, T + 64)) / 2048
        psd = noise_psd("aligo_o3", np.arange(len(spectrum)) / 64)
        snr = np.sqrt(4 * np.sum(np.abs(spectrum) ** 2 / psd) / 64)
        assert loud.signals[f"optimal_snr_{name}"] == pytest.approx([snr], rel=1e-3)

    copy = ingest(client, [loud.path], tmp_path / "copy", chunk_seconds=7)
    assert (copy.simulated, copy.fingerprint) == (True, loud.fingerprint)
    assert_array_equal(list(copy.signals.values()), list(loud.signals.values()))


def test_reuse_follows_the_settings_and_the_curves_file(client, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    settings = SimulationSettings(duration=8, detectors={"k1": "asd.txt"})
    (tmp_path / "asd.txt").write_text("10 1e-23\n2000 1e-23\n")
    first = simulated_strain(client, settings, tmp_path)
    written = (first.path / "zarr.json").stat().st_mtime_ns
    again = simulated_strain(client, settings, tmp_path)
    assert (again.path / "zarr.json").stat().st_mtime_ns == written

    reseeded = simulated_strain(client, settings.model_copy(update={"seed": 1}), tmp_path)
    assert reseeded.fingerprint != first.fingerprint
    (tmp_path / "asd.txt").write_text("10 2e-23\n2000 2e-23\n")
    doubled = simulated_strain(client, settings, tmp_path)
    assert doubled.read("K1", T, T + 8).std() / first.read("K1", T, T + 8).std() == pytest.approx(2)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"distance": 100}, "either distance or snr"),
        ({"snr": None}, "either distance or snr"),
        ({"time": T + 50}, "seconds after gps_start"),
        ({"spin1z": 1.2}, "spin1z"),
        ({"mass1": 1000, "mass2": 1}, "mass ratio"),
    ],
)
def test_settings_out_of_range(change, cause):
    with pytest.raises(ValidationError, match=cause):
        SimulationSettings(signals=[SIGNAL | change])


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"signals": [SIGNAL | {"mass1": 1.4, "mass2": 1.4}]}, "begin before the data"),
        ({"signals": [SIGNAL | {"mass1": 1, "mass2": 1, "f_low": 5}]}, "the limit"),
        ({"signals": [SIGNAL | {"mass1": 300, "approximant": "TaylorF2"}]}, "ends at 13.5 Hz"),
        ({"detectors": {"H1": "aligo_03"}}, "Did you mean aligo_o3"),
    ],
)
def test_refused_before_anything_is_written(client, tmp_path, settings, cause):
    with pytest.raises(InputError, match=cause):
        simulate(client, SimulationSettings(**settings), tmp_path / "store")
    assert not (tmp_path / "store").exists()
