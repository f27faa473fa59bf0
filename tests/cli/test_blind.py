"""Blind runs, of both searches."""

import getpass
import shutil

import h5py
import numpy as np
import pandas as pd
import pytest

import gwdask
from gwdask.errors import InputError

START, MERGER = 1_240_000_000, 1_240_000_100
SETTINGS = {
    "searches": ["inspiral", "burst"],
    "inspiral.snr_threshold": 3.5,
    "conditioning.sample_rate": 1024,
    "simulation.duration": 200,
    "simulation.signals.0": {"time": MERGER - START, "snr": 25},
    "burst.standard_years": 0.0003,
    "burst.known_events": {"Known": MERGER},
}


@pytest.fixture(scope="module")
def settings(tmp_path_factory):
    """With a faint injection beside the signal, and a list of vetoes."""
    folder = tmp_path_factory.mktemp("files")
    (folder / "vetoes").write_text(f"{START + 10} {START + 11}")
    with h5py.File(folder / "near.hdf", "w") as file:
        file["tc"], file["distance"] = MERGER + np.array([-50, 0.3, 50]), [900, 2200, 900]
        file.attrs.update(mass1=33, mass2=33, ra=2.0, dec=0.6, approximant="IMRPhenomD")
    files = {"injections": [folder / "near.hdf"], "conditioning.vetoes": folder / "vetoes"}
    return SETTINGS | files


@pytest.fixture(scope="module")
def blind(config, settings, client, tmp_path_factory):
    settings = settings | {"blind": True}
    return gwdask.run(config, out=tmp_path_factory.mktemp("b"), settings=settings, client=client)


@pytest.fixture(scope="module")
def never_blind(config, settings, client, tmp_path_factory):
    return gwdask.run(config, out=tmp_path_factory.mktemp("open"), settings=settings, client=client)


def files_with_the_merger(run):
    """Those that name it, or have it in two detectors at once."""
    found = set()
    for path in run.folder.rglob("*"):
        times = np.empty((0, 2))
        if path.suffix == ".npz" and np.ndim((arrays := np.load(path)).get("gps")) == 2:
            times = arrays["gps"][np.hypot(*arrays["snr"].T) > 15]
        elif path.suffix == ".parquet" and path.is_file():
            table = pd.read_parquet(path)
            columns = ["gps_H1", "gps_L1"] if "gps_H1" in table else ["gps", "gps"]
            if {"gps", "snr_H1"} <= set(table):
                times = table[columns][np.hypot(table.snr_H1, table.snr_L1) > 15].to_numpy()
        elif path.suffix in (".csv", ".html") and "GW1904" in path.read_text("utf-8"):
            found.add(path)
        if (abs(times - MERGER) < 0.3).all(axis=1).any():
            found.add(path)
    return {path.relative_to(run.folder).parts[0] for path in found}


def test_nothing_of_zero_lag_is_stored_or_shown(blind, never_blind, command, browser):
    assert files_with_the_merger(never_blind) >= {"inspiral", "burst", "report", "events.csv"}
    beside = abs(blind.injections.gps - MERGER) < 1
    assert (never_blind.injections.snr[beside] > 15).all()
    assert not (blind.injections[beside].filter(regex="^snr") > 15).any(axis=None)
    assert blind.injections.far[beside].isna().all()
    assert files_with_the_merger(blind) == set()
    assert blind.summary["candidates"] is None
    assert not blind.summary["burst"]["known_events"]
    assert "is blind" in blind.describe()
    assert gwdask.status(never_blind).background["burst"].ranks
    assert not any(own.ranks for own in gwdask.status(blind).background.values())
    for asked in (
        ("explain", blind.folder, MERGER),
        ("export", blind.folder, "--format", "coinc", "--out", "a.xml"),
        ("export", blind.folder, "--format", "mlgwsc", "--out", "a.hdf"),
    ):
        refused = command(*asked)
        assert (refused.status, "is blind" in refused.err) == (2, True)
    browser.get(blind.report.as_uri())
    shown = browser.find_element("tag name", "body").text
    assert "This run is blind" in shown
    assert "There are no" not in shown
    assert shown.count("The background: the false-alarm rate") == 2


def test_the_curve_gives_candidates_their_rates(blind, never_blind):
    curve = blind.read("background.parquet").query("search == 'inspiral'")[::-1]
    quiet = never_blind.candidates.query("search == 'inspiral' and not single_detector")
    quiet = quiet[quiet["rank"].between(curve["rank"].min(), curve["rank"].max())]
    assert len(quiet) > 2
    expected = np.exp(np.interp(quiet["rank"], curve["rank"], np.log(curve.far)))
    assert np.median(expected / quiet.far) == pytest.approx(1, abs=0.25)
    assert blind.injections.far.notna().any()


def test_unblinding_is_recorded_and_gives_what_an_open_run_does(
    blind, never_blind, config, settings, client, command, tmp_path
):
    run = gwdask.Run(shutil.copytree(blind.folder, tmp_path / "run"))
    assert gwdask.run(config, out=run.folder, settings=settings, client=client).is_blind
    vetoes = settings["conditioning.vetoes"]
    vetoes.write_text((listed := vetoes.read_text()) + f"\n{MERGER} {MERGER + 1}")
    assert "has changed since" in command("unblind", "run").err
    assert run.is_blind and run.is_finished
    vetoes.write_text(listed)
    opened = command("unblind", "run")
    assert opened.status == 0
    assert never_blind.events.name[0] in opened.out
    assert not {"conditioning", "inspiral", "qtransform"} & set(opened.computed)
    for table in ("events", "candidates", "injections"):
        pd.testing.assert_frame_equal(getattr(run, table), getattr(never_blind, table))
    assert run.summary["burst"]["floors"] == never_blind.summary["burst"]["floors"]
    account = run.summary["blinding"]
    assert (account["unblinded"]["user"], account["changed"]) == (getpass.getuser(), False)
    assert f"unblinded at {account['unblinded']['time']}" in run.report.read_text("utf-8")
    assert not (run.folder / "background.parquet").exists()
    assert "was unblinded at" in command("unblind", "run").err

    changed = settings | {"blind": True, "inspiral.ranking": "reweighted"}
    gwdask.run(config, out=run.folder, settings=changed, client=client)
    assert run.summary["blinding"] == account | {"changed": True}
    assert len(run.events)


def test_the_strain_that_was_searched_blind_is_what_is_opened(config, client, command, tmp_path):
    from gwpy.timeseries import TimeSeries

    store = gwdask.simulate(config, tmp_path / "store", client=client)
    series = [
        TimeSeries(
            store.read(name, START, START + 40), t0=START, sample_rate=2048, name=f"{name}:H"
        )
        for name in store.detectors
    ]
    run = gwdask.run(config, series, "run", settings={"blind": True}, client=client)
    assert gwdask.unblind(run, client=client).events.gps[0] == pytest.approx(START + 20, abs=0.1)
    assert not run.summary["blinding"]["changed"]


def test_an_open_run_cannot_become_blind_or_be_unblinded(run, config, command):
    assert "was not blind" in command("run", config, "--blind").err
    assert "no blind run" in command("unblind", "run").err
    assert len(run.events)


def test_an_unfinished_blind_run_stays_closed(blind, tmp_path):
    folder = shutil.copytree(blind.folder, tmp_path / "run")
    (folder / "summary.json").unlink()
    with pytest.raises(InputError, match="not finished"):
        gwdask.unblind(folder)
    assert gwdask.Run(folder).is_blind
