"""Failures on a cluster: none may hang, or leave a task at work."""

import os
import signal
import threading
import time
from functools import partial

import dask
import pytest
from distributed import Client, LocalCluster

from gwdask import InputError, ResourceError
from gwdask.cluster import local, tasks
from gwdask.cluster.local import local_client


def run(client, folder, *work):
    each = (tasks.Task(own, "H1, GPS 1-2,") for own in work)
    tasks.run_tasks(client, "test", each, folder)


def write_slowly(path):
    path.with_suffix(".started").touch()
    time.sleep(0.4)
    path.touch()


def fail_once_another_has_started(folder):
    while not list(folder.glob("*.started")):
        time.sleep(0.01)
    raise InputError


@pytest.fixture(autouse=True)
def impatient(monkeypatch):
    monkeypatch.setattr(tasks, "_POLL_SECONDS", 0.05)
    monkeypatch.setattr(tasks, "_GRACE_SECONDS", 0.05)


@pytest.fixture
def users_client():
    """Of a cluster that is not gwdask's own, and has no workers yet."""
    options = {"processes": False, "protocol": "tcp", "host": "127.0.0.1"}
    with (
        dask.config.set({"distributed.comm.timeouts.connect": "2s"}),
        LocalCluster(
            n_workers=0, threads_per_worker=2, dashboard_address="127.0.0.1:0", **options
        ) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


def test_a_users_cluster_without_workers_is_waited_for(users_client, tmp_path, capsys):
    threading.Timer(0.5, users_client.cluster.scale, [1]).start()
    run(users_client, tmp_path, (tmp_path / "done").touch)
    assert [path.name for path in tmp_path.iterdir()] == ["done"]
    assert capsys.readouterr().err.count("Waiting for the cluster, which has no workers.") == 1


def test_a_failure_waits_for_started_tasks_and_starts_no_more(users_client, tmp_path):
    users_client.cluster.scale(1)
    slow = [partial(write_slowly, tmp_path / f"{number}.done") for number in range(40)]
    with pytest.raises(InputError):
        run(users_client, tmp_path, partial(fail_once_another_has_started, tmp_path), *slow)
    left = set(tmp_path.iterdir())
    assert 0 < len(list(tmp_path.glob("*.done"))) == len(list(tmp_path.glob("*.started"))) < 40
    time.sleep(0.5)
    assert set(tmp_path.iterdir()) == left


def test_a_lost_scheduler_ends_the_wait(users_client, tmp_path):
    cluster = users_client.cluster
    threading.Timer(0.2, cluster.sync, [cluster.scheduler.close]).start()
    with pytest.raises(ResourceError, match="scheduler was lost"):
        run(users_client, tmp_path, print)


def test_the_command_works_while_the_workers_do(client, tmp_path):
    def meanwhile():
        while not list(tmp_path.glob("*.started")):
            time.sleep(0.01)
        raise InputError

    task = tasks.Task(partial(write_slowly, tmp_path / "file"), "")
    with pytest.raises(InputError):
        tasks.run_tasks(client, "test", [task], tmp_path, meanwhile=meanwhile)
    assert not list(tmp_path.glob("*permit*"))


def test_a_worker_that_cannot_see_the_folder_says_so(tmp_path):
    with pytest.raises(OSError, match="which all must share"):
        tasks._run_if_permitted(tmp_path / "elsewhere" / "permit", None, tasks.Task(print, ""))


def test_local_workers_that_cannot_start_end_the_run():
    broken = dask.config.set({"distributed.worker.preload": ["import os\nos._exit(1)"]})
    with broken, pytest.raises(ResourceError, match="could not start"), local_client(1):
        pass


def test_local_workers_that_die_end_the_run(tmp_path, monkeypatch):
    with local_client(1) as client:
        client.cluster.scheduler.allowed_failures = 0
        with pytest.raises(
            ResourceError, match=r"test task for H1, GPS 1-2, keeps killing.*resume"
        ):
            run(client, tmp_path, lambda: os.kill(os.getpid(), signal.SIGKILL))
        client.wait_for_workers(1)
        client.retire_workers(list(client.nthreads()), close_workers=True)
        monkeypatch.setattr(local, "_RESTART_SECONDS", 4)
        with pytest.raises(ResourceError, match=r"All workers have died.*resume"):
            run(client, tmp_path, print)
