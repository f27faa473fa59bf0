"""HDF5 files: reading one that may be damaged, and writing one on a disk that may be full."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from io import BytesIO
from pathlib import Path

import h5py

from gwdask.errors import InputError

_LONGEST_CAUSE = 160


@contextmanager
def refusing_damage(refusal: Callable[[str], str]) -> Iterator[None]:
    """If reading a user's file fails, raise `InputError` with the `refusal` for that cause."""
    try:
        yield
    except InputError:
        raise
    except PermissionError:
        raise InputError(refusal("permission denied")) from None
    except (OSError, LookupError, RuntimeError, TypeError, ValueError) as error:
        # h5py raises each of these, depending on which part of a file is damaged.
        raise InputError(refusal(str(error).partition("\n")[0][:_LONGEST_CAUSE])) from None


@contextmanager
def new_hdf5(path: Path) -> Iterator[h5py.File]:
    """A file in memory, which is written to `path` if the block succeeds.

    After a write of its own has failed, HDF5 keeps objects on which a later call crashes Python.
    """
    content = BytesIO()
    with h5py.File(content, "w") as file:
        yield file
    path.write_bytes(content.getbuffer())
