"""`gwdask run bbh` round known mergers, through the command line and with default settings.

python -m benchmarks.real_events FOLDER

FOLDER holds a folder of strain for each event, and `expected.csv` with the columns `event`, `gps`,
and `pycbc_snr_H1` and so on.
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

import gwdask
from benchmarks.common import describe_machine


def main(events: Path) -> None:
    print(describe_machine())
    for event, known in pd.read_csv(events / "expected.csv", index_col="event").iterrows():
        with tempfile.TemporaryDirectory() as out:
            command = ["-m", "gwdask", "run", "bbh", "--strain", events / event, "--out", out]
            # Maps need an extra, and take a minute each.
            command.append("--set=report.sky_maps=0")
            began = time.perf_counter()
            subprocess.run([sys.executable, *command], check=True, capture_output=True)
            elapsed, first = time.perf_counter() - began, gwdask.Run(out).events.iloc[0]
        pycbc_snr = np.sqrt((known.filter(like="pycbc_snr") ** 2).sum())
        print(
            f"{event}: first event {first.gps - known.gps:+.3f} s away in {first.detectors} "
            f"({first.searches}), p_astro {first.p_astro:.2f}, "
            f"SNR {first.snr:.1f} (PyCBC {pycbc_snr:.1f}, ratio {first.snr / pycbc_snr:.3f}), "
            f"{elapsed:.0f} s",
            flush=True,
        )


if __name__ == "__main__":
    main(Path(sys.argv[1]))
