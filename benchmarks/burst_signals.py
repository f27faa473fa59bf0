"""What the burst search makes of signals in Gaussian noise, beside Coherent WaveBurst.

python -m benchmarks.burst_signals [SIGNALS OF EACH KIND]
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import gwdask
from gwdask.cluster.local import local_client
from tests.burst import scenes

KINDS = {
    "bbh": [
        (scenes.merger, 24), (scenes.merger, 12),
        (scenes.sine_gaussian, 15), (scenes.noise_burst, 15),
    ],
    "imbh": [(scenes.heavy_merger, 24), (scenes.heavy_merger, 12)],
}  # fmt: skip


def report(kind: str, snr: int, own: pd.DataFrame) -> None:
    found = own.dropna(subset="eta0")
    print(
        f"\n{kind} of SNR {snr}: {len(found)} of {len(own)} found, {np.sum(found.veto == '')} pass "
        f"the vetoes; median overlap {found.overlap.median():.3f}, "
        f"{np.sum(found.overlap >= 0.9)} over 0.9; median eta0 {found.eta0.median():.1f}"
    )
    missed = own[own.eta0.isna()]
    print(f"  {np.sum(missed.weaker_snr < 5)} of those missed have an SNR under 5 in one detector")
    if "merger" in kind:
        # Of the sources that arrive with one SNR, each orientation has a share as its volume.
        print(f"  By volume, {np.sum(found.reach**3) / np.sum(own.reach**3):.1%} are found")
    if kind != "merger":
        return
    for name, (low, high) in scenes.CWB_RANGES[snr].items():
        median = found[name].median()
        print(
            f"  {name:20}{median:8.3f} {'in' if low <= median <= high else 'OUTSIDE'} {low}-{high}"
        )
    for name, theirs in scenes.CWB_MEDIANS[snr].items():
        print(f"  {name:20}{found[name].median():8.3f} against {theirs}")


def main(count: int) -> None:
    with local_client() as client:
        for preset, kinds in KINDS.items():
            with tempfile.TemporaryDirectory() as scratch:
                folder, settings = Path(scratch), {"searches": "burst", "background.years": 1e-6}
                settings["injections"] = []
                bursts = scenes.write_scene(folder / "strain", kinds * count, seed=7)
                run = gwdask.run(
                    preset, folder / "strain", folder / "run", settings=settings, client=client
                )
                for (kind, snr), own in scenes.recovered(run, bursts).groupby(["kind", "snr"]):
                    report(kind, snr, own)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 200)
