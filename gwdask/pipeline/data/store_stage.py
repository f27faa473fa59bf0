"""The stage that fills a strain store, whether from files or by simulation."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from distributed import Client

from gwdask.cluster.progress import say
from gwdask.errors import InputError
from gwdask.io.files import read_json, remove_tree, write_json
from gwdask.io.paths import Location
from gwdask.pipeline.storage.stage import Covering, Part, Stage, discard
from gwdask.strain.drafts import (
    Draft,
    check_store_folder,
    drafting,
    finish_interrupted_move,
    working_on,
)
from gwdask.strain.layout import COMPLETION_MARK, DRAFT, MEMBERS, Layout, Span
from gwdask.strain.store import StrainStore, store_attributes
from gwdask.strain.writing import (
    BlockReader,
    StorePlan,
    WrittenRows,
    chunk_file,
    create_strain_arrays,
    damaged_files,
    finish_draft,
    write_rows,
)

DEFAULT_CHUNK_SECONDS = 128

_LONGEST_CHUNK = 1024
# Enough work to dwarf the cost of a task, in a few tens of megabytes.
SAMPLES_IN_A_PART = 2**22
_REFUSAL = "refusal.json"


def build_store(
    client: Client,
    stage_name: str,
    out: Location,
    key: str,
    plan: StorePlan,
    reader_for: Callable[[str, Span], BlockReader],
    chunk_seconds: int,
) -> StrainStore:
    """Write the store that `key` stands for. If `out` is that store already, repair any damage.

    An older store in `out` stays whole and readable until the new one is complete.
    """
    if not 1 <= chunk_seconds <= _LONGEST_CHUNK:
        raise InputError(f"Chunks must last from 1 to {_LONGEST_CHUNK} s, not {chunk_seconds}.")
    check_store_folder(out)
    finish_interrupted_move(out)
    builder = _Builder(client, stage_name, key, plan, reader_for, chunk_seconds)
    if not isinstance(out, Path) and _key_of(out) not in (None, key):
        raise InputError(
            f"{out} holds another strain store, which object storage cannot replace safely. "
            "Delete it, or choose another name."
        )
    if _key_of(out) == key and not damaged_files(out):
        say(f"{stage_name:<13} already done")
    elif _key_of(out) != key or not builder.repair(out):
        with drafting(out) as draft:
            builder.fill(draft)
        # A chunk of the draft may have come to harm while it waited to be resumed.
        builder.repair(out)
    return StrainStore(out)


def _parts(layout: Layout, chunk_seconds: int) -> Iterator[tuple[str, range]]:
    """Each task's detector and rows. They begin with a chunk, so each chunk has one writer."""
    for detector, rate in layout.sample_rates.items():
        step = chunk_seconds * max(1, SAMPLES_IN_A_PART // (chunk_seconds * rate))
        for first in range(0, layout.rows, step):
            yield detector, range(first, min(first + step, layout.rows))


def _key_of(store: Location) -> str | None:
    return (store_attributes(store) or {}).get("key")


@dataclass(frozen=True)
class _Builder:
    client: Client
    name: str
    key: str
    plan: StorePlan
    reader_for: Callable[[str, Span], BlockReader]
    chunk_seconds: int

    def fill(self, draft: Draft) -> None:
        stage, layout = Stage(self.name, draft.work, self.key), self.plan.layout
        if _key_of(draft.work) == self.key:
            return
        (draft.arrays / COMPLETION_MARK).unlink(missing_ok=True)
        if not stage.receipts.are_begun():
            for name in MEMBERS:
                remove_tree(draft.arrays / name)
        stage.open()
        create_strain_arrays(draft.arrays, self.plan, self.chunk_seconds)
        written = self._write(stage, draft, list(_parts(layout, self.chunk_seconds)))
        attributes = {"key": stage.key, "cpu_seconds": stage.cpu_seconds()}
        finish_draft(draft.arrays, self.plan, written, attributes)

    def repair(self, store: Location) -> bool:
        """Write damaged chunks of strain again. False if anything else is damaged."""
        if not (damaged := damaged_files(store)):
            return True
        parts, step, unclaimed = [], self.chunk_seconds, set(damaged)
        for detector, rows in _parts(self.plan.layout, step):
            if own := damaged & {chunk_file(detector, row // step) for row in rows[::step]}:
                parts.append((detector, rows))
                unclaimed -= own
        if unclaimed:
            return False
        with working_on(store):
            for name in damaged:
                (store / name).unlink(missing_ok=True)
            discard(work := store / DRAFT / "repair")
            self._write(Stage(self.name, work, self.key), Draft(work, store), parts)
        # Another kind of processor may have rounded them otherwise.
        return not damaged_files(store)

    def _write(
        self, stage: Stage, draft: Draft, wanted: list[tuple[str, range]]
    ) -> list[WrittenRows]:
        parts: dict[str, Part] = {}
        for detector, rows in wanted:
            spans = list(self.plan.layout.spans_of_rows(rows.start, rows.stop))
            readers = {span: self.reader_for(detector, span) for span in spans}
            work = partial(_write, draft, detector, rows.start, readers)
            parts[f"{detector}-{rows.start}"] = Covering(
                work, [detector], spans[0][0], spans[-1][1]
            )
        written = stage.run(self.client, parts)
        if (draft.work / _REFUSAL).exists():
            refusal = read_json(draft.work / _REFUSAL)
            discard(draft.work)
            raise InputError(refusal)
        return list(written.values())


def _write(
    draft: Draft, detector: str, first_row: int, readers: dict[Span, BlockReader]
) -> WrittenRows | None:
    """Write one part, or leave word of bad input, on which the other parts return at once.

    Raising would hand the draft back to the client while other workers were still writing to it.
    """
    if not (draft.work / _REFUSAL).exists():
        try:
            return write_rows(draft.arrays, detector, first_row, readers)
        except InputError as error:
            write_json(draft.work / _REFUSAL, str(error))
    return None
