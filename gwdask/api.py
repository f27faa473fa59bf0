"""One function for each command. What is slow to import is imported when it is needed."""

import errno
import os
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any

from gwdask.config.load import ConfigSource, load_config
from gwdask.errors import FULL, InputError, ResourceError
from gwdask.io.files import replacing
from gwdask.io.paths import Location, PathLike, check_writable, full_path, locate
from gwdask.pipeline.storage.run_folder import Run, check_folder
from gwdask.strain.given import Strain, as_paths

if TYPE_CHECKING:
    import pandas
    from distributed import Client

    from gwdask.cluster.connect import Venue
    from gwdask.cluster.watch import Status
    from gwdask.config.deployment import DeploymentSource
    from gwdask.config.run import Config
    from gwdask.pipeline.data.scan import Scan
    from gwdask.pipeline.estimate import Estimate
    from gwdask.pipeline.results.explain import Explanation
    from gwdask.strain.open_data import Order, Time
    from gwdask.strain.store import StrainStore

Settings = Mapping[str, Any] | None

_BAD_PATH = {
    errno.EACCES, errno.EEXIST, errno.EISDIR, errno.ELOOP, errno.ENAMETOOLONG, errno.ENOENT,
    errno.ENOTDIR, errno.EPERM, errno.EROFS,
}  # fmt: skip


@contextmanager
def _plain_errors() -> Iterator[None]:
    """Turn what the system says of the user's paths and machine into gwdask's own errors."""
    try:
        yield
    except MemoryError as error:
        raise ResourceError("The memory is full: fewer workers need less.") from error
    except OSError as error:
        if error.errno in FULL:
            reason = os.strerror(error.errno)
            raise ResourceError(f"The disk is full ({reason}). Free some space.") from error
        if error.errno in _BAD_PATH and error.filename:
            raise InputError(f"{error.filename}: {error.strerror}.") from error
        raise


@_plain_errors()
def run(
    config: ConfigSource,
    strain: Strain | None = None,
    out: PathLike | Location = "run",
    *,
    event: str | None = None,
    span: tuple[Time, Time] | None = None,
    settings: Settings = None,
    workers: int | None = None,
    cluster: DeploymentSource | None = None,
    scheduler: str | None = None,
    client: Client | None = None,
) -> Run:
    """Search `strain` (paths or GWpy's series), or else simulated data, into the folder `out`.

    In place of strain, an `event`'s name or a `span` of GPS times or dates has GWOSC's fetched.
    `config` is a preset's name, a YAML file or a mapping, and `settings` changes it by dotted key.
    The work is done by `workers` local processes (one a core); or by jobs that a `cluster` file
    describes; or on the cluster of a `scheduler`'s address or of a Dask `client`.
    """
    loaded, folder = load_config(config, settings), Run(out)
    with _head_start(cluster, scheduler, client), as_paths(strain) as paths:
        from gwdask.pipeline.checks import check_settings

        venue = _venue(workers, cluster, scheduler, client)
        if order := _order(strain, event, span):
            from gwdask.pipeline.data.fetch import fetch_files

            loaded = load_config(
                loaded, {"conditioning.span": loaded.conditioning.span or order.span}
            )
            check_folder(folder)
            check_settings(loaded)
            paths += fetch_files(order)
        _search(loaded, paths, folder, venue)
    return folder


@_plain_errors()
def unblind(
    run: Run | PathLike | Location,
    *,
    workers: int | None = None,
    cluster: DeploymentSource | None = None,
    scheduler: str | None = None,
    client: Client | None = None,
) -> Run:
    """Search the zero lag of a finished blind run, and record that it was opened."""
    with _head_start(cluster, scheduler, client):
        from gwdask.pipeline.blinding import blind_search

        folder, venue = _as_run(run), _venue(workers, cluster, scheduler, client)
        _search(*blind_search(folder), folder, venue, opening=True)
    return folder


def _head_start(*elsewhere: object) -> AbstractContextManager[None]:
    """Unless the work goes `elsewhere`, load the workers' libraries while this process does."""
    from gwdask.cluster.forking import fork_server

    # The system libraries of macOS are not safe to fork.
    forks = sys.platform == "linux" and all(own is None for own in elsewhere)
    return fork_server("gwdask.preload") if forks else nullcontext()


def _search(
    config: Config, strain: list[Location], run: Run, venue: Venue, opening: bool = False
) -> None:
    from gwdask.pipeline.checks import check_run, files_for_workers
    from gwdask.pipeline.run import run_search
    from gwdask.pipeline.upkeep import recorded

    check_run(config, strain, run)
    shared = [run.folder, *strain, *files_for_workers(config)]
    with recorded(run), venue.connected(shared) as dask, _plain_errors():
        run_search(dask, config, strain, run, opening)


