"""Runs through a real SLURM of one node."""

import os
import signal
import stat
import sys
from pathlib import Path

import psutil
import pytest
import yaml
from distributed import Client

import gwdask
from gwdask import InputError, ResourceError
from gwdask.cluster import batch, boosting, fleet
from gwdask.cluster.connect import Venue
from gwdask.pipeline.storage.stage import Stage
from tests.cluster import servers
from tests.cluster.servers import output, until

pytestmark = pytest.mark.validation

DEPLOYMENTS = Path(__file__).parents[2] / "deployments"


@pytest.fixture(scope="module", autouse=True)
def slurm(tmp_path_factory):
    with servers.slurm(tmp_path_factory.mktemp("slurm")):
        yield


@pytest.fixture(autouse=True)
def nothing_is_left(monkeypatch):
    monkeypatch.setattr(fleet, "_POLL", 0.5)
    yield
    assert jobs() == []


@pytest.fixture
def cluster(tmp_path):
    """The file that users start from, edited as one would. The folder's name tries the quoting."""
    own = {"queue": "main", "cores": 1, "memory": "2GB", "max_jobs": 2, "host": "127.0.0.1"}
    own["shared_folder"] = str(tmp_path / "it's $(touch oops) %j")
    return yaml.safe_load((DEPLOYMENTS / "slurm.yaml").read_text()) | own


def jobs(*options):
    return output("squeue", "-h", "-o", "%i", *options).split()


def save(path, settings):
    path.write_text(yaml.safe_dump(settings))
    return path


def receipts(run):
    return len(list(run.glob("**/_receipts/*/[!.]*.json")))


def test_a_cancelled_job_is_replaced_and_the_result_is_the_local_one(
    search, cluster, start, tmp_path, assert_undisturbed
):
    file = save(tmp_path / "slurm.yaml", cluster | {"cores": 2, "max_jobs": 1})
    process = start("run", search, "--cluster", file)
    until(lambda: receipts(tmp_path / "run") > 15 or process.poll() is not None)
    assert gwdask.status(tmp_path / "run").state == "running"
    assert servers.listening(process) == {"127.0.0.1"}
    output("scancel", *jobs())
    _, err = process.communicate(timeout=600)
    assert process.returncode == 0, err
    assert "after `ssh -N -L " in err
    assert_undisturbed(tmp_path / "run")
    assert not list(Path(cluster["shared_folder"]).iterdir())
    assert not list(tmp_path.rglob("oops"))


def test_the_command_itself_can_be_a_job(search, cluster, tmp_path, assert_undisturbed):
    file = save(tmp_path / "slurm.yaml", cluster)
    path = {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    arguments = DEPLOYMENTS / "driver.sbatch", search, "--cluster", file
    output("sbatch", *arguments, cwd=tmp_path, env=os.environ | path)
    until(lambda: not jobs(), 600, 1)
    assert "Report: " in (log := next(tmp_path.glob("gwdask-*.log")).read_text()), log
    assert_undisturbed(tmp_path / "run")


def test_workers_finish_their_tasks_and_retire_before_their_wall_time(cluster, tmp_path):
    def note_job():
        import time

        with (tmp_path / "started").open("a") as file:
            file.write(".")
        time.sleep(2)
        return os.environ["SLURM_JOB_ID"]

    # SLURM's shortest wall time is a minute, so the workers are told that it is nearly up.
    hurry = "export GWDASK_RETIRE_AT=$((GWDASK_RETIRE_AT - 40))"
    settings = cluster | {"walltime": "1min", "max_jobs": 1, "setup": hurry}
    with Venue(None, settings, None, None).connected([]) as client:
        assert output("squeue", "-h", "-o", "%l").split() == ["1:00"]
        stage = Stage("test", tmp_path / "stage", "key")
        results = stage.run(client, dict.fromkeys("abcdef", note_job))
    assert len(set(results.values())) > 1
    assert (tmp_path / "started").read_text() == "." * 6


def test_jobs_follow_the_work_and_talk_only_to_those_with_the_keys(cluster, tmp_path):
    def wait_for_company():
        import time

        (tmp_path / os.environ["SLURM_JOB_ID"]).touch()
        while len(list(tmp_path.glob("[0-9]*"))) < 2:
            time.sleep(0.1)
        return os.environ["OMP_NUM_THREADS"]

    with Venue(None, cluster | {"idle_time": "3s"}, None, None).connected([]) as client:
        assert len(jobs()) == 1
        parts = {f"part-{number}": wait_for_company for number in range(60)}
        assert set(Stage("test", tmp_path / "stage", "key").run(client, parts).values()) == {"1"}
        assert boosting.trains_across(client)
        for pid in client.run(os.getpid).values():
            assert servers.listening(psutil.Process(pid).parent()) == {"127.0.0.1"}
        until(lambda: len(jobs()) == 1)

        (folder,) = Path(cluster["shared_folder"]).iterdir()
        assert stat.S_IMODE(folder.stat().st_mode) == 0o700
        assert stat.S_IMODE((folder / "setup.sh").stat().st_mode) == 0o600
        assert "PRIVATE KEY" not in output("scontrol", "write", "batch_script", *jobs(), "-")
        address = client.scheduler.address
        assert address.startswith("tls://")
        with pytest.raises(OSError, match=r"Timed out|closed"):
            Client(address.replace("tls", "tcp"), timeout=2, set_as_default=False)
        with pytest.raises((OSError, ConnectionError), match=r"TLS|Timed out"):
            Client(address, security=batch.Security.temporary(), timeout=2, set_as_default=False)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGHUP, signal.SIGTERM])
def test_an_interruption_leaves_no_job_not_even_a_waiting_one(
    search, cluster, start, tmp_path, number
):
    queue = "main" if number == signal.SIGINT else "closed"
    file = save(tmp_path / "slurm.yaml", cluster | {"queue": queue, "min_jobs": 2})
    # A shell starts its background jobs deaf to Ctrl-C.
    process = start("run", search, "--cluster", file, preexec_fn=lambda: signal.signal(number, 0))
    until(lambda: len(jobs()) == 2 and (queue == "closed" or receipts(tmp_path / "run")))
    os.killpg(process.pid, number)
    assert process.communicate(timeout=90)[1].endswith("again to resume.\n")
    assert process.returncode == 130
    assert gwdask.status(tmp_path / "run").state == "interrupted"
    assert not list(tmp_path.rglob("setup.sh"))


def test_a_failing_task_leaves_no_job(cluster, tmp_path):
    connected = Venue(None, cluster, None, None).connected([])
    with pytest.raises(ResourceError, match="ZeroDivisionError"), connected as client:
        Stage("test", tmp_path / "stage", "key").run(client, {"a": lambda: 1 / 0})


def test_a_refused_job_is_explained(search, cluster, tmp_path):
    with pytest.raises(InputError, match=r"refused the job: .*[Ii]nvalid partition"):
        gwdask.run(search, out=tmp_path / "run", cluster=cluster | {"queue": "nowhere"})


def test_jobs_that_cannot_start_are_explained(search, cluster, tmp_path):
    settings = cluster | {"python": "/no/python", "min_jobs": 2}
    with pytest.raises(ResourceError, match=r"before their workers connect.*/no/python"):
        gwdask.run(search, out=tmp_path / "run", cluster=settings)
    assert gwdask.status(tmp_path / "run").state == "failed"
