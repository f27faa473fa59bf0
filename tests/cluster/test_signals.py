"""Ctrl-C and kill, sent to a process of its own whose script has no `__main__` guard."""

import os
import signal
import subprocess
import sys
import time

import psutil
import pytest

SCRIPT = """
import sys, time
from pathlib import Path
import gwdask
from gwdask.cli.main import main
from gwdask.cluster.forking import fork_server
from gwdask.cluster.local import local_client
from gwdask.pipeline.storage.stage import Stage

print("script ran", flush=True)

def endless():
    while True:
        with open("beats", "a") as file:
            file.write(".")
        time.sleep(0.02)

def run(*args, **options):
    with fork_server("distributed"), local_client(1) as client:
        try:
            Stage("test", Path("stage").absolute(), "key").run(client, dict.fromkeys("ab", endless))
        finally:
            before = Path("beats").read_text()
            time.sleep(0.3)
            print("still" if Path("beats").read_text() == before else "writing", flush=True)

gwdask.run = run
sys.exit(main(["run", "demo"]))
"""


@pytest.fixture
def busy(tmp_path):
    """A command whose worker is in the middle of a task."""
    (tmp_path / "script.py").write_text(SCRIPT)
    with subprocess.Popen(
        [sys.executable, "script.py"],
        cwd=tmp_path,
        env=os.environ | {"TMPDIR": str(tmp_path)},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        # A shell starts its background jobs deaf to Ctrl-C.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        try:
            while not (tmp_path / "beats").exists():
                assert process.poll() is None, process.stderr.read()
                time.sleep(0.05)
            yield process
        finally:
            process.kill()


def test_ctrl_c_stops_the_tasks_and_prints_one_line(busy):
    os.killpg(busy.pid, signal.SIGINT)
    out, err = busy.communicate(timeout=60)
    assert err == "gwdask: Interrupted. Run the same command again to resume.\n"
    assert out.splitlines() == ["script ran", "still"]
    assert busy.returncode == 130


def test_no_worker_outlives_a_killed_command(busy, tmp_path):
    assert psutil.Process(busy.pid).children()
    busy.kill()
    # The pipes close when the last process that inherited them has ended.
    assert busy.communicate(timeout=10)[1] == ""
    beats = (tmp_path / "beats").read_text()
    time.sleep(0.1)
    assert (tmp_path / "beats").read_text() == beats
