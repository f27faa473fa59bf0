"""A run's results in other programs' formats."""

from pathlib import Path
from typing import Any

import h5py

from gwdask.errors import InputError
from gwdask.io.files import replacing
from gwdask.io.hdf5 import new_hdf5
from gwdask.io.ligo_lw import is_xml
from gwdask.pipeline.data.whitened import WhitenedStrain
from gwdask.pipeline.inspiral import coinc
from gwdask.pipeline.inspiral.followup import Followup
from gwdask.pipeline.results import hdf5_exports as hdf5
from gwdask.pipeline.results.explain import events_named
from gwdask.pipeline.storage.run_folder import Run
from gwdask.pipeline.storage.stage import Stage

FORMATS = (*hdf5.WRITERS, "coinc")


def export_run(run: Run, kind: str, path: Path, event: str | None, detector: str | None) -> None:
    """Write one of the `FORMATS` to `path`, over nothing but an earlier export."""
    if (kind := kind.lower()) not in FORMATS:
        raise InputError(f"There is no format {kind}. The formats are: {', '.join(FORMATS)}.")
    if path.exists() and not _is_export(path):
        raise InputError(f"{path} exists and is not an export of gwdask's. Choose another name.")
    if event and kind != "coinc":
        raise InputError("Only the format coinc is of one event.")
    if detector and kind not in ("pycbc-triggers", "omicron"):
        raise InputError("Only the formats of triggers are of one detector.")
    summary = run.summary
    if kind != "mlgwsc" and not summary["inspiral"]:
        raise InputError(f"The format {kind} needs the templated search, which this run has not.")
    detectors = [name for name, seconds in summary["analysed_seconds"].items() if seconds]
    if detector and detector.upper() not in detectors:
        raise InputError(f"The run has no {detector}, only {', '.join(detectors)}.")
    with replacing(path) as draft:
        if kind == "coinc":
            followup = Followup(
                whitened_of(run), _choose(run, event), summary["config"]["inspiral"]["approximant"]
            )
            coinc.write(followup, draft, path.name)
            return
        with new_hdf5(draft) as file:
            file.attrs.update({coinc.MARK: kind, "simulated": summary["simulated"]})
            hdf5.WRITERS[kind](run, file, [detector.upper()] if detector else detectors)


def _choose(run: Run, name: str | None) -> dict[str, Any]:
    """Its templated candidate, with the rate that it has in the list of events."""
    events = run.events.query("searches.str.contains('inspiral')")
    named = events_named(events, name) if name else events
    if not len(named):
        asked = f" {name}" * bool(name)
        raise InputError(f"The run's list has no event{asked} of the templated search.")
    event = named.iloc[0]
    candidates = run.candidates.query("search == 'inspiral'")
    return dict(candidates.loc[(candidates["gps"] - event["gps"]).abs().idxmin()]) | {
        "far": event["far"]
    }


def _is_export(path: Path) -> bool:
    if not path.is_file():
        return False
    if not h5py.is_hdf5(path):
        return is_xml(path) and coinc.has_mark(path)
    with h5py.File(path, "r") as file:
        return coinc.MARK in file.attrs


def whitened_of(run: Run) -> WhitenedStrain:
    """That of a finished run's first search."""
    summary = run.summary
    key, categories = summary["whitened"]["key"], summary["whitened"]["categories"]
    if not ((folder := run.folder / "whitened" / key) / f"{categories}.json").exists():
        raise InputError(f"{run.folder} has been cleaned. Run its command again for the strain.")
    rate = summary["config"]["conditioning"]["sample_rate"]
    return WhitenedStrain(
        Stage("conditioning", folder, key), rate, categories, cuts=summary["whitened"]["cuts"]
    )
