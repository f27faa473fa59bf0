"""Each stage's time with one worker over that with two, and the dry run's plan beside the run.

python -m benchmarks.two_workers FOLDER [CONFIG]

The run with two workers stays in FOLDER.
"""

import shutil
import sys
import time
from pathlib import Path

import numpy as np
import scipy.fft

import gwdask
from benchmarks.common import describe_machine, peak_megabytes
from gwdask.cluster.local import local_client
from gwdask.io.files import file_sizes

WARM_UP = {
    "simulation.duration": 1200,
    "simulation.signals": [],
    "injections": [],
    "background.years": 0.01,
}


def measure(config: str, folder: Path, workers: int):
    with local_client(workers) as client:
        gwdask.run(config, out=folder / "warm-up", settings=WARM_UP, client=client)
        shutil.rmtree(folder)
        status = gwdask.status(gwdask.run(config, out=folder, client=client))
        print(f"A worker's peak: {peak_megabytes(client):.0f} MB")
    return status


def busy(_=None) -> float:
    samples, start = np.ones((64, 1024), np.complex64), time.perf_counter()
    for _ in range(8000):
        scipy.fft.fft(samples)
    return time.perf_counter() - start


def main(folder: str, config: str = "demo") -> None:
    print(describe_machine())
    with local_client(2) as client:
        alone, together = client.submit(busy).result(), max(client.run(busy).values())
    print(f"The machine's own ratio, for Fourier transforms: {2 * alone / together:.2f}")
    one, two = (measure(config, Path(folder, "run"), workers) for workers in (1, 2))
    for name, stage in one.stages.items():
        ratio = stage.seconds / two.stages[name].seconds
        print(f"{name:13} {stage.tasks:5} tasks {stage.seconds:6.1f} s {ratio:5.2f}")
    whole = [own.updated - own.started for own in (one, two)]
    print(f"The whole run: {whole[0]:.0f} s, {whole[0] / whole[1]:.2f}")

    plan, run = gwdask.plan(config), gwdask.Run(Path(folder, "run"))
    hours = sum(run.summary["cpu_seconds"].values()) / 3600
    tasks = sum(own.tasks for own in plan.work), sum(own.tasks for own in two.stages.values())
    print(f"Planned over real: core-hours {plan.core_hours / hours:.2f}", end=", ")
    print(f"disk {plan.disk_bytes / sum(file_sizes(run.folder).values()):.2f}", end=", ")
    print(f"tasks {tasks[0] / tasks[1]:.2f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
