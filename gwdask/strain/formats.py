"""Telling a file's format by its content."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Literal
from urllib.parse import unquote, urlparse

import h5py

from gwdask.errors import InputError
from gwdask.io.paths import reachable
from gwdask.strain import frames
from gwdask.strain.hdf5 import hdf5_sources
from gwdask.strain.sources import FileSource
from gwdask.strain.text import text_sources

Format = Literal["hdf5", "frame", "cache", "other"]

# Observatory, description, GPS start, duration, and the file.
_CACHE_LINE = re.compile(r"\s*\S+\s+\S+\s+[\d.]+\s+[\d.]+\s+(\S.*?\.(?:gwf|h5|hdf5?|txt|gz))\s*")
_HEAD_BYTES = 4096


def format_of(path: Path) -> Format:
    """Anything `other` may still be text."""
    if not reachable(path).is_file():
        return "other"
    # Reading first lets an unreadable file raise an error that names it.
    with path.open("rb") as file:
        head = file.read(_HEAD_BYTES)
    if head.startswith(frames.SIGNATURE):
        return "frame"
    if head and h5py.is_hdf5(path):
        return "hdf5"
    entries = _entries(head.decode("utf-8-sig", "replace"))
    return "cache" if entries and _CACHE_LINE.fullmatch(entries[0]) else "other"


def file_sources(
    path: Path, kind: Format, channels: Sequence[str], sampling: frames.Sampling
) -> list[FileSource]:
    """The strain in one file. An HDF5 file may have none."""
    if kind == "hdf5":
        return hdf5_sources(path, channels)
    if kind == "frame":
        return frames.frame_sources(path, channels, sampling)
    if not path.exists():
        raise InputError(f"{path} is a link to a file that does not exist.")
    if not path.is_file() or not path.stat().st_size:
        raise InputError(f"{path} is empty.")
    return text_sources(path)


def cached_files(cache: Path) -> list[Path]:
    """Those that a LAL cache lists. Relative paths are taken from its folder."""
    paths = []
    for line in _entries(cache.read_text("utf-8-sig", "replace")):
        if not (entry := _CACHE_LINE.fullmatch(line)):
            raise InputError(f"{cache} has a line that is not a LAL cache's: {line[:60]!r}.")
        url = urlparse(entry[1])
        if url.scheme not in ("", "file"):
            raise InputError(f"{cache} lists a file by {url.scheme}. It must be on a disk.")
        paths.append(cache.parent / (unquote(url.path) if url.scheme else entry[1]))
    return paths


def _entries(text: str) -> list[str]:
    return [line for line in text.splitlines() if line.strip() and not line.startswith("#")]
