"""What the benchmarks share."""

import os
import re
import resource
from pathlib import Path

from distributed import Client

import gwdask
from gwdask.config.load import ConfigSource


def describe_machine() -> str:
    """The processor, as Linux names it."""
    info = Path("/proc/cpuinfo").read_text()
    model = re.findall(r"model name\s*: (.*)", info)[0]
    return f"{model}, {os.cpu_count()} cores, {'with' if 'avx512f' in info else 'no'} AVX-512"


def peak_megabytes(client: Client) -> float:
    """The most memory that any worker has held."""
    usage = client.run(lambda: resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)
    return max(usage.values()) / 1024


def one_detector(preset: ConfigSource, seconds: int) -> dict:
    """Settings for Gaussian noise in H1 alone, with the noise curve of the preset's bank."""
    curve = gwdask.load_config(preset).inspiral.bank.noise_curve
    return {"simulation": {"detectors": {"H1": curve}, "duration": seconds, "noise": "gaussian"}}


def warm_up(client: Client, folder: Path) -> None:
    """Have the workers import and compile everything, in a short run."""
    settings = {"simulation.duration": 64, "simulation.signals": [], "injections": []}
    settings["searches"] = "inspiral"
    gwdask.run("demo", out=folder / "warm-up", settings=settings, client=client)
