import numpy as np
import pycbc.psd
import pytest
from numpy.testing import assert_allclose

from gwdask.errors import InputError
from gwdask.signals.noise_curves import curve_fingerprint, noise_psd

CLEAN = "10 1e-20\n100 1e-22\n1000 1e-21\n"


@pytest.mark.parametrize(
    ("name", "lal_name"),
    [
        ("aligo_early", "aLIGOEarlyHighSensitivityP1200087"),
        ("aligo_o3", "aLIGOO3LowT1800545"),
        ("aligo_design", "aLIGODesignSensitivityT1800044"),
        ("virgo_o3", "AdVO3LowT1800545"),
        ("virgo_design", "AdVDesignSensitivityP1200087"),
        ("KAGRA", "KAGRADesignSensitivityT1600593"),
    ],
)
def test_named_curves_are_pycbcs(name, lal_name):
    expected = pycbc.psd.from_string(lal_name, 16385, 0.25, 10).numpy()[41:-1]
    assert_allclose(noise_psd(name, np.arange(41, 16384) / 4), expected, rtol=1e-9)
    assert np.isinf(noise_psd(name, np.array([0, 0.5, 12000]))).all()


@pytest.mark.parametrize(
    "name", ["aligo_O3actual_H1.txt", "2015-10-01_H1_O1_Sensitivity_strain_asd.txt"]
)
def test_measured_curves_are_pycbcs(real_data, name):
    path = str(real_data / "asd" / name)
    expected = pycbc.psd.from_txt(path, 10001, 0.1, 20).numpy()[200:]
    assert_allclose(noise_psd(path, np.arange(200, 10001) / 10), expected, rtol=1e-9)


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n").replace(" ", "\t"),
        'O3 curve\n"Frequency (Hz)","ASD"\n' + CLEAN.replace(" ", ","),
        "# f; asd\n0;0\n1000;1E-21\n\n100;1e-22 # best\n10;1e-20\n10;1e-20",
    ],
)
def test_files_as_people_save_them(tmp_path, text):
    (tmp_path / "clean").write_text(CLEAN)
    (tmp_path / "saved").write_bytes(text.encode())
    psd = noise_psd(str(tmp_path / "saved"), np.array([0, 9, 10, 20, 500, 1000, 1001]))
    assert_allclose(np.sqrt(psd), [np.inf, np.inf, 1e-20, 2.5e-21, 5e-22, 1e-21, np.inf])
    assert curve_fingerprint(str(tmp_path / "saved")) == curve_fingerprint(str(tmp_path / "clean"))


def test_a_zero_gets_no_weight_and_changes_the_fingerprint(tmp_path):
    path = tmp_path / "asd.txt"
    path.write_text(CLEAN)
    before = curve_fingerprint(str(path))
    path.write_text(CLEAN + "59 1e-21\n60 0\n61 1e-21\n")
    assert_allclose(noise_psd(str(path), np.array([59, 60, 61.0])), [1e-42, np.inf, 1e-42])
    assert curve_fingerprint(str(path)) != before


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "not a noise curve"),
        ("10 1e-40\n100 1e-46\n", "write psd: before"),
        ("10,5;1,5e-20\n100,0;1,0e-22\n", "Line 1 .* decimal points"),
        ("10 1e-20 2e-20\n", "Line 1 .* 2 numbers"),
        ("n/a 3e-20\n" + CLEAN, "Line 1"),
        (CLEAN + "2000\n", "Line 4"),
        (CLEAN + "100 2e-22\n", "different values for 100 Hz"),
        (CLEAN + "200 -1e-22\n", "negative"),
    ],
)
def test_bad_files(tmp_path, text, cause):
    (tmp_path / "asd.txt").write_text(text)
    with pytest.raises(InputError, match=cause) as error:
        noise_psd(str(tmp_path / "asd.txt"), np.array([100.0]))
    assert "asd.txt" in str(error.value)


def test_misspelt_name():
    with pytest.raises(InputError, match="Did you mean aligo_design"):
        noise_psd("aligo_desing", np.array([100.0]))
