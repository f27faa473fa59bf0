"""The folder that holds a run: claiming it, and reading its results."""

import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from gwdask.errors import InputError
from gwdask.io.files import read_json, remove_drafts, remove_tree, write_json
from gwdask.io.locks import holding
from gwdask.io.paths import Location, PathLike, check_writable, locate

if TYPE_CHECKING:
    import pandas
    import xarray

FORMAT_VERSION = 1
LOCK = ".lock"
BLINDING = "blinding.json"
_MARKER = "gwdask-run.json"
# What file managers and file systems leave in a folder that a person would call empty.
_LITTER = {".DS_Store", "Thumbs.db", "desktop.ini", "lost+found"}
_RESULTS = (
    "summary.json", "injections.parquet", "report/index.html", "background.parquet",
    *(
        f"{table}.{ending}"
        for table in ("candidates", "events", "segments", "sensitivity")
        for ending in ("parquet", "csv")
    ),
)  # fmt: skip


class Run:
    """A run folder. `Run(path)` opens the results of an earlier run."""

    def __init__(self, folder: PathLike | Location) -> None:
        self.folder = locate(folder)
        self.report = self.folder / "report" / "index.html"
        self.bank = self.folder / "bank.hdf"

    def __repr__(self) -> str:
        return f"Run({str(self.folder)!r})"

    @property
    def summary(self) -> dict[str, Any]:
        """The content of `summary.json`."""
        summary: dict[str, Any] = read_json(self._result("summary.json"))
        return summary

    @property
    def is_finished(self) -> bool:
        """Whether it has results."""
        # The summary is written last.
        return holds_run(self.folder) and (self.folder / "summary.json").exists()

    @property
    def blinding(self) -> dict[str, Any] | None:
        """The content of `blinding.json`, if the run is or was blind."""
        path = self.folder / BLINDING
        return dict(read_json(path)) if path.exists() else None

    @property
    def is_blind(self) -> bool:
        """Whether its zero lag is still unsearched."""
        return bool((record := self.blinding) and not record["unblinded"])

    @property
    def events(self) -> pandas.DataFrame:
        """The one list of all searches, most significant first."""
        return self._zero_lag("events")

    @property
    def candidates(self) -> pandas.DataFrame:
        """Each search's candidates, most significant first."""
        return self._zero_lag("candidates")

    @property
    def segments(self) -> pandas.DataFrame:
        """The time that was analysed, by search and detector."""
        return self._table("segments")

    @property
    def sensitivity(self) -> pandas.DataFrame:
        """Volumes and distances against the false-alarm rate. It is empty without injections."""
        return self._table("sensitivity")

    @property
    def injections(self) -> pandas.DataFrame:
        """A row for each injection and search."""
        if not self._result("injections.parquet").exists():
            raise InputError(f"The run in {self.folder} has no injections.")
        return self._table("injections")

    @property
    def strain(self) -> xarray.Dataset:
        """The store that was searched, read lazily."""
        from gwdask.strain.store import StrainStore

        store: str = self.summary["store"]
        return StrainStore(self.folder / store if store.startswith("strain/") else store).dataset()

    def triggers(
        self, start: float = -math.inf, end: float = math.inf, detector: str | None = None
    ) -> pandas.DataFrame:
        """The matched filter's, from GPS `start` up to `end`."""
        self._result("")
        return self.read("inspiral/triggers", start, end, detector)

    def q_triggers(
        self, start: float = -math.inf, end: float = math.inf, detector: str | None = None
    ) -> pandas.DataFrame:
        """The Q-transform's, from GPS `start` up to `end`."""
        self._result("")
        return self.read("qtransform/triggers", start, end, detector)

    def read(
        self,
        table: str,
        start: float = -math.inf,
        end: float = math.inf,
        detector: str | None = None,
    ) -> pandas.DataFrame:
        """Any table of the folder by its path; or only its rows of a GPS range and a detector."""
        import pandas

        if not (path := self.folder / table).exists():
            raise InputError(f"{self.folder} has no {table}: it had none, or it has been cleaned.")
        filters = (
            [("gps", ">=", start), ("gps", "<", end)]
            if math.isfinite(start) or math.isfinite(end)
            else []
        )
        wanted = [*filters, *([("detector", "==", detector.upper())] if detector else [])]
        where = str(path).removeprefix("s3://")
        return pandas.read_parquet(
            where, filesystem=getattr(path, "fs", None), filters=wanted or None, partitioning=None
        )

    def describe(self) -> str:
        """What it analysed and found, as the command prints it."""
        from gwdask.report.text import describe_results

        return describe_results(None if self.is_blind else self.events, self.summary)

    def _repr_html_(self) -> str:
        import html

        try:
            return f"<pre>{html.escape(self.describe())}</pre>"
        except InputError as error:
            return html.escape(str(error))

    def _zero_lag(self, name: str) -> pandas.DataFrame:
        if self.is_blind:
            raise InputError(f"The run in {self.folder} is blind, until `gwdask unblind` opens it.")
        return self._table(name)

    def _table(self, name: str) -> pandas.DataFrame:
        return self.read(self._result(f"{name}.parquet").name)

    def _result(self, name: str) -> Location:
        if not self.is_finished:
            raise InputError(f"{self.folder} holds no finished run.")
        return self.folder / name


