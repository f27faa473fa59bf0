"""Bringing the user's strain files into a store."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from distributed import Client

from gwdask.arrays import Columns, concatenate_rows
from gwdask.cluster.progress import say
from gwdask.errors import InputError
from gwdask.io.paths import Location, PathLike, locate
from gwdask.pipeline.data.store_stage import DEFAULT_CHUNK_SECONDS, build_store
from gwdask.pipeline.storage.stage import content_key
from gwdask.strain.discovery import Inventory, Paths, take_inventory
from gwdask.strain.layout import FORMAT_VERSION, Layout, Span
from gwdask.strain.sources import merge_sources
from gwdask.strain.store import StrainStore
from gwdask.strain.writing import BlockReader, StorePlan

_VERSION = 1
_MOST_NOTICES = 5


def check_sources(paths: Paths, channels: Sequence[str] = ()) -> None:
    """Raise `InputError` if these stores, files or folders are unusable, without a cluster.

    It reads every file's metadata and each detector's first valid seconds, so damage or a
    conflict further in comes to light only while ingesting.
    """
    take_inventory(paths, channels)


def ingest(
    client: Client,
    paths: Paths,
    out: PathLike | Location,
    chunk_seconds: int = DEFAULT_CHUNK_SECONDS,
    channels: Sequence[str] = (),
    span: Span | None = None,
) -> StrainStore:
    """Copy the strain in these stores, files or folders (or a `span` of it) into a store at `out`.

    A store that is there already is replaced once the new one is complete.
    """
    return _ingest(
        client, replace(take_inventory(paths, channels), span=span), locate(out), chunk_seconds
    )


def open_strain(
    client: Client, paths: Paths, scratch: Location, channels: Sequence[str] = ()
) -> StrainStore:
    """The strain in `paths` as one store: a lone store itself, or else a copy under `scratch`.

    The copy is used again for as long as the files do not change.
    """
    inventory = take_inventory(paths, channels)
    if len(inventory.stores) == 1 and not inventory.files:
        return inventory.stores[0]
    out = scratch / f"ingested-{inventory_key(inventory, DEFAULT_CHUNK_SECONDS)}"
    return _ingest(client, inventory, out, DEFAULT_CHUNK_SECONDS)


def can_ingest_again(paths: Paths, channels: Sequence[str], key: str) -> bool:
    """Whether these still hold what `open_strain` made the store with this `key` from."""
    try:
        return inventory_key(take_inventory(paths, channels), DEFAULT_CHUNK_SECONDS) == key
    except InputError:
        return False


def say_notices(inventory: Inventory) -> None:
    """Tell the user what was passed over or changed."""
    for notice in inventory.notices[:_MOST_NOTICES]:
        say(notice)
    if len(inventory.notices) > _MOST_NOTICES:
        say(f"... and {len(inventory.notices) - _MOST_NOTICES} more such notices.")


def _ingest(client: Client, inventory: Inventory, out: Location, chunk_seconds: int) -> StrainStore:
    say_notices(inventory)
    indexes = inventory.by_detector()
    plan = StorePlan(
        Layout(
            inventory.spans,
            {detector: index.sample_rate for detector, index in indexes.items()},
        ),
        dtypes={
            detector: np.result_type(*{source.dtype for source in index.sources}).name
            for detector, index in indexes.items()
        },
        simulated=any(store.simulated for store in inventory.stores),
        signals=_signals_of(inventory.stores),
        glitches=[store.glitches for store in inventory.stores],
        notes={"origins": origins_of(inventory)},
    )

    def reader_for(detector: str, span: Span) -> BlockReader:
        index = indexes[detector]
        return partial(merge_sources, index.near(*span), index.sample_rate, *span)

    key = inventory_key(inventory, chunk_seconds)
    return build_store(client, "ingest", out, key, plan, reader_for, chunk_seconds)


def origins_of(inventory: Inventory) -> list[str]:
    """The `StrainStore.origins` of all these files and stores."""
    of_stores = (origin for store in inventory.stores for origin in store.origins)
    return sorted({*of_stores, *["detector"] * bool(inventory.files)})


def inventory_key(inventory: Inventory, chunk_seconds: int) -> str:
    """What changes if a store made from these files and stores would."""
    # The time of the last change of status also catches an edit that kept the modification time.
    files = [
        (str(path.resolve()), path.name, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
        for path in inventory.files
        for status in [path.stat()]
    ]
    stores = [(store.fingerprint, store.origins, store.simulated) for store in inventory.stores]
    return content_key(
        _VERSION,
        FORMAT_VERSION,
        sorted(files),
        sorted(stores),
        inventory.channels,
        inventory.span,
        chunk_seconds,
    )


def _signals_of(stores: list[StrainStore]) -> Columns | None:
    """The signals of all the stores, by time, with those that several hold listed once."""
    if not stores:
        return None
    signals = concatenate_rows([store.signals for store in stores])
    rows = {row.tobytes(): row for row in np.column_stack(list(signals.values()))}
    table = np.array(sorted(rows.values(), key=lambda row: (row[0], row.tobytes())))
    return dict(zip(signals, table.reshape(-1, len(signals)).T, strict=True))
