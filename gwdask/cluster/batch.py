"""Workers as jobs of SLURM, PBS or HTCondor, round a scheduler in this process."""

import getpass
import logging
import re
import shlex
import shutil
import socket
import subprocess
import sys
import tempfile
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any
from unittest.mock import patch

from distributed import Client, Scheduler, Security, SpecCluster

from gwdask.cluster.fleet import Fleet, QueueError
from gwdask.cluster.launch import PUBLIC_ENVIRONMENT, WORKER_OPTIONS, secret_environment
from gwdask.cluster.local import DASHBOARD, LOOPBACK, any_dashboard_port
from gwdask.cluster.workers import RETIREMENT
from gwdask.config.deployment import BatchDeployment
from gwdask.errors import InputError
from gwdask.io.locks import holding, is_held
from gwdask.io.paths import cache_folder

# On being imported, it would make Ctrl-C end the process in silence, as if with success.
with patch("signal.signal"):
    from dask_jobqueue.core import Job
    from dask_jobqueue.htcondor import HTCondorJob
    from dask_jobqueue.pbs import PBSJob
    from dask_jobqueue.slurm import SLURMJob

_JOBS = {"slurm": SLURMJob, "pbs": PBSJob, "htcondor": HTCondorJob}
# Each line of these begins with the number of a job. One that HTCondor has held will never run.
_LISTINGS = {
    "slurm": "squeue --noheader --all --format=%i --user={user}",
    "pbs": "qstat -u {user}",
    "htcondor": "condor_q {user} -constraint JobStatus!=5 -autoformat ClusterId",
}
_FINISHED_IN_PBS = re.compile(r"\s[CF]\s+\S+\s*$")
_SETUP = "setup.sh"
_COMMAND_SECONDS = 60


@contextmanager
def batch_client(settings: BatchDeployment, with_storage: bool) -> Iterator[Client]:
    """Start the scheduler, and keep jobs in the queue until the block ends."""
    if not shutil.which(command := _JOBS[settings.system].submit_command):
        raise InputError(f"There is no {command} here. Run this on the cluster's login node.")
    security = Security.temporary()
    with ExitStack() as stack:
        folder = stack.enter_context(job_folder(settings, security, with_storage))
        cluster = stack.enter_context(_start_scheduler(settings, security))
        client = stack.enter_context(Client(cluster, set_as_default=False))
        fleet = Fleet(
            client, BatchQueue(settings, cluster.scheduler_address, folder), settings, folder.name
        )
        port = cluster.scheduler.http_server.port
        fleet.dashboard = f"http://{LOOPBACK}:{port}"
        login = f"{getpass.getuser()}@{socket.gethostname()}"
        fleet.tunnel = f"ssh -N -L {port}:{LOOPBACK}:{port} {login}"
        with fleet.sailing():
            yield client


def _start_scheduler(settings: BatchDeployment, security: Security) -> SpecCluster:
    options = {"protocol": "tls://", "port": 0, "security": security}
    options |= {"host": settings.host, "interface": settings.interface}
    options |= {"dashboard": True, "dashboard_address": DASHBOARD}
    try:
        with any_dashboard_port():
            return SpecCluster(
                scheduler={"cls": Scheduler, "options": options},
                security=security,
                silence_logs=logging.CRITICAL,
            )
    except RuntimeError as error:
        cause = error.__cause__.__cause__ or error.__cause__ if error.__cause__ else error
        raise InputError(
            f"The scheduler cannot listen ({cause}). Check interface or host."
        ) from None


