"""Files that PyCBC writes, and the strain that it makes of them."""

from typing import get_args

import h5py
import numpy as np
import pycbc.psd
import pytest
import scipy.fft
from pycbc.inject import InjectionSet
from pycbc.io import FieldArray
from pycbc.types import TimeSeries

from gwdask.config.injections import PRECESSING, Model
from gwdask.errors import InputError
from gwdask.pipeline.injections.files import read_injections
from gwdask.signals.mergers import mergers_of, polarizations, recorded_spectrum

RATE = 4096
ROW = {
    "tc": 1_240_000_100.3, "mass1": 24.0, "mass2": 9.0, "distance": 400.0, "ra": 1.1, "dec": -0.4,
    "inclination": 1.0, "polarization": 0.7, "coa_phase": 2.0, "spin1z": 0.4, "spin2z": -0.2,
}  # fmt: skip
TILTED = {"spin1x": 0.5, "spin1y": -0.3, "spin2x": 0.1, "spin2y": 0.2}


def write(path, row, **static):
    samples = FieldArray.from_kwargs(**{name: np.array([value]) for name, value in row.items()})
    InjectionSet.write(str(path), samples, static_args=static, injtype="cbc")
    return path


def strain_of(merger, detector):
    both = polarizations(merger, merger.seconds, RATE)
    return scipy.fft.irfft(recorded_spectrum(merger, both, detector, RATE), merger.seconds * RATE)


@pytest.mark.parametrize("model", get_args(Model))
def test_the_strain_is_pycbcs(tmp_path, model):
    from astropy.utils import iers

    row = ROW | (TILTED if model in PRECESSING else {})
    if "Taylor" in model:
        row |= {"mass1": 9.0, "mass2": 2.0}
    path = write(tmp_path / "one.hdf", row, approximant=model, f_lower=20, f_ref=25, taper="start")
    (merger,) = mergers_of(read_injections(path))
    ours = strain_of(merger, "L1")
    theirs = TimeSeries(np.zeros_like(ours), 1 / RATE, epoch=merger.span[0])
    with iers.conf.set_temp("auto_download", False):
        InjectionSet(str(path)).apply(theirs, "L1")
    psd = pycbc.psd.aLIGOZeroDetHighPower(len(ours) // 2 + 1, 1 / merger.seconds, 10).numpy()
    band = slice(30 * merger.seconds, 350 * merger.seconds)
    one, two = (scipy.fft.rfft(x)[band] / np.sqrt(psd[band]) for x in (ours, theirs.numpy()))
    if model == "IMRPhenomXAS":
        # LALSimulation's time series of this model is a sample ahead of its spectrum.
        one *= np.exp(2j * np.pi * np.arange(band.start, band.stop) / len(ours))
    overlap = np.vdot(one, two) / np.linalg.norm(one) / np.linalg.norm(two)
    # SEOBNRv4 has no reference frequency, and its phase follows from where it starts.
    assert (abs(overlap) if "SEOBNR" in model else overlap.real) > 0.998
    assert np.linalg.norm(one) == pytest.approx(np.linalg.norm(two), 2e-3)
    outside = np.append(ours[:RATE], ours[(np.diff(merger.span)[0] - 1) * RATE :])
    assert np.abs(outside).max() < 1e-3 * np.abs(ours).max()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"mass1": np.nan}, "mass1 = nan"),
        ({"mass2": -1.0}, "mass1|mass2"),
        ({"distance": 0.0}, "distance = 0"),
        ({"spin1z": 1.2}, "size of a spin"),
        ({"spin1x": 0.1}, "must be aligned"),
        ({"tc": 100.0}, "GPS seconds"),
        ({"lambda2": 300.0}, "without tides"),
        ({"approximant": "EccentricTD"}, "must be one of"),
    ],
)
def test_bad_values_are_refused(tmp_path, change, message):
    with pytest.raises(InputError, match=f"Row 0 .*({message})"):
        read_injections(write(tmp_path / "bad.hdf", ROW | {"approximant": "IMRPhenomD"} | change))


def test_other_files_are_refused(tmp_path):
    whole = write(tmp_path / "whole.hdf", ROW).read_bytes()
    for content, message in ((b"<?xml", "not LIGO_LW XML"), (whole[:3000], "cannot be read")):
        (tmp_path / "other").write_bytes(content)
        with pytest.raises(InputError, match=message):
            read_injections(tmp_path / "other")
    with h5py.File(tmp_path / "whole.hdf", "a") as file:
        del file["mass2"]
        file["mass2"] = [9.0, 9.0]
    with pytest.raises(InputError, match="mass2 is not a list of 1"):
        read_injections(tmp_path / "whole.hdf")
    with h5py.File(tmp_path / "whole.hdf", "a") as file:
        del file["tc"]
    with pytest.raises(InputError, match="has no tc"):
        read_injections(tmp_path / "whole.hdf")
