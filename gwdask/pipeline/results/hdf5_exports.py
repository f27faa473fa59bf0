"""The formats that are HDF5: PyCBC's, Omicron's and the MLGWSC-1 challenge's."""

import hashlib
from collections.abc import Callable
from io import BytesIO
from itertools import pairwise

import h5py
import numpy as np

from gwdask.arrays import Columns, Floats, Integers, select_rows
from gwdask.errors import InputError
from gwdask.inspiral.templates import chirp_time
from gwdask.pipeline.inspiral.forest.foreign_triggers import OMICRON
from gwdask.pipeline.storage.run_folder import Run
from gwdask.signals.waveforms import Binaries

# Seconds within which an event claims a signal, as a template's time is sharp and a burst's is not.
_TOLERANCES = {"inspiral": 0.2, "burst": 1.5}
_BINS = 16


def _challenge_events(run: Run, file: h5py.File, _: list[str]) -> None:
    # The challenge compares two runs. Their rates would not do: one is crowded with signals.
    search = next(name for name in _TOLERANCES if name in run.summary["ranking"])
    events = run.candidates.query("search == @search and not single_detector").sort_values("gps")
    file["time"], file["stat"] = events["gps"].to_numpy(), events["rank"].to_numpy()
    file["var"] = np.full(len(events), _TOLERANCES[search])


def _bank_by_hash(run: Run) -> tuple[Columns, Integers]:
    """The templates in the order that PyCBC expects, and where each of ours is in that."""
    names, settings = ("mass1", "mass2", "spin1z", "spin2z"), run.summary["config"]["inspiral"]
    with h5py.File(BytesIO(run.bank.read_bytes())) as file:
        bank = {name: file[name][:] for name in (*names, "f_lower")}
    bank["f_lower"] = np.maximum(np.floor(bank["f_lower"]), settings["f_low"])
    rows = np.column_stack([*bank.values(), np.arange(len(bank["mass1"]))])
    digests = b"".join(hashlib.blake2b(row.tobytes(), digest_size=8).digest() for row in rows)
    bank |= {
        "approximant": np.array([settings["approximant"]] * len(rows), "S"),
        "template_hash": np.frombuffer(digests, "<i8"),
        "template_duration": chirp_time(Binaries(*map(bank.__getitem__, names)), bank["f_lower"]),
    }
    order = np.argsort(bank["template_hash"])
    return select_rows(bank, order), np.argsort(order)


def _pycbc_bank(run: Run, file: h5py.File, _: list[str]) -> None:
    file.update(bank := _bank_by_hash(run)[0])
    file.attrs["parameters"] = list(bank)


def _pycbc_triggers(run: Run, file: h5py.File, detectors: list[str]) -> None:
    """As PyCBC merges them: by template, with a reference to each template's part of a column."""
    bank, places = _bank_by_hash(run)
    for name in detectors:
        found = run.triggers(detector=name).sort_values("gps")
        found = found.iloc[np.argsort(places[found["template"]], kind="stable")]
        rows, group = places[found["template"]], file.create_group(name)
        columns = {
            "snr": found["snr"], "coa_phase": found["phase"], "end_time": found["gps"],
            "chisq": found["reduced_chisq"] * (2 * _BINS - 2),
            "chisq_dof": np.full(len(rows), _BINS),
            "sigmasq": found["sigma"] ** 2, "sg_chisq": found["sg_chisq"],
            "psd_var_val": found["psd_variation"],
            "template_duration": bank["template_duration"][rows],
            "template_hash": bank["template_hash"][rows], "template_id": rows,
        }  # fmt: skip
        edges = np.searchsorted(rows, np.arange(len(places) + 1))
        group["template_boundaries"] = edges[:-1]
        for column, values in columns.items():
            regions = group.create_dataset(column, data=np.asarray(values)).regionref
            references = [regions[start:end] for start, end in pairwise(edges)]
            group.create_dataset(f"{column}_template", data=references, dtype=h5py.regionref_dtype)
        group["search/start_time"], group["search/end_time"] = _live(run, name).T


def _omicron(run: Run, file: h5py.File, detectors: list[str]) -> None:
    if len(detectors) > 1:
        raise InputError(f"Omicron's files are of one --detector: {' or '.join(detectors)}.")
    found = run.q_triggers(detector=detectors[0]).sort_values("gps")
    columns = {theirs: found[ours].to_numpy(float) for theirs, ours in OMICRON.items()}
    columns |= dict.fromkeys(("amplitude", "phase"), np.full(len(found), np.nan))
    file["triggers"] = np.rec.fromarrays(list(columns.values()), names=list(columns))
    file["segments"] = np.rec.fromarrays(_live(run, detectors[0]).T, names=["start", "end"])


def _live(run: Run, detector: str) -> Floats:
    own = run.segments.query("search == 'inspiral' and detector == @detector")
    return np.asarray(own[["start", "end"]])


WRITERS: dict[str, Callable[[Run, h5py.File, list[str]], None]] = {
    "mlgwsc": _challenge_events,
    "pycbc-bank": _pycbc_bank,
    "pycbc-triggers": _pycbc_triggers,
    "omicron": _omicron,
}