@contextmanager
def job_folder(settings: BatchDeployment, security: Security, with_storage: bool) -> Iterator[Path]:
    """A folder that only its owner can read, with the jobs' keys. Their logs outlast a failure."""
    parent = settings.shared_folder or cache_folder() / "jobs"
    if not str(parent).isprintable():
        raise InputError(f"A job's script cannot name the folder {str(parent)!r}.")
    parent.mkdir(parents=True, exist_ok=True)
    # A command that was killed outright could not delete its own keys. Locks may be per machine.
    own_lock = f"{socket.gethostname()}.lock"
    for lock in parent.glob(f"gwdask-*/{own_lock}"):
        with suppress(OSError):
            if (lock.parent / _SETUP).exists() and not is_held(lock):
                (lock.parent / _SETUP).unlink()
    folder = Path(tempfile.mkdtemp(prefix="gwdask-", dir=parent))
    variables = PUBLIC_ENVIRONMENT | secret_environment(security, with_storage)
    variables["GWDASK_CACHE"] = str(cache_folder())
    # The last task has a tenth of the time, or ten minutes, but at most a third.
    margin = min(max(settings.walltime // 10, 600), settings.walltime // 3)
    lines = [f"export {RETIREMENT}=$(($(date +%s) + {settings.walltime - margin}))"]
    # The user's commands come first, so that a `set -x` among them can be undone.
    lines += [*settings.setup, "set +xv"]
    lines += [f"export {name}={shlex.quote(value)}" for name, value in variables.items()]
    try:
        with holding(folder / own_lock, f"{folder} is in use."):
            (folder / _SETUP).touch(0o600)
            (folder / _SETUP).write_text("\n".join(lines) + "\n")
            yield folder
    finally:
        for name in (_SETUP, own_lock):
            (folder / name).unlink(missing_ok=True)
        with suppress(OSError):
            folder.rmdir()
    shutil.rmtree(folder, ignore_errors=True)


class BatchQueue:
    """The `Queue` of a batch system."""

    def __init__(self, settings: BatchDeployment, scheduler: str, folder: Path) -> None:
        self._settings, self._scheduler, self._folder = settings, scheduler, folder
        self._ids: dict[str, str] = {}

    def job(self, name: str) -> Job:
        """What writes and submits its script. That puts text in as it is, so it is quoted here."""
        settings = self._settings
        log, setup = (self._quoted(self._folder / own) for own in (f"{name}.log", _SETUP))
        # Workers would listen on every interface, though none of another machine could join.
        alone = ["--host", LOOPBACK] * (settings.host in (LOOPBACK, "localhost"))
        return _JOBS[settings.system](
            self._scheduler, name=name, job_name="gwdask", cores=settings.cores,
            processes=settings.cores, memory=f"{settings.job_memory}B", protocol="tls",
            interface=settings.interface, python=self._quoted(settings.python or sys.executable),
            job_script_prologue=[f"exec >>{log} 2>&1", f". {setup}"],
            worker_extra_args=[*WORKER_OPTIONS, *alone], death_timeout=120,
            **self._particulars(),
        )  # fmt: skip

    def _particulars(self) -> dict[str, Any]:
        settings = self._settings
        if settings.system == "htcondor":
            own = {"transfer_executable": "False"}
            own |= {"accounting_group": settings.account} if settings.account else {}
            pairs = (line.split("=", 1) for line in settings.directives)
            own |= {name.strip(): value.strip() for name, value in pairs}
            return {"disk": "1GB", "job_extra_directives": own}
        minutes, seconds = divmod(settings.walltime, 60)
        silent = ["-o /dev/null", "-e /dev/null"]
        return {
            "account": settings.account,
            "queue": settings.queue,
            "walltime": f"{minutes // 60:02}:{minutes % 60:02}:{seconds:02}",
            "job_extra_directives": silent + list(settings.directives),
        }

    def _quoted(self, text: Path | str) -> str:
        quoted = shlex.quote(str(text))
        return quoted.replace("$", "$(DOLLAR)") if self._settings.system == "htcondor" else quoted

    def submit(self, name: str) -> None:
        job = self.job(name)
        try:
            # Its own way to submit would wait for ever.
            with job.job_file() as script:
                answer = _call([*shlex.split(job.submit_command), script])
            self._ids[name] = job._job_id_from_submit_output(answer)
        except (OSError, ValueError) as error:
            raise QueueError(" ".join(str(error).split())) from None

    def cancel(self, names: Collection[str]) -> None:
        command = _JOBS[self._settings.system].cancel_command
        # Each complains of a job that has ended, so only the queue tells whether it worked.
        _call([command, *(self._ids[name] for name in names)], check=False)

    def alive(self) -> set[str]:
        listing = _call(_LISTINGS[self._settings.system].format(user=getpass.getuser()).split())
        lines = (line for line in listing.splitlines() if not _FINISHED_IN_PBS.search(line))
        numbers = {found[1] for line in lines if (found := re.match(r"\s*(\d+)", line))}
        return {name for name, own in self._ids.items() if own.partition(".")[0] in numbers}

    def delay(self, name: str) -> str:
        if self._settings.system != "slurm":
            return f"`{_LISTINGS[self._settings.system].split()[0]}` may tell why."
        reason = _call(["squeue", "--noheader", "--format=%r", f"--jobs={self._ids[name]}"])
        return f"SLURM gives the reason {reason.strip()}."

    def last_words(self, name: str) -> str:
        if not (log := self._folder / f"{name}.log").exists():
            return f"They were cancelled or held, or cannot see {self._folder} (shared_folder)."
        lines = log.read_text(errors="replace").strip().splitlines() or ["nothing"]
        errors = [line for line in lines if re.match(r"[\w.]*Error: ", line)]
        return f"{log} says: {(errors or lines[-1:])[0].rstrip('.')}."


def _call(command: list[str], check: bool = True) -> str:
    try:
        done = subprocess.run(command, capture_output=True, text=True, timeout=_COMMAND_SECONDS)
    except (OSError, subprocess.TimeoutExpired) as error:
        raise QueueError(str(error)) from None
    if check and done.returncode:
        raise QueueError(" ".join((done.stderr or done.stdout).split()))
    return done.stdout
