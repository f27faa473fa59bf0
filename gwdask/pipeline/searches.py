"""All the searches, in the order in which a run takes them."""

from collections.abc import Callable

from gwdask.config.run import Config
from gwdask.errors import UnsuitedDataError
from gwdask.pipeline.burst.search import BurstSearch
from gwdask.pipeline.inspiral.search import InspiralSearch
from gwdask.pipeline.notes import Notes
from gwdask.pipeline.search import Live, Search
from gwdask.strain.segments import Categories

SEARCHES: tuple[type[Search], ...] = (InspiralSearch, BurstSearch)


def chosen_searches(config: Config) -> list[Search]:
    """Those that the settings name."""
    return [kind(config) for kind in SEARCHES if kind.name in config.searches]


def able_searches(config: Config, live: Callable[[Categories], Live], notes: Notes) -> list[Search]:
    """Those of the chosen that the time suits which is `live` under their flags. Never none."""
    able, unsuited = [], {}
    for search in chosen_searches(config):
        try:
            search.require_data(live(search.categories))
            able.append(search)
        except UnsuitedDataError as error:
            unsuited[search.name] = error
    if not able:
        raise next(iter(unsuited.values()))
    for name, reason in unsuited.items():
        notes.leave_out(name, reason)
    return able
