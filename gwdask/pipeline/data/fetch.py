"""Downloading open data. The command does it itself, since compute nodes are often offline."""

import errno
import shutil
import threading
from queue import Empty, SimpleQueue

from gwdask.cluster.progress import progress_bar
from gwdask.io.paths import Location, cache_folder
from gwdask.strain.open_data import Order, cached_path, download

_AT_ONCE = 4
# Of a file at 4096 Hz that is half full.
_FILE_BYTES = 64e6


def fetch_files(order: Order) -> list[Location]:
    """The paths of all its files, once they are there."""
    missing = [url for url in order.urls if not cached_path(url).exists()]
    if len(missing) > 100 and len(missing) * _FILE_BYTES > shutil.disk_usage(cache_folder()).free:
        raise OSError(errno.ENOSPC, "")
    waiting: SimpleQueue[str] = SimpleQueue()
    outcomes: SimpleQueue[Exception | None] = SimpleQueue()
    over = threading.Event()
    for url in missing:
        waiting.put(url)

    def work() -> None:
        try:
            while not over.is_set():
                download(waiting.get_nowait())
                outcomes.put(None)
        except Empty:
            pass
        except Exception as error:
            outcomes.put(error)

    # A pool's threads would keep Ctrl-C waiting until their files were whole.
    for _ in range(_AT_ONCE):
        threading.Thread(target=work, daemon=True).start()
    try:
        with progress_bar("download", len(order.urls), len(order.urls) - len(missing)) as advance:
            for _ in missing:
                if error := outcomes.get():
                    raise error
                advance(1)
    finally:
        over.set()
    return [cached_path(url) for url in order.urls]
