"""A whole run: from strain to candidates and a report."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from distributed import Client, fire_and_forget

from gwdask.arrays import concatenate_rows
from gwdask.burst.search import compile_search
from gwdask.cluster.progress import say
from gwdask.config.run import Config
from gwdask.config.section import PSD
from gwdask.errors import InputError
from gwdask.files import write_json
from gwdask.inspiral.bank.files import read_bank, read_record, write_bank
from gwdask.paths import Location
from gwdask.pipeline import burst as burst_search
from gwdask.pipeline.bank import obtain_bank
from gwdask.pipeline.blinding import (
    account_for_blinding,
    begin_blinding,
    blinding_notes,
    check_blinding,
    check_opening,
    describe_search,
)
from gwdask.pipeline.candidates import merge_candidates
from gwdask.pipeline.catalogue import compile_catalogue, with_combined_rates
from gwdask.pipeline.condition import analysable_segments, check_lists, condition
from gwdask.pipeline.event_pages import write_event_pages
from gwdask.pipeline.ingest import check_sources, open_strain
from gwdask.pipeline.injection_plan import check_injections
from gwdask.pipeline.inspiral import search_inspiral
from gwdask.pipeline.inspiral_plan import check_ranking, plan_inspiral, require_overlap
from gwdask.pipeline.outcome import Outcome
from gwdask.pipeline.report import write_report
from gwdask.pipeline.run_folder import (
    Run,
    check_folder,
    check_simulating,
    note_strain,
    prune,
    withdraw_results,
)
from gwdask.pipeline.simulate import check_simulation, simulated_strain
from gwdask.pipeline.summary import left_out, summarise
from gwdask.pipeline.tables import (
    BACKGROUND,
    CANDIDATES,
    DROPPED,
    EVENTS,
    GATES,
    INJECTIONS,
    SEGMENTS,
    SENSITIVITY,
)
from gwdask.pipeline.whitened import WhitenedStrain
from gwdask.ranking.model import load_model
from gwdask.signals.noise_curves import absolute_curve, curve_fingerprint
from gwdask.strain.segments import Search
from gwdask.strain.store import StrainStore

# Whitening starts no higher, so that raising a search's lowest frequency does not redo it.
_HIGHEST_WHITENED_START = 20.0
_CATEGORIES: dict[str, Search] = {"inspiral": "CBC", "burst": "BURST"}


def check_run(config: Config, strain: Sequence[Location], run: Run) -> None:
    """Raise `InputError` for what can be seen to be wrong before a cluster starts."""
    check_folder(run)
    check_blinding(run, config)
    check_settings(config)
    check_strain(config, strain)
    if not strain:
        check_simulating(run)


def check_settings(config: Config) -> None:
    """The part of `check_run` that is about neither the strain nor the output."""
    if "inspiral" in config.searches:
        if isinstance(bank := config.inspiral.bank, Path):
            read_bank(bank)
        else:
            for part in bank if isinstance(bank, tuple) else [bank]:
                curve_fingerprint(part.noise_curve)
        check_ranking(config)
        if config.forest.model:
            load_model(config.forest.model)
    if "burst" in config.searches:
        burst_search.check_bursts(config)
    check_lists(config.conditioning)
    check_injections(config)


def check_strain(config: Config, strain: Sequence[Location]) -> None:
    """The part of `check_run` that is about the strain, or else the simulation."""
    if strain:
        check_sources(strain, config.channels)
    else:
        _check_span(config)
        check_simulation(config.simulation)


def _check_span(config: Config) -> None:
    span, simulation = config.conditioning.span, config.simulation
    start, end = simulation.gps_start, simulation.gps_start + simulation.duration
    if span and not simulation.recolour and (span[1] <= start or span[0] >= end):
        raise InputError(
            f"These settings are for GPS {span[0]}-{span[1]}. Give the strain of then."
        )


def files_for_workers(config: Config) -> list[Path]:
    """The user's files that tasks read, other than strain."""
    bank, injections = config.inspiral.bank, config.injections
    curves = [
        own.noise_curve
        for own in (bank if isinstance(bank, tuple) else [bank])
        if not isinstance(own, Path)
    ]
    waveforms = [path for own in injections if not isinstance(own, Path) for path in own.waveforms]
    files = (Path(absolute_curve(own).removeprefix(PSD)) for own in curves)
    return [own for own in files if own.is_absolute()] + waveforms