@_plain_errors()
def plan(
    config: ConfigSource,
    strain: Strain | None = None,
    *,
    event: str | None = None,
    span: tuple[Time, Time] | None = None,
    settings: Settings = None,
    workers: int | None = None,
    cluster: DeploymentSource | None = None,
) -> Estimate:
    """What `run` would take and give, starting from nothing. No work is started."""
    loaded = load_config(config, settings)
    from gwdask.pipeline.checks import check_settings, check_strain
    from gwdask.pipeline.estimate import estimate_run

    venue = _venue(workers, cluster, None, None)
    check_settings(loaded)
    if order := _order(strain, event, span):
        return estimate_run(loaded, order, venue.most_workers)
    with as_paths(strain) as paths:
        check_strain(loaded, paths)
        return estimate_run(loaded, paths, venue.most_workers)


@_plain_errors()
def status(run: Run | PathLike | Location) -> Status:
    """Where a run stands, whether it is running or not."""
    from gwdask.pipeline.upkeep import read_status

    return read_status(_as_run(run))


@_plain_errors()
def clean(run: Run | PathLike | Location, *, triggers: bool = False) -> int:
    """Delete what a finished run can compute again, and return the bytes freed.

    Its results and models stay, and so do its tables of triggers and events unless `triggers`.
    """
    from gwdask.pipeline.upkeep import clean_run

    return clean_run(_as_run(run), triggers)


@_plain_errors()
def ingest(
    paths: Strain,
    out: PathLike,
    *,
    channels: str | Iterable[str] = (),
    chunk_seconds: int | None = None,
    workers: int | None = None,
    cluster: DeploymentSource | None = None,
    scheduler: str | None = None,
    client: Client | None = None,
) -> StrainStore:
    """Copy the strain in `paths` (stores, files, folders or GWpy's series) into a store at `out`.

    `channels` chooses among those of a detector's files.
    """
    target, chosen = _store_folder(out), [channels] if isinstance(channels, str) else list(channels)
    from gwdask.pipeline.data import ingest as stage

    with as_paths(paths) as sources:
        stage.check_sources(sources, chosen)
        with _watched(_venue(workers, cluster, scheduler, client), [target, *sources]) as dask:
            return stage.ingest(dask, sources, target, channels=chosen, **_chunking(chunk_seconds))


@_plain_errors()
def fetch(
    what: str | tuple[Time, Time],
    out: PathLike,
    *,
    seconds: int | None = None,
    workers: int | None = None,
    client: Client | None = None,
) -> StrainStore:
    """Download GWOSC's strain and masks into a store at `out`.

    `what` is an event's name, for 4,096 or so many `seconds` round it; or two GPS times or dates.
    """
    from gwdask.pipeline.data import ingest as stage
    from gwdask.pipeline.data.fetch import fetch_files
    from gwdask.strain.open_data import order_for

    target, venue = _store_folder(out), _venue(workers, None, None, client)
    if seconds is not None and not isinstance(what, str):
        raise InputError("A span has its own length, so it takes no seconds.")
    order = order_for(what, None, seconds) if isinstance(what, str) else order_for(None, what)
    paths = fetch_files(order)
    with _watched(venue, [target, *paths]) as dask:
        return stage.ingest(dask, paths, target, span=order.span)


@_plain_errors()
def init(preset: str, out: PathLike | None = None) -> Path:
    """Write a preset, with every setting explained, to the new file `out` or PRESET.yaml."""
    from gwdask.config.starter import starter_text

    text, target = starter_text(preset), full_path(f"{preset.lower()}.yaml" if out is None else out)
    if target.exists():
        raise InputError(f"{target} exists. Choose another name.")
    with replacing(target) as draft:
        draft.write_text(text, "utf-8")
    return target


@_plain_errors()
def explain(
    run: Run | PathLike | Location, gps: float | str, *, window: float = 0.5
) -> Explanation:
    """What a run saw within `window` seconds of a time or an event, and why it ranks so."""
    from gwdask.pipeline.results import explain as stage

    return stage.explain(_as_run(run), gps, window)


@_plain_errors()
def simulate(
    config: ConfigSource,
    out: PathLike,
    *,
    settings: Settings = None,
    chunk_seconds: int | None = None,
    workers: int | None = None,
    cluster: DeploymentSource | None = None,
    scheduler: str | None = None,
    client: Client | None = None,
) -> StrainStore:
    """Write the noise and signals of the configuration's `simulation` to a store at `out`."""
    simulation, target = load_config(config, settings).simulation, _store_folder(out)
    from gwdask.pipeline.data import simulate as stage

    stage.check_simulation(simulation)
    with _watched(_venue(workers, cluster, scheduler, client), [target]) as dask:
        return stage.simulate(dask, simulation, target, **_chunking(chunk_seconds))


