"""Other programs' banks, injections and spectra, and the configuration to start from."""

import numpy as np
import pytest

import gwdask
from gwdask import InputError
from gwdask.io.paths import PRESETS
from gwdask.pipeline.injections.files import read_injections
from gwdask.pipeline.inspiral.bank_files import read_bank
from gwdask.pipeline.inspiral.forest.foreign_triggers import read_omicron
from gwdask.simulation.noise import NoiseModel


def test_an_xml_bank_is_read_as_pycbc_reads_it(real_data, client, tmp_path):
    from pycbc.waveform.bank import TemplateBank

    (path,) = real_data.glob("formats/banks/*.xml.gz")
    theirs = TemplateBank(str(path)).table
    copy = gwdask.bank({"inspiral": {"bank": path}}, tmp_path / "bank.hdf", client=client)
    for ours in map(read_bank, (path, copy)):
        for name, values in vars(ours.binaries).items():
            np.testing.assert_allclose(values, theirs[name], rtol=1e-6)
        np.testing.assert_allclose(ours.f_lower, theirs["f_lower"], rtol=1e-6)


def test_xml_injections_are_read_as_pycbc_reads_them(real_data):
    from pycbc.inject import InjectionSet

    path = real_data / "formats/injections/injection0.xml"
    ours, theirs = read_injections(path), InjectionSet(str(path)).table
    for name, other in {
        "ra": "longitude",
        "dec": "latitude",
        "phase": "coa_phase",
        "mass1": "mass1",
    }.items():
        np.testing.assert_allclose(ours[name], [getattr(row, other) for row in theirs], rtol=1e-6)
    np.testing.assert_allclose(
        ours["gps"], [float(row.time_geocent) for row in theirs], rtol=0, atol=1e-6
    )


def test_omicrons_three_formats(real_data):
    folder = real_data / "formats/omicron"
    tables = {path.suffix: read_omicron(path) for path in folder.iterdir()}
    assert tables[".h5"]["snr"][0] == pytest.approx(81.74889)
    np.testing.assert_array_equal(
        tables[".txt"]["snr"], np.loadtxt(folder / "triggers_L1.txt")[:, 2]
    )
    assert (tables[".gz"]["f_start"][0], tables[".gz"]["gps"][0]) == (
        34,
        pytest.approx(968654557.783, abs=1e-3),
    )
    for own in tables.values():
        assert np.all((own["start"] <= own["gps"]) & (own["gps"] <= own["end"]))
        assert np.all((own["f_start"] <= own["frequency"]) & (own["frequency"] <= own["f_end"]))


@pytest.mark.parametrize("content", [b"", b"\x1f\x8b\x08\0", b"/data/H1-OMICRON.h5\n"])
def test_another_file_does_not_pass_for_one_without_glitches(tmp_path, content):
    (path := tmp_path / "H1.txt").write_bytes(content)
    with pytest.raises(InputError, match="is not Omicron's"):
        read_omicron(path)


def test_a_psd_gives_the_noise_of_its_asd_and_neither_passes_for_the_other(tmp_path):
    frequencies, asd = np.array([10, 100, 2000]), np.array([2.0**-70, 2.0**-76, 2.0**-73])
    for name, values in {"asd": asd, "psd": asd**2}.items():
        np.savetxt(tmp_path / f"{name}.txt", np.c_[frequencies, values])
    (tmp_path / "mine.yaml").write_text("simulation: {detectors: {H1: asd.txt, L1: psd:psd.txt}}")
    curves = gwdask.load_config(tmp_path / "mine.yaml").simulation.detectors.values()
    assert len({NoiseModel.of_curve(curve, 1024, False).fingerprint for curve in curves}) == 1
    for curve, cause in (
        (f"{tmp_path}/psd.txt", "write psd:"),
        (f"psd:{tmp_path}/asd.txt", "not a PSD"),
    ):
        with pytest.raises(InputError, match=cause):
            NoiseModel.of_curve(curve, 1024, False)


@pytest.mark.parametrize("preset", PRESETS)
def test_a_starter_file_gives_what_its_preset_does(preset, tmp_path):
    path = gwdask.init(preset, tmp_path / "mine.yaml")
    assert gwdask.load_config(path) == gwdask.load_config(preset)
    assert "  # The rate of the whitened strain" in path.read_text()
    with pytest.raises(InputError, match="exists"):
        gwdask.init(preset, path)