def run_search(
    client: Client, config: Config, strain: Sequence[Location], run: Run, opening: bool = False
) -> None:
    """Search `strain`, or else simulated data, doing only what the claimed folder does not hold.

    A blind folder stays so, unless this is its `opening`.
    """
    folder = run.folder
    begin_blinding(run, config)
    config = config.model_copy(update={"blind": run.is_blind and not opening})
    if strain:
        store = open_strain(client, strain, folder / "strain", config.channels)
    else:
        say("No strain was given, so this run analyses simulated data.")
        store = simulated_strain(client, config.simulation, folder / "strain")
    whitened, notes = _condition(client, config, store, folder / "whitened")
    first, simulated = next(iter(whitened.values())), store.simulated
    origins, burst_plans = [store.fingerprint, *store.origins], []
    plan = bank_path = None
    if len(whitened) > 1:
        # After an install this takes half a minute, in which the other search can go ahead.
        fire_and_forget(client.submit(compile_search, pure=False))
    if "inspiral" in whitened:
        settings = config.inspiral
        bank_path = obtain_bank(client, settings.bank, settings.approximant, settings.f_low, folder)
        plan = plan_inspiral(config, first, bank := read_bank(bank_path), origins)
        notes += plan.notes
    if "burst" in whitened:
        burst_plans = burst_search.plan_bursts(config, whitened["burst"], first, origins)
        notes += [note for note in burst_plans[0].injections.notes if note not in notes]
    notes = _said(left_out(store, first) + notes)

    search = describe_search(config, store) if run.blinding else {}
    if opening:
        check_opening(run, search)

    # Up to here the input may prove bad, and an earlier run's results have not been touched.
    withdraw_results(run)
    note_strain(run, strain)
    blinding = account_for_blinding(run, search, config, strain, opening)
    notes += _said(blinding_notes(blinding))
    GATES.write(folder / GATES.path, first.gates(), simulated)
    inspiral, bursts = None, {}
    if plan and bank_path:
        write_bank(run.bank, bank, read_record(bank_path))
        inspiral = search_inspiral(client, config, first, plan, folder, simulated)
        notes += _said(inspiral.notes)
    try:
        for own in burst_plans:
            bursts[own.name] = burst_search.search_bursts(client, own, folder, simulated)
            notes += _said([note for note in bursts[own.name].notes if note not in notes])
    except burst_search.NoNetworkError as error:
        if not inspiral and not bursts:
            raise
        notes += _said([error.note])
    outcome = Outcome(store, whitened, plan, inspiral, bursts, notes, blinding)
    _publish(client, outcome, config, strain, run, bank_path)
    prune(folder / "strain", [store.path, *strain])
    prune(folder / "whitened", [own.stage.folder for own in whitened.values()])


def _condition(
    client: Client, config: Config, store: StrainStore, folder: Location
) -> tuple[dict[str, WhitenedStrain], list[str]]:
    """The whitened strain of each search that can run, and a note for one that cannot."""
    searches, notes = [name for name in _CATEGORIES if name in config.searches], []
    if "inspiral" in searches:
        require_overlap(analysable_segments(store, config.conditioning, "CBC"))
    if "burst" in searches:
        try:
            burst_search.require_network(analysable_segments(store, config.conditioning, "BURST"))
        except burst_search.NoNetworkError as error:
            searches.remove("burst")
            if not searches:
                raise
            notes.append(error.note)
    f_low = min(_HIGHEST_WHITENED_START, *(getattr(config, name).f_low for name in searches))
    return {
        name: condition(client, store, config.conditioning, _CATEGORIES[name], f_low, folder)
        for name in searches
    }, notes


def _said(notes: list[str]) -> list[str]:
    for note in notes:
        say(note)
    return notes


def _publish(
    client: Client,
    outcome: Outcome,
    config: Config,
    strain: Sequence[Location],
    run: Run,
    bank: Path | None,
) -> None:
    results, simulated = outcome.results, outcome.store.simulated
    tables = [result.recovered for result in results if result.recovered]
    empty = {name: own for name, own in INJECTIONS.empty().items() if name != "far_combined"}
    injections = with_combined_rates(concatenate_rows([empty, *tables]), outcome.trials)
    if tables:
        INJECTIONS.write(run.folder / INJECTIONS.path, injections, simulated)
    candidates = merge_candidates([result.candidates for result in results])
    DROPPED.write(run.folder / DROPPED.path, outcome.dropped, simulated)
    catalogue = compile_catalogue(outcome, candidates, injections)
    published = {SEGMENTS: catalogue.segments, SENSITIVITY: catalogue.sensitivity}
    if outcome.blind:
        curves = [
            own | {"search": np.full(len(own["far"]), search)}
            for search, own in outcome.backgrounds.items()
        ]
        BACKGROUND.write(run.folder / BACKGROUND.path, concatenate_rows(curves), simulated)
    else:
        published |= {CANDIDATES: candidates, EVENTS: catalogue.events}
    for table, rows in published.items():
        table.write_with_csv(run.folder / table.path, rows, simulated)
    summary = summarise(config, strain, outcome, bank)
    pages = write_event_pages(client, run, config, summary, outcome, catalogue.events, candidates)
    write_report(run.report, summary, candidates, catalogue, outcome, injections, pages)
    write_json(run.folder / "summary.json", summary)
