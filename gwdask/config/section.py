"""What every part of the configuration has in common."""

from pathlib import Path
from typing import Annotated, Any, Literal, get_args, get_origin

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationInfo,
    field_validator,
)

from gwdask.io.paths import full_path


class Section(BaseModel):
    """A group of settings: immutable, finite, and with no unknown keys."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, use_attribute_docstrings=True
    )

    @field_validator("*", mode="before")
    @classmethod
    def _as_meant(cls, value: Any, info: ValidationInfo) -> Any:
        kind = cls.model_fields[str(info.field_name)].annotation
        # Pydantic would take these for 1 and 0.
        if isinstance(value, bool) and kind is not bool:
            raise ValueError("it is not a switch, so it cannot be true, false, yes, no, on or off")
        if get_origin(kind) is Literal:
            choices = {str(choice).lower(): choice for choice in get_args(kind)}
            return choices.get(str(value).lower(), value)
        return value


def as_list(value: Any) -> Any:
    """A list of one, for a name or a number that stands alone."""
    return [value] if isinstance(value, str | int | float) else value


def _upper_case(name: Any) -> Any:
    return name.upper() if isinstance(name, str) else name


PSD = "psd:"
"""Before a noise curve's path, if the file holds the power spectral density."""
DETECTORS = ("H1", "K1", "L1", "V1")
Detector = Annotated[Literal["H1", "K1", "L1", "V1"], BeforeValidator(_upper_case)]
Searches = Annotated[
    tuple[Literal["inspiral", "burst"], ...], BeforeValidator(as_list), Field(min_length=1)
]
FullPath = Annotated[Path, AfterValidator(lambda path: full_path(path))]
Approximant = Literal["TaylorF2", "IMRPhenomD", "IMRPhenomXAS"]
