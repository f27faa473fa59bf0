"""Time and memory of a whole run on two simulated detectors, for some data and ten times as much.

python -m benchmarks.scaling [PRESET [SECONDS]]
"""

import sys
import tempfile
import time
from pathlib import Path

import gwdask
from benchmarks.common import describe_machine, peak_megabytes, warm_up
from gwdask.cluster.local import local_client

# Left to itself the shorter run would take a lower threshold, and so flatter the longer one.
THRESHOLD = 5.25


def measure(preset: str, seconds: int, folder: Path) -> float:
    with local_client() as client:
        gwdask.bank(preset, folder / "bank.hdf", client=client)
        warm_up(client, folder)
        began = time.perf_counter()
        settings = {"simulation.duration": seconds, "inspiral.snr_threshold": THRESHOLD}
        settings |= {"searches": "inspiral", "injections": [], "simulation.noise": "gaussian"}
        run = gwdask.run(preset, out=folder / "run", settings=settings, client=client)
        elapsed, summary = time.perf_counter() - began, run.summary
        stages = ", ".join(f"{name} {cpu:.0f}" for name, cpu in summary["cpu_seconds"].items())
        print(
            f"{preset}, {seconds:,} s: {elapsed:.0f} s; CPU seconds: {stages}; "
            f"{summary['inspiral']['triggers']:,} triggers, "
            f"{summary['background_years']['inspiral']:.3g} years of background; "
            f"a worker's peak: {peak_megabytes(client):.0f} MB",
            flush=True,
        )
    return elapsed


def main(preset: str = "bbh", seconds: str = "3600") -> None:
    print(describe_machine())
    times = []
    for factor in (1, 10):
        with tempfile.TemporaryDirectory() as folder:
            times.append(measure(preset, factor * int(seconds), Path(folder)))
    print(f"Ten times the data took {times[1] / times[0]:.1f} times as long.")


if __name__ == "__main__":
    main(*sys.argv[1:])