def check_folder(run: Run) -> None:
    """Raise `InputError` unless the folder is new, empty or a run's, and can be written to."""
    if run.folder.is_file():
        raise InputError(f"{run.folder} is a file, and the output needs a folder.")
    check_writable(run.folder)
    if not run.folder.exists() or holds_run(run.folder):
        return
    names = (path.name for path in run.folder.iterdir())
    if others := sorted(name for name in names if name not in _LITTER and _MARKER not in name):
        raise InputError(
            f"{run.folder} holds something other than a gwdask run ({others[0]}). "
            "Choose a new or empty folder for the output."
        )


@contextmanager
def claim(run: Run) -> Iterator[None]:
    """Mark the folder as a run's, and keep other runs out of it for the while."""
    check_folder(run)
    if not holds_run(run.folder):
        write_json(run.folder / _MARKER, {"format_version": FORMAT_VERSION})
    with holding(run.folder / LOCK, f"Another run is writing to {run.folder}."):
        remove_drafts(run.folder)
        yield


def note_strain(run: Run, strain: Sequence[Location]) -> None:
    """Remember, in a claimed folder, that it is of this `strain` and not of a simulation."""
    if strain:
        record = {"format_version": FORMAT_VERSION, "strain": str(strain[0])}
        write_json(run.folder / _MARKER, record)


def check_simulating(run: Run) -> None:
    """Raise `InputError` if a simulation would replace a search of given strain."""
    if holds_run(run.folder) and (given := read_json(run.folder / _MARKER).get("strain")):
        raise InputError(
            f"{run.folder} holds a search of {given}, which simulated data would replace. "
            "Give the --strain or the --event again, or choose another --out."
        )


def withdraw_results(run: Run, of_searches: Iterable[str]) -> None:
    """Delete an earlier run's results, so that none outlives the triggers it came from."""
    for name in (*_RESULTS, *of_searches):
        (run.folder / name).unlink(missing_ok=True)
    for page in run.report.parent.glob("[0-9]*-GW*.html"):
        page.unlink()


def prune(parent: Location, in_use: Iterable[Location]) -> None:
    """Delete the keyed folders in `parent` that hold none of the paths `in_use`."""
    for folder in keyed_folders(parent, in_use):
        remove_tree(folder)


def keyed_folders(parent: Location, but: Iterable[Location]) -> list[Location]:
    """Those in `parent` that are named for a key, `but` those that hold one of these paths."""
    wanted = [f"{path.resolve()}/" for path in but]
    return [
        folder
        for folder in parent.glob("*" + "[0-9a-f]" * 16)
        if folder.is_dir() and not any(path.startswith(f"{folder.resolve()}/") for path in wanted)
    ]


def holds_run(folder: Location) -> bool:
    """Whether a run has begun there."""
    if not (folder / _MARKER).is_file():
        return False
    try:
        version = int(read_json(folder / _MARKER)["format_version"])
    except KeyError, TypeError, ValueError:
        raise InputError(f"{folder / _MARKER} is damaged: it gives no format version.") from None
    if version > FORMAT_VERSION:
        raise InputError(f"{folder} was written by a newer gwdask (format {version}).")
    return True
