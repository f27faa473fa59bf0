"""One function for each command. What is slow to import is imported when it is needed."""

import errno
import os
import shutil
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any

from gwdask.config.load import ConfigSource, load_config
from gwdask.errors import InputError, ResourceError
from gwdask.files import replacing
from gwdask.paths import PathLike, check_writable, full_path
from gwdask.pipeline.run_folder import Run

if TYPE_CHECKING:
    import pandas
    from distributed import Client

    from gwdask.pipeline.scan import Scan
    from gwdask.strain.store import StrainStore

Settings = Mapping[str, Any] | None

_FULL = {errno.ENOSPC, errno.EDQUOT, errno.EFBIG}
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
        if error.errno in _FULL:
            reason = os.strerror(error.errno)
            raise ResourceError(f"The disk is full ({reason}). Free some space.") from error
        if error.errno in _BAD_PATH and error.filename:
            raise InputError(f"{error.filename}: {error.strerror}.") from error
        raise


@_plain_errors()
def run(
    config: ConfigSource,
    strain: PathLike | Iterable[PathLike] | None = None,
    out: PathLike = "run",
    *,
    settings: Settings = None,
    workers: int | None = None,
    client: Client | None = None,
) -> Run:
    """Search `strain` (stores, files or folders), or else simulated data, into the folder `out`.

    `config` is a preset's name, a YAML file or a mapping, and `settings` changes it by dotted key.
    The work is done on `client`'s cluster, or else on `workers` local processes (one a core).
    """
    loaded, folder = load_config(config, settings), Run(out)
    paths = [] if strain is None else _paths(strain)
    from gwdask.pipeline.run import check_run, run_search

    check_run(loaded, paths, folder)
    with _cluster(workers, client) as cluster:
        run_search(cluster, loaded, paths, folder)
    return folder


@_plain_errors()
def ingest(
    paths: PathLike | Iterable[PathLike],
    out: PathLike,
    *,
    chunk_seconds: int | None = None,
    workers: int | None = None,
    client: Client | None = None,
) -> StrainStore:
    """Copy the strain in `paths` (stores, files or folders) into one store at `out`."""
    sources, target = _paths(paths), _store_folder(out)
    from gwdask.pipeline import ingest as stage

    stage.check_sources(sources)
    with _cluster(workers, client) as cluster:
        return stage.ingest(cluster, sources, target, **_chunking(chunk_seconds))


@_plain_errors()
def simulate(
    config: ConfigSource,
    out: PathLike,
    *,
    settings: Settings = None,
    chunk_seconds: int | None = None,
    workers: int | None = None,
    client: Client | None = None,
) -> StrainStore:
    """Write the noise and signals of the configuration's `simulation` to a store at `out`."""
    simulation, target = load_config(config, settings).simulation, _store_folder(out)
    from gwdask.pipeline import simulate as stage

    stage.check_simulation(simulation)
    with _cluster(workers, client) as cluster:
        return stage.simulate(cluster, simulation, target, **_chunking(chunk_seconds))


@_plain_errors()
def bank(
    config: ConfigSource,
    out: PathLike,
    *,
    settings: Settings = None,
    workers: int | None = None,
    client: Client | None = None,
) -> Path:
    """Place and verify the configuration's `inspiral.bank`, and write it to `out` as PyCBC does."""
    inspiral, target = load_config(config, settings).inspiral, full_path(out)
    check_writable(target.parent)
    from gwdask.cluster.progress import say
    from gwdask.inspiral.bank.files import is_own_bank, read_bank
    from gwdask.pipeline.bank import obtain_bank, read_verification

    if target.exists() and not is_own_bank(target):
        raise InputError(f"{target} exists and is not a bank of gwdask's. Choose another name.")
    with _cluster(workers, client) as cluster:
        source = obtain_bank(cluster, inspiral.bank, inspiral.approximant, inspiral.f_low)
    with replacing(target) as draft:
        shutil.copyfile(source, draft)
    say(str(read_verification(target) or f"{len(read_bank(target)):,} templates, not verified."))
    return target


@_plain_errors()
def scan(
    paths: PathLike | Iterable[PathLike],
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
    config = load_config({"conditioning": {"gate_snr": None}}, settings)
    sources, target = _paths(paths), full_path(f"scan-{gps:.3f}.png" if out is None else out)
    check_writable(target.parent)
    from gwdask.pipeline import scan as stage

    shown = stage.DURATIONS if durations is None else sorted(set(durations))
    return stage.scan(sources, gps, shown, config, target)


@_plain_errors()
def compare(
    first: Run | PathLike, second: Run | PathLike, *, fars: Iterable[float] | None = None
) -> pandas.DataFrame:
    """The `first` run's sensitivity over the `second`'s, on the injections that they share.

    `fars` are the thresholds, per year: by default one a month and one a year.
    """
    from gwdask.pipeline.compare import FARS, compare_runs

    return compare_runs(_as_run(first), _as_run(second), FARS if fars is None else list(fars))


@_plain_errors()
def export(run: Run | PathLike, format: str, out: PathLike) -> Path:
    """Write a run's results to the file `out`, in another program's `format`: `mlgwsc`."""
    target = full_path(out)
    check_writable(target.parent)
    from gwdask.pipeline.export import export_run

    export_run(_as_run(run), format, target)
    return target


def _as_run(run: Run | PathLike) -> Run:
    return run if isinstance(run, Run) else Run(run)


def _paths(paths: PathLike | Iterable[PathLike]) -> list[Path]:
    given = [paths] if isinstance(paths, str | os.PathLike) else list(paths)
    # An empty glob or an unset shell variable must not pass for no strain, which is simulated.
    if not given or "" in given:
        raise InputError("The path of the strain is empty.")
    return [full_path(path) for path in given]


def _store_folder(out: PathLike) -> Path:
    from gwdask.strain.drafts import check_store_folder

    folder = full_path(out)
    check_store_folder(folder)
    check_writable(folder)
    return folder


def _chunking(chunk_seconds: int | None) -> dict[str, int]:
    return {} if chunk_seconds is None else {"chunk_seconds": chunk_seconds}


@contextmanager
def _cluster(workers: int | None, client: Client | None) -> Iterator[Client]:
    from gwdask.cluster.local import local_client
    from gwdask.cluster.progress import joining_rounds, say

    if client is not None and workers is not None:
        raise InputError("Give either workers or a client, not both.")
    with nullcontext(client) if client else local_client(workers) as cluster, joining_rounds():
        if client is None:
            say(f"Dashboard: {cluster.dashboard_link}")
        yield cluster
