"""Banks in PyCBC's HDF5 layout: one dataset for each parameter, with a row for each template."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from gwdask.arrays import Booleans, Columns
from gwdask.config.bank import HEAVIEST_MASS
from gwdask.errors import InputError
from gwdask.inspiral.bank import Bank
from gwdask.io.files import replacing
from gwdask.io.hdf5 import new_hdf5, refusing_damage
from gwdask.io.ligo_lw import is_xml, read_table
from gwdask.io.paths import Location
from gwdask.signals.waveforms import Binaries

FORMAT_VERSION = 1
_VERSION = "gwdask_bank_version"
_RECORD = "gwdask_record"
_MASSES = ("mass1", "mass2")
_SPINS = ("spin1z", "spin2z")
# What would make a template another waveform than the one we would filter with.
_UNSUPPORTED = ("spin1x", "spin1y", "spin2x", "spin2y", "eccentricity", "lambda1", "lambda2")
_LIGHTEST_MASS = 0.01
_MOST_ROWS = 20_000_000


def write_bank(path: Location, bank: Bank, record: Mapping[str, Any] | None = None) -> None:
    """Replace `path` with `bank`. The `record` of how it was made is anything JSON can hold."""
    columns = {name: getattr(bank.binaries, name) for name in (*_MASSES, *_SPINS)}
    columns["f_lower"] = bank.f_lower
    with replacing(path) as draft, new_hdf5(draft) as file:
        for name, values in columns.items():
            file[name] = np.asarray(values, float)
        file.attrs["parameters"] = list(columns)
        file.attrs[_VERSION] = FORMAT_VERSION
        if record is not None:
            file.attrs[_RECORD] = json.dumps(record)


def is_own_bank(path: Path) -> bool:
    """Whether `write_bank` made this file. PyCBC's files of injections can pass for banks."""
    try:
        with _opened(path) as file:
            return _VERSION in file.attrs
    except InputError:
        return False


def read_bank(path: Path) -> Bank:
    """The templates of a bank file, in its order. Spins and `f_lower` that it lacks are 0."""
    if path.is_file() and is_xml(path):
        columns = _xml_columns(path)
    else:
        with _opened(path) as file:
            columns = _read_columns(file, path)
    _check_values(columns, path)
    return Bank(Binaries(*(columns[name] for name in (*_MASSES, *_SPINS))), columns["f_lower"])


def read_record(path: Path) -> dict[str, Any] | None:
    """How a bank was made, or None if another program made it."""
    if path.is_file() and is_xml(path):
        return None
    with _opened(path) as file:
        return dict(json.loads(file.attrs[_RECORD])) if _RECORD in file.attrs else None


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    with refusing_damage(lambda cause: f"The bank {path} is damaged or cannot be read: {cause}"):
        if not path.is_file():
            fault = "is not a file" if path.exists() else "does not exist"
            raise InputError(f"The bank {path} {fault}.")
        if not h5py.is_hdf5(path):
            raise InputError(f"The bank {path} is not an HDF5 file, nor XML.")
        with h5py.File(path, "r") as file:
            version = file.attrs.get(_VERSION, FORMAT_VERSION)
            if version > FORMAT_VERSION:
                raise InputError(
                    f"The bank {path} has format version {version}, and this gwdask reads "
                    f"up to {FORMAT_VERSION}. Upgrade gwdask."
                )
            yield file


def _xml_columns(path: Path) -> Columns:
    columns = read_table(path, "sngl_inspiral", (*_MASSES, *_SPINS, *_UNSUPPORTED, "alpha6"))
    if not columns.keys() >= set(_MASSES) or not len(columns["mass1"]):
        raise InputError(f"The bank {path} holds no templates.")
    none = dict.fromkeys((*_SPINS, "alpha6"), np.zeros(len(columns["mass1"])))
    columns = {name: own.astype(float) for name, own in (none | columns).items()}
    # That is where PyCBC keeps it.
    columns["f_lower"] = columns.pop("alpha6")
    return columns


def _read_columns(file: Any, path: Path) -> Columns:
    for name in _MASSES:
        if not isinstance(file.get(name), h5py.Dataset):
            raise InputError(f"{path} is not a template bank: it has no dataset {name}.")
    rows = file["mass1"].size
    if not rows:
        raise InputError(f"The bank {path} holds no templates.")
    if rows > _MOST_ROWS:
        raise InputError(f"The bank {path} has {rows:,} templates; the limit is {_MOST_ROWS:,}.")
    columns = {name: np.zeros(rows) for name in (*_SPINS, "f_lower")}
    for name in (*_MASSES, *_SPINS, "f_lower", *_UNSUPPORTED):
        if name in file:
            dataset = file[name]
            if getattr(dataset, "shape", None) != (rows,) or dataset.dtype.kind not in "fiu":
                raise InputError(f"In the bank {path}, {name} is not a list of {rows:,} numbers.")
            columns[name] = dataset[:].astype(float)
    return columns


def _check_values(columns: Columns, path: Path) -> None:
    def require(name: str, valid: Booleans, rule: str) -> None:
        if not valid.all():
            row = int(np.argmin(valid))
            raise InputError(
                f"Row {row} of the bank {path} has {name} = {columns[name][row]:g}; {rule}."
            )

    for name, values in columns.items():
        if name in _MASSES:
            rule = f"masses must be from {_LIGHTEST_MASS:g} to {HEAVIEST_MASS:g} solar masses"
            require(name, (values >= _LIGHTEST_MASS) & (values <= HEAVIEST_MASS), rule)
        elif name in _SPINS:
            require(name, abs(values) <= 1, "spins must be from -1 to 1")
        elif name in _UNSUPPORTED:
            require(
                name, values == 0, "templates must be circular, with aligned spins and no tides"
            )
        else:
            require(name, np.isfinite(values) & (values >= 0), "it must be 0 or more hertz")
