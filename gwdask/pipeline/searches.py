"""All the searches, in the order in which a run takes them."""

from gwdask.config.run import Config
from gwdask.pipeline.burst.search import BurstSearch
from gwdask.pipeline.inspiral.search import InspiralSearch
from gwdask.pipeline.search import Search

SEARCHES: tuple[type[Search], ...] = (InspiralSearch, BurstSearch)


def chosen_searches(config: Config) -> list[Search]:
    """Those that the settings name."""
    return [kind(config) for kind in SEARCHES if kind.name in config.searches]
