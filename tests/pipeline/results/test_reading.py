"""What a person sees of a run: the report in a real browser, `explain`, and Python's objects."""

import numpy as np
import pytest

import gwdask
from gwdask.cli.main import main
from gwdask.pipeline.inspiral import sky_maps
from gwdask.pipeline.results.data_report import detector_state
from gwdask.pipeline.results.exports import whitened_of
from gwdask.signals.noise_curves import noise_psd
from tests.pipeline.conftest import SIGNAL

T = 1_240_000_000
SOUND = """return [...document.images].every(own => own.naturalWidth > 0)
    && document.documentElement.scrollWidth <= innerWidth
    && !performance.getEntriesByType("resource").some(own => own.name.startsWith("http"))"""


@pytest.mark.parametrize("width", [1200, 400])
def test_the_report_leads_to_each_events_page(browser, finished, width):
    browser.set_window_size(width, 900)
    browser.get(finished.report.as_uri())
    lead = browser.find_element("class name", "lead").text
    assert lead.startswith("4 events are more likely")
    assert finished.events.name[0] in lead
    assert browser.execute_script(SOUND)
    pages = [
        own.get_attribute("href") for own in browser.find_elements("css selector", "#events a")
    ]
    assert len(pages) == min(4, len(finished.events)) > 2
    for page, name in zip(pages, finished.events.name, strict=False):
        browser.get(page)
        assert browser.find_element("tag name", "h1").text == name
        assert len(browser.find_elements("tag name", "img")) == 3
        assert browser.execute_script(SOUND)


def test_a_heading_sorts_the_events_by_value(browser, finished):
    browser.set_window_size(1200, 900)
    browser.get(finished.report.as_uri())
    for descending in (False, True):
        browser.find_element("xpath", "//table[@id='events']//button[.='SNR']").click()
        cells = browser.find_elements("css selector", "#events td:nth-child(5)")
        snrs = [float(own.text) for own in cells]
        assert snrs == sorted(snrs, reverse=descending)
    assert snrs[0] > 10 > snrs[-1]


def test_explain_tells_an_event_a_veto_and_a_time_without_data(finished, capsys):
    assert main(["explain", str(finished.folder), str(T + 100)]) == 0
    told = capsys.readouterr().out
    assert f"{finished.events.name[0]} is event 1 of the list" in told
    assert "Gates:" in told
    vetoed = gwdask.explain(finished, T + 35, window=0.01)
    assert vetoed.data == {"H1": "is live", "L1": "is not live (in conditioning.vetoes)"}
    assert vetoed.verdict == ["No template reaches the threshold, an SNR of 4.5."]
    assert gwdask.explain(finished, T + 102.5).data["H1"] == "is not live (gated)"
    assert gwdask.explain(finished, T - 50).verdict == ["Nothing can be found then."]


def test_the_spectrum_and_the_range_are_those_of_the_simulated_noise(finished):
    from gwpy.astro import sensemon_range
    from gwpy.frequencyseries import FrequencySeries

    state = detector_state(whitened_of(finished), None, "L1")
    band = (state.frequencies > 25) & (state.frequencies < 400)
    psd = noise_psd(
        finished.summary["config"]["simulation"]["detectors"]["L1"], state.frequencies[band]
    )
    assert np.median(state.asds[:, band] / np.sqrt(psd)) == pytest.approx(1, abs=0.03)
    theirs = sensemon_range(FrequencySeries(psd, frequencies=state.frequencies[band]), fmin=25)
    assert state.ranges.mean() == pytest.approx(theirs.value, rel=0.06)


def test_a_run_opens_as_pandas_and_xarray(finished):
    assert finished.strain.strain_H1.shape == (256, 2048)
    assert finished.triggers(T + 99, T + 101).snr.max() == finished.triggers().snr.max() > 10
    assert finished.events.name[0] in finished._repr_html_()


def test_a_users_names_stay_text(finished):
    assert set(finished.sensitivity["set"]) == {"=<b>near"}
    assert '\n"\'=<b>near",' in (finished.folder / "sensitivity.csv").read_text()
    assert "=&lt;b&gt;near" in finished.report.read_text()
    assert "<b>" not in finished.report.read_text()


def test_a_run_outlives_its_sky_maps(small_search, client, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(sky_maps, "is_installed", lambda: True)
    monkeypatch.setattr(sky_maps, "localise", lambda _: __import__("not_on_the_workers"))
    simulation = {"duration": 40, "signals": [SIGNAL | {"time": 20}]}
    settings = {"simulation": simulation, "report.pages": 1}
    run = gwdask.run(small_search, out=tmp_path, settings=settings, client=client)
    assert "The report has no sky maps. The skymap task" in capsys.readouterr().err
    assert len(list(run.report.parent.glob("1-*.html"))) == 1
