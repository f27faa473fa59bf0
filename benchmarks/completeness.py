"""What the matched filter loses against the plain one, with each preset's whole bank.

python -m benchmarks.completeness PRESET [THRESHOLD]...

The plain filter runs on a sample of the bank that includes its heaviest templates. The strain is
Gaussian noise, with a weak signal from that sample every few seconds in its second half.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import gwdask
from benchmarks.common import one_detector
from gwdask.cluster.local import local_client
from gwdask.pipeline.inspiral.bank_files import read_bank
from tests.inspiral.comparison import (
    fast_triggers,
    fit,
    pair_up,
    plain_triggers,
    share_kept,
    signals_like,
    whiten,
)

SECONDS, THRESHOLDS = 1028, (4.0, 5.0, 5.5)
RANDOM, HEAVIEST, SIGNALS = 700, 100, 160


def best_snrs(triggers: pd.DataFrame, times: np.ndarray) -> np.ndarray:
    """The highest SNR within 0.1 s of each of `times`, or 0."""
    near = (triggers.snr.to_numpy()[abs(triggers.gps - time) < 0.1] for time in times)
    return np.array([snrs.max(initial=0) for snrs in near])


def describe(plain, fast, threshold, heaviest, times) -> str:
    pairs = pair_up(plain, fast)
    heavy, kept = pairs[pairs.template.isin(heaviest)], pairs.dropna()
    same = kept[kept.gps == kept.gps_fast]
    snr_error = abs(same.snr_fast / same.snr - 1)
    chisq_error = abs(same.reduced_chisq_fast / same.reduced_chisq - 1)
    volume = np.sum(best_snrs(fast, times) ** 3) / np.sum(best_snrs(plain, times) ** 3)
    return (
        f"{len(plain):,} plain and {len(fast):,} fast triggers; "
        f"kept {share_kept(pairs, threshold):.2%}, of those 0.5 above "
        f"{share_kept(pairs, threshold + 0.5):.2%}; of the heaviest templates' {len(heavy):,}, "
        f"{share_kept(heavy, threshold):.2%} and {share_kept(heavy, threshold + 0.5):.2%}; "
        f"within 1 ms {np.mean(abs(kept.gps_fast - kept.gps) <= 1e-3):.2%}; "
        f"SNR error median {snr_error.median():.3%}, most {snr_error.max():.2%}; chi-squared error "
        f"median {chisq_error.median():.1%}, under 10 % for {np.mean(chisq_error < 0.1):.2%}; "
        f"volume {volume:.2%}"
    )


def compare(client, preset: str, thresholds: list[float], folder: Path) -> None:
    config, rng = gwdask.load_config(preset), np.random.default_rng(0)
    settings = config.inspiral
    bank = read_bank(gwdask.bank(preset, folder / "bank.hdf", client=client))
    by_mass = np.argsort(-(bank.binaries.mass1 + bank.binaries.mass2))
    heaviest = by_mass[:HEAVIEST]
    rows = np.append(heaviest, rng.choice(by_mass[HEAVIEST:], RANDOM, replace=False))
    times = np.linspace(SECONDS / 2, SECONDS - 10, SIGNALS)
    sources = bank.binaries[rng.choice(rows, SIGNALS)]
    signals = signals_like(sources, settings, times, rng.uniform(5, 8, SIGNALS))
    simulation = one_detector(preset, SECONDS) | {"simulation.signals": signals}
    store = gwdask.simulate(preset, folder / "strain", settings=simulation, client=client)

    whitened = whiten(client, store, settings, folder)
    templates, approximant = fit(bank, whitened, settings), settings.approximant
    shares = [
        client.submit(plain_triggers, whitened, templates, share, approximant, min(thresholds))
        for share in np.array_split(rows, 16)
    ]
    plain = pd.concat(client.gather(shares))
    for threshold in thresholds:
        fast = fast_triggers(client, whitened, templates, approximant, threshold, folder)
        line = describe(
            plain[plain.snr >= threshold], fast[fast.template.isin(rows)], threshold, heaviest,
            config.simulation.gps_start + times,
        )  # fmt: skip
        print(f"{preset}, threshold {threshold}: {line}", flush=True)


if __name__ == "__main__":
    with local_client() as client, tempfile.TemporaryDirectory() as folder:
        compare(client, sys.argv[1], list(map(float, sys.argv[2:] or THRESHOLDS)), Path(folder))
