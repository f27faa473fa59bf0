import lal
import numpy as np
import pytest

from gwdask.config.load import load_config
from gwdask.errors import InputError
from gwdask.pipeline.injections.plan import check_injections
from gwdask.signals.mergers import mergers_of
from tests.signals.test_populations import draw
from tests.signals.test_waveform_files import RATE, series_of


def test_the_strain_is_pyseobnrs_own():
    models = pytest.importorskip("pyseobnr.generate_waveform")
    for merger in mergers_of(draw({"name": "eccentric", "eccentricities": [0.66, 0.9]}, 2)):
        unit = (merger.mass1 + merger.mass2) * lal.MTSUN_SI
        parameters = {
            name: getattr(merger, name)
            for name in ("mass1", "mass2", "distance", "inclination", "eccentricity", "approximant")
        }
        parameters |= {"phi_ref": merger.phase, "rel_anomaly": np.pi, "deltaT": 1 / RATE}
        parameters["f22_start"] = ((1 - merger.eccentricity) / 7) ** 1.5 / (np.pi * unit)
        theirs = models.GenerateWaveform(parameters).generate_td_polarizations()
        for ours, one in zip(series_of(merger), theirs, strict=True):
            times = float(one.epoch) + np.arange(one.data.length) / RATE
            late = times > -1500 * unit
            again = np.interp(times, np.arange(len(ours)) / RATE, ours, period=merger.seconds)
            error = (again - one.data.data)[late]
            assert np.linalg.norm(error) < 0.05 * np.linalg.norm(one.data.data[late])


def test_without_the_model_only_an_optional_set_passes(monkeypatch):
    monkeypatch.setattr("gwdask.signals.eccentric.is_installed", lambda: False)
    check_injections(load_config("imbh"))
    with pytest.raises(InputError, match=r"need pyseobnr"):
        check_injections(load_config({"injections": "eccentric"}))
