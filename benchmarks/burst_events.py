"""The burst search round known mergers, with each preset's default settings.

python -m benchmarks.burst_events FOLDER

FOLDER is as for `benchmarks.real_events`.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import gwdask
from gwdask.cluster.local import local_client
from gwdask.errors import InputError


def outcome(run: gwdask.Run, gps: float) -> str:
    candidates = run.candidates
    if not len(own := candidates[abs(candidates.gps - gps) < 0.5]):
        return f"missed, with {len(candidates)} other candidates"
    event = own.iloc[0]
    return (
        f"number {own.index[0] + 1} of {len(candidates)} in {event.detectors}, "
        f"eta0 {event.snr:.1f}, SNR {np.linalg.norm(event.filter(like='snr_').dropna()):.1f}, "
        f"veto {event.veto or 'none'}"
    )


def main(events: Path) -> None:
    with local_client() as client:
        for event, known in pd.read_csv(events / "expected.csv", index_col="event").iterrows():
            print(
                f"{event}: PyCBC's SNR {np.sqrt((known.filter(like='pycbc_snr') ** 2).sum()):.1f}"
            )
            for preset in ("bbh", "imbh"):
                with tempfile.TemporaryDirectory() as out:
                    try:
                        run = gwdask.run(
                            preset,
                            events / event,
                            out,
                            settings={"searches": "burst"},
                            client=client,
                        )
                        print(f"  {preset}: {outcome(run, known.gps)}", flush=True)
                    except InputError as error:
                        print(f"  {preset}: {error}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
