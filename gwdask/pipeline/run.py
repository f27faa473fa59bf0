"""A whole run: from strain to candidates and a report."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from distributed import Client

from gwdask.cluster.progress import say
from gwdask.config.run import Config
from gwdask.errors import InputError
from gwdask.io.paths import Location
from gwdask.pipeline.blinding import (
    account_for_blinding,
    begin_blinding,
    blinding_notes,
    check_blinding,
    check_opening,
    describe_search,
)
from gwdask.pipeline.data.condition import analysable_segments, check_lists, condition
from gwdask.pipeline.data.ingest import check_sources, open_strain
from gwdask.pipeline.data.simulate import check_simulation, simulated_strain
from gwdask.pipeline.injections.plan import check_injections
from gwdask.pipeline.results.outcome import Outcome
from gwdask.pipeline.results.publish import publish
from gwdask.pipeline.results.summary import left_out
from gwdask.pipeline.search import Inputs, Result, Search, UnsuitedDataError
from gwdask.pipeline.searches import SEARCHES, chosen_searches
from gwdask.pipeline.storage.run_folder import (
    Run,
    check_folder,
    check_simulating,
    note_strain,
    prune,
    withdraw_results,
)
from gwdask.pipeline.storage.tables import GATES
from gwdask.strain.store import StrainStore

# Whitening starts no higher, so that raising a search's lowest frequency does not redo it.
_HIGHEST_WHITENED_START = 20.0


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
    for search in chosen_searches(config):
        search.check()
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
    populations = (own for own in config.injections if not isinstance(own, Path))
    files = [path for search in chosen_searches(config) for path in search.files_for_workers()]
    return files + [path for own in populations for path in own.waveforms]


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
    notes = _Notes()
    searches = _able_searches(config, store, notes)
    f_low = min(_HIGHEST_WHITENED_START, *(getattr(config, own.name).f_low for own in searches))
    whitened = {
        own.name: condition(
            client, store, config.conditioning, own.categories, f_low, folder / "whitened"
        )
        for own in searches
    }
    first, origins = whitened[searches[0].name], [store.fingerprint, *store.origins]
    notes.tell(left_out(store, first))
    for search in searches[1:]:
        search.warm_up(client)
    plans = [
        (own, plan)
        for own in searches
        for plan in own.plan(
            client, Inputs(whitened[own.name], first, origins, store.simulated, run)
        )
    ]
    notes.tell(note for _, plan in plans for note in plan.notes)
    description = describe_search(config, store) if run.blinding else {}
    if opening:
        check_opening(run, description)

    # Up to here the input may prove bad, and an earlier run's results have not been touched.
    withdraw_results(run, [name for kind in SEARCHES for name in kind.published])
    note_strain(run, strain)
    blinding = account_for_blinding(run, description, config, strain, opening)
    notes.tell(blinding_notes(blinding))
    GATES.write(folder / GATES.path, first.gates(), store.simulated)
    results: list[Result] = []
    for search, plan in plans:
        with notes.leaving_out(search, bool(results)):
            results.append(plan.carry_out())
            notes.tell(results[-1].notes)
    publish(client, Outcome(config, strain, store, whitened, results, notes.told, blinding), run)
    prune(folder / "strain", [store.path, *strain])
    prune(folder / "whitened", [own.stage.folder for own in whitened.values()])


class _Notes:
    """What a reader should know, each said once as it comes up."""

    def __init__(self) -> None:
        self.told: list[str] = []

    def tell(self, notes: Iterable[str]) -> None:
        for note in notes:
            if note not in self.told:
                self.told.append(note)
                say(note)

    @contextmanager
    def leaving_out(self, search: Search, has_another: bool) -> Iterator[None]:
        """Go on if the data do not suit this search, as long as the run `has_another`."""
        try:
            yield
        except UnsuitedDataError as error:
            if not has_another:
                raise
            self.tell([f"The {search.name} search is left out. {error}"])


def _able_searches(config: Config, store: StrainStore, notes: _Notes) -> list[Search]:
    able: list[Search] = []
    for search in (chosen := chosen_searches(config)):
        with notes.leaving_out(search, bool(able) or search is not chosen[-1]):
            search.require_data(analysable_segments(store, config.conditioning, search.categories))
            able.append(search)
    return able
