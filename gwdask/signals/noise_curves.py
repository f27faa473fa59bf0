"""Noise curves: LALSimulation's by name, or the user's own from a text file."""

import difflib
import hashlib
from functools import cache, lru_cache
from pathlib import Path

import lal
import lalsimulation
import numpy as np

from gwdask.arrays import Floats
from gwdask.config.section import PSD
from gwdask.errors import InputError
from gwdask.io.text_tables import numeric_rows

# LALSimulation's name, and the hertz at which its table ends: it extrapolates wildly from there.
_NAMED = {
    "aligo_early": ("aLIGOEarlyHighSensitivityP1200087", 8000),
    "aligo_o3": ("aLIGOO3LowT1800545", 4995),
    "aligo_design": ("aLIGODesignSensitivityT1800044", 5000),
    "virgo_o3": ("AdVO3LowT1800545", 10000),
    "virgo_design": ("AdVDesignSensitivityP1200087", 10000),
    "kagra": ("KAGRADesignSensitivityT1600593", 10000),
}
CURVE_NAMES = tuple(_NAMED)

_NAMED_STEP = 1 / 16
_LARGEST_FILE = 64 * 2**20
# No detector's median ASD is outside this range, and no median PSD is inside it.
_PLAUSIBLE_ASD = (1e-28, 1e-15)


def noise_psd(curve: str, frequencies: Floats) -> Floats:
    """The one-sided PSD (strain² / Hz) at `frequencies` (hertz); infinite where it is undefined.

    `curve` is one of `CURVE_NAMES`, or the path of a text file with two columns: frequency and
    amplitude spectral density. Values between rows are interpolated as power laws.
    """
    known, asd = _named_table(curve.lower()) if curve.lower() in _NAMED else _file_table(curve)
    with np.errstate(divide="ignore", invalid="ignore"):
        log_asd = np.where(asd > 0, np.log(asd), np.nan)
        wanted = np.log(np.asarray(frequencies, np.float64))
        psd = np.exp(2 * np.interp(wanted, np.log(known), log_asd, left=np.nan, right=np.nan))
    return np.where(np.isnan(psd), np.inf, psd)


def curve_fingerprint(curve: str) -> str:
    """What identifies a curve in a key: its name, or a digest of the numbers in its file."""
    if curve.lower() in _NAMED:
        return curve.lower()
    return hashlib.sha256(np.concatenate(_file_table(curve)).tobytes()).hexdigest()[:16]


def absolute_curve(curve: str) -> str:
    """The same curve for a process with another working folder: its name, or its full path."""
    if curve.startswith(PSD):
        return PSD + str(Path(curve.removeprefix(PSD)).expanduser().absolute())
    return curve.lower() if curve.lower() in _NAMED else str(Path(curve).expanduser().absolute())


@cache
def _named_table(name: str) -> tuple[Floats, Floats]:
    lal_name, highest = _NAMED[name]
    # LALSimulation leaves the first and the last bin empty.
    length = round(highest / _NAMED_STEP) + 2
    psd = lal.CreateREAL8FrequencySeries(name, 0, 0.0, _NAMED_STEP, lal.DimensionlessUnit, length)
    getattr(lalsimulation, f"SimNoisePSD{lal_name}")(psd, 0.0)
    return np.arange(1, length - 1) * _NAMED_STEP, np.sqrt(psd.data.data[1:-1])


def _file_table(curve: str) -> tuple[Floats, Floats]:
    path = Path(curve.removeprefix(PSD)).expanduser()
    try:
        if not path.is_file():
            close = difflib.get_close_matches(curve.lower(), CURVE_NAMES, n=1)
            hint = f"Did you mean {close[0]}?" if close else f"Names: {', '.join(CURVE_NAMES)}."
            raise InputError(f"The noise curve '{curve}' is neither a name nor a file. {hint}")
        if path.stat().st_size > _LARGEST_FILE:
            raise InputError(f"{path} is over {_LARGEST_FILE >> 20} MB: too big for a noise curve.")
        return _parse_table(
            path, path.read_text(encoding="utf-8-sig", errors="replace"), curve.startswith(PSD)
        )
    except OSError as error:
        raise InputError(f"Cannot read the noise curve {path}: {error.strerror}.") from error


@lru_cache(maxsize=4)
def _parse_table(path: Path, text: str, is_power: bool) -> tuple[Floats, Floats]:
    rows = numeric_rows(path, text, ("frequency", "amplitude spectral density"))
    frequencies, asd = np.unique(rows, axis=0).T
    if (frequencies < 0).any() or (asd < 0).any() or not np.isfinite(frequencies).all():
        raise InputError(f"{path} holds a negative number, or a frequency that is not finite.")
    if len(repeated := frequencies[1:][np.diff(frequencies) == 0]):
        raise InputError(f"{path} gives different values for {repeated[0]:g} Hz.")
    frequencies, asd = (
        frequencies[frequencies > 0],
        asd[frequencies > 0] ** (0.5 if is_power else 1),
    )
    defined = asd[np.isfinite(asd) & (asd > 0)]
    if len(defined) < 2:
        raise InputError(
            f"{path} is not a noise curve: expected UTF-8 text with two or more rows of frequency "
            "and amplitude spectral density."
        )
    if not _PLAUSIBLE_ASD[0] < (typical := np.median(defined)) < _PLAUSIBLE_ASD[1]:
        if is_power:
            raise InputError(f"{path} is typically {typical**2:.1e}, so it is not a PSD of strain.")
        raise InputError(
            f"The second column of {path} is typically {typical:.1e}, so it is not an "
            "amplitude spectral density in strain/sqrt(Hz). Put frequency first, and if it is a "
            f"PSD, write {PSD} before its path."
        )
    return frequencies, asd
