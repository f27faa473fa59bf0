"""Eccentric mergers of equal masses without spin, from the optional package pyseobnr."""

from functools import lru_cache
from importlib.util import find_spec

import lal
import numpy as np
from scipy.interpolate import CubicSpline

from gwdask.signals.waveform_files import Simulation

MODEL = "SEOBNRv5EHM"
LONGEST = 3000.0
"""Of the inspiral that is kept, in total masses."""
# In total masses, as Kepler's laws give it. Nearer than this, the model fails at 0.99.
_PERIASTRON = 7.0
_STEP = 0.5


def is_installed() -> bool:
    """Without importing it, which takes seconds."""
    return find_spec("pyseobnr") is not None


@lru_cache(maxsize=64)
def eccentric_simulation(eccentricity: float) -> Simulation:
    """The binary that has this eccentricity at its first apastron."""
    from pyseobnr.generate_waveform import generate_modes_opt

    omega = (_PERIASTRON / (1 - eccentricity)) ** -1.5
    try:
        times, made = generate_modes_opt(
            1.0, 0.0, 0.0, omega, eccentricity=eccentricity, rel_anomaly=np.pi, approximant=MODEL,
            settings={"M": 100.0, "dt": _STEP * 100 * lal.MTSUN_SI},
        )  # fmt: skip
    except ValueError as error:
        raise RuntimeError(f"it fails at an eccentricity of {eccentricity:g}") from error
    kept, modes = times >= -LONGEST, {}
    # Equal masses have no odd orders, and LAL's sign is the other.
    for degree, order in ((2, 2), (3, 2), (4, 4)):
        mode = -made[f"{degree},{order}"][kept]
        for sign, own in ((1, mode), (-1, (-1) ** degree * mode.conj())):
            amplitude, phase = abs(own), np.unwrap(np.angle(own))
            modes[degree, sign * order] = (
                CubicSpline(times[kept], amplitude),
                CubicSpline(times[kept], phase),
            )
    return Simulation(modes, times[kept][0], times[-1], omega / (np.pi * lal.MTSUN_SI), {})
