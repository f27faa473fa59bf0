"""Kills, damage and a full disk: the same command then gives the same result, with little work."""

import os
import random
import resource
import shutil
import signal
import threading
import time
from contextlib import suppress

import pytest

import gwdask
from gwdask import ResourceError
from gwdask.cli.main import main
from gwdask.cluster.local import local_client
from gwdask.pipeline.storage.stage import Covering, Stage
from tests.cluster.servers import until

pytestmark = pytest.mark.validation


def receipts(folder):
    """When each was written. Those of a store's draft go when it is complete."""
    found = {}
    with suppress(FileNotFoundError):
        for path in folder.glob("**/_receipts/*/[!.]*.json"):
            if "strain" not in path.relative_to(folder).parts:
                found[path] = path.stat().st_mtime_ns
    return found


def redone(before, folder):
    now = receipts(folder)
    return [path.relative_to(folder) for path in before if now.get(path) != before[path]]


def halve(path):
    os.truncate(path, path.stat().st_size // 2)


@pytest.fixture
def copy(undisturbed, tmp_path):
    return shutil.copytree(undisturbed.folder, tmp_path / "run")


def test_a_run_that_is_killed_again_and_again(
    search, start, tmp_path, undisturbed, assert_undisturbed
):
    folder, seen, rng = tmp_path / "run", {}, random.Random(1)
    for count in sorted(rng.sample(range(len(receipts(undisturbed.folder)) - 5), 3)):
        process = start("run", search)
        until(lambda: len(receipts(folder)) > count or process.poll() is not None, pause=0.02)  # noqa: B023
        time.sleep(rng.random() / 10)
        process.kill()
        process.communicate()
        assert gwdask.status(folder).state == "killed"
        seen = receipts(folder) | seen
    assert start("run", search).wait() == 0
    assert_undisturbed(folder)
    assert redone(seen, folder) == []


def test_a_run_whose_workers_are_killed(search, tmp_path, assert_undisturbed):
    def kill_some(client):
        for count in (5, 20, 45):
            until(lambda: len(receipts(tmp_path)) > count, pause=0.02)  # noqa: B023
            os.kill(until(lambda: client.cluster.workers[count % 2].pid), signal.SIGKILL)  # noqa: B023
            killed.append(count)

    killed = []
    with local_client(2) as client:
        (killer := threading.Thread(target=kill_some, args=[client])).start()
        gwdask.run(search, out=tmp_path, client=client)
        killer.join()
    assert len(killed) == 3
    assert_undisturbed(tmp_path)


@pytest.mark.parametrize(
    "pattern",
    [
        "whitened/*/H1/*.f16",
        "inspiral/triggers/*.parquet",
        "burst/maps/L1*.npz",
        "burst/events/standard/*.parquet",
        "qtransform/triggers/_receipts/*/H1*.json",
    ],
)
def test_only_the_part_with_a_damaged_file_is_done_again(
    search, client, copy, assert_undisturbed, pattern
):
    halve(min(copy.glob(pattern)))
    before = receipts(copy)
    gwdask.run(search, out=copy, client=client)
    assert len(redone(before, copy)) == 1
    assert_undisturbed(copy)


@pytest.mark.parametrize("name", ["strain_H1/c.1.0", "state/c/0/0", "zarr.json"])
def test_a_damaged_store_is_repaired(search, client, copy, assert_undisturbed, name):
    (store,) = copy.glob("strain/*")
    halve(store / name)
    shutil.rmtree(copy / "whitened")
    other = (store / "strain_L1/c.1.0").stat().st_mtime_ns
    gwdask.run(search, out=copy, client=client)
    assert_undisturbed(copy)
    assert ((store / "strain_L1/c.1.0").stat().st_mtime_ns == other) == name.startswith("strain")


def test_damage_during_a_run_names_the_stage_the_detector_and_the_time(
    search, client, copy, assert_undisturbed, monkeypatch
):
    from gwdask.pipeline.inspiral import search as stage

    def damage(*arguments):
        halve(min(copy.glob("whitened/*/L1/*.f16")))
        return search_inspiral(*arguments)

    shutil.rmtree(copy / "qtransform")
    search_inspiral = stage.search_inspiral
    with monkeypatch.context() as patch:
        patch.setattr(stage, "search_inspiral", damage)
        told = r"qtransform task for L1, GPS 12400000\d\d-1240000\d+, failed 3 times.*cut short"
        with pytest.raises(ResourceError, match=told):
            gwdask.run(search, out=copy, client=client)
    assert "EOFError" in gwdask.status(copy).traceback
    gwdask.run(search, out=copy, client=client)
    assert_undisturbed(copy)


def test_a_disk_that_takes_no_more(search, start, client, tmp_path, assert_undisturbed):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (600_000, 600_000))

    process = start("run", search, preexec_fn=limit)
    assert "The disk is full" in process.communicate()[1].splitlines()[-1]
    assert process.returncode == 1
    before = receipts(tmp_path / "run")
    assert before
    gwdask.run(search, out=tmp_path / "run", client=client)
    assert redone(before, tmp_path / "run") == []
    assert_undisturbed(tmp_path / "run")


def test_a_passing_failure_is_tried_again(client, tmp_path):
    def flaky():
        if not (tmp_path / "tried").exists():
            (tmp_path / "tried").touch()
            raise OSError("stale file handle")
        return 7

    parts = {"a": Covering(flaky, ["H1"], 0, 1)}
    assert Stage("test", tmp_path / "stage", "key").run(client, parts) == {"a": 7}


def test_a_task_that_outlives_its_run_writes_nothing(client, tmp_path):
    def straggle():
        from gwdask.io.files import write_json

        # As a later run with other settings would.
        Stage("test", tmp_path, "other").open()
        write_json(tmp_path / "output.json", "stale")

    with pytest.raises(ResourceError, match="cannot see"):
        Stage("test", tmp_path, "key").run(client, {"a": straggle})
    assert not (tmp_path / "output.json").exists()


def test_a_second_run_and_a_cleaning_are_kept_out(
    search, start, tmp_path, assert_undisturbed, capsys
):
    first = start("run", search)
    until(lambda: receipts(tmp_path / "run"))
    for command in (["run", search, "--set", "inspiral.f_low=30", "--out"], ["clean"]):
        assert main([*map(str, command), str(tmp_path / "run")]) == 2
        assert "Another run is writing" in capsys.readouterr().err
    assert first.wait() == 0
    assert_undisturbed(tmp_path / "run")
