"""Tables in LIGO_LW, the field's XML format."""

import gzip
import zlib
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import numpy as np

from gwdask.arrays import Columns
from gwdask.errors import InputError


def is_xml(path: Path) -> bool:
    """Plain or compressed."""
    with path.open("rb") as plain:
        start = plain.read(256)
    with suppress(gzip.BadGzipFile, EOFError, zlib.error), gzip.open(path) as packed:
        start = packed.read(256)
    return b"<?xml" in start or b"LIGO_LW" in start


def read_table(path: Path, name: str, wanted: Iterable[str]) -> Columns:
    """Those of the `wanted` columns that its table of this `name` has. An empty cell is 0."""
    from igwn_ligolw import ligolw, utils

    # The library's own classes of tables refuse the identifiers of older files.
    plain = type("Plain", (ligolw.Table,), {"TableByName": {}})
    reader = type(
        "Reader",
        (ligolw.LIGOLWContentHandler,),
        {"startTable": lambda _, __, attributes: plain(attributes)},
    )
    try:
        table = ligolw.Table.get_table(utils.load_filename(str(path), contenthandler=reader), name)
    except PermissionError:
        raise
    except Exception as error:
        # Its parser raises many kinds.
        cause = str(error).partition("\n")[0][:120].rstrip(".")
        raise InputError(f"{path} is not LIGO_LW XML with one {name} table: {cause}.") from None
    return {
        column: np.array([getattr(row, column) or 0 for row in table])
        for column in wanted
        if column in table.columnnames
    }
