"""What the burst search's screen loses, against the plain search of the tests.

python -m benchmarks.burst_completeness [CONFIGURATION [DETECTOR]...]
"""

import sys
import tempfile
from pathlib import Path

import numpy as np

import gwdask
from gwdask.burst.search import find_events
from gwdask.burst.stretch import MARGIN, make_stretch
from gwdask.cluster.local import local_client
from gwdask.pipeline.burst.tiles import event_table
from tests.burst.reference import by_pixels, plain_events, simulated_maps

T, SECONDS, LAGS, BLOCKS = 1_240_000_000, 500, 200, 24
SPACING = 20
CURVES = {"H1": "aligo_o3", "L1": "aligo_o3", "V1": "virgo_o3"}
TOTAL_MASSES = {"bbh": (20, 120), "imbh": (120, 400)}


def both_ways(maps, block: int, lags: int) -> tuple[np.ndarray, ...]:
    """Of the plain search's events: the time, whether it passes the vetoes, and the screen."""
    gps = T + block * SECONDS - MARGIN + np.arange(SECONDS + 2 * (lags + MARGIN))
    stretch, network = (
        make_stretch(maps.basis, [maps.read(d, gps) for d in maps.detectors]),
        maps.network,
    )
    plain = [event for lag in range(lags) for event in plain_events(stretch, network, SECONDS, lag)]
    fast = find_events(stretch, network, range(MARGIN, MARGIN + SECONDS), lags)
    plain, fast = (by_pixels(events, maps.basis, SECONDS) for events in (plain, fast))
    table = event_table(maps, list(plain.values()))
    return (
        gps[0] - T + table["time"][:, 0],
        table["veto"] == "",
        np.array([key in fast for key in plain], bool),
    )


def compare(client, configuration: str, simulation: dict, lags: int) -> list[np.ndarray]:
    settings = {"duration": BLOCKS * SECONDS, "noise": "realistic", "seed": 5} | simulation
    config = gwdask.load_config({"simulation": settings, "burst": {"configuration": configuration}})
    with tempfile.TemporaryDirectory() as folder:
        maps = simulated_maps(client, config, Path(folder))
        parts = [client.submit(both_ways, maps, block, lags) for block in range(BLOCKS)]
        return [np.concatenate(own) for own in zip(*client.gather(parts), strict=True)]


def main(configuration: str = "bbh", *detectors: str) -> None:
    network = {"detectors": {name: CURVES[name] for name in detectors or ("H1", "L1")}}
    random, count = np.random.default_rng(0), BLOCKS * SECONDS // SPACING - 1
    # Drawn as SNR to the -2, so weights of the same make them uniform in volume.
    snrs = 1 / random.uniform(1 / 40, 1 / 7, count)
    masses = random.uniform(*TOTAL_MASSES[configuration], count) / 2
    signals = [
        {"time": (number + 0.5) * SPACING, "mass1": mass, "mass2": mass, "snr": snr}
        for number, (mass, snr) in enumerate(zip(masses.tolist(), snrs.tolist(), strict=True))
    ]
    with local_client() as client:
        _, passes, kept = compare(
            client, configuration, network, LAGS // (len(network["detectors"]) - 1) ** 3
        )
        print(
            f"Background: {kept.sum()} of {len(kept)} events ({kept.mean():.1%}), "
            f"and {kept[passes].sum()} of the {passes.sum()} that pass the vetoes"
        )
        times, _, kept = compare(client, configuration, network | {"signals": signals}, 1)
    near = abs(times % SPACING - SPACING / 2) < 1
    plain, fast = (np.unique(times[own] // SPACING).astype(int) for own in (near, near & kept))
    volume = np.sum(snrs[fast] ** -2.0) / np.sum(snrs[plain] ** -2.0)
    print(f"Signals: {len(fast)} of {len(plain)}, and {volume:.1%} of the sensitive volume")


if __name__ == "__main__":
    main(*sys.argv[1:])
