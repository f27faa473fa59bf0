"""Which injections the templated search finds, and at what false-alarm rate."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
from distributed import Client

from gwdask.arrays import Booleans, Columns, Floats, Integers, concatenate_rows, select_rows
from gwdask.io.paths import Location
from gwdask.pipeline.injections.table import FOLDER, MISSED, STAGE, all_missed
from gwdask.pipeline.inspiral.candidates import rank_events
from gwdask.pipeline.inspiral.coincidence import Events, Sieve, event_times
from gwdask.pipeline.inspiral.injections import InjectionPass, InjectionResult
from gwdask.pipeline.inspiral.triggers import Triggers
from gwdask.pipeline.storage.run_folder import prune
from gwdask.pipeline.storage.stage import Stage, content_key
from gwdask.ranking.labels import explained
from gwdask.significance.background import Rates
from gwdask.significance.singles import single_rates

FOUND_WITHIN = 0.5
"""Seconds from an injection's merger to an event, or a trigger, that counts as its own."""
_VERSION = 1
_FILES_IN_TASK = 32


class Recovery(NamedTuple):
    """Found and missed injections."""

    table: Columns
    """The columns of `INJECTIONS`, row for row as in the plan."""
    stages: list[Stage]


def rank_injections(
    client: Client,
    result: InjectionResult,
    scored: list[Triggers],
    clean: Events,
    observing_seconds: float,
    folder: Location,
) -> Recovery:
    """Rank the injections against the `clean` data's events, in the run `folder`.

    `scored` are each pass's triggers. Some detector is live for `observing_seconds`.
    """
    work, detectors = folder / FOLDER / "coincidence", clean.pairing.detectors
    table, stages, matches = all_missed(result.table, "inspiral"), [], []
    for number, own in enumerate(result.passes):
        times = table["gps"][own.rows]
        optimal = np.transpose([table[f"optimal_snr_{name}"][own.rows] for name in detectors])
        keep = partial(_explained_by, times, optimal) if clean.pairing.blind else None
        stage, events = _events(client, clean, scored[number], keep, work / f"pass-{number}")
        index = _nearest(times, event_times(events))
        events |= {"row": own.rows[index], "snr": np.sqrt(np.nansum(events["snr"] ** 2, axis=1))}
        matches.append(select_rows(events, index >= 0))
        if not clean.pairing.blind:
            peaks = _peak_snrs(client, stage, own, times, detectors)
            for name, snrs in zip(detectors, peaks, strict=True):
                table[f"snr_{name}"][own.rows] = snrs
        stages.append(stage)
    if matches:
        found = concatenate_rows(matches)
        single = found["single_detector"]
        _set_rates(found, single, _single_rates(clean, found["rank"][single], observing_seconds))
        stage, rates = _coincident_rates(client, clean, select_rows(found, ~single), work)
        _set_rates(found, ~single, rates)
        stages.append(stage)
        found = select_rows(found, np.lexsort((-found["rank"], found["far"])))
        rows, best = np.unique(found["row"], return_index=True)
        for name in MISSED:
            table[name][rows] = found[name][best]
    prune(work, [stage.folder for stage in stages])
    return Recovery(table, stages)


def _events(
    client: Client, clean: Events, triggers: Triggers, keep: Sieve | None, stem: Location
) -> tuple[Stage, Columns]:
    """A pass's candidates as `rank_events` lists them, without their rates."""
    folder = stem.with_name(f"{stem.name}-{content_key(triggers.stage.key, bool(keep))}")
    pairing = replace(clean.pairing, triggers=triggers, folder=folder, name=STAGE)
    singles = pairing.singles(client)
    pairs = pairing.pairs(client, singles, range(1), keep)
    singles = select_rows(singles, keep(singles)) if keep else singles
    events = Events(singles, pairs, Rates.unknown(len(pairs["rank"])), pairing)
    return pairing.stage, rank_events(events, 1, 0)


def _explained_by(mergers: Floats, optimal_snr: Floats, events: Columns) -> Booleans:
    """The rest are the data's own, which a blind run must not keep. SNRs are by detector."""
    index, snr = _nearest(mergers, event_times(events)), events["snr"]
    squares = snr**2, optimal_snr[index] ** 2 * np.isfinite(snr)
    return (index >= 0) & explained(*np.sqrt(np.nansum(squares, axis=2)))


def _nearest(mergers: Floats, times: Floats) -> Integers:
    """For each of `times`, the index of the merger within `FOUND_WITHIN`, or -1."""
    index = np.searchsorted(mergers, times + FOUND_WITHIN, side="right") - 1
    return np.where((index >= 0) & (mergers[index] >= times - FOUND_WITHIN), index, -1)


def _peak_snrs(
    client: Client, stage: Stage, own: InjectionPass, times: Floats, detectors: list[str]
) -> Floats:
    """The highest SNR of a trigger of each merger, or NaN: (detectors, mergers)."""
    files, parts = own.triggers.files, {}
    for first in range(0, len(files), _FILES_IN_TASK):
        some = Triggers(own.triggers.stage, files[first : first + _FILES_IN_TASK])
        spans, _ = some.extents()
        near = np.flatnonzero((times >= spans.min() - 1) & (times <= spans.max() + 1))
        parts[f"peaks-{_VERSION}-{first}"] = partial(_scan, some, detectors, near, times[near])
    found = stage.run_tables(client, parts)
    peaks = np.full((len(times), len(detectors)), np.nan)
    np.fmax.at(peaks, found["index"], found["snr"])
    return peaks.T


def _scan(triggers: Triggers, detectors: list[str], indices: Integers, times: Floats) -> Columns:
    peaks = np.full((len(indices), len(detectors)), np.nan)
    for batch in triggers.batches(detectors, ["gps", "snr"]):
        index = _nearest(times, batch["gps"])
        own = index >= 0
        np.fmax.at(peaks, (index[own], batch["detector"][own]), batch["snr"][own])
    return {"index": indices, "snr": peaks}


def _set_rates(found: Columns, rows: Booleans, rates: Rates) -> None:
    found["far"][rows], found["far_is_limit"][rows] = rates.far, rates.is_limit


def _single_rates(clean: Events, ranks: Floats, observing_seconds: float) -> Rates:
    """What each single would get as one more among the clean data's."""
    ranked = rank_events(clean, observing_seconds, 0)
    noise = np.sort(-ranked["rank"][ranked["single_detector"]])
    louder = np.searchsorted(noise, -ranks, side="right")
    rates = single_rates(len(noise) + 1, observing_seconds)
    return Rates(rates.far[louder], rates.is_limit[louder], 0, rates.far[louder])


def _coincident_rates(
    client: Client, clean: Events, found: Columns, work: Location
) -> tuple[Stage, Rates]:
    """Count the clean slides again, since their tallies hold only for the candidates' ranks."""
    ranks, positions = found["rank"], found["time"]
    removed, count = clean.rates.removed, len(ranks)
    if removed:
        ranks = np.append(ranks, clean.coincidences["rank"][:removed])
        positions = np.append(positions, clean.coincidences["time"][:removed])
    key = content_key(_VERSION, clean.pairing.stage.key, ranks.tolist(), removed)
    stage = Stage(STAGE, work / f"slides-{key}", key)
    order = np.argsort(-ranks, kind="stable")
    rates = clean.pairing.rates(client, stage, ranks[order], positions[order], order >= count)
    back = np.argsort(order)[:count]
    return stage, Rates(rates.far[back], rates.is_limit[back], removed, rates.exclusive[back])
