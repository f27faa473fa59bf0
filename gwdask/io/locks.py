"""Keeping a second process out of a folder. A lock ends with its holder, however that ends."""

import _thread
import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING

from filelock import FileLock, Timeout

from gwdask.errors import InputError
from gwdask.io.paths import Location

if TYPE_CHECKING:
    from upath import UPath

# Seconds. Object storage has no locks, so a holder keeps rewriting a lease.
_RENEWAL, _LAPSE = 3.0, 45.0
# `is_held` takes a file's lock for a moment.
_PATIENCE = 0.2


@contextmanager
def holding(lock: Location, refusal: str) -> Iterator[None]:
    """Hold the lock of this name, or raise `InputError` with the `refusal` if another does."""
    if not isinstance(lock, Path):
        with _leased(lock, refusal):
            yield
        return
    try:
        held = FileLock(lock).acquire(timeout=_PATIENCE)
    except Timeout:
        raise InputError(refusal) from None
    with held:
        yield


def is_held(lock: Location) -> bool:
    """Whether some process is `holding` it. In object storage, that it was within a minute."""
    if not isinstance(lock, Path):
        leases = lock.fs.find(lock.path, detail=True).values()
        return any(time.time() - own["LastModified"].timestamp() < _LAPSE for own in leases)
    try:
        if lock.exists():
            FileLock(lock).acquire(blocking=False).lock.release()
    except Timeout:
        return True
    return False


@contextmanager
def _leased(folder: UPath, refusal: str) -> Iterator[None]:
    """Each writes a lease and then lists them, so of two that come together one sees the other."""
    own, over = folder / uuid.uuid4().hex, threading.Event()
    own.write_bytes(b"0")
    renewing = threading.Thread(target=_renew, args=(own, over), daemon=True)
    renewing.start()
    try:
        first, start = _rivals(own), time.monotonic()
        while first and (rivals := _rivals(own)):
            if not rivals.items() <= first.items():
                raise InputError(refusal)
            if time.monotonic() - start > _LAPSE:
                folder.fs.rm(list(rivals))
                break
            time.sleep(_RENEWAL / 3)
        yield
    finally:
        over.set()
        renewing.join()
        own.unlink(missing_ok=True)


def _rivals(own: UPath) -> dict[str, str]:
    leases = own.fs.find(own.parent.path, detail=True)
    return {name: lease["ETag"] for name, lease in leases.items() if name != own.path}


def _renew(own: UPath, over: threading.Event) -> None:
    for number in count(1):
        if over.wait(_RENEWAL):
            return
        # An outage may pass before the lease lapses.
        with suppress(Exception):
            if not own.fs.find(own.parent.path, prefix=own.name):
                # This process stood still for so long that another has taken over.
                _thread.interrupt_main()
                return
            own.write_bytes(str(number).encode())
