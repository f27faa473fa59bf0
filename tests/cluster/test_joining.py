"""A cluster that the user has started."""

import os
import shutil
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest

import gwdask
from gwdask import InputError
from gwdask.cluster import workers
from gwdask.cluster.connect import Venue
from gwdask.pipeline.storage.stage import Stage
from tests.cluster.servers import free_ports, serving

LOOPBACK = "--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0"


@pytest.fixture
def cluster(tmp_path):
    """Gives the address of a scheduler, with a worker that has these variables."""
    with ExitStack() as stack:

        def begin(**variables):
            (port,) = free_ports(1)
            address, dask = f"tcp://127.0.0.1:{port}", (tmp_path, sys.executable, "-m", "dask")
            stack.enter_context(serving(*dask, "scheduler", "--port", port, *LOOPBACK))
            worker = "worker", address, "--nthreads", 1, "--no-nanny", *LOOPBACK
            stack.enter_context(serving(*dask, *worker, env=os.environ | variables))
            return address

        yield begin


def test_tasks_get_one_thread_and_the_cluster_is_left_running(cluster, tmp_path):
    def threads():
        import threadpoolctl
        import xgboost  # noqa: F401

        return [pool["num_threads"] for pool in threadpoolctl.threadpool_info()]

    address = cluster(OMP_NUM_THREADS="2", OPENBLAS_NUM_THREADS="2")
    for key in "ab":
        with Venue(None, None, address, None).connected([tmp_path]) as client:
            assert set(Stage("test", tmp_path / "stage", key).run(client, {"a": threads})["a"]) == {
                1
            }


def test_a_worker_with_other_code_is_refused_before_any_work(cluster, search, tmp_path):
    source = Path(gwdask.__file__).parent
    other = shutil.copytree(source, tmp_path / "other/gwdask", ignore=lambda *_: ["__pycache__"])
    with (other / "arrays.py").open("a") as file:
        file.write("\n")
    address = cluster(PYTHONPATH=str(other.parent))
    with pytest.raises(InputError, match=r"worker tcp://.* has gwdask \S+ \(code \w+\), not"):
        gwdask.run(search, out=tmp_path / "run", scheduler=address)
    assert not (tmp_path / "run/strain").exists()


def test_a_worker_that_lacks_gwdask_is_refused(cluster, search, tmp_path):
    (tmp_path / "other").mkdir()
    (tmp_path / "other/gwdask.py").write_text("raise ImportError('not here')")
    with pytest.raises(InputError, match=r"cannot import gwdask \(not here\)"):
        gwdask.run(search, out=tmp_path / "run", scheduler=cluster(PYTHONPATH=f"{tmp_path}/other"))


def test_a_path_that_workers_cannot_see_is_named(client, tmp_path):
    with pytest.raises(InputError, match=r"cannot reach .*absent \(No such file"):
        workers.check_workers(client, [tmp_path, tmp_path / "absent"])


def test_a_worker_that_joins_later_is_checked_by_its_first_task():
    with pytest.raises(InputError, match=r"A worker has numpy \S+, not 1.0"):
        workers.require_installation({"numpy": "1.0"})


def test_an_address_without_a_scheduler_is_explained(search, start, monkeypatch):
    monkeypatch.setenv("DASK_DISTRIBUTED__COMM__TIMEOUTS__CONNECT", "1s")
    process = start("run", search, "--scheduler", f"127.0.0.1:{free_ports(1)[0]}")
    assert process.communicate()[1].startswith("gwdask: Cannot join a scheduler at 127.0.0.1:")
    assert process.returncode == 2
