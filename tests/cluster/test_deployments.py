"""Cluster files, and the scripts for the batch systems that cannot be run on one machine."""

import os
import re
import shutil
from pathlib import Path

import pytest
import yaml
from distributed import Security

from gwdask import InputError
from gwdask.cluster import batch
from gwdask.config.deployment import load_deployment
from tests.cluster.servers import output, program

DEPLOYMENTS = Path(__file__).parents[2] / "deployments"
ODD = "it's $(HOME) `id`"


def script(system, folder, **changes):
    settings = yaml.safe_load((DEPLOYMENTS / f"{system}.yaml").read_text()) | changes
    return (
        batch.BatchQueue(load_deployment(settings), "tls://head:1", folder).job("j0").job_script()
    )


def test_htcondor_accepts_the_submit_file(tmp_path):
    (file := tmp_path / "job").write_text(
        script("htcondor", tmp_path / ODD, directives="+Mine = 7")
    )
    alone = os.environ | {
        "CONDOR_CONFIG": "ONLY_ENV",
        "_CONDOR_ARCH": "X86_64",
        "_CONDOR_OPSYS": "LINUX",
    }
    job = output(program("condor_submit"), "-dry-run", "-", file, env=alone, cwd=tmp_path)
    for line in ("DaskWorkerCores=4", "Mine=7", 'AcctGroup="my.accounting.group"'):
        assert line in job.splitlines()
    assert "DaskWorkerMemory=12000000000" in job
    assert "tls://head:1" in job
    assert "$(HOME)" in job


def test_the_pbs_script_asks_for_its_resources_and_starts_workers_with_tls(tmp_path):
    (python := tmp_path / "my python").write_text('#!/bin/sh\necho "$@"; env\n')
    python.chmod(0o700)
    changes = {"python": str(python), "setup": ["export MINE=7"], "shared_folder": tmp_path / ODD}
    settings, security = load_deployment({"system": "pbs"} | changes), Security.temporary()
    with batch.job_folder(settings, security, with_storage=False) as folder:
        text = script("pbs", folder, **changes)
        output("bash", input=text)
        arguments, _, environment = (folder / "j0.log").read_text().partition("\n")
    wanted = {
        "-l select=1:ncpus=16:mem=45GB",
        "-l walltime=04:00:00",
        "-q my-queue",
        "-A my-account",
    }
    assert wanted <= set(re.findall(r"#PBS (.*)", text))
    for argument in ("tls://head:1", "--protocol tls", "--nthreads 1", "--nworkers 16"):
        assert argument in arguments
    assert f"TLS__WORKER__KEY={security.tls_worker_key}" in environment
    assert {"MINE=7", "DASK_DISTRIBUTED__COMM__REQUIRE_ENCRYPTION=True"} <= set(
        environment.split("\n")
    )
    assert "PRIVATE" not in text + arguments


def test_keys_that_a_killed_command_left_are_deleted_and_a_running_ones_are_not(tmp_path):
    settings = load_deployment({"system": "pbs", "shared_folder": tmp_path})
    with batch.job_folder(settings, security := Security.temporary(), False) as running:
        killed = shutil.copytree(running, tmp_path / "gwdask-killed")
        with batch.job_folder(settings, security, False):
            assert [(own / "setup.sh").exists() for own in (running, killed)] == [True, False]


def test_jobs_that_pbs_lists_as_finished_are_not_alive(tmp_path, monkeypatch):
    listing = """
Job ID          Username Queue    Jobname    SessID NDS TSK Memory Time  S Time
--------------- -------- -------- ---------- ------ --- --- ------ ----- - -----
12.a-long-name* me       work     gwdask       4711   1  16   45gb 04:00 R 00:07
13.a-long-name* me       work     gwdask        --    1  16   45gb 04:00 Q   --
14.a-long-name* me       work     gwdask       4712   1  16   45gb 04:00 F 00:09
"""
    monkeypatch.setattr(batch, "_call", lambda command: listing)
    queue = batch.BatchQueue(load_deployment({"system": "pbs"}), "", tmp_path)
    queue._ids = {"running": "12", "queued": "13", "finished": "14", "gone": "1"}
    assert queue.alive() == {"running", "queued"}


@pytest.mark.parametrize(
    "text", ["4:00:00", "04:00:00", '"4:00:00"', "4h", "240 min", "0-04:00:00"]
)
def test_wall_times_as_people_write_them(tmp_path, text):
    content = f"\ufeffsystem: SLURM\r\nwalltime: {text}\r\nmemory: 16G\r\naccount: 1234\r\n"
    (file := tmp_path / "cluster.yaml").write_text(content, encoding="utf-8")
    settings = load_deployment(file)
    assert (settings.walltime, settings.memory, settings.account) == (14_400, 2**34, "1234")


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("walltime: 60", "could mean several things"),
        ("walltime: 1:30", "could mean several things"),
        ("memory: 16", "needs a unit"),
        ("memory: 1GB", "whole job"),
        ("qeue: a", "no setting qeue.*queue"),
        ("image: a", "slurm has no setting image"),
        ('account: "a\\nrm x"', "may hold only"),
        ('directives: ["a\\nrm x"]', "single line"),
        ("directives: [-M other]", "SLURM_CLUSTERS"),
        ("min_jobs: 11", "more than max_jobs"),
    ],
)
def test_a_bad_setting_is_named(tmp_path, line, cause):
    (file := tmp_path / "cluster.yaml").write_text(f"system: slurm\n{line}\n")
    with pytest.raises(InputError, match=cause):
        load_deployment(file)
