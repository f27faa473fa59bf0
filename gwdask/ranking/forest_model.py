"""A saved forest, and the runs that it may score."""

from collections.abc import Iterator
from dataclasses import dataclass, fields
from itertools import chain
from typing import Any

from pydantic import BaseModel

from gwdask.errors import InputError
from gwdask.io.paths import Location
from gwdask.ranking import storage
from gwdask.ranking.trees import Trees

FORMAT = storage.ModelFormat("forest", 1, "inspiral/forest.npz")
# How far a bank's chirp masses may reach beyond those that a forest has seen, as a ratio.
_MASS_MARGIN = 1.1
# The counts of triggers follow the size of the bank, which may differ by this ratio.
_SIZE_MARGIN = 2.0


class Conditions(storage.Conditions):
    """With the bank."""

    chirp_masses: tuple[float, float]
    """Its least and greatest, in solar masses."""
    templates: int

    def objections(self, run: storage.Conditions) -> Iterator[str]:
        """Those to the bank come first."""
        assert isinstance(run, Conditions)
        (least, most), (low, high) = self.chirp_masses, run.chirp_masses
        if low < least / _MASS_MARGIN or high > most * _MASS_MARGIN:
            yield (
                f"it knows chirp masses of {least:.3g}-{most:.3g}, and the bank's are "
                f"{low:.3g}-{high:.3g}"
            )
        if not 1 / _SIZE_MARGIN <= run.templates / self.templates <= _SIZE_MARGIN:
            yield f"it knows a bank of {self.templates:,} templates, and not of {run.templates:,}"
        yield from super().objections(run)


class Record(BaseModel):
    """How a model was made."""

    conditions: Conditions
    training: dict[str, dict[str, Any]]
    """By detector: the forest's settings, and the numbers of noise and signal triggers."""
    versions: dict[str, str]


@dataclass(frozen=True)
class Model:
    """A forest for each detector."""

    record: Record
    forests: dict[str, Trees]

    def save(self, path: Location) -> None:
        """Replace the file at `path`."""
        arrays = {
            f"{detector}.{name}": array
            for detector, trees in self.forests.items()
            for name, array in vars(trees).items()
        }
        FORMAT.save(path, self.record, arrays)


def load_model(path: Location) -> Model:
    """The model at `path`, or `InputError` if that is not a whole one."""
    with FORMAT.opened(path) as (content, arrays):
        record = Record(**content)
        forests = {
            detector: Trees(*(arrays[f"{detector}.{field.name}"] for field in fields(Trees)))
            for detector in record.training
        }
    if not all(trees.is_sound(len(record.conditions.features)) for trees in forests.values()):
        raise InputError(f"The model {path} is damaged: its trees are not whole.")
    return Model(record, forests)


def require_fit(path: Location, run: Conditions) -> None:
    """Raise `InputError` unless the model at `path` can be trusted to score this `run`."""
    record = load_model(path).record
    missing = sorted(run.segments.keys() - record.training.keys())
    lacks = (f"it has no forest for {detector}" for detector in missing)
    storage.refuse_model(path, chain(lacks, record.conditions.objections(run)))
