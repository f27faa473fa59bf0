"""The demo through SLURM and through Kubernetes on this machine, against a local run of it.

python -m benchmarks.clusters FOLDER [slurm|kubernetes]...

It needs the tests' servers. Under SLURM the jobs have two minutes each, and one is cancelled.
"""

import shutil
import sys
import tempfile
import threading
from pathlib import Path
from unittest.mock import patch

import pandas as pd

import gwdask
from gwdask.pipeline.burst import training as burst_training
from tests.cluster import servers
from tests.cluster.control_plane import Node, control_plane, kubectl
from tests.cluster.servers import output, until

DEPLOYMENTS = Path(__file__).parents[1] / "deployments"
JOBS = {"system": "slurm", "host": "127.0.0.1", "cores": 1, "min_jobs": 2, "max_jobs": 2}


def through_slurm(folder: Path) -> gwdask.Run:
    def cancel_one():
        until(lambda: list(folder.glob("run/inspiral/triggers/*.parquet")), 900)
        output("scancel", output("squeue", "-h", "-o", "%i").split()[0])

    def fit_across(client, *arguments):
        print(f"XGBoost trains across {len(client.nthreads())} workers.")
        return fit(client, *arguments)

    fit = burst_training.fit_across
    with servers.slurm(folder), patch.object(burst_training, "fit_across", fit_across):
        threading.Thread(target=cancel_one).start()
        run = gwdask.run("demo", out=folder / "run", cluster=JOBS | {"walltime": "2min"})
        states = output("squeue", "-h", "-t", "all", "-o", "%T").split()
        print(f"Jobs left: {len(output('squeue', '-h').split())}. The latest ended as {states}.")
    return run


def through_kubernetes(folder: Path) -> gwdask.Run:
    files = shutil.copytree(DEPLOYMENTS, folder / "deployments")
    text = (files / "kubernetes.yaml").read_text()
    text = text.replace("cores: 4", "cores: 1").replace("max_jobs: 16", "max_jobs: 2")
    (files / "kubernetes.yaml").write_text(text)
    with control_plane(folder) as kubeconfig:
        (node := Node(folder, kubeconfig)).start()
        try:
            kubectl("apply", "-k", files)
            driver = until(
                lambda: next((name for name in list(node.ended) if "search" in name), ""), 3600, 1
            )
            print(node.log(driver))
        finally:
            node.over.set()
            node.join()
    return gwdask.Run(folder / "gwdask-data" / "demo")


def main(folder: str, *systems: str) -> None:
    local = gwdask.run("demo", out=Path(folder, "run"))
    for system in systems or ("slurm", "kubernetes"):
        with tempfile.TemporaryDirectory() as own:
            run = {"slurm": through_slurm, "kubernetes": through_kubernetes}[system](Path(own))
            for table in ("candidates", "events", "injections"):
                ours, theirs = getattr(run, table), getattr(local, table)
                pd.testing.assert_frame_equal(ours, theirs, check_exact=True)
            print(f"{system}: the same {len(run.candidates):,} candidates, to the last bit.")


if __name__ == "__main__":
    main(*sys.argv[1:])
