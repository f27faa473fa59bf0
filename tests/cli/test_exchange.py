"""Comparing runs, and the files of the MLGWSC-1 challenge."""

import shutil

import h5py
import numpy as np
import pandas
import pytest

import gwdask
from gwdask.errors import InputError

T = 1_240_000_000


@pytest.fixture
def with_injections(run, tmp_path):
    """A copy of the run, whose injections were found at these rates."""

    def make(name, fars, **changes):
        random = np.random.default_rng(0)
        columns = ["distance", "mass1", "mass2", "ra", "dec", "inclination"]
        table = pandas.DataFrame(random.random((len(fars), len(columns))), columns=columns)
        table = table.assign(set="bbh", search="inspiral", gps=T + np.arange(len(fars)), far=fars)
        folder = shutil.copytree(run.folder, tmp_path / name)
        table.assign(**{"weight": 2.0} | changes).to_parquet(folder / "injections.parquet")
        return folder

    return make


def test_the_error_of_a_ratio_counts_only_what_one_run_finds_alone(with_injections, command):
    luck = np.random.default_rng(1).random(10_000)
    better = with_injections("better", np.where(luck < 0.55, 0.1, np.nan))
    worse = with_injections("worse", np.select([luck < 0.5, luck < 0.55], [0.1, 5], np.nan))
    month, year = gwdask.compare(better, worse).itertuples()
    both, alone = np.sum(luck < 0.5), np.sum((luck >= 0.5) & (luck < 0.55))
    assert (month.far, month.volume_ratio, month.volume_error) == (12, 1, 0)
    assert (year.found_second, year.volume_first) == (both, 2 * (both + alone))
    assert year.found_ratio == year.volume_ratio == pytest.approx(1 + alone / both)
    assert year.volume_error == pytest.approx(
        alone / both * (1 / alone + 1 / both) ** 0.5, rel=0.25
    )
    lines = command("compare", better, worse, "--far", 1, "--far", 0.01).out.splitlines()
    assert f"{year.volume_ratio:.2f} ± " in lines[1]
    assert lines[2].endswith("no ratio")


def test_runs_without_the_same_injections_are_refused(with_injections, run):
    fars = np.ones(9)
    first = with_injections("first", fars)
    for other, message in (
        (with_injections("moved", fars, gps=T + 0.5 + np.arange(9)), "bbh differ"),
        (with_injections("fewer", fars[:5]), "bbh differ"),
        (with_injections("renamed", fars, set="imbh"), "share no set"),
        (run, "has no injections"),
        (first / "absent", "no finished run"),
    ):
        with pytest.raises(InputError, match=message):
            gwdask.compare(first, other)
    with pytest.raises(InputError, match="positive"):
        gwdask.compare(first, first, fars=[0])


def test_the_challenges_strain_goes_in_and_its_events_come_out(command, config, client, tmp_path):
    from pycbc.types import TimeSeries

    store = gwdask.simulate(config, tmp_path / "store", client=client)
    for name in store.detectors:
        for start, end in ((T, T + 7), (T + 7, T + 40)):
            series = TimeSeries(store.read(name, start, end), 1 / 2048, epoch=start)
            series.save(str(tmp_path / "foreground.hdf"), group=f"{name}/{start}")
    assert command("run", config, "--strain", "foreground.hdf").status == 0
    for _ in range(2):
        assert command("export", "run", "--format", "mlgwsc", "--out", "events.hdf").status == 0
    with h5py.File(tmp_path / "events.hdf") as file:
        time, stat, var = np.vstack([file["time"], file["stat"], file["var"]])
    assert abs(time - (T + 20))[stat.argmax()] < var[0] < 1
    assert stat.max() == gwdask.Run("run").candidates["rank"][0]

    before = (tmp_path / "foreground.hdf").read_bytes()
    assert command("export", "run", "--format", "mlgwsc", "--out", "foreground.hdf").status == 2
    assert (tmp_path / "foreground.hdf").read_bytes() == before
    assert "formats are: mlgwsc" in command("export", "run", "--format", "x", "--out", "x").err
    (series * 5.9e20).save(str(tmp_path / "scaled.hdf"), group="H1/0")
    assert "DYN_RANGE_FAC" in command("ingest", "scaled.hdf", "--out", "scaled").err
