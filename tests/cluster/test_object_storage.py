"""Stores and run folders in a real S3 server."""

import threading

import numpy as np
import pytest

import gwdask
from gwdask import InputError
from gwdask.cluster.local import local_client
from gwdask.io import locks
from gwdask.io.paths import locate
from tests.cluster import servers

pytestmark = pytest.mark.validation


@pytest.fixture(scope="module")
def bucket(tmp_path_factory):
    with servers.object_storage(tmp_path_factory.mktemp("storage")) as system:
        yield system


@pytest.fixture(scope="module")
def workers(bucket):
    """Started after the server, so that they have its credentials."""
    with local_client(2) as client:
        yield client


def halve(bucket, name):
    bucket.pipe(name, (content := bucket.cat(name))[: len(content) // 2])


def test_a_run_from_a_store_is_the_local_one_and_holds_no_credentials(
    bucket, workers, search, assert_undisturbed, capsys
):
    store = gwdask.simulate(search, "s3://data/my strain", client=workers)
    run = gwdask.run(search, store, "s3://data/runs/first/", client=workers)
    assert_undisturbed("s3://data/runs/first")
    assert run.summary["strain"] == ["s3://data/my strain"]
    assert gwdask.status(run).state == "finished"
    names = [name for name in bucket.find("data/runs") if name.endswith((".json", ".html", ".csv"))]
    written = b"".join(bucket.cat(names).values()).decode() + "".join(capsys.readouterr())
    assert "<html" in written
    assert servers.SECRET not in written
    assert servers.KEY not in written

    halve(bucket, bucket.glob("data/runs/first/inspiral/triggers/*.parquet")[0])
    gwdask.run(search, store, run.folder, client=workers)
    lines = capsys.readouterr().err.splitlines()
    assert [line.split()[:2] for line in lines if " task" in line] == [["inspiral", "1"]]
    assert gwdask.clean(run) > 3e6
    assert_undisturbed(run.folder)


def test_a_store_is_repaired_and_never_replaced(bucket, workers, search, tmp_path):
    local = gwdask.simulate(search, tmp_path / "local", client=workers)
    gwdask.ingest(local, "s3://data/copy", client=workers)
    halve(bucket, "data/copy/strain_H1/c.1.0")
    with pytest.raises(InputError, match="another strain store"):
        gwdask.simulate(search, "s3://data/copy", client=workers)
    copy = gwdask.ingest(local, "s3://data/copy", client=workers)
    np.testing.assert_array_equal(copy.dataset().strain_H1, local.dataset().strain_H1)


def test_a_folder_with_other_objects_is_left_alone(bucket, workers, search):
    bucket.pipe("data/thesis/chapter.tex", b"...")
    for command in (gwdask.run, gwdask.simulate):
        with pytest.raises(InputError, match="holds something other"):
            command(search, out="s3://data/thesis", client=workers)
    assert bucket.find("data/thesis") == ["data/thesis/chapter.tex"]


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("s3://me:hush@data/run", "must be of the form"),
        ("s3://data/run?token=hush", "must be of the form"),
        ("https://me:hush@example.org/run", "must be of the form"),
        ("s3://data", "Name a folder"),
        ("s3://absent/run", "no bucket absent"),
    ],
)
def test_a_bad_url_is_refused_without_showing_its_secrets(bucket, url, cause):
    with pytest.raises(InputError, match=cause) as caught:
        gwdask.Run(url)
    assert "hush" not in str(caught.value)


def test_wrong_credentials_are_named(bucket, start, monkeypatch):
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "hush")
    process = start("status", "s3://data/run")
    assert "Check AWS_ACCESS_KEY_ID" in (err := process.communicate()[1])
    assert (process.returncode, "hush" in err) == (2, False)


@pytest.fixture
def lock(bucket, monkeypatch, request):
    monkeypatch.setattr(locks, "_RENEWAL", 0.2)
    monkeypatch.setattr(locks, "_LAPSE", 3)
    return locate(f"s3://data/locks/{request.node.name}")


def test_a_lease_keeps_others_out_until_it_is_released(lock):
    with locks.holding(lock, "taken"):
        assert locks.is_held(lock)
        with pytest.raises(InputError, match="taken"), locks.holding(lock, "taken"):
            pass
    assert not locks.is_held(lock)


def test_of_many_who_find_a_dead_holders_lease_no_two_get_in(lock):
    (lock / "dead").write_bytes(b"7")
    inside, done = [], threading.Barrier(4)

    def enter():
        try:
            with locks.holding(lock, "taken"):
                inside.append(True)
                done.wait()
        except InputError:
            done.wait()

    threads = [threading.Thread(target=enter) for _ in range(done.parties)]
    for action in (threading.Thread.start, threading.Thread.join):
        list(map(action, threads))
    assert len(inside) <= 1
    with locks.holding(lock, "taken"):
        assert not (lock / "dead").exists()
