"""A run's results in the formats of other programs."""

from collections.abc import Callable
from pathlib import Path

import h5py
import numpy as np

from gwdask.errors import InputError
from gwdask.files import replacing
from gwdask.pipeline.run_folder import Run

_MARK = "gwdask_export"
# Seconds from a candidate to its merger at the Earth's centre. A burst's centre comes earlier.
_TOLERANCES = {"inspiral": 0.2, "burst": 1.5}


def export_run(run: Run, kind: str, path: Path) -> None:
    """Write one of the `FORMATS` to `path`, over nothing but an earlier export."""
    if kind.lower() not in FORMATS:
        raise InputError(f"There is no format {kind}. The formats are: {', '.join(FORMATS)}.")
    if path.exists() and not _is_export(path):
        raise InputError(f"{path} exists and is not an export of gwdask's. Choose another name.")
    summary = run.summary
    with replacing(path) as draft, h5py.File(draft, "w") as file:
        file.attrs.update({_MARK: kind.lower(), "simulated": summary["simulated"]})
        FORMATS[kind.lower()](run, file)


def _is_export(path: Path) -> bool:
    if not (path.is_file() and h5py.is_hdf5(path)):
        return False
    with h5py.File(path, "r") as file:
        return _MARK in file.attrs


def _challenge_events(run: Run, file: h5py.File) -> None:
    # The challenge compares two runs. Their rates would not do: one is crowded with signals.
    search = next(name for name in _TOLERANCES if name in run.summary["ranking"])
    events = run.candidates.query("search == @search and not single_detector").sort_values("gps")
    file["time"], file["stat"] = events["gps"].to_numpy(), events["rank"].to_numpy()
    file["var"] = np.full(len(events), _TOLERANCES[search])


FORMATS: dict[str, Callable[[Run, h5py.File], None]] = {"mlgwsc": _challenge_events}
