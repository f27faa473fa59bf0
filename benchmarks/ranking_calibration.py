"""Whether the learned ranking's false-alarm rates and p_astro mean what they say.

python -m benchmarks.ranking_calibration [RUNS]

Each run trains on its own glitchy noise. Then it is made again, with signals that fill space.
"""

import sys
import tempfile

import numpy as np
from scipy.stats import poisson

import gwdask
from gwdask.cluster.local import local_client
from gwdask.significance.slides import YEAR

RATES = np.array([100, 300, 1000, 3000, 10_000])
SECONDS, SIGNALS, FAINTEST = 6000, 40, 5.5
MASSES = {"min_mass2": 20, "max_mass1": 50}
SETTINGS = {
    "conditioning.sample_rate": 1024,
    "inspiral": {"bank": MASSES | {"max_spin1": 0, "max_spin2": 0, "dense_match": 0.97}},
    "inspiral.snr_threshold": 4.5,
    "forest": {"repeats": 1, "trees": 1},
    "simulation": {"duration": SECONDS, "noise": "realistic", "sample_rate": 1024},
    "injections": [
        MASSES | {"name": "near", "approximant": "IMRPhenomD", "count": 200, "typical_snr": 10}
        | {"min_mass1": 20, "max_mass2": 50, "max_distance": 6000}
    ],
}  # fmt: skip


def draw_signals(seed: int) -> list[dict]:
    random = np.random.default_rng(seed)
    count = random.poisson(SIGNALS)
    times, masses = random.uniform(20, SECONDS - 20, count), random.uniform(20, 50, (count, 2))
    snrs = FAINTEST * random.random(count) ** (-1 / 3)
    return [
        {"time": time, "mass1": first, "mass2": second, "snr": snr}
        for time, (first, second), snr in zip(times, masses, snrs, strict=True)
    ]


def main(runs: str = "20") -> None:
    counts, years, summed, listed = np.zeros(len(RATES), int), 0.0, 0.0, 0
    with local_client() as client:
        for seed in range(2000, 2000 + int(runs)):
            with tempfile.TemporaryDirectory() as out:
                settings = {"simulation.seed": seed}
                run = gwdask.run(SETTINGS, out=out, settings=settings, client=client)
                assert run.summary["ranking"]["inspiral"] == "learned"
                counts += np.sum(run.events.far.to_numpy()[:, None] < RATES, axis=0)
                years += run.summary["coincident_seconds"] / YEAR

                settings["simulation.signals"] = signals = draw_signals(seed)
                run = gwdask.run(SETTINGS, out=out, settings=settings, client=client)
                start = run.summary["config"]["simulation"]["gps_start"]
                times = start + np.array([signal["time"] for signal in signals])
                listed += np.sum(abs(run.events.gps.to_numpy()[:, None] - times).min(axis=1) < 0.2)
                summed += run.events.p_astro.sum()
            chances = poisson.sf(counts - 1, years * RATES).round(3)
            print(
                f"{seed - 1999} runs. Below {RATES} a year: {counts}, expected "
                f"{(years * RATES).round(1)}, chances of so many {chances}. "
                f"Signals in the list: {listed}; the sum of p_astro: {summed:.1f}",
                flush=True,
            )


if __name__ == "__main__":
    main(*sys.argv[1:])
