"""A gravitational-wave search on Dask."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from gwdask.errors import InputError, ResourceError

__all__ = [
    "InputError",
    "ResourceError",
    "Run",
    "bank",
    "clean",
    "compare",
    "explain",
    "export",
    "fetch",
    "ingest",
    "init",
    "load_config",
    "plan",
    "rank",
    "run",
    "scan",
    "simulate",
    "status",
    "unblind",
]

if TYPE_CHECKING:
    from gwdask.api import (
        bank,
        clean,
        compare,
        explain,
        export,
        fetch,
        ingest,
        init,
        plan,
        rank,
        run,
        scan,
        simulate,
        status,
        unblind,
    )
    from gwdask.config.load import load_config
    from gwdask.pipeline.storage.run_folder import Run
else:
    # Imported on first use, so that `gwdask --help` is quick.
    def __getattr__(name: str) -> Any:
        if name not in __all__:
            raise AttributeError(f"module 'gwdask' has no attribute {name!r}")
        return getattr(import_module("gwdask.api"), name)

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
