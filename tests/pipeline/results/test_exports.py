"""Each format, read back by the program that it is meant for."""

import shutil

import h5py
import numpy as np
import pytest
from scipy.interpolate import CubicSpline

import gwdask
from gwdask import InputError
from gwdask.pipeline.inspiral import sky_maps
from tests.pipeline.conftest import SIGNAL


def test_pycbc_reads_the_bank_and_the_triggers(finished, tmp_path):
    from pycbc.io.hdf import ReadByTemplate, SingleDetTriggers
    from pycbc.waveform.bank import TemplateBank

    bank = str(gwdask.export(finished, "pycbc-bank", tmp_path / "bank.hdf"))
    path = str(gwdask.export(finished, "pycbc-triggers", tmp_path / "triggers.hdf"))
    assert TemplateBank(bank).approximant(0) == "IMRPhenomD"
    ours = finished.triggers(detector="L1").sort_values(["gps", "template"])
    theirs = SingleDetTriggers(path, "L1", bank_file=bank)
    order = np.lexsort((theirs.mass1, theirs.end_time))
    np.testing.assert_array_equal(theirs.end_time[order], ours.gps)
    np.testing.assert_allclose(theirs.mass1[order], 20 + ours.template)
    np.testing.assert_allclose(theirs.get_ranking("newsnr")[order], ours.reweighted_snr, rtol=1e-5)

    reader = ReadByTemplate(
        str(gwdask.export(finished, "pycbc-triggers", path, detector="L1")),
        bank,
        gating_veto_windows={},
    )
    assert sum(len(reader.get_data("snr", row)) for row in range(26)) == len(ours)


def test_gwpy_reads_omicrons_table(finished, tmp_path):
    from gwpy.table import EventTable

    with pytest.raises(InputError, match="one --detector"):
        gwdask.export(finished, "omicron", tmp_path / "a.h5")
    path = gwdask.export(finished, "omicron", tmp_path / "a.h5", detector="l1")
    table, ours = EventTable.read(path, path="triggers"), finished.q_triggers(detector="L1")
    assert len(table) == len(ours) > 0
    np.testing.assert_allclose(table["snr"], ours.sort_values("gps").snr)
    assert np.all((table["tstart"] < table["time"]) & (table["time"] < table["tend"]))
    segments = EventTable.read(path, path="segments")
    assert sum(segments["end"] - segments["start"]) == finished.summary["analysed_seconds"]["L1"]


@pytest.mark.validation
def test_the_coincidence_has_the_triggers_and_bayestar_finds_the_source(finished, tmp_path):
    from astropy.coordinates import SkyCoord
    from ligo.skymap import bayestar, postprocess
    from ligo.skymap.io import events

    for _ in range(2):
        path = gwdask.export(
            finished, "coinc", tmp_path / "coinc.xml.gz", event=finished.events.name[0]
        )
    (event,) = events.open(str(path)).values()
    candidate = finished.candidates.iloc[0]
    triggers = finished.triggers(candidate.gps - 0.1, candidate.gps + 0.1)
    for single in event.singles:
        own = triggers.query("detector == @single.detector and template == @candidate.template")
        series = single.snr_series
        times = np.arange(series.data.length) * series.deltaT
        snr = CubicSpline(times, series.data.data)(own.gps.item() - float(series.epoch))
        assert snr == pytest.approx(own.snr.item() * np.exp(1j * own.phase.item()), rel=0.02)
        assert single.snr == pytest.approx(abs(series.data.data).max())
        assert single.time == pytest.approx(own.gps.item(), abs=1e-3)
    sky = bayestar.localize(event, "IMRPhenomD", 20)
    found = postprocess.crossmatch(sky, SkyCoord(SIGNAL["ra"], SIGNAL["dec"], unit="rad"))
    assert found.searched_prob < 0.99
    assert found.searched_area < 2000


@pytest.mark.validation
def test_gw150914_lies_in_a_few_hundred_square_degrees(
    real_data, small_search, client, tmp_path, monkeypatch, no_sky_maps
):
    monkeypatch.setattr(sky_maps, "is_installed", no_sky_maps)
    strain, settings = real_data / "events/GW150914", {"report.pages": 1}
    run = gwdask.run(small_search, strain, tmp_path, settings=settings, client=client)
    (path,) = tmp_path.glob("inspiral/skymaps/*.npz")
    sky = np.load(path)
    assert 100 < sky["areas"][1] < 900
    # The published map lies far to the south, near 8 h.
    row, column = np.unravel_index(sky["levels"].argmin(), sky["levels"].shape)
    assert row / 2 - 90 < -55
    assert 3 < column / 30 < 12
    assert "by BAYESTAR" in next(run.report.parent.glob("1-*.html")).read_text()


def test_what_cannot_be_exported_is_explained(finished, tmp_path):
    with pytest.raises(InputError, match="no event GW1"):
        gwdask.export(finished, "coinc", tmp_path / "a.xml", event="GW150914")
    h5py.File(tmp_path / "mine.hdf", "w").close()
    with pytest.raises(InputError, match="not an export"):
        gwdask.export(finished, "pycbc-bank", tmp_path / "mine.hdf")
    gwdask.clean(copy := shutil.copytree(finished.folder, tmp_path / "run"))
    with pytest.raises(InputError, match="has been cleaned"):
        gwdask.export(copy, "coinc", tmp_path / "a.xml")
    assert not list(tmp_path.glob("*.xml"))
