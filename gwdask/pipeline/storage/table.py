"""The declaration of a stored table, which serves its writer, its readers and the manual."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.dataset
import pyarrow.parquet as pq

from gwdask.arrays import Columns
from gwdask.io.files import replacing
from gwdask.io.paths import Location

_FORMULA = ("=", "+", "-", "@", "\t", "\r")


@contextmanager
def open_parquet(path: Location, **options: Any) -> Iterator[pq.ParquetFile]:
    """A stored table, to read some columns or rows of."""
    with (
        nullcontext(path) if isinstance(path, Path) else path.open("rb", cache_type="all") as file,
        pq.ParquetFile(file, **options) as parquet,
    ):
        yield parquet


def read_parquet(path: Location, names: list[str] | None = None) -> Columns:
    """These columns of a stored table, or all."""
    with open_parquet(path) as parquet:
        table = parquet.read(names, use_threads=False)
    return {name: table[name].to_numpy() for name in table.column_names}


class Column(NamedTuple):
    """A column. NaN is stored as null."""

    name: str
    type: str
    """Arrow's name for it."""
    unit: str
    meaning: str


@dataclass(frozen=True)
class Table:
    """A Parquet table, or a folder of its parts."""

    path: str
    """Within the run folder."""
    version: int
    meaning: str
    columns: tuple[Column, ...]

    def schema(self, simulated: bool = False) -> pa.Schema:
        """Arrow's schema, whose metadata give the version, the units, and the data's origin."""
        fields = [
            pa.field(name, pa.type_for_alias(kind), metadata={"unit": unit, "meaning": meaning})
            for name, kind, unit, meaning in self.columns
        ]
        origin = "simulated" if simulated else "detector"
        return pa.schema(fields, {"gwdask_format": str(self.version), "gwdask_data": origin})

    def to_arrow(self, columns: Columns, simulated: bool = False) -> pa.Table:
        """The declared columns, in order and of the declared types."""
        schema = self.schema(simulated)
        arrays = [
            pa.array(columns[field.name], from_pandas=True).cast(field.type, safe=False)
            for field in schema
        ]
        return pa.Table.from_arrays(arrays, schema=schema)

    def only(self, *names: str) -> tuple[Column, ...]:
        """Some of the columns, for another table."""
        return tuple(column for column in self.columns if column.name in names)

    def empty(self) -> Columns:
        """Columns without rows."""
        return {
            name: np.empty(0, "U" if kind == "string" else kind) for name, kind, *_ in self.columns
        }

    @contextmanager
    def writer(self, path: Location, simulated: bool) -> Iterator[Callable[[Columns], None]]:
        """Yield a function that adds rows to the file, which appears when the block succeeds."""
        strings = [column.name for column in self.columns if column.type == "string"]
        with (
            replacing(path) as draft,
            pq.ParquetWriter(draft, self.schema(simulated), use_dictionary=strings) as file,
        ):
            yield lambda columns: file.write_table(self.to_arrow(columns, simulated))

    def write(self, path: Location, columns: Columns, simulated: bool) -> None:
        """Replace the file at `path`."""
        with self.writer(path, simulated) as add:
            add(columns)

    def write_with_csv(self, path: Location, columns: Columns, simulated: bool) -> None:
        """`write`, and the same as CSV beside it."""
        self.write(path, columns, simulated)
        # A spreadsheet would take a user's name such as =A1 for a formula, even in quotes.
        texts = {
            name: np.array(
                [f"'{own}" if own.startswith(_FORMULA) else own for own in columns[name]], str
            )
            for name, kind, *_ in self.columns
            if kind == "string"
        }
        with replacing(path.with_suffix(".csv")) as draft:
            pyarrow.csv.write_csv(self.to_arrow(columns | texts), draft)


class TriggerFile(NamedTuple):
    """A file of triggers, all of them from GPS `start` to `end`."""

    path: Location
    start: int
    end: int
    rows: int
