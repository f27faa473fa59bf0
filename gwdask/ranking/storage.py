"""Saved models: arrays and JSON in NumPy's zip format, so that loading one runs no code."""

import json
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import starmap
from typing import Any

import numpy as np
from igwn_segments import segment, segmentlist
from pydantic import BaseModel, Field

from gwdask.arrays import Columns
from gwdask.errors import InputError
from gwdask.io.files import load_table, replacing
from gwdask.io.paths import Location


@dataclass(frozen=True)
class ModelFormat:
    """One kind of model."""

    name: str
    version: int
    saved_as: str
    """Within a run folder."""

    def save(self, path: Location, record: BaseModel, arrays: Columns) -> None:
        """Replace the file at `path`."""
        text = json.dumps({f"gwdask_{self.name}": self.version} | record.model_dump())
        with replacing(path) as draft:
            np.savez_compressed(draft, allow_pickle=False, record=np.array(text), **arrays)

    @contextmanager
    def opened(self, path: Location) -> Iterator[tuple[dict[str, Any], Columns]]:
        """Yield the record and the arrays. If the block finds fault, raise `InputError`."""
        if not path.is_file():
            raise InputError(f"The model {path} is not a file. A run saves it as {self.saved_as}.")
        try:
            arrays = load_table(path)
            record = json.loads(str(arrays["record"]))
            if (version := record[f"gwdask_{self.name}"]) > self.version:
                raise InputError(
                    f"The model {path} was written by a newer gwdask (format {version})."
                )
            yield record, arrays
        except InputError:
            raise
        except EOFError, KeyError, TypeError, ValueError, zipfile.BadZipFile, zlib.error:
            raise InputError(f"{path} is not a gwdask {self.name}, or it is damaged.") from None


class Conditions(BaseModel):
    """What a run's features mean, and the data that they describe."""

    features: tuple[str, ...]
    settings: dict[str, Any]
    """All that changes what a feature measures."""
    origins: list[str]
    """Two runs that share one have the same strain wherever their times overlap."""
    segments: dict[str, list[tuple[int, int]]]
    """Each detector's GPS ranges."""

    def objections(self, run: Conditions) -> Iterator[str]:
        """Why a model that was trained in these conditions cannot score a `run`."""
        if self.features != run.features:
            others = sorted(set(self.features) ^ set(run.features)) or ["their order"]
            yield f"it was made for other features (they differ in {', '.join(others)})"
        for name, value in run.settings.items():
            if (its := self.settings.get(name)) != value:
                yield f"it was made for other features, with {name} = {its} and not {value}"
        for name, ranges in run.segments.items():
            own, seen = (
                segmentlist(starmap(segment, each))
                for each in (ranges, self.segments.get(name, []))
            )
            if set(run.origins) & set(self.origins) and (shared := abs(own & seen)):
                yield f"it was trained on {shared:,} s of these {name} data, and would flatter them"


class FoldsRecord[Trained: Conditions](BaseModel):
    """How a model was made that has a sum of trees for each fold."""

    conditions: Trained
    folds: list[dict[str, Any]] = Field(min_length=1)
    """For each: its settings, and the numbers of `noise` and of `signals` that it saw."""
    versions: dict[str, str]


def refuse_model(path: Location, objections: Iterator[str]) -> None:
    """Raise `InputError` for the first of the objections, if there is one."""
    for objection in objections:
        raise InputError(f"The model {path} cannot score this run: {objection}.")
