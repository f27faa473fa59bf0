"""Telling one installation's code from another's."""

import hashlib
import platform
import re
from functools import cache
from importlib.metadata import version
from pathlib import Path

_PACKAGE = Path(__file__).parent
_IMPORT = re.compile(rb"^from (gwdask[\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)
# Those whose objects pass between machines, or whose version changes results.
_LIBRARIES = ("dask", "distributed", "lalsuite", "numba", "numpy", "scikit-learn", "scipy")


@cache
def describe_installation() -> dict[str, str]:
    """The versions that all machines of a cluster must have in common."""
    code = hashlib.sha256(b"".join(map(Path.read_bytes, sorted(_PACKAGE.rglob("*.py")))))
    return {
        "gwdask": f"{version('gwdask')} (code {code.hexdigest()[:8]})",
        "Python": ".".join(platform.python_version_tuple()[:2]),
    } | {name: version(name) for name in _LIBRARIES}


@cache
def source_digest(file: Path) -> str:
    """Of a module's text, and that of all gwdask's modules that it draws on."""
    reached, waiting = set(), {file}
    while waiting:
        reached |= waiting
        waiting = {other for own in waiting for other in _imported(own)} - reached
    return hashlib.sha256(b"".join(map(Path.read_bytes, sorted(reached)))).hexdigest()


@cache
def _imported(file: Path) -> list[Path]:
    paths = []
    for module, names in _IMPORT.findall(file.read_bytes()):
        folder = _PACKAGE.parent.joinpath(*module.decode().split("."))
        inner = re.findall(r"\w+", names.decode()) if folder.is_dir() else []
        paths += [folder.with_suffix(".py"), *(folder / f"{name}.py" for name in inner)]
    return [path for path in paths if path.is_file()]
