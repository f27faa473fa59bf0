"""Workers that are forked from a server of gwdask's own."""

import multiprocessing
import os
import signal
import sys
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from multiprocessing import forkserver

import psutil
import pytest
from threadpoolctl import threadpool_info

from gwdask.cluster.forking import fork_server, start_method
from gwdask.cluster.local import local_client

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks")


def test_workers_and_their_successors_have_the_libraries_and_one_thread(monkeypatch):
    def look():
        threads = {own["num_threads"] for own in threadpool_info()}
        return "gwdask.pipeline.run" in sys.modules, threads, os.getppid(), os.getpid()

    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "2")
    with fork_server("gwdask.preload"), local_client(1) as client:
        *first, worker = client.submit(look, pure=False).result()
        os.kill(worker, signal.SIGKILL)
        *second, successor = client.submit(look, pure=False).result()
    assert first == second
    assert first[:2] == [True, {1}]
    assert successor != worker
    assert not psutil.pid_exists(first[2])
    assert not psutil.pid_exists(successor)


def test_the_users_own_processes_are_left_alone():
    theirs = dict(vars(forkserver)), dict(os.environ)
    with ProcessPoolExecutor(1, multiprocessing.get_context("forkserver")) as pool:
        with fork_server("json"), ThreadPoolExecutor(1) as thread:
            assert start_method() == "forkserver"
            assert thread.submit(start_method).result() == "spawn"
            worker = pool.submit(os.getpid).result()
        assert pool.submit(os.getpid).result() == worker
    assert start_method() == "spawn"
    assert (vars(forkserver), dict(os.environ)) == theirs
