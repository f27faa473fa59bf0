"""Commands that fail: each names the cause in a line or two, and harms no stored result."""

import os
import resource
from contextlib import contextmanager
from pathlib import Path

import h5py
import lal
import numpy as np
import pytest

import gwdask
from gwdask.io.files import replacing
from gwdask.pipeline.storage.run_folder import claim

START, RATE = 1_240_000_000, 1024


def write_strain(name, samples, detector="H1", start=START):
    with h5py.File(name, "w") as file:
        series = file.create_dataset(f"{detector}:STRAIN", data=samples)
        series.attrs.update(x0=start, dx=1 / RATE, xunit="s", name=f"{detector}:STRAIN")


@pytest.fixture
def refused(command, run):
    """Check that a command fails, and leaves every file of an earlier run as it was."""
    noise = 1e-21 * np.random.default_rng(0).standard_normal(20 * RATE)
    write_strain("good.h5", noise)
    write_strain("later.h5", noise, "L1", START + 100)
    write_strain("short.h5", noise[: 5 * RATE])
    write_strain("nan.h5", noise * np.nan)
    write_strain("flat.h5", noise * 0)
    Path("cut.h5").write_bytes(Path("good.h5").read_bytes()[:50_000])
    Path("notes").mkdir()
    Path("notes/thesis.tex").write_text("Chapter 1")

    def check(cause, *argv, status=2):
        files = [own for own in Path().rglob("*") if own.is_file() and own.name != "status.json"]
        before = [path.read_bytes() for path in files]
        outcome = command(*argv)
        message = outcome.err.partition("gwdask: ")[2]
        assert (outcome.status, outcome.out) == (status, "")
        assert cause in message
        assert len(message.splitlines()) <= 2
        assert [path.read_bytes() for path in files] == before
        return outcome

    return check


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--strain missing.h5", "does not exist"),
        ("--strain ~nobody-here/a.h5", "does not exist"),
        ("--strain=", "is empty"),
        ("--strain cut.h5", "truncated"),
        ("--strain notes/thesis.tex", "is not strain in HDF5"),
        ("--strain run/bank.hdf", "holds no strain"),
        ("--strain nan.h5", "NaN"),
        ("--strain flat.h5", "flat"),
        ("--set inspiral.flow=25", "Did you mean inspiral.f_low?"),
        ("--set inspiral.snr_threshold=-1", "inspiral.snr_threshold"),
        ("--set inspiral.bank=good.h5", "not a template bank"),
        ("--out notes", "something other than a gwdask run (thesis.tex)"),
        ("--out good.h5", "is a file"),
        ("--out good.h5/run", "not a folder"),
        ("--out=", "is empty"),
        ("--out " + "x" * 300, "too long"),
    ],
    ids=lambda text: text[:30],
)
def test_what_is_plainly_wrong_starts_no_cluster(refused, config, options, cause):
    assert refused(cause, "run", config, *options.split()).err.startswith("gwdask: ")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--strain short.h5", "shorter than 16 s"),
        ("--strain good.h5 --strain later.h5", "never overlap"),
        ("--set background.step=1000", "background.step"),
    ],
)
def test_what_shows_later_leaves_the_earlier_results(refused, config, run, options, cause):
    refused(cause, "run", config, *options.split())
    assert len(run.candidates) == run.summary["candidates"] > 0


@pytest.mark.parametrize(
    ("argv", "cause"),
    [
        ("run bhh", "Did you mean bbh?"),
        ("run good.h5", "not YAML"),
        ("ingest good.h5 --out run", "something other than a strain store"),
        ("simulate demo --out notes", "something other than a strain store"),
        ("simulate demo --out good.h5/store", "not a folder"),
        ("bank demo --out good.h5", "is not a bank"),
    ],
)
def test_the_other_commands_refuse_as_early(refused, argv, cause):
    assert refused(cause, *argv.split()).err.startswith("gwdask: ")


def test_a_folder_that_is_read_only_in_use_or_damaged(refused, config, run, monkeypatch):
    with monkeypatch.context() as patch:
        # Permissions do not bind root, who may be running the tests.
        patch.setattr(os, "access", lambda path, mode: path != run.folder)
        refused("read-only", "run", config)
    with claim(run):
        refused("Another run is writing", "run", config)
    (run.folder / "gwdask-run.json").write_text('{"format_version": 99}')
    refused("newer gwdask", "run", config)
    (run.folder / "gwdask-run.json").write_text("")
    refused("damaged", "run", config)


@contextmanager
def room_for(size):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def test_a_full_disk_is_one_line_and_leaves_hdf5_sound(refused, config):
    open_datasets = h5py.h5f.get_obj_count(types=h5py.h5f.OBJ_DATASET)
    with room_for(1000):
        refused("The disk is full", "bank", config, "--out", "run/bank.hdf", status=1)
    assert h5py.h5f.get_obj_count(types=h5py.h5f.OBJ_DATASET) <= open_datasets
    # Deleting a link visits every object that HDF5 thinks is open.
    with h5py.File("later.hdf", "w") as file:
        file["numbers"] = [1]
        del file["numbers"]


@pytest.mark.parametrize("length", [300, 100_000])
def test_an_array_that_is_cut_short_is_not_kept(tmp_path, length):
    with (
        pytest.raises(OSError, match="too large"),
        room_for(1000),
        replacing(tmp_path / "array.npy") as draft,
    ):
        np.save(draft, np.zeros(length))
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("workers", [0, 10**6])
def test_python_raises_input_error(config, tmp_path, workers):
    with pytest.raises(gwdask.InputError, match="number of workers"):
        gwdask.run(config, out=tmp_path, workers=workers)
    with pytest.raises(gwdask.InputError, match="no finished run"):
        _ = gwdask.Run(tmp_path).candidates


def test_forgetting_the_strain_does_not_replace_its_run(command, config, client, tmp_path):
    store = gwdask.simulate(config, tmp_path / "store", client=client)
    assert "Put --strain before" in command("run", config, store.path).err
    assert command("run", config, "--strain", store.path, store.path).status == 0
    events = gwdask.Run("run").events
    refused = command("run", config)
    assert (refused.status, str(store.path) in refused.err) == (2, True)
    assert gwdask.Run("run").events.equals(events)
    assert f"GPS {events.gps[0]:.3f}" in command("explain", "run", events.name[0]).out
    assert gwdask.explain("run", lal.LIGOTimeGPS(events.gps[0])).events.equals(events[:1])
    assert "neither a GPS time" in command("explain", "run", "GW15").err
