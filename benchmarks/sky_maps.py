"""How often BAYESTAR's map from our export holds the true position of a signal.

python -m benchmarks.sky_maps FOLDER [COUNT]

Each map takes most of a minute of a core, and is kept in FOLDER.
"""

import sys
from pathlib import Path

import lal
import numpy as np
from scipy.stats import kstest

import gwdask
from gwdask.cluster.local import local_client

START, SPACING, LEAST_SNR = 1_240_000_000, 40, 9
DETECTORS = ("H1", "L1")


def draw_signal(random: np.random.Generator, time: float) -> dict:
    """One of those that fill space and reach an SNR, as BAYESTAR's prior has them."""
    sidereal = lal.GreenwichMeanSiderealTime(START + time)
    while True:
        ra, polarization = random.uniform(0, 2 * np.pi, 2)
        sine, cosine = random.uniform(-1, 1, 2)
        plus, cross = np.transpose([
            lal.ComputeDetAMResponse(
                lal.cached_detector_by_prefix[name].response, ra, np.arcsin(sine), polarization,
                sidereal,
            )
            for name in DETECTORS
        ])  # fmt: skip
        power = np.mean((plus * (1 + cosine**2) / 2) ** 2 + (cross * cosine) ** 2)
        if random.random() < power**1.5:
            break
    mass2, mass1 = np.sort(random.uniform(20, 55, 2))
    angles = {"ra": ra, "dec": np.arcsin(sine), "inclination": np.arccos(cosine)}
    sizes = {"mass1": mass1, "mass2": mass2, "snr": LEAST_SNR * random.random() ** (-1 / 3)}
    return angles | sizes | {"time": time, "polarization": polarization}


def credible_level(export: Path, signal: dict) -> tuple[float, float]:
    """That of the true position, and the square degrees of 90 %."""
    from astropy.coordinates import SkyCoord
    from ligo.skymap import bayestar, io, postprocess

    if not (path := export.with_suffix(".fits")).exists():
        (event,) = io.events.open(str(export)).values()
        io.write_sky_map(str(path), bayestar.localize(event, "IMRPhenomD", 20))
    where = SkyCoord(signal["ra"], signal["dec"], unit="rad")
    found = postprocess.crossmatch(io.read_sky_map(str(path), moc=True), where, contours=[0.9])
    return found.searched_prob, found.contour_areas[0]


def main(folder: str, count: str = "44") -> None:
    random = np.random.default_rng(1)
    signals = [draw_signal(random, SPACING * (number + 1)) for number in range(int(count))]
    simulation = {"gps_start": START, "duration": SPACING * (len(signals) + 1), "noise": "gaussian"}
    settings = {"searches": "inspiral", "injections": [], "report.pages": 0}
    settings["simulation"] = simulation | {"signals": signals}
    with local_client() as client:
        run = gwdask.run("demo", out=Path(folder, "run"), settings=settings, client=client)
        events, maps = run.events.query("not single_detector"), []
        for signal in signals:
            for name in events.name[abs(events.gps - START - signal["time"]) < 0.1]:
                export = gwdask.export(run, "coinc", Path(folder, f"{name}.xml"), event=name)
                maps.append(client.submit(credible_level, export, signal))
        levels, areas = np.transpose(client.gather(maps))
    print(f"{len(levels)} of {len(signals)} signals are coincident events.")
    print(f"The median area of 90 % is {np.median(areas):.0f} square degrees.")
    for level in (0.5, 0.9):
        print(f"{np.sum(levels < level)} lie in the region of {level:.0%}.")
    print(f"Kolmogorov and Smirnov's p is {kstest(levels, 'uniform').pvalue:.2f}.")


if __name__ == "__main__":
    main(*sys.argv[1:])
