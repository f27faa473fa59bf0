"""One event as LIGO_LW coincidence tables, with the PSDs and SNR series that a sky map needs."""

from importlib.metadata import version
from pathlib import Path
from typing import Any

import lal
import numpy as np

from gwdask.errors import InputError
from gwdask.inspiral.snr_series import SERIES_RATE
from gwdask.io.ligo_lw import read_table
from gwdask.pipeline.inspiral.followup import Followup, Match
from gwdask.significance.slides import YEAR

MARK = "gwdask_export"
# Samples on each side of a trigger: an eighth of a second.
_REACH = SERIES_RATE // 8
# A map's cost goes as the rate of its series, which is 2048 Hz or more.
_STRIDES = (4, 2)
_PSD_SECONDS = 8
# Outside the band the PSD is infinite, which readers cannot interpolate.
_LEAST_RESPONSE = 1e-4


def has_mark(path: Path) -> bool:
    """Whether `write` made this XML file."""
    try:
        return MARK in read_table(path, "process", ["comment"]).get("comment", [])
    except InputError:
        return False


def write(followup: Followup, path: Path, name: str) -> None:
    """To `path`, which will go by this `name`."""
    import lal.series
    from igwn_ligolw import ligolw, lsctables, utils

    candidate, matches = followup.candidate, list(followup.matches())
    document = ligolw.Document()
    root = document.appendChild(ligolw.LIGO_LW())

    def add(kind: Any, rows: list[dict[str, Any]]) -> None:
        table = root.appendChild(kind.new())
        for row in rows:
            table.append(table.RowType(**dict.fromkeys(table.columnnames) | row))

    # ligo.skymap learns the sign of the phases from the program's name, and knows only a few.
    own = {"process_id": 1, "program": "gwdask", "version": version("gwdask"), "comment": MARK}
    disguise = {"process_id": 0, "program": "pycbc", "comment": "gwdask, with PyCBC's phases"}
    add(lsctables.ProcessTable, [disguise, own])
    spectra = {"param": "--reference-psd", "type": "lstring", "value": name}
    add(lsctables.ProcessParamsTable, [{"process_id": 0, "program": "pycbc"} | spectra])
    singles = [_single(followup, match) | {"event_id": n} for n, match in enumerate(matches)]
    add(lsctables.SnglInspiralTable, singles)
    shared = {"coinc_event_id": 0}
    add(
        lsctables.CoincDefTable, [{"coinc_def_id": 0, "search": "inspiral", "search_coinc_type": 0}]
    )
    slide = {"process_id": 0, "time_slide_id": 0}
    add(
        lsctables.TimeSlideTable,
        [slide | {"instrument": own.detector, "offset": 0.0} for own in matches],
    )
    instruments = ",".join(own.detector for own in matches)
    found = {"coinc_def_id": 0, "instruments": instruments, "nevents": len(matches)}
    add(lsctables.CoincTable, [shared | slide | found | {"likelihood": candidate["rank"]}])
    add(
        lsctables.CoincMapTable,
        [shared | {"table_name": "sngl_inspiral", "event_id": n} for n in range(len(matches))],
    )
    whole = {
        "ifos": candidate["detectors"], "snr": candidate["snr"], "mchirp": candidate["chirp_mass"],
        "mass": candidate["mass1"] + candidate["mass2"], "combined_far": candidate["far"] / YEAR,
    }  # fmt: skip
    add(lsctables.CoincInspiralTable, [shared | whole | _end(followup.trigger_time)])
    stride = _stride(followup, matches)
    for number, match in enumerate(matches):
        series = _series(followup, match, stride)
        element = root.appendChild(lal.series.build_COMPLEX8TimeSeries(series))
        element.appendChild(ligolw.Param.from_pyvalue("event_id", number))
    lal.series.make_psd_xmldoc({own.detector: _psd(followup, own) for own in matches}, root)
    with path.open("wb") as file:
        utils.write_fileobj(document, file, compress="gz" if name.endswith(".gz") else False)


def _centre(followup: Followup, match: Match) -> int:
    return match.series.sample_at(followup.trigger_time) if match.peak is None else match.peak


def _end(gps: float) -> dict[str, int]:
    time = lal.LIGOTimeGPS(gps)
    return {"end_time": time.gpsSeconds, "end_time_ns": time.gpsNanoSeconds}


def _single(followup: Followup, match: Match) -> dict[str, Any]:
    """A detector without a trigger has no SNR, but its series still bears on the sky map."""
    candidate, series = followup.candidate, match.series
    row = {name: candidate[name] for name in ("mass1", "mass2", "spin1z", "spin2z")}
    row |= dict.fromkeys(("spin1x", "spin1y", "spin2x", "spin2y"), 0.0)
    row |= {"process_id": 0, "ifo": match.detector, "mchirp": candidate["chirp_mass"]}
    row |= {"sigmasq": series.sigma**2, "f_final": followup.whitened.sample_rate / 2}
    if match.peak is not None:
        snr = series.values[match.peak]
        row |= {
            "snr": abs(snr),
            "coa_phase": np.angle(snr),
            "eff_distance": series.sigma / abs(snr),
        }
    return row | _end(series.start + _centre(followup, match) / SERIES_RATE)


def _stride(followup: Followup, matches: list[Match]) -> int:
    """The longest step at which a sum over time is still the likelihood's integral, to 1 %."""
    power = sum(abs(own.template) ** 2 for own in matches)
    hertz = np.linspace(0, followup.whitened.sample_rate / 2, np.size(power))
    bandwidth = np.sqrt(np.cov(hertz, aweights=power, ddof=0))
    timing_error = 1 / (2 * np.pi * bandwidth * followup.candidate["snr"])
    return next((own for own in _STRIDES if own / SERIES_RATE < 1.9 * timing_error), 1)


def _series(followup: Followup, match: Match, stride: int) -> Any:
    first = _centre(followup, match) - _REACH
    values = match.series.values[first : first + 2 * _REACH + 1 : stride].astype(np.complex64)
    epoch = lal.LIGOTimeGPS(match.series.start) + first / SERIES_RATE
    series = lal.CreateCOMPLEX8TimeSeries(
        "snr", epoch, 0, stride / SERIES_RATE, lal.DimensionlessUnit, len(values)
    )
    series.data.data = values
    return series


def _psd(followup: Followup, match: Match) -> Any:
    whitened, gps = followup.whitened, followup.candidate["gps"]
    start, _ = whitened.chunks(match.detector, gps - 1, gps + 1)[0]
    response = abs(whitened.response(match.detector, start, _PSD_SECONDS))
    psd = lal.CreateREAL8FrequencySeries(
        "psd", start, 0, 1 / _PSD_SECONDS, lal.SecondUnit, len(response)
    )
    psd.data.data = np.maximum(response, _LEAST_RESPONSE * response.max()).astype(float) ** -2
    return psd
