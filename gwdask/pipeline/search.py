"""What a search has to give a run."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

from distributed import Client
from igwn_segments import segmentlist

from gwdask.arrays import Columns
from gwdask.config.run import Config
from gwdask.pipeline.data.qtransform import QTriggers
from gwdask.pipeline.data.whitened import WhitenedStrain
from gwdask.pipeline.storage.run_folder import Run
from gwdask.pipeline.storage.stage import Stage
from gwdask.pipeline.storage.tables import DROPPED
from gwdask.strain.segments import Categories

Live = dict[str, segmentlist]
"""By detector, the GPS time in which triggers count."""


class Work(NamedTuple):
    """One stage's share of a run."""

    stage: str
    tasks: int
    core_seconds: float
    disk_bytes: float


class Forecast(NamedTuple):
    """What a search would take and give."""

    work: list[Work]
    worker_bytes: float
    background_years: float = 0.0
    most_background_years: float = 0.0
    templates: int = 0


@dataclass(frozen=True)
class Inputs:
    """What a run hands a search."""

    whitened: WhitenedStrain
    drawn_over: WhitenedStrain
    """The first search's strain. Injections are drawn over its time, so all get the same."""
    origins: list[str]
    """Of the strain, by which a model knows the data that it has learned from."""
    simulated: bool
    run: Run


class Look(NamedTuple):
    """What a search adds to the page of one event. Workers are sent it."""

    draw: Callable[[], dict[str, bytes]]
    """Gives SVG files by name."""
    facts: dict[str, Any]
    """For `report/event.html.jinja`."""


@dataclass(frozen=True, kw_only=True)
class Result(ABC):
    """What a search found. Its section of the report is `report/NAME.html.jinja`."""

    name: str
    """In the run's tables."""
    ranked_by: str
    candidates: Columns
    """The columns of `CANDIDATES`, most significant first. A blind run has no rows."""
    recovered: Columns | None
    """The columns of `INJECTIONS`."""
    background: Columns | None
    """In a blind run, the `rank` and `far` of `BACKGROUND`."""
    background_years: float
    live: Live
    stages: list[Stage]
    notes: list[str]
    dropped: Columns = field(default_factory=DROPPED.empty)
    """The time that conditioning left live, and the search did not."""
    observing_seconds: float = 0.0
    """In which a trigger without a partner is a candidate."""
    clusters: QTriggers | None = None
    """The Q-transform's, if the search made them. They flag glitches near all events."""

    @abstractmethod
    def describe(self, summary: dict[str, Any]) -> None:
        """Add its own keys to `summary.json`, and fill in the settings that it chose."""

    @abstractmethod
    def figures(self) -> dict[str, bytes]:
        """By name, the SVG files of its section of the report."""

    def tables(self) -> Mapping[str, Sequence[Sequence[str]]]:
        """By name, the headings and rows of that section's tables."""
        return {}

    @abstractmethod
    def looks(self, client: Client, events: Columns) -> dict[int, Look]:
        """By row, for those of these `EVENTS` that it saw."""


class Plan(NamedTuple):
    """Work whose input has been checked. A run makes all its plans before it carries out any."""

    notes: list[str]
    carry_out: Callable[[], Result]


@dataclass(frozen=True)
class Search(ABC):
    """One way to find signals. With `config.blind` it must leave zero lag alone."""

    config: Config

    name: ClassVar[str]
    """In `searches`, and of its section of the settings, which has an `f_low`."""
    categories: ClassVar[Categories]
    folders: ClassVar[tuple[str, ...]]
    """Those that it fills in the run's."""
    published: ClassVar[tuple[str, ...]]
    """Its files there that are no stage's, and so are deleted before a new search."""

    @abstractmethod
    def check(self) -> None:
        """Raise `InputError` for settings that no data could suit."""

    def files_for_workers(self) -> list[Path]:
        """The user's, that its tasks read."""
        return []

    @abstractmethod
    def require_data(self, live: Live) -> None:
        """Raise `InputError`, or an `UnsuitedDataError`, before any strain is read."""

    @abstractmethod
    def forecast(self, live: Live, chunks: int) -> Forecast:
        """For a dry run, whose strain would be whitened in so many `chunks`."""

    def warm_up(self, client: Client) -> None:
        """Start in the background whatever can go on while an earlier search runs."""
        return

    @abstractmethod
    def plan(self, client: Client, inputs: Inputs) -> list[Plan]:
        """One for each list of candidates. An earlier run's results must not be touched yet."""
