"""What goes into a paper: one list of events, the time that was analysed, and the sensitivity."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from igwn_segments import segmentlist
from igwn_segments.utils import vote

from gwdask.arrays import Columns, Floats, concatenate_rows, select_rows
from gwdask.pipeline.outcome import Outcome
from gwdask.pipeline.sensitivity import COMBINED, sensitivity_table
from gwdask.pipeline.tables import EVENTS, SEGMENTS, SENSITIVITY
from gwdask.significance.astrophysical import fit_power, signal_density, signal_probabilities
from gwdask.significance.slides import YEAR
from gwdask.significance.trials import Span, event_name, group_candidates, trials

FALSE_ALARMS = 30.0
"""The list goes down to the rate at which noise should give it so many events."""
_OF_TEMPLATE = ("gps", "chirp_mass", "mass1", "mass2", "spin1z", "spin2z")
# Seconds within which a gate or a glitch is flagged, and within which a signal makes clusters too.
_NEAR, _OWN = 4.0, 1.0
_GLITCH_SNR = 8.0


@dataclass(frozen=True)
class Catalogue:
    """The columns of `EVENTS`, `SEGMENTS` and `SENSITIVITY`."""

    events: Columns
    segments: Columns
    sensitivity: Columns

    def write(self, folder: Path, simulated: bool) -> None:
        """As Parquet and as CSV, in the run `folder`."""
        for table, columns in zip(
            (EVENTS, SEGMENTS, SENSITIVITY), vars(self).values(), strict=True
        ):
            table.write_with_csv(folder / table.path, columns, simulated)


def compile_catalogue(outcome: Outcome, candidates: Columns, injections: Columns) -> Catalogue:
    """From all searches' `CANDIDATES` and `INJECTIONS`."""
    spans, live = outcome.rate_spans, outcome.live_segments
    each = [vote(own.values(), min(len(own), 2)) for own in live.values()]
    highest = FALSE_ALARMS * YEAR / abs(vote(each, 1))
    combined = _combined(injections, spans)
    listed = select_rows(combined, combined["far"] <= highest)
    power = fit_power(listed["far"] / highest, listed["far_is_limit"], _shares(listed))

    events = _merged(candidates, spans, highest)
    densities = signal_density(events["far"] / highest, events["far_is_limit"], power)
    events["p_astro"] = signal_probabilities(densities, FALSE_ALARMS)
    events["name"] = np.array(list(map(event_name, events["gps"])), str)
    events["flags"] = np.array(list(_flags(outcome, events)), str)

    strain = outcome.reported
    years = abs(vote(map(strain.spans, strain.detectors), 1)) / YEAR
    measured = concatenate_rows([combined, injections])
    return Catalogue(
        events, _segment_table(live), sensitivity_table(measured, years, min(spans)[0])
    )


def _merged(candidates: Columns, spans: list[Span], highest: float) -> Columns:
    factors = trials(candidates["far"], spans)
    paid = candidates | {name: candidates[name] * factors for name in ("far", "far_exclusive")}
    paid = select_rows(paid, paid["far"] <= highest)
    groups = group_candidates(paid["gps"], paid["search"].tolist())
    best = np.array([min(rows, key=lambda row: paid["far"][row]) for rows in groups], int)
    # A template's time and masses are better than those of a burst's track.
    templated = [min(rows, key=lambda row: paid["search"][row] != "inspiral") for rows in groups]
    searches = [",".join(sorted(paid["search"][rows])) for rows in groups]
    described = {name: paid[name][np.array(templated, int)] for name in _OF_TEMPLATE}
    return select_rows(paid, best) | described | {"searches": np.array(searches, str)}


def _combined(injections: Columns, spans: list[Span]) -> Columns:
    """Each injection once, with the rate that it would have in the list."""
    order = np.lexsort([injections[name] for name in ("far", "distance", "gps", "set")])
    table = select_rows(injections, order)
    same = np.all([table[n][1:] == table[n][:-1] for n in ("set", "gps", "distance")], axis=0)
    table = select_rows(table, np.append(True, ~same)[: len(order)])
    far = table["far"] * trials(table["far"], spans)
    return table | {"far": far, "search": np.full(len(far), COMBINED)}


def _shares(injections: Columns) -> Floats:
    """Weights under which each set counts by its number."""
    _, sets, counts = np.unique(injections["set"], return_inverse=True, return_counts=True)
    weights = np.maximum(injections["weight"], 1e-300)
    return np.asarray(weights * (counts / np.bincount(sets, weights))[sets])


def _flags(outcome: Outcome, events: Columns) -> Iterator[str]:
    gates, clusters = outcome.reported.gates(), outcome.inspiral and outcome.inspiral.clean.clusters
    for row, gps in enumerate(events["gps"].tolist()):
        near = (gates["start"] < gps + _NEAR) & (gates["end"] > gps - _NEAR)
        flags = [f"gate:{name}" for name in np.unique(gates["detector"][near])]
        for name in outcome.reported.detectors if clusters else ():
            assert clusters
            found = clusters.read(name, gps - _NEAR, gps + _NEAR)
            own = (abs(found["gps"] - gps) < _OWN) & (found["snr"] < events[f"snr_{name}"][row] + 1)
            flags += [f"glitch:{name}"] * bool(np.any(~own & (found["snr"] >= _GLITCH_SNR)))
        yield ",".join(flags + ["vetoed"] * bool(events["rank"][row] < 0 and events["veto"][row]))


def _segment_table(live: Mapping[str, Mapping[str, segmentlist]]) -> Columns:
    rows = [
        (search, detector, *span)
        for search, detectors in live.items()
        for detector, spans in detectors.items()
        for span in spans
    ]
    return dict(zip(SEGMENTS.empty(), map(np.array, zip(*rows, strict=True)), strict=True))