@_plain_errors()
def bank(
    config: ConfigSource,
    out: PathLike,
    *,
    settings: Settings = None,
    workers: int | None = None,
    cluster: DeploymentSource | None = None,
    scheduler: str | None = None,
    client: Client | None = None,
) -> Path:
    """Place and verify the configuration's `inspiral.bank`, and write it to `out` as PyCBC does."""
    inspiral, target = load_config(config, settings).inspiral, full_path(out)
    check_writable(target.parent)
    from gwdask.cluster.progress import say
    from gwdask.pipeline.inspiral.bank import obtain_bank, read_verification
    from gwdask.pipeline.inspiral.bank_files import is_own_bank, read_bank, read_record, write_bank

    if target.exists() and not is_own_bank(target):
        raise InputError(f"{target} exists and is not a bank of gwdask's. Choose another name.")
    with _watched(_venue(workers, cluster, scheduler, client), []) as dask:
        source = obtain_bank(dask, inspiral.bank, inspiral.approximant, inspiral.f_low)
    write_bank(target, templates := read_bank(source), read_record(source))
    say(str(read_verification(target) or f"{len(templates):,} templates, not verified."))
    return target


@_plain_errors()
def scan(
    paths: Strain,
    gps: float,
    out: PathLike | None = None,
    *,
    durations: Iterable[float] | None = None,
    settings: Settings = None,
) -> Scan:
    """Draw the Q-scan of the time `gps` in `paths` (stores, files or folders) to the file `out`.

    `durations` are the seconds that the panels show. `settings` changes `qtransform` and
    `conditioning` by dotted key; nothing is gated unless it sets `conditioning.gate_snr`.
    """
    config, gps = load_config({"conditioning": {"gate_snr": None}}, settings), float(gps)
    target = full_path(f"scan-{gps:.3f}.png" if out is None else out)
    check_writable(target.parent)
    from gwdask.pipeline.data import scan as stage

    shown = stage.DURATIONS if durations is None else sorted(set(durations))
    with as_paths(paths) as sources:
        return stage.scan(sources, gps, shown, config, target)


@_plain_errors()
def compare(
    first: Run | PathLike | Location,
    second: Run | PathLike | Location,
    *,
    fars: Iterable[float] | None = None,
) -> pandas.DataFrame:
    """The `first` run's sensitivity over the `second`'s, on the injections that they share.

    `fars` are the thresholds, per year: by default one a month and one a year.
    """
    from gwdask.pipeline.results.compare import FARS, compare_runs

    return compare_runs(_as_run(first), _as_run(second), FARS if fars is None else list(fars))


@_plain_errors()
def export(
    run: Run | PathLike | Location,
    format: str,
    out: PathLike,
    *,
    event: str | None = None,
    detector: str | None = None,
) -> Path:
    """Write a run's results to the file `out`, in another program's `format`.

    That is `coinc`, of one `event`; `pycbc-triggers` or `omicron`, perhaps of one `detector`;
    `pycbc-bank`; or `mlgwsc`.
    """
    target = full_path(out)
    check_writable(target.parent)
    from gwdask.pipeline.results.exports import export_run

    export_run(_as_run(run), format, target, event, detector)
    return target


@_plain_errors()
def rank(
    triggers: PathLike | Iterable[PathLike],
    *,
    bank: PathLike,
    omicron: PathLike | Iterable[PathLike],
    model: PathLike,
    out: PathLike | None = None,
) -> pandas.DataFrame:
    """Score PyCBC's `triggers` of a `bank`, beside Omicron's, with a run's saved forest.

    The table, best first, is also written to the new file `out`, as CSV or Parquet.
    """
    from gwdask.pipeline.inspiral.forest.foreign_scores import score_foreign

    target = None if out is None else full_path(out)
    if target and (target.exists() or target.suffix not in (".csv", ".parquet")):
        raise InputError(f"{target} must be a new file, and end in .csv or .parquet.")
    table = score_foreign(full_path(model), _files(triggers), full_path(bank), _files(omicron))
    if target:
        with replacing(target) as draft:
            (table.to_csv if target.suffix == ".csv" else table.to_parquet)(draft, index=False)
    return table


def _files(paths: PathLike | Iterable[PathLike]) -> list[Path]:
    if not (given := [paths] if isinstance(paths, str | os.PathLike) else list(paths)):
        raise InputError("A list of files is empty.")
    return list(dict.fromkeys(map(full_path, given)))


def _order(
    strain: Strain | None, event: str | None, span: tuple[Time, Time] | None
) -> Order | None:
    if event is None and span is None:
        return None
    if strain is not None:
        raise InputError(
            "Give either strain, or an event or a span to fetch, not both. "
            "To search a part of your own, set conditioning.span."
        )
    from gwdask.strain.open_data import order_for

    return order_for(event, span)


def _as_run(run: Run | PathLike | Location) -> Run:
    return run if isinstance(run, Run) else Run(run)


def _store_folder(out: PathLike) -> Location:
    from gwdask.strain.drafts import check_store_folder

    folder = locate(out)
    check_store_folder(folder)
    check_writable(folder)
    return folder


def _chunking(chunk_seconds: int | None) -> dict[str, Any]:
    return {} if chunk_seconds is None else {"chunk_seconds": chunk_seconds}


def _venue(*choices: Any) -> Venue:
    from gwdask.cluster.connect import Venue

    return Venue(*choices)


@contextmanager
def _watched(venue: Venue, paths: list[Location]) -> Iterator[Client]:
    from gwdask.cluster.watch import watching

    with watching(), venue.connected(paths) as client:
        yield client
