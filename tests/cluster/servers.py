"""Real servers on loopback, for as long as a test needs them."""

import getpass
import os
import shutil
import socket
import subprocess
import time
from contextlib import ExitStack, contextmanager

import psutil
import pytest


def program(name):
    """Its path. A test that needs a missing one is skipped, or fails where all must be run."""
    if not (path := shutil.which(name, path=f"{os.environ['PATH']}:/usr/sbin")):
        (pytest.fail if os.environ.get("GWDASK_TEST_SERVERS") else pytest.skip)(f"no {name} here")
    return path


def free_ports(count):
    with ExitStack() as stack:
        sockets = [
            stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)
        ]
        return [own.getsockname()[1] for own in sockets]


def until(condition, seconds=180, pause=0.1):
    """What the condition gives, once that is something."""
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, f"waited {seconds} s in vain"
        time.sleep(pause)
    return found


def output(*command, check=True, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert not (check and done.returncode), done.stderr
    return done.stdout


def listening(process):
    """The hosts on which a process and its children listen."""
    family = [own := psutil.Process(process.pid), *own.children(recursive=True)]
    sockets = (one for member in family for one in member.net_connections("tcp"))
    return {one.laddr.ip for one in sockets if one.status == psutil.CONN_LISTEN}


def ports(process):
    return [own.laddr.port for own in psutil.Process(process.pid).net_connections("tcp")]


@contextmanager
def serving(folder, name, *arguments, **options):
    command = [program(name), *map(str, arguments)]
    with (folder / f"{os.path.basename(name)}.log").open("a") as log:  # noqa: PTH119
        process = subprocess.Popen(command, stdout=log, stderr=log, cwd=folder, **options)
    try:
        yield process
        assert listening(process) <= {"127.0.0.1"}
    finally:
        for own in [*psutil.Process(process.pid).children(recursive=True), process]:
            own.kill()
        process.wait()


SLURM = """
ClusterName=test
SlurmctldHost={host}(127.0.0.1)
SlurmctldPort={ports[0]}
SlurmdPort={ports[1]}
SlurmUser={user}
SlurmdUser={user}
CommunicationParameters=NoInAddrAny,NoCtldInAddrAny
AuthInfo=socket={folder}/munge
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0,sched_interval=1
SlurmdParameters=config_overrides
KillWait=5
NodeName={host} NodeAddr=127.0.0.1 CPUs=4 RealMemory=64000
PartitionName=main Nodes=ALL Default=YES State=UP
PartitionName=closed Nodes=ALL State=DOWN
"""


@contextmanager
def slurm(folder):
    """One node of four cores, which SLURM's commands use within the block."""
    host, numbers = socket.gethostname().partition(".")[0], free_ports(2)
    settings = SLURM.format(host=host, ports=numbers, user=getpass.getuser(), folder=folder)
    (folder / "slurm.conf").write_text(settings)
    (folder / "key").touch(0o600)
    (folder / "key").write_bytes(os.urandom(128))
    files = [f"--{name}-file={folder / name}" for name in ("key", "pid", "seed")]
    with pytest.MonkeyPatch.context() as patch, ExitStack() as stack:
        patch.setenv("SLURM_CONF", str(folder / "slurm.conf"))
        stack.enter_context(serving(folder, "munged", "-Ff", f"--socket={folder}/munge", *files))
        until((folder / "munge").exists)
        stack.enter_context(serving(folder, "slurmctld", "-D"))
        stack.enter_context(serving(folder, "slurmd", "-D"))
        until(lambda: "idle\n" in output("sinfo", "-h", "-o", "%t", check=False), 60)
        yield


KEY, SECRET = "TESTKEYID", "kept-out-of-every-output"


@contextmanager
def object_storage(folder):
    """SeaweedFS, with the bucket `data`. The environment leads to it within the block."""
    import s3fs

    names = "master", "volume", "filer", "s3"
    free = iter(free_ports(2 * len(names)))
    numbers = {f"{name}.port{kind}": next(free) for name in names for kind in ("", ".grpc")}
    options = [f"-{name}={port}" for name, port in numbers.items()]
    options += ["-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-s3", "-volume.max=100", f"-dir={folder}"]
    options += ["-master.volumeSizeLimitMB=256", "-master.telemetry=false", "-s3.port.iceberg=0"]
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("AWS_ACCESS_KEY_ID", KEY)
        patch.setenv("AWS_SECRET_ACCESS_KEY", SECRET)
        patch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{numbers['s3.port']}")
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        with serving(folder, "weed", "server", *options) as server:
            until(lambda: numbers["s3.port"] in ports(server))
            (system := s3fs.S3FileSystem()).mkdir("data")
            yield system
        s3fs.S3FileSystem.clear_instance_cache()
