"""What a stage's finished parts leave: their results, and the sizes of the files they wrote."""

import json
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import batched
from pathlib import Path
from typing import Any

from gwdask.io.files import file_sizes, replacing, witnessed
from gwdask.io.paths import Location

RECEIPTS = "_receipts"
"""Parquet readers pass over names that begin with an underscore."""
_MARK = "begun"
_READ_TOGETHER = 4096


@dataclass(frozen=True)
class Receipts:
    """Those of the stage in `folder`, under one `key`."""

    folder: Location
    key: str

    def are_begun(self) -> bool:
        """Whether the folder holds the work of this key."""
        return (self._own / _MARK).exists()

    def begin(self) -> None:
        """Claim the empty folder for this key. Object storage keeps no folder without a file."""
        with replacing(self._own / _MARK) as draft:
            draft.touch()

    def earn(self, name: str, part: Callable[[], tuple[Any, float]]) -> None:
        """Do a part, which gives its result and its CPU seconds."""
        files: dict[str, int] = {}

        def note(path: Location, size: int) -> None:
            files[str(path).removeprefix(f"{self.folder}/")] = size

        with witnessed(note):
            result, seconds = part()
        with replacing(self._own / f"{name}.json") as draft:
            draft.write_text(json.dumps({"result": result, "cpu_seconds": seconds, "files": files}))

    def results(self, names: Iterable[str]) -> dict[str, Any]:
        """Of parts that have just been done."""
        return {name: json.loads(text)["result"] for name, text in self._texts(names)}

    def sound_results(self, names: Iterable[str]) -> dict[str, Any]:
        """Of those of these parts that are done, and whose files are as they left them."""
        earned = self._names()
        if not (done := [name for name in names if name in earned]):
            return {}
        sizes = file_sizes(self.folder).items()
        results = {
            name: own["result"] for name, own in self._read(done) if own["files"].items() <= sizes
        }
        if len(results) < len(done):
            # A later round may have written the same file. Its receipt must not outlast the repair.
            for name, own in self._read(earned):
                if not own["files"].items() <= sizes:
                    (self._own / f"{name}.json").unlink()
        return results

    def cpu_seconds(self) -> float:
        """Of all the parts."""
        return float(sum(own["cpu_seconds"] for _, own in self._read(sorted(self._names()))))

    @property
    def _own(self) -> Location:
        return self.folder / RECEIPTS / self.key

    def _names(self) -> set[str]:
        names = (name for name in file_sizes(self._own) if not name.startswith("."))
        return {name.removesuffix(".json") for name in names if name.endswith(".json")}

    def _read(self, names: Iterable[str]) -> Iterator[tuple[str, dict[str, Any]]]:
        for name, text in self._texts(names):
            # A power cut can leave a file cut short, and then its part counts as not done.
            with suppress(ValueError):
                yield name, json.loads(text)

    def _texts(self, names: Iterable[str]) -> Iterator[tuple[str, bytes]]:
        own = self._own
        if isinstance(own, Path):
            yield from ((name, (own / f"{name}.json").read_bytes()) for name in names)
            return
        for some in batched(names, _READ_TOGETHER, strict=False):
            texts = own.fs.cat(paths := [f"{own.path}/{name}.json" for name in some])
            yield from zip(some, map(texts.__getitem__, paths), strict=True)
