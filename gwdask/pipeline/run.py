"""A whole run: from strain to candidates and a report."""

from collections.abc import Sequence
from functools import partial

from distributed import Client

from gwdask.cluster.progress import say
from gwdask.config.run import Config
from gwdask.errors import UnsuitedDataError
from gwdask.io.paths import Location
from gwdask.pipeline.blinding import (
    account_for_blinding,
    begin_blinding,
    blinding_notes,
    check_opening,
    describe_search,
)
from gwdask.pipeline.data.condition import analysable_segments, condition
from gwdask.pipeline.data.ingest import open_strain
from gwdask.pipeline.data.simulate import simulated_strain
from gwdask.pipeline.data.whitened import WhitenedStrain
from gwdask.pipeline.notes import Notes
from gwdask.pipeline.results.outcome import Outcome
from gwdask.pipeline.results.publish import publish
from gwdask.pipeline.results.summary import left_out
from gwdask.pipeline.search import Inputs, Plan, Result, Search
from gwdask.pipeline.searches import SEARCHES, able_searches
from gwdask.pipeline.storage.run_folder import (
    Run,
    note_strain,
    prune,
    withdraw_results,
)
from gwdask.pipeline.storage.tables import GATES
from gwdask.strain.store import StrainStore

# Whitening starts no higher, so that raising a search's lowest frequency does not redo it.
_HIGHEST_WHITENED_START = 20.0


def run_search(
    client: Client, config: Config, strain: Sequence[Location], run: Run, opening: bool = False
) -> None:
    """Search `strain`, or else simulated data, doing only what the claimed folder does not hold.

    A blind folder stays so, unless this is its `opening`.
    """
    begin_blinding(run, config)
    config, notes = config.model_copy(update={"blind": run.is_blind and not opening}), Notes()
    store = _obtain_strain(client, config, strain, run)
    live = partial(analysable_segments, store, config.conditioning)
    searches = able_searches(config, live, notes)
    whitened = _whiten(client, config, store, searches, run)
    first = whitened[searches[0].name]
    notes.tell(left_out(store, first))
    plans = _make_plans(client, searches, store, whitened, run)
    notes.tell(note for _, plan in plans for note in plan.notes)
    description = describe_search(config, store) if run.blinding else {}
    if opening:
        check_opening(run, description)

    # Up to here the input may prove bad, and an earlier run's results have not been touched.
    withdraw_results(run, [name for kind in SEARCHES for name in kind.published])
    note_strain(run, strain)
    blinding = account_for_blinding(run, description, config, strain, opening)
    notes.tell(blinding_notes(blinding))
    GATES.write(run.folder / GATES.path, first.gates(), store.simulated)
    results = _carry_out(plans, notes)
    publish(client, Outcome(config, strain, store, whitened, results, notes.told, blinding), run)
    prune(run.folder / "strain", [store.path, *strain])
    prune(run.folder / "whitened", [own.stage.folder for own in whitened.values()])


def _obtain_strain(
    client: Client, config: Config, strain: Sequence[Location], run: Run
) -> StrainStore:
    if strain:
        return open_strain(client, strain, run.folder / "strain", config.channels)
    say("No strain was given, so this run analyses simulated data.")
    return simulated_strain(client, config.simulation, run.folder / "strain")


def _whiten(
    client: Client, config: Config, store: StrainStore, searches: list[Search], run: Run
) -> dict[str, WhitenedStrain]:
    f_low = min(_HIGHEST_WHITENED_START, *(getattr(config, own.name).f_low for own in searches))
    return {
        own.name: condition(
            client, store, config.conditioning, own.categories, f_low, run.folder / "whitened"
        )
        for own in searches
    }


def _make_plans(
    client: Client, searches: list[Search], store: StrainStore,
    whitened: dict[str, WhitenedStrain], run: Run,
) -> list[tuple[Search, Plan]]:  # fmt: skip
    for search in searches[1:]:
        search.warm_up(client)
    first, origins = whitened[searches[0].name], [store.fingerprint, *store.origins]
    return [
        (own, plan)
        for own in searches
        for plan in own.plan(
            client, Inputs(whitened[own.name], first, origins, store.simulated, run)
        )
    ]


def _carry_out(plans: list[tuple[Search, Plan]], notes: Notes) -> list[Result]:
    results: list[Result] = []
    for search, plan in plans:
        try:
            results.append(plan.carry_out())
            notes.tell(results[-1].notes)
        except UnsuitedDataError as error:
            # The report is of the first search's strain.
            if not results:
                raise
            notes.leave_out(search.name, error)
    return results
