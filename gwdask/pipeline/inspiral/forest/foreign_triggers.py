"""Reading the triggers that PyCBC and Omicron have made."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import h5py
import numpy as np

from gwdask.arrays import Columns, Integers
from gwdask.config.section import DETECTORS
from gwdask.errors import InputError
from gwdask.io.hdf5 import refusing_damage
from gwdask.io.ligo_lw import is_xml, read_table
from gwdask.io.text_tables import fields_of, numeric_rows

OMICRON = {
    "time": "gps", "frequency": "frequency", "tstart": "start", "tend": "end", "fstart": "f_start",
    "fend": "f_end", "snr": "snr", "q": "q",
}  # fmt: skip
"""Our names for its columns."""
_OMICRON_TEXT = (
    "time", "frequency", "snr", "q", "amplitude", "phase", "tstart", "tend", "fstart", "fend",
)  # fmt: skip
_BURST_TABLE = (
    "peak_time", "peak_time_ns", "start_time", "start_time_ns", "duration", "central_freq",
    "bandwidth", "snr",
)  # fmt: skip
_ROWS_AT_ONCE = 2**22


def read_pycbc_triggers(path: Path, bank: Path, templates: int, least: float) -> dict[str, Columns]:
    """By detector, the `gps`, `snr` and `template` of those whose SNR reaches `least`."""
    found = {}
    with _opened(path, "PyCBC's triggers") as file:
        for name in (name for name in DETECTORS if name in file):
            # A file without triggers lacks their columns.
            if "snr" not in (group := file[name]):
                found[name] = {
                    own: np.empty(0, kind)
                    for own, kind in (("gps", float), ("snr", "f4"), ("template", int))
                }
                continue
            which = "template_id" if "template_id" in group else "template_hash"
            pieces = [
                [
                    group[own][first : first + _ROWS_AT_ONCE][loud]
                    for own in ("end_time", "snr", which)
                ]
                for first in range(0, len(group["snr"]) or 1, _ROWS_AT_ONCE)
                for loud in [group["snr"][first : first + _ROWS_AT_ONCE] >= least]
            ]
            gps, snr, rows = map(np.concatenate, zip(*pieces, strict=True))
            rows = rows if which == "template_id" else _rows_of(rows, bank)
            if not np.all((rows >= 0) & (rows < templates)):
                raise InputError(f"{path} has triggers of templates that are not in {bank}.")
            found[name] = {"gps": gps, "snr": snr, "template": rows.astype(int)}
    if not found:
        raise InputError(f"{path} is not a file of PyCBC's triggers: it has no detector's group.")
    return found


def _rows_of(hashes: Integers, bank: Path) -> Integers:
    with _opened(bank, "a bank with a template_hash") as file:
        rows = {own: row for row, own in enumerate(file["template_hash"][:].tolist())}
    return np.array([rows.get(own, -1) for own in hashes.tolist()], int)


def read_omicron(path: Path) -> Columns:
    """Its tiles or clusters, from HDF5, text or XML, in the columns of ours but `q`."""
    if not path.is_file():
        raise InputError(f"{path} is not a file.")
    if is_xml(path):
        own = read_table(path, "sngl_burst", (*_BURST_TABLE, "peak_frequency"))
        if missing := [name for name in _BURST_TABLE if name not in own]:
            raise InputError(f"The sngl_burst table of {path} has no {missing[0]}.")
        start, middle = own["start_time"] + 1e-9 * own["start_time_ns"], own["central_freq"]
        table = {
            "gps": own["peak_time"] + 1e-9 * own["peak_time_ns"], "start": start,
            "end": start + own["duration"], "frequency": own.get("peak_frequency", middle),
            "f_start": middle - own["bandwidth"] / 2, "f_end": middle + own["bandwidth"] / 2,
            "snr": own["snr"],
        }  # fmt: skip
    else:
        if h5py.is_hdf5(path):
            with _opened(path, "Omicron's triggers") as file:
                rows = file["triggers"][:]
                own = {name: rows[name] for name in OMICRON}
        else:
            text = path.read_text("utf-8-sig", "replace")
            rows = numeric_rows(path, text, _OMICRON_TEXT)
            if not len(rows) and (not text or any(map(fields_of, text.splitlines()))):
                raise InputError(f"{path} is not Omicron's triggers in HDF5, XML or plain text.")
            own = dict(zip(_OMICRON_TEXT, rows.T, strict=True))
        table = {ours: own[theirs] for theirs, ours in OMICRON.items() if ours != "q"}
    if not np.all((table["start"] <= table["end"]) & (abs(table["gps"] - table["start"]) < 1e4)):
        raise InputError(f"{path} is not in Omicron's columns: {', '.join(_OMICRON_TEXT)}.")
    return {name: own.astype(float) for name, own in table.items()} | {
        "tiles": np.ones(len(table["gps"]))
    }


@contextmanager
def _opened(path: Path, kind: str) -> Iterator[h5py.File]:
    def refusal(cause: str) -> str:
        cause = cause if path.is_file() else "it is not a file"
        return f"{path} cannot be read as {kind}: {cause}."

    with refusing_damage(refusal), h5py.File(path, "r") as file:
        yield file
