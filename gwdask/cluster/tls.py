"""Keeping one broken TLS connection from breaking the others.

When a write fails, Python 3.14 leaves the error in OpenSSL's queue for that thread. The next read
of any other connection that has to wait then fails with it, so one lost worker would end the run.
"""

import ssl
from contextlib import suppress
from functools import cache
from typing import Any

from tornado.iostream import SSLIOStream


@cache
def isolate_failures() -> None:
    """From now on, empty that queue whenever a connection of this process closes."""
    close, context = SSLIOStream.close, ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)

    def close_and_forget(stream: SSLIOStream, exc_info: Any = False) -> None:
        # Python has no call for it, but does it when it refuses this.
        with suppress(ssl.SSLError):
            context.set_ciphers("no such cipher")
        close(stream, exc_info)

    SSLIOStream.close = close_and_forget  # type: ignore[assignment, method-assign]


def dask_setup(_: object) -> None:
    """Dask calls this as a scheduler, a nanny or a worker starts."""
    isolate_failures()
