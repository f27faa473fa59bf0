"""Injections in PyCBC's files: HDF5 with datasets or constant attributes, or LIGO_LW XML."""

import re
from pathlib import Path
from typing import Any, get_args

import h5py
import numpy as np

from gwdask.arrays import Booleans, Columns
from gwdask.config.injections import (
    LARGEST_MASS_RATIO,
    LIGHTEST_MASS,
    MOST_INJECTIONS,
    PRECESSING,
    Model,
    Population,
)
from gwdask.errors import InputError
from gwdask.io.hdf5 import refusing_damage
from gwdask.io.ligo_lw import is_xml, read_table
from gwdask.signals.waveform_files import SPINS

_REQUIRED = ("tc", "mass1", "mass2", "distance", "ra", "dec")
_DEFAULTS = dict.fromkeys([*SPINS, "inclination", "polarization", "coa_phase", "f_ref"], 0.0) | {
    "f_lower": Population.model_fields["f_low"].default,
    "approximant": Population.model_fields["approximant"].default,
    "redshift": 0.0,
    "weight": 1.0,
}
_OUR_NAMES = {"tc": "gps", "coa_phase": "phase", "f_lower": "f_low"}
# What would make a signal another than the one we would inject.
_UNSUPPORTED = ("eccentricity", "lambda1", "lambda2", "spin1_a", "spin2_a")
_XML_NAMES = {"longitude": "ra", "latitude": "dec", "waveform": "approximant"}
_HEAVIEST_MASS = 10_000


def read_injections(path: Path) -> Columns:
    """The injections of a file in its order, in the columns that `draw_population` gives."""
    if not path.is_file():
        fault = "is not a file" if path.exists() else "does not exist"
        raise InputError(f"The injection file {path} {fault}.")
    with refusing_damage(lambda cause: f"The injection file {path} cannot be read: {cause}"):
        if is_xml(path):
            columns = _read_columns(_xml_sources(path), path)
        elif not h5py.is_hdf5(path):
            raise InputError(f"The injection file {path} is not HDF5, nor XML.")
        else:
            with h5py.File(path, "r") as file:
                columns = _read_columns({**file.attrs, **file}, path)
    _check_values(columns, path)
    if columns["chirp_distance"].all() and np.all(columns["weight"] == 1):
        # As in the MLGWSC-1 challenge, whose chirp distances are uniform in volume.
        furthest = columns["distance"] * columns["chirp_distance"].max() / columns["chirp_distance"]
        columns["weight"] = 4 / 3 * np.pi * furthest**3 / len(furthest)
    columns["f_ref"] = np.where(columns["f_ref"] > 0, columns["f_ref"], columns["f_lower"])
    table = {_OUR_NAMES.get(name, name): columns[name] for name in (*_REQUIRED, *_DEFAULTS)}
    return table | {
        "waveform": np.full(len(table["gps"]), ""),
        "eccentricity": columns["eccentricity"],
    }


def _xml_sources(path: Path) -> dict[str, Any]:
    times = "geocent_end_time", "geocent_end_time_ns"
    table = read_table(path, "sim_inspiral", [*_REQUIRED, *_DEFAULTS, *_XML_NAMES, *times])
    sources = {_XML_NAMES.get(name, name): own for name, own in table.items()}
    if "approximant" in sources:
        # The name may end in the order of the phase, of which only the highest is made here.
        names = (
            re.sub("(threePointFive|pseudoFour)PN$", "", str(own)) for own in sources["approximant"]
        )
        sources["approximant"] = np.array(list(names))
    if sources.keys() >= set(times):
        sources["tc"] = sources[times[0]] + 1e-9 * sources[times[1]]
    return sources


def _read_columns(sources: dict[str, Any], path: Path) -> Columns:
    if "amp_l2_m2" in sources:
        raise InputError(f"{path} is one waveform. List it under a set of injections' waveforms.")
    if missing := [name for name in _REQUIRED if name not in sources]:
        raise InputError(f"{path} is not a file of injected mergers: it has no {missing[0]}.")
    rows = int(np.prod(np.shape(sources["tc"])))
    if not 0 < rows <= MOST_INJECTIONS:
        raise InputError(f"{path} has {rows:,} injections, and needs 1 to {MOST_INJECTIONS:,}.")
    columns = {}
    for name in (*_REQUIRED, *_DEFAULTS, *_UNSUPPORTED, "chirp_distance"):
        source = sources.get(name, _DEFAULTS.get(name, 0.0))
        if np.shape(source) not in ((), (rows,)):
            raise InputError(f"In {path}, {name} is not a list of {rows:,} values.")
        values = np.broadcast_to(source, rows)
        columns[name] = (
            values.astype("S").astype("U") if name == "approximant" else values.astype(float)
        )
    return columns


def _check_values(columns: Columns, path: Path) -> None:
    def require(name: str, valid: Booleans, rule: str) -> None:
        if not valid.all():
            row = int(np.argmin(valid))
            raise InputError(f"Row {row} of {path} has {name} = {columns[name][row]}; {rule}.")

    def within(name: str, least: float, most: float, unit: str) -> None:
        valid = (columns[name] >= least) & (columns[name] <= most)
        require(name, valid, f"it must be from {least:g} to {most:g} {unit}")

    models = columns["approximant"]
    known = get_args(Model)
    require("approximant", np.isin(models, known), f"it must be one of {', '.join(known)}")
    for name in sorted(columns.keys() - {"approximant"}):
        require(name, np.isfinite(columns[name]), "it must be finite")
    for name in _UNSUPPORTED:
        require(name, columns[name] == 0, "orbits must be circular, without tides, spins Cartesian")
    within("tc", 1e8, 2e9, "GPS seconds")
    within("distance", 0.01, 1e6, "Mpc")
    within("dec", -np.pi / 2 - 1e-6, np.pi / 2 + 1e-6, "radians")
    within("f_lower", 5, 400, "Hz")
    within("f_ref", 0, 400, "Hz")
    for body, other in ("12", "21"):
        within(f"mass{body}", LIGHTEST_MASS, _HEAVIEST_MASS, "solar masses")
        even = columns[f"mass{body}"] <= LARGEST_MASS_RATIO * columns[f"mass{other}"]
        require(f"mass{body}", even, f"mass ratios can be at most {LARGEST_MASS_RATIO:g}")
        x, y, z = (columns[f"spin{body}{axis}"] for axis in "xyz")
        require(f"spin{body}z", x**2 + y**2 + z**2 <= 1, "the size of a spin can be at most 1")
        aligned = (x == 0) & (y == 0)
        require("approximant", aligned | np.isin(models, PRECESSING), "its spins must be aligned")
