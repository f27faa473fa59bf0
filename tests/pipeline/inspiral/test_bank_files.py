import gzip

import h5py
import numpy as np
import pytest
from pycbc.waveform.bank import TemplateBank

from gwdask.errors import InputError
from gwdask.inspiral.bank import Bank
from gwdask.pipeline.inspiral.bank_files import read_bank, read_record, write_bank
from gwdask.signals.waveforms import Binaries

COLUMNS = {
    "mass1": [30.0, 1.4, 12.5],
    "mass2": [20.0, 9.0, 12.5],
    "spin1z": [0.1, 0.0, -1.0],
    "spin2z": [-0.3, 0.9, 0.0],
}


@pytest.fixture
def path(tmp_path):
    bank = Bank(Binaries(*map(np.array, COLUMNS.values())), np.array([20.0, 25.0, 0.0]))
    write_bank(tmp_path / "bank.hdf", bank, {"made": "here"})
    return tmp_path / "bank.hdf"


def test_we_and_pycbc_read_what_we_write(path):
    ours, theirs = read_bank(path), TemplateBank(str(path)).table
    for name, values in COLUMNS.items():
        assert getattr(ours.binaries, name).tolist() == theirs[name].tolist() == values
    assert ours.f_lower.tolist() == theirs["f_lower"].tolist() == [20, 25, 0]
    assert len(set(theirs["template_hash"])) == len(ours) == 3
    assert read_record(path) == {"made": "here"}


@pytest.mark.parametrize(
    "name", ["SMALLER_BANK_FOR_GW150914.hdf", "H1L1-BIG_TEST_BANK-1129383017-1371600.hdf"]
)
def test_real_banks_read_as_in_pycbc(real_data, name):
    path = real_data / "formats/banks" / name
    ours, theirs = read_bank(path), TemplateBank(str(path)).table
    for column in COLUMNS:
        np.testing.assert_array_equal(getattr(ours.binaries, column), theirs[column])
    assert not ours.f_lower.any()
    assert read_record(path) is None


def test_masses_alone_make_a_bank(tmp_path):
    with h5py.File(tmp_path / "bank.h5", "w") as file:
        file["mass1"], file["mass2"], file["spin1x"] = [10, 20], [5, 6], [0.0, 0.0]
    bank = read_bank(tmp_path / "bank.h5")
    assert bank.binaries.mass2.tolist() == [5.0, 6.0]
    assert bank.binaries.spin1z.tolist() == bank.f_lower.tolist() == [0, 0]


@pytest.mark.parametrize(
    ("name", "values", "cause"),
    [
        ("mass1", [30, np.nan, 10], "Row 1 .* mass1 = nan"),
        ("mass2", [20, 9, -1], "Row 2 .* mass2 = -1"),
        ("mass1", [6e31, 3e30, 2e31], "solar masses"),
        ("spin2z", [1.01, 0, 0], "from -1 to 1"),
        ("spin1z", [0, 0, np.nan], "from -1 to 1"),
        ("spin1y", [0, 0.2, 0], "aligned spins"),
        ("eccentricity", [0, 0.2, 0], "circular"),
        ("f_lower", [20, -5, 20], "f_lower = -5"),
        ("spin1z", [0, 0], "not a list of 3 numbers"),
        ("mass2", ["a", "b", "c"], "not a list of 3 numbers"),
        ("mass1", [], "no templates"),
        ("mass2", None, "no dataset mass2"),
    ],
)
def test_unsound_columns_are_refused(path, name, values, cause):
    with h5py.File(path, "a") as file:
        file.pop(name, None)
        if values is not None:
            file[name] = values
    with pytest.raises(InputError, match=cause) as error:
        read_bank(path)
    assert str(path) in str(error.value)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "not an HDF5 file"),
        (b"mass1,mass2\n10,5\n", "not an HDF5 file"),
        (b"<?xml version='1.0'?><LIGO_LW/>", "one sngl_inspiral table"),
        (gzip.compress(b"<?xml version='1.0'?><LIGO_LW/>"), "one sngl_inspiral table"),
        (gzip.compress(b"anything")[:10] + b"\xff" * 20, "not an HDF5 file"),
    ],
    ids=["empty", "text", "xml", "packed xml", "broken gzip"],
)
def test_foreign_files_are_refused(path, content, cause):
    path.write_bytes(content)
    with pytest.raises(InputError, match=cause):
        read_bank(path)


def test_missing_and_truncated_files_are_refused(path):
    with pytest.raises(InputError, match="does not exist"):
        read_bank(path.with_name("other.hdf"))
    with pytest.raises(InputError, match="not a file"):
        read_bank(path.parent)
    whole = path.read_bytes()
    for size in (20, 1000, len(whole) - 1):
        path.write_bytes(whole[:size])
        with pytest.raises(InputError, match="truncated"):
            read_bank(path)


def test_a_newer_format_is_refused(path):
    with h5py.File(path, "a") as file:
        file.attrs["gwdask_bank_version"] += 1
    with pytest.raises(InputError, match="format version 2"):
        read_bank(path)
