"""The errors that need no traceback."""

import errno

FULL = {errno.ENOSPC, errno.EDQUOT, errno.EFBIG}
"""The system's numbers for a disk that takes no more."""
RESUMABLE = "Run the same command again to resume."


class InputError(ValueError):
    """The user's files or settings are at fault. The message names the cause in a line or two."""


class UnsuitedDataError(InputError):
    """One search cannot use the data. A run goes on without it, if it has another."""


class ResourceError(RuntimeError):
    """Workers, memory or disk space ran out, or a task keeps failing. Finished work is kept."""

    def __str__(self) -> str:
        return f"{super().__str__()} {RESUMABLE}"
