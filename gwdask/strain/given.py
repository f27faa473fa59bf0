"""Strain as a caller gives it: paths, or GWpy's series, which workers can only get as a file."""

import os
import sys
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from gwdask.errors import InputError
from gwdask.io.paths import Location, PathLike, cache_folder, locate

if TYPE_CHECKING:
    from gwpy.timeseries import TimeSeries

type Strain = PathLike | TimeSeries | Mapping[str, TimeSeries] | Iterable[Strain]
"""A store, a file, a folder or a series; series by detector or by channel; or several of these."""


@contextmanager
def as_paths(strain: Strain | None) -> Iterator[list[Location]]:
    """Where it lies during the block. Series are written to the cache folder for so long."""
    items = [] if strain is None else list(_flattened(strain))
    # An empty glob or an unset shell variable must not pass for no strain, which is simulated.
    if strain is not None and (not items or "" in items):
        raise InputError("The path of the strain is empty.")
    paths = [locate(item) for item in items if not isinstance(item, tuple)]
    with ExitStack() as stack:
        if series := [item for item in items if isinstance(item, tuple)]:
            cache_folder().mkdir(parents=True, exist_ok=True)
            folder = tempfile.TemporaryDirectory(prefix="series-", dir=cache_folder())
            paths.append(path := Path(stack.enter_context(folder), "gwpy.h5"))
            _write(path, series)
        yield paths


def _flattened(strain: Any) -> Iterator[Any]:
    """Paths, and pairs of a name and a series."""
    # Whoever has a series has imported GWpy, which takes seconds.
    kind = getattr(sys.modules.get("gwpy.timeseries"), "TimeSeries", ())
    if isinstance(strain, kind):
        yield str(strain.channel or strain.name or ""), strain
    elif isinstance(strain, Mapping) and all(isinstance(own, kind) for own in strain.values()):
        yield from ((str(name), own) for name, own in strain.items())
    elif isinstance(strain, str | os.PathLike) or hasattr(strain, "fs"):
        yield strain
    elif isinstance(strain, Iterable) and not isinstance(strain, Mapping | bytes):
        for item in strain:
            yield from _flattened(item)
    else:
        raise InputError("Strain must be a path or GWpy's TimeSeries, or several of those.")


def _write(path: Path, series: list[tuple[str, Any]]) -> None:
    from gwdask.config.section import DETECTORS
    from gwdask.io.hdf5 import new_hdf5

    with new_hdf5(path) as file:
        for number, (name, own) in enumerate(series):
            if (detector := name[:2].upper()) not in DETECTORS:
                raise InputError(
                    f"The series {name!r} does not say which detector it is from. "
                    "Give them as in {'H1': series}."
                )
            dataset = file.create_dataset(str(number), data=own.value)
            dataset.attrs.update(name=detector, x0=own.t0.to_value("s"), dx=own.dt.to_value("s"))
