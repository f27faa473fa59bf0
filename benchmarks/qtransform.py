"""The Q-transform stage beside GWpy's `QTiling`, on the same whitened strain and tiles.

OMP_NUM_THREADS=1 python -m benchmarks.qtransform

gwdask's time is the stage's own account: reading, tiles, mean energies, clusters and writing. GWpy
is given strain in memory, and neither thresholds, clusters nor writes. Its tiles cannot pass
645 Hz at 2048 Hz, so the comparison on 20-1000 Hz needs strain at 4096 Hz.
"""

import tempfile
import time
import timeit
from pathlib import Path

from gwpy.signal.qtransform import QTiling
from gwpy.timeseries import TimeSeries

import gwdask
from benchmarks.common import describe_machine, one_detector, peak_megabytes
from gwdask.cluster.local import local_client
from gwdask.config.conditioning import ConditioningSettings
from gwdask.config.qtransform import QTransformSettings
from gwdask.pipeline.data.condition import condition
from gwdask.pipeline.data.qtransform import find_q_triggers
from gwdask.qtransform.tiling import place_rows

SECONDS, REPEATS = 4100, 3
# The sample rate and the highest frequency. The last are the defaults, beyond GWpy's reach.
CASES = [(4096, 1000.0), (2048, 645.0), (2048, 1000.0)]


def with_gwdask(client, whitened, settings, folder: Path) -> float:
    """Seconds of strain for each CPU second. The first run of a worker also loads the kernels."""
    spent = [
        find_q_triggers(client, whitened, settings, folder / str(run), True).stage.cpu_seconds()
        for run in range(REPEATS)
    ]
    return sum(end - start for start, end in whitened.chunks("H1")) / min(spent)


def with_gwpy(whitened, f_max: float, seconds: int) -> tuple[float, int]:
    """Seconds of strain for each CPU second, with no overlap; and the tiles in a second."""
    start, rate = whitened.chunks("H1")[0][0], whitened.sample_rate
    strain = TimeSeries(whitened.read("H1", start, start + seconds), sample_rate=rate)
    tiling = QTiling(seconds, rate, qrange=(4, 64), frange=(20, f_max), mismatch=0.2)
    timer = timeit.Timer(
        lambda: tiling.transform(strain.fft().value, epoch=start), timer=time.process_time
    )
    tiles = sum(row.ntiles for plane in tiling for row in plane) // seconds
    return seconds / min(timer.repeat(REPEATS, 1)), tiles


if __name__ == "__main__":
    print(f"{describe_machine()}. Seconds of strain for each CPU second, the best of {REPEATS}.")
    with tempfile.TemporaryDirectory() as name, local_client(1) as client:
        folder = Path(name)
        simulation = one_detector("nsbh", SECONDS) | {"simulation.sample_rate": 4096}
        store = gwdask.simulate("nsbh", folder / "strain", settings=simulation, client=client)
        for rate, f_max in CASES:
            conditioning = ConditioningSettings(sample_rate=rate)
            whitened = condition(client, store, conditioning, "CBC", 20.0, folder)
            settings = QTransformSettings(f_max=f_max)
            rows = place_rows(settings, whitened.f_high("H1"))
            ours = with_gwdask(client, whitened, settings, folder / f"{rate}-{f_max}")
            line = f"{rate} Hz, 20-{rows[-1].f_end:.0f} Hz: gwdask {ours:,.0f}"
            line += f" ({sum(row.rate for row in rows):,} tiles a second)"
            if (rate, f_max) != CASES[-1]:
                # GWpy gets whichever length of block suits it best.
                theirs, tiles = max(with_gwpy(whitened, f_max, each) for each in (32, 64, 128, 256))
                line += f", GWpy {theirs:,.0f} ({tiles:,}), ratio {ours / theirs:.1f}"
            print(line)
        print(f"The worker's peak memory: {peak_megabytes(client):,.0f} MB")
