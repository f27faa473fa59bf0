import numpy as np
import pytest
from matplotlib.image import imread

import gwdask
from gwdask.cli.main import main
from tests.conditioning.oracle import RATE, noise, sine_gaussian
from tests.pipeline.data.test_condition import GPS, write_gwosc


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """H1 has a glitch that a run would gate, in flagged time, and a gap. L1 ends early."""
    folder = tmp_path_factory.mktemp("strain")
    strain = noise()[: 100 * RATE] + sine_gaussian(100, 40.1, 400, 150, 0.024)
    strain[80 * RATE : 90 * RATE] = np.nan
    write_gwosc(folder, "H1", strain, [("CBC_CAT1", 35, 45)])
    write_gwosc(folder, "L1", noise()[-24 * RATE :])
    return folder


def test_a_glitch_is_drawn_where_it_is(folder, tmp_path):
    scan = gwdask.scan(folder, GPS + 40, tmp_path / "scan.png", durations=[1, 100])
    loudest, (near, far) = scan.detectors["H1"]
    # An envelope of exp(-(t / width)²) has a Q of 2 pi f width.
    assert loudest[:3] == pytest.approx((0.1, 150, 22.6), rel=0.06)
    assert 0.85 * 400 < loudest.snr < 1.05 * 400
    for image in (near, far):
        row, column = np.unravel_index(np.nanargmax(image.energy), image.energy.shape)
        assert image.frequencies[row] == pytest.approx(150, rel=0.015)
        assert image.times[column] == pytest.approx(0.1, abs=image.times[1] - image.times[0])
        assert image.energy[row, column] == pytest.approx(400**2 / 2, rel=0.25)
    assert np.array_equal(np.isnan(far.energy).all(axis=0), np.abs(far.times) > 38)
    assert list(scan.left_out) == ["L1"]
    assert imread(scan.figure).std() > 0.1


def test_the_command_scans_a_store_as_it_does_files(folder, client, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    gwdask.ingest(folder, "store", client=client)
    outputs = []
    for path in (folder, "store"):
        capsys.readouterr()
        assert main(["scan", str(path), f"{GPS + 12}", "--duration", "1"]) == 0
        outputs.append(capsys.readouterr().out)
    assert outputs[0] == outputs[1]
    assert outputs[0].startswith("H1: SNR") and "L1: SNR" in outputs[0]
    assert (tmp_path / f"scan-{GPS + 12}.000.png").exists()


@pytest.mark.parametrize(
    "arguments, message",
    [
        (["12"], f"H1 has no strain there (the nearest is {GPS}-{GPS + 100})"),
        (["nan"], "not a GPS time"),
        ([f"{GPS + 85}"], "H1 has missing or flat samples"),
        ([f"{GPS + 95}"], "H1 has only 10 s"),
        ([f"{GPS + 79}"], f"H1 has an edge at {GPS + 80}"),
        ([f"{GPS + 40}", "--duration", "1e9"], "each from 0.01 to 128 s"),
        ([f"{GPS + 40}", "--out", "strain.hdf5"], "must end in .png"),
        ([f"{GPS + 40}", "--set", "qtransform.f_min=900"], "at most 512 Hz"),
    ],
)
def test_bad_input_is_named(folder, tmp_path, monkeypatch, capsys, arguments, message):
    monkeypatch.chdir(tmp_path)
    assert main(["scan", str(folder), *arguments]) == 2
    assert message in capsys.readouterr().err
    assert not list(tmp_path.iterdir())


def test_gw150914_rises_in_frequency(real_data, tmp_path):
    scan = gwdask.scan(real_data / "events" / "GW150914", 1126259462.42, tmp_path / "scan.svg")
    for loudest, _ in scan.detectors.values():
        assert abs(loudest.time) < 0.02 and 100 < loudest.frequency < 200 and loudest.snr > 8
    image = scan.detectors["H1"].images[0]
    ridge = image.times[image.energy[np.searchsorted(image.frequencies, [50, 80, 200])].argmax(1)]
    assert -0.1 < ridge[0] < ridge[1] < ridge[2] < 0.02
