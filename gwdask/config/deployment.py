"""The file that `--cluster` names: where workers run, and how many."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    ByteSize,
    Field,
    ValidationError,
    model_validator,
)

from gwdask.config.keys import explain, suggest
from gwdask.config.section import FullPath, Section, as_list
from gwdask.config.syntax import read_settings
from gwdask.errors import InputError
from gwdask.io.paths import PathLike, full_path

DeploymentSource = PathLike | Mapping[str, Any]
"""A YAML file, or what one holds."""

_MEMORY_OF_A_CORE, _LEAST_MEMORY_OF_A_CORE = 4 * 2**30, 2**29
_CLOCK = re.compile(r"(?:(\d+)-)?(\d+):([0-5]\d):([0-5]\d)")
_UNITS = {"s": 1, "m": 60, "min": 60, "h": 3600, "d": 86_400}


def _seconds(value: Any) -> int:
    text = str(value).strip().lower()
    if clock := _CLOCK.fullmatch(text):
        days, hours, minutes, seconds = (int(part or 0) for part in clock.groups())
        return ((days * 24 + hours) * 60 + minutes) * 60 + seconds
    if (amount := re.fullmatch(r"(\d+\.?\d*) *([a-z]+)", text)) and amount[2] in _UNITS:
        return round(float(amount[1]) * _UNITS[amount[2]])
    raise ValueError(f"{value} could mean several things; write it as in 4h, 30min or 04:00:00")


def _size(value: Any) -> Any:
    """SLURM writes 4G, and Kubernetes 4Gi, for the same."""
    if not isinstance(value, str) or not value.strip()[-1:].isalpha():
        raise ValueError(f"{value} needs a unit, as in 16GB")
    return re.sub(r"(?i)([kmgt])i?$", r"\1iB", value.strip())


def _word(value: Any) -> str:
    if not re.fullmatch(r"\w[\w.,@:+/=-]*", text := str(value), re.ASCII):
        raise ValueError(f"{value!r} may hold only letters, digits and _ . , @ : + / = -")
    return text


def _one_line(text: str) -> str:
    if not text.isprintable():
        raise ValueError("it must be a single line")
    return text


Duration = Annotated[int, BeforeValidator(_seconds), Field(gt=0)]
Size = Annotated[ByteSize, BeforeValidator(_size)]
Word = Annotated[str, BeforeValidator(_word)]
Line = Annotated[str, AfterValidator(_one_line)]


class Deployment(Section):
    """What all systems have in common. On Kubernetes a job is a pod."""

    cores: int = Field(8, ge=1, le=1024)
    """Of one job. Each is a worker."""
    memory: Size | None = None
    """Of one job. Unset, 4 GiB a core."""
    min_jobs: int = Field(1, ge=1)
    """So many are kept even when there is little to do."""
    max_jobs: int = Field(10, ge=1, le=20_000)
    """The most that are queued or running at once."""
    idle_time: Duration = 300
    """Jobs that have not been needed for so long are given back."""

    @property
    def job_memory(self) -> int:
        """Bytes."""
        return self.memory or self.cores * _MEMORY_OF_A_CORE

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.min_jobs > self.max_jobs:
            raise ValueError("min_jobs is more than max_jobs")
        if self.job_memory < self.cores * _LEAST_MEMORY_OF_A_CORE:
            raise ValueError("memory is that of a whole job, and must be 512 MiB a core or more")
        return self


class BatchDeployment(Deployment):
    """SLURM, PBS or HTCondor."""

    system: Literal["slurm", "pbs", "htcondor"]
    """`slurm`, `pbs` or `htcondor`."""
    account: Word | None = None
    """What the time is charged to; HTCondor's accounting group."""
    queue: Word | None = None
    """SLURM's partition. HTCondor has none."""
    walltime: Duration = Field(4 * 3600, ge=60)
    """Of one job, as 4h or 04:00:00. Its workers retire in good time, and others follow."""
    setup: Annotated[tuple[str, ...], BeforeValidator(as_list)] = ()
    """Shell commands that each job runs first."""
    directives: Annotated[tuple[Line, ...], BeforeValidator(as_list)] = ()
    """Further options for the job, as the system's own scripts have them."""
    python: Line | None = None
    """The workers' interpreter. Unset, it is this one."""
    interface: Word | None = None
    """The network that all machines use, such as ib0."""
    host: Word | None = None
    """Or else the address at which the jobs reach this machine."""
    shared_folder: FullPath | None = None
    """Where the jobs find their keys and leave their logs. Unset, it is in the cache folder."""

    @model_validator(mode="after")
    def _possible(self) -> Self:
        if self.interface and self.host:
            raise ValueError("give interface or host, not both")
        if self.system == "slurm" and re.search(r"(^|\s)(-M|--cluster)", " ".join(self.directives)):
            raise ValueError("choose the cluster with SLURM_CLUSTERS, which all its commands heed")
        if self.system == "htcondor" and self.queue:
            raise ValueError("HTCondor has no queue to choose")
        if self.system == "htcondor" and not all("=" in line for line in self.directives):
            raise ValueError("HTCondor's directives are of the form name = value")
        return self


class KubernetesDeployment(Deployment):
    """Kubernetes, with the Dask operator."""

    system: Literal["kubernetes"]
    """`kubernetes`."""
    image: Word
    """One with this very gwdask."""
    namespace: Word = "gwdask"
    """Where the pods run."""
    context: Line | None = None
    """Of the kubeconfig. Unset, its current one."""
    volume: Word | None = None
    """A persistent volume claim that all pods mount at /data."""
    secret: Word | None = None
    """A secret whose keys become the workers' environment, such as object storage's credentials."""
    pull_secret: Word | None = None
    """A secret with which to fetch the image."""
    node_selector: dict[str, str] = Field(default_factory=dict)
    """Labels that the pods' nodes must have."""


def load_deployment(source: DeploymentSource) -> BatchDeployment | KubernetesDeployment:
    """The checked settings."""
    if isinstance(source, Mapping):
        settings, name = dict(source), "The cluster"
    else:
        path = full_path(source)
        if not path.is_file():
            raise InputError(f"The cluster's file {os.fspath(source)} is not a file.")
        settings, name = dict(read_settings(path, "system: slurm")), str(path)
        if isinstance(folder := settings.get("shared_folder"), str | Path):
            settings["shared_folder"] = full_path(folder, path.parent)
    system = str(settings.get("system")).lower()
    if system not in ("slurm", "pbs", "htcondor", "kubernetes"):
        raise InputError(f"{name} needs a system: slurm, pbs, htcondor or kubernetes.")
    kind = KubernetesDeployment if system == "kubernetes" else BatchDeployment
    for key in sorted(map(str, settings.keys() - kind.model_fields.keys())):
        raise InputError(f"{name}: {system} has no setting {key}.{suggest(key, kind.model_fields)}")
    try:
        return kind.model_validate(settings)
    except ValidationError as error:
        raise InputError(f"{name}: {explain(error)}") from None
