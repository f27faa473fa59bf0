"""Waveforms from files: numerical relativity in the LVC format, or two polarisations as text."""

import hashlib
import re
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import h5py
import lal
import numpy as np
from scipy.interpolate import CubicSpline

from gwdask.arrays import Floats
from gwdask.errors import InputError
from gwdask.io.hdf5 import refusing_damage
from gwdask.io.text_tables import numeric_rows

LONGEST_RINGDOWN = 3.0
"""Seconds after a waveform's peak."""
SPINS = tuple(f"spin{body}{axis}" for body in "12" for axis in "xyz")
_LARGEST_TEXT = 64 * 2**20
_HIGHEST_RATE = 2**16
_MODE = re.compile(r"amp_l(\d+)_m(-?\d+)")
# In units of 1 / total mass: twice the ringdown of the modes with m = 4.
_SIMULATION_RATE = 0.8
# The share of a simulation's inspiral over which it fades in, which hides its junk radiation.
_FADED_SHARE = 0.1


@dataclass(frozen=True)
class Simulation:
    """Spherical harmonics of a binary, in units of its total mass and with the peak at time 0."""

    modes: dict[tuple[int, int], tuple[CubicSpline, CubicSpline]]
    """Amplitude and phase."""
    start: float
    end: float
    f_start: float
    """The frequency at which it would start for one solar mass, in hertz."""
    parameters: dict[str, float]
    """`mass1` and `mass2`, which add up to 1, and the spins."""

    def lead(self, total_mass: float) -> float:
        """The seconds before the peak, for so many solar masses."""
        return float(-self.start * total_mass * lal.MTSUN_SI)

    def least_rate(self, total_mass: float) -> float:
        """The sample rate that holds all of it, in hertz."""
        return float(_SIMULATION_RATE / (total_mass * lal.MTSUN_SI))

    def sample(self, rate: int, total_mass: float, inclination: float, phase: float) -> Floats:
        """Plus and cross at 1 Mpc, from `lead` seconds before the peak."""
        unit = total_mass * lal.MTSUN_SI
        times = np.arange(self.start, min(self.end, LONGEST_RINGDOWN / unit), 1 / (rate * unit))
        strain = np.zeros(len(times), complex)
        for (degree, order), (amplitude, angle) in self.modes.items():
            weight = lal.SpinWeightedSphericalHarmonic(
                inclination, np.pi / 2 - phase, -2, degree, order
            )
            strain += weight * amplitude(times) * np.exp(1j * angle(times))
        strain *= total_mass * lal.MRSUN_SI / (1e6 * lal.PC_SI)
        return faded_in(np.array([strain.real, -strain.imag]), _FADED_SHARE * np.sum(times < 0))


@dataclass(frozen=True)
class Series:
    """Plus and cross at 1 Mpc against seconds from their peak, whatever the masses and angles."""

    both: CubicSpline

    def lead(self, total_mass: float) -> float:
        """The seconds before the peak."""
        return float(-self.both.x[0])

    def least_rate(self, total_mass: float) -> float:
        """The sample rate that holds all of it, in hertz."""
        return float(min(1 / np.median(np.diff(self.both.x)), _HIGHEST_RATE))

    def sample(self, rate: int, total_mass: float, inclination: float, phase: float) -> Floats:
        """As `Simulation.sample`."""
        return np.asarray(self.both(np.arange(self.both.x[0], self.both.x[-1], 1 / rate)).T)


def faded_in(series: Floats, samples: float) -> Floats:
    """The `series`, whose first so many `samples` now rise from zero."""
    count = int(samples)
    series[..., :count] *= np.hanning(2 * count)[:count]
    return series


def read_waveform(path: Path) -> Simulation | Series:
    """The waveform in a file, or `InputError`."""
    if not path.is_file():
        raise InputError(f"The waveform {path} is not a file.")
    status = path.stat()
    return _read(path, status.st_mtime_ns, status.st_size)


def waveform_digest(path: Path) -> str:
    """What identifies the content of a file in a key."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]


@lru_cache(maxsize=64)
def _read(path: Path, modified: int, size: int) -> Simulation | Series:
    if not h5py.is_hdf5(path):
        if size > _LARGEST_TEXT:
            raise InputError(f"{path} is over {_LARGEST_TEXT >> 20} MB: too big for a waveform.")
        return _series(path)
    with (
        refusing_damage(lambda cause: f"{path} is not a simulation in the LVC format: {cause}"),
        h5py.File(path, "r") as file,
    ):
        return _simulation(file)


def _simulation(file: Any) -> Simulation:
    def spline(name: str) -> CubicSpline:
        return CubicSpline(file[name]["X"][:], file[name]["Y"][:])

    modes = {
        (int(match[1]), int(match[2])): (spline(name), spline(name.replace("amp", "phase")))
        for name in file
        if (match := _MODE.fullmatch(name))
    }
    if not {(2, 2), (2, -2)} <= modes.keys():
        raise ValueError("it lacks amp_l2_m2 or amp_l2_m-2.")
    if any(not max(abs(order), 2) <= degree for degree, order in modes):
        raise ValueError("it has a mode that no gravitational wave has.")
    start, end = modes[2, 2][0].x[[0, -1]]
    masses = np.array([file.attrs["mass1"], file.attrs["mass2"]], float)
    if not (start < 0 < end and masses.min() > 0):
        raise ValueError("its merger must be at time 0, and its masses positive.")
    parameters = dict(zip(("mass1", "mass2"), masses / masses.sum(), strict=True))
    parameters |= {name: float(file.attrs[name]) for name in SPINS}
    return Simulation(modes, start, end, float(file.attrs["f_lower_at_1MSUN"]), parameters)


def _series(path: Path) -> Series:
    text = path.read_text(encoding="utf-8-sig", errors="replace")
    rows = numeric_rows(path, text, ("time", "plus", "cross"))
    times, both = rows[:, 0], rows[:, 1:]
    if len(rows) < 4 or not np.isfinite(rows).all() or np.diff(times).min() <= 0:
        raise InputError(
            f"{path} is not a waveform: expected UTF-8 text with four or more rows of time, plus "
            "and cross, all finite and in order of time."
        )
    times = times - times[np.hypot(*both.T).argmax()]
    if times[-1] > LONGEST_RINGDOWN:
        raise InputError(
            f"{path} goes on for {times[-1]:.3g} s after its peak, and the limit is "
            f"{LONGEST_RINGDOWN:g} s."
        )
    return Series(CubicSpline(times, both))
