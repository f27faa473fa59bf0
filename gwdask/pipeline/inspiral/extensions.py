"""A user's own functions of triggers. Their source goes with each task, so workers need no file."""

import hashlib
import sys
import traceback
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from gwdask.arrays import Columns, Floats
from gwdask.errors import InputError
from gwdask.pipeline.data.whitened import WhitenedStrain
from gwdask.pipeline.injections.strain import inject
from gwdask.pipeline.inspiral.profile import Profile
from gwdask.pipeline.inspiral.scores import Origin


@dataclass(frozen=True)
class DetectorData:
    """What a user's function may ask about the triggers of one detector and one block of time."""

    _whitened: WhitenedStrain
    _profile: Profile
    _origin: Origin

    @property
    def detector(self) -> str:
        """Such as H1."""
        return self._origin.detector

    @property
    def sample_rate(self) -> int:
        """Of the `strain`, in hertz."""
        return self._whitened.sample_rate

    def strain(self, start: int, end: int) -> Floats:
        """Whitened, between whole GPS seconds. It holds the injections if the triggers do."""
        return self._injected.read(self.detector, start, end)

    @cached_property
    def bank(self) -> Columns:
        """By `template`, its `chirp_mass`, `duration`, `f_start` and `f_end`."""
        table = self._profile.load()
        return {name: table[name] for name in ("chirp_mass", "duration", "f_start", "f_end")}

    @cached_property
    def neighbours(self) -> Columns:
        """The triggers above SNR 6 within 10 s of the block, clustered over the bank."""
        return self._origin.analysis.clustered(self.detector, self._origin.block)

    @cached_property
    def q_triggers(self) -> Columns:
        """The Q-transform's clusters within as much."""
        analysis, _, block = self._origin
        return analysis.q_clusters(self.detector, block, self.bank["duration"])

    @cached_property
    def _injected(self) -> WhitenedStrain:
        mergers = self._origin.analysis.mergers
        return inject(self._whitened, mergers).holding() if mergers else self._whitened


@dataclass(frozen=True)
class Extension:
    """A function in a file."""

    path: str
    name: str
    source: bytes

    @classmethod
    def of(cls, reference: str) -> Extension:
        """From FILE:FUNCTION. The file is run, to see that it has one."""
        path, _, name = reference.rpartition(":")
        if not Path(path).is_file():
            raise InputError(f"{path}, which should hold the function {name}, is not a file.")
        extension = cls(path, name, Path(path).read_bytes())
        _function(extension)
        return extension

    @property
    def key(self) -> str:
        """It changes with the file's text, and not with its place."""
        return f"{self.name} {hashlib.sha256(self.source).hexdigest()[:12]}"

    def __call__(self, triggers: Columns, data: DetectorData) -> Floats:
        """A number for each trigger."""
        if not (count := len(triggers["gps"])):
            return np.empty(0)
        try:
            values = np.asarray(
                _function(self)({n: own.copy() for n, own in triggers.items()}, data), float
            )
        except MemoryError:
            raise
        except Exception as error:
            # What `data` cannot read from storage is no fault of the user's.
            frames = traceback.extract_tb(error.__traceback__)[1:]
            if isinstance(error, OSError | EOFError) and __file__ in (
                own.filename for own in frames
            ):
                raise
            hint = f". The triggers have {', '.join(triggers)}." * isinstance(error, KeyError)
            raise InputError(self.blame(error) + hint) from error
        if values.shape != (count,) or np.isinf(values).any():
            raise InputError(
                f"{self.name} in {self.path} must give a finite number for each trigger."
            )
        return values

    def blame(self, error: Exception) -> str:
        """A message that names the user's line."""
        lines = [
            own.lineno
            for own in traceback.extract_tb(error.__traceback__)
            if own.filename == self.path
        ]
        where = f", line {lines[-1]}" if lines else ""
        return f"{self.path}{where}: {type(error).__name__}: {str(error).partition('\n')[0]}"


@dataclass(frozen=True)
class OwnStatistic:
    """A user's measure of each trigger, which takes the place of the re-weighted SNR."""

    extension: Extension
    whitened: WhitenedStrain
    profile: Profile

    def scores(self, triggers: Columns, origin: Origin) -> Floats:
        """Those whose sum is the square of the rank."""
        values = self.extension(triggers, DetectorData(self.whitened, self.profile, origin))
        if not np.all(values >= 0):
            raise InputError(f"{self.extension.name} must give numbers of 0 or more, like an SNR.")
        return np.square(values)


@lru_cache(maxsize=32)
def _function(extension: Extension) -> Callable[[Columns, DetectorData], Any]:
    # Dataclasses look for their module.
    name = f"gwdask_extension_{extension.key[-12:]}"
    module = sys.modules[name] = ModuleType(name)
    module.__file__ = extension.path
    try:
        exec(compile(extension.source, extension.path, "exec"), vars(module))
    except Exception as error:
        raise InputError(extension.blame(error)) from error
    function: Callable[[Columns, DetectorData], Any] | None = getattr(module, extension.name, None)
    if not callable(function):
        raise InputError(f"{extension.path} has no function {extension.name}.")
    return function
