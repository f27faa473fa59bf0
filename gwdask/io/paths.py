"""Paths that the user gives. This module is quick to import."""

import os
import re
from pathlib import Path
from typing import TYPE_CHECKING

from platformdirs import user_cache_path

from gwdask.errors import InputError

if TYPE_CHECKING:
    from upath import UPath

PathLike = str | os.PathLike[str]
type Location = Path | UPath
"""Where stores and run folders lie. It is a `Path` unless it is in object storage."""

_FILES = sorted(Path(__file__).parents[1].glob("config/presets/*.yaml"), key=lambda path: path.stem)
PRESETS = {path.stem: path for path in _FILES}


def is_url(path: PathLike) -> bool:
    """Whether it names something that is not on a file system."""
    # pathlib makes one slash of the two.
    return bool(re.match(r"(?i)[a-z][\w+]*://|s3:/", os.fspath(path)))


def locate(path: PathLike | Location) -> Location:
    """The `full_path`, or for a URL the place in object storage."""
    if not isinstance(path, str | os.PathLike):
        return path
    if is_url(os.fspath(path)):
        from gwdask.buckets import open_url

        return open_url(os.fspath(path))
    return full_path(path)


def full_path(path: PathLike, start: PathLike = "") -> Path:
    """`path` with ~ expanded, and taken from `start` or the working folder if it is relative."""
    # An unset shell variable must not pass for the working folder.
    if not os.fspath(path):
        raise InputError("A path is empty.")
    # It is not shown, since it may hold a password.
    if is_url(path):
        raise InputError("Only strain stores and run folders can be given by a URL.")
    # Path.expanduser raises for a name such as ~old.hdf.
    return reachable(Path(start, os.path.expanduser(path)).absolute())  # noqa: PTH111


def reachable(path: Path) -> Path:
    """`path`, unless it is forbidden or invalid, which `Path.exists` would report as missing."""
    try:
        path.stat()
    except FileNotFoundError, NotADirectoryError:
        pass
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}.") from error
    return path


def check_writable(folder: Location) -> None:
    """Raise `InputError` unless `folder` can be written to, or made. Nothing is written."""
    # A bucket tells only when it is written to.
    if not isinstance(folder, Path):
        return
    nearest = next(path for path in (folder, *folder.parents) if os.path.lexists(path))
    if not nearest.is_dir():
        raise InputError(f"Cannot write to {folder}: {nearest} is not a folder.")
    if not os.access(nearest, os.W_OK | os.X_OK):
        raise InputError(f"Cannot write to {folder}: {nearest} is read-only.")


def cache_folder() -> Path:
    """Where this user's runs keep what they have in common."""
    return Path(os.environ.get("GWDASK_CACHE") or user_cache_path("gwdask")).expanduser().absolute()
