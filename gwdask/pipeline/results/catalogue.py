"""What goes into a paper: one list of events, the time that was analysed, and the sensitivity."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np
from igwn_segments.utils import vote

from gwdask.arrays import Columns, Floats, concatenate_rows, select_rows
from gwdask.inspiral.templates import chirp_time
from gwdask.pipeline.results.outcome import Outcome
from gwdask.pipeline.results.sensitivity import (
    SAME_INJECTION,
    combined_injections,
    sensitivity_table,
)
from gwdask.pipeline.search import Result
from gwdask.pipeline.storage.tables import SEGMENTS
from gwdask.signals.waveforms import Binaries
from gwdask.significance.astrophysical import (
    FEWEST_INJECTIONS,
    fit_power,
    share_of_singles,
    signal_density,
    signal_probabilities,
)
from gwdask.significance.trials import Trials, event_name, group_candidates
from gwdask.strain.open_data import catalogued_events

FALSE_ALARMS = 30.0
"""The list goes on until noise should have given it so many singles, and so many other events."""
_OF_TEMPLATE = ("gps", "chirp_mass", "mass1", "mass2", "spin1z", "spin2z")
# Seconds within which a gate or a glitch is flagged, and within which a signal makes clusters too.
_NEAR, _OWN = 4.0, 1.0
_GLITCH_SNR = 8.0
# A template rarer than this `count` owns the bursts in its inspiral, from so many hertz on.
_LIKELY, _HEARD_FROM = 0.1 / FALSE_ALARMS, 25.0


@dataclass(frozen=True)
class Catalogue:
    """The columns of `EVENTS`, `SEGMENTS` and `SENSITIVITY`."""

    events: Columns
    segments: Columns
    sensitivity: Columns


def compile_catalogue(outcome: Outcome, candidates: Columns, injections: Columns) -> Catalogue:
    """From all searches' `CANDIDATES` and `INJECTIONS`."""
    trials, once = outcome.trials, combined_injections(injections)
    events, listed = _merged(_listed(candidates, trials), trials), _listed(once, trials)
    events["p_astro"] = _probabilities(events, listed, trials)
    events["name"] = np.array(list(map(event_name, events["gps"])), str)
    known = {} if outcome.store.simulated else catalogued_events()
    events["known_as"] = np.array([_known_as(known, gps) for gps in events["gps"]], str)
    events["flags"] = np.array(list(_flags(outcome, events)), str)

    strain, once["far"] = outcome.reported, once["far_combined"]
    spans = vote(map(strain.spans, strain.detectors), 1)
    # A search without slides has only singles.
    floors = {own.name: 1 / (trials.observing_years or 1) for own in outcome.results}
    floors |= trials.floors
    sensitivity = sensitivity_table(concatenate_rows([once, injections]), spans, floors)
    return Catalogue(events, _segment_table(outcome.results), sensitivity)


def with_combined_rates(injections: Columns, trials: Trials) -> Columns:
    """All searches' injections, with the `far_combined` that each would have in the list."""
    keys = np.rec.fromarrays([injections[name] for name in SAME_INJECTION])
    own = np.unique(keys, return_inverse=True)[1]
    best = np.full(len(own), np.nan)
    np.fmin.at(best, own, injections["far"])
    return injections | {"far_combined": trials.combined(best[own])}


def _listed(table: Columns, trials: Trials) -> Columns:
    """The rows that make the list, with their `count`: see `gwdask.significance.astrophysical`."""
    counts = trials.false_alarms(table["far"], table["single_detector"]) / FALSE_ALARMS
    return select_rows(table | {"count": counts}, counts <= 1)


def _probabilities(events: Columns, injections: Columns, trials: Trials) -> Floats:
    weights, single = _shares(injections), injections["single_detector"]
    share = share_of_singles(trials.coincident_years, trials.observing_years)
    if trials.observing_years:
        share = (float(weights[single].sum()) + FEWEST_INJECTIONS * share) / (
            len(weights) + FEWEST_INJECTIONS
        )
    paired = select_rows(injections, ~single)
    power = fit_power(paired["count"], paired["far_is_limit"], weights[~single])
    densities = signal_density(events["count"], events["far_is_limit"], power)
    shares = np.where(events["single_detector"], share, 1 - share)
    return signal_probabilities(densities * shares, FALSE_ALARMS)


def _merged(candidates: Columns, trials: Trials) -> Columns:
    far, search = candidates["far"], candidates["search"]
    templates = Binaries(*(candidates[name] for name in ("mass1", "mass2", "spin1z", "spin2z")))
    # Noise has long templates too, which must not swallow a real burst.
    lengths = np.nan_to_num(chirp_time(templates, _HEARD_FROM)) * (candidates["count"] < _LIKELY)
    groups = group_candidates(candidates["gps"], search.tolist(), lengths)
    events = select_rows(
        candidates, np.array([min(rows, key=far.__getitem__) for rows in groups], int)
    )
    factors = trials.combined(events["far"]) / events["far"]
    # A template's time and masses are better than those of a burst's track.
    templated = np.array(
        [min(rows, key=lambda row: np.isnan(candidates["mass1"][row])) for rows in groups], int
    )
    return (
        events
        | {name: events[name] * factors for name in ("far", "far_exclusive")}
        | {name: candidates[name][templated] for name in _OF_TEMPLATE}
        | {"searches": np.array([",".join(sorted(set(search[rows]))) for rows in groups], str)}
    )


def _known_as(known: Mapping[str, float], gps: float) -> str:
    nearest = min(known, key=lambda name: abs(known[name] - gps), default="")
    return nearest if nearest and abs(known[nearest] - gps) < _OWN else ""


def _shares(injections: Columns) -> Floats:
    """Weights under which each set counts by its number."""
    _, sets, counts = np.unique(injections["set"], return_inverse=True, return_counts=True)
    weights = np.maximum(injections["weight"], 1e-300)
    return np.asarray(weights * (counts / np.bincount(sets, weights))[sets])


def _flags(outcome: Outcome, events: Columns) -> Iterator[str]:
    gates, clusters = outcome.reported.gates(), outcome.clusters
    for row, gps in enumerate(events["gps"].tolist()):
        near = (gates["start"] < gps + _NEAR) & (gates["end"] > gps - _NEAR)
        flags = [f"gate:{name}" for name in np.unique(gates["detector"][near])]
        for name in outcome.reported.detectors if clusters else ():
            assert clusters
            found = clusters.read(name, gps - _NEAR, gps + _NEAR)
            own = (abs(found["gps"] - gps) < _OWN) & (found["snr"] < events[f"snr_{name}"][row] + 1)
            flags += [f"glitch:{name}"] * bool(np.any(~own & (found["snr"] >= _GLITCH_SNR)))
        yield ",".join(flags + ["vetoed"] * bool(events["veto"][row]))


def _segment_table(results: list[Result]) -> Columns:
    rows = [
        (own.name, detector, *span)
        for own in results
        for detector, spans in own.live.items()
        for span in spans
    ]
    return dict(zip(SEGMENTS.empty(), map(np.array, zip(*rows, strict=True)), strict=True))


def merge_candidates(tables: list[Columns]) -> Columns:
    """One list by false-alarm rate, in which each search's candidates keep their order."""
    keys = [np.minimum.accumulate(table["far"][::-1])[::-1] for table in tables]
    return select_rows(concatenate_rows(tables), np.argsort(np.concatenate(keys), kind="stable"))
