"""Writing an HDF5 file so that a full disk does no harm."""

from collections.abc import Iterator
from contextlib import contextmanager
from io import BytesIO
from pathlib import Path

import h5py


@contextmanager
def new_hdf5(path: Path) -> Iterator[h5py.File]:
    """A file in memory, which is written to `path` if the block succeeds.

    After a write of its own has failed, HDF5 keeps objects on which a later call crashes Python.
    """
    content = BytesIO()
    with h5py.File(content, "w") as file:
        yield file
    path.write_bytes(content.getbuffer())
