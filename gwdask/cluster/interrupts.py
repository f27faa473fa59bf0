"""The signals that ask a command to stop."""

import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from multiprocessing import resource_tracker


@contextmanager
def deaf_to_interrupts() -> Iterator[None]:
    """Put off Ctrl-C. Threads that start in the block, and their processes, never hear it.

    A terminal interrupts every process of a command, and each worker would print a traceback.
    """
    # Starting the tracker unblocks the signal, so that must not happen in the block.
    _start_tracker()
    before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


@contextmanager
def endings_as_interrupts() -> Iterator[None]:
    """Take a lost terminal or a request to end as Ctrl-C, so that there is time to clear up."""
    # One that is ignored, as under nohup, or that the user's program handles, is left alone.
    taken = [
        number
        for number in (signal.SIGHUP, signal.SIGTERM)
        if in_main_thread() and signal.getsignal(number) == signal.SIG_DFL
    ]
    for number in taken:
        signal.signal(number, signal.default_int_handler)
    try:
        yield
    finally:
        for number in taken:
            signal.signal(number, signal.SIG_DFL)


def in_main_thread() -> bool:
    """No other may change what the whole process shares."""
    return threading.current_thread() is threading.main_thread()


def _start_tracker() -> None:
    """Start the process that clears up after killed ones, without its warning that it has."""
    sys.warnoptions.append("ignore:resource_tracker")
    try:
        resource_tracker.ensure_running()
    finally:
        sys.warnoptions.pop()
