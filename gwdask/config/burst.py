"""Settings of the coherent search, and of the boosted trees that rank its events."""

import math
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from gwdask.config.section import FullPath, Section, as_list

_LIST, _SOME = BeforeValidator(as_list), Field(min_length=1)
_Depths = Annotated[tuple[Annotated[int, Field(ge=1, le=20)], ...], _LIST, _SOME]
_Shares = Annotated[tuple[Annotated[float, Field(ge=0.001, le=1)], ...], _LIST, _SOME]
_Penalties = Annotated[tuple[Annotated[float, Field(ge=0, le=1e6)], ...], _LIST, _SOME]
_EventName = Annotated[str, Field(pattern=r"^\w{1,32}$")]
_MOST_COMBINATIONS = 1000


class BoostingSettings(Section):
    """XGBoost's. Where any lists several values, cross-validation chooses among them."""

    depth: _Depths = (13,)
    """The greatest depth of a tree."""
    learning_rate: _Shares = (0.03,)
    """How much of each tree is added."""
    min_child_weight: _Penalties = (10.0,)
    """The least curvature of the loss in a leaf."""
    gamma: _Penalties = (2.0,)
    """The least fall in the loss for which a leaf is split."""
    row_share: _Shares = (0.6,)
    """The share of the events that each tree sees."""
    column_share: _Shares = (1.0,)
    """The share of the features that each tree sees."""
    most_trees: int = Field(20_000, ge=1, le=100_000)
    """Training stops here at the latest."""
    patience: int = Field(50, ge=1, le=100_000)
    """It stops sooner if so many trees bring no gain in held-out time."""
    seed: int = Field(150914, ge=0, lt=2**31)
    """Fixes what each tree sees."""

    @property
    def grid(self) -> dict[str, tuple[Any, ...]]:
        """The settings that can be lists."""
        return {name: values for name, values in self if isinstance(values, tuple)}

    @property
    def combinations(self) -> int:
        """How many the `grid` has."""
        return math.prod(map(len, self.grid.values()))

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.combinations > _MOST_COMBINATIONS:
            raise ValueError(
                f"its lists make {self.combinations:,} combinations, and the limit is "
                f"{_MOST_COMBINATIONS:,}"
            )
        return self


class BurstSettings(Section):
    """The search that needs no templates."""

    configuration: Literal["bbh", "imbh", "both"] = "bbh"
    """Chooses the resolutions, the pattern of pixels, the threshold and the vetoes. With `both`,
    the second search is called `burst-imbh`, and its files lie in the run's folder `imbh`."""
    threshold: float | None = Field(None, ge=4.5, le=1000)
    """The least `rho` of an event. Unset, it is 5.5 for `bbh` and 5 for `imbh`; or with the
    `paper` recipe 4.6, which is an `eta0` of 6.5."""
    f_low: float = Field(16.0, ge=8, le=100)
    """The lowest frequency, in hertz. The highest is 512."""
    folds: Literal[1, 2] | None = None
    """Lags stay within a fold of time, so two give half the background. Training needs two. Unset,
    there are two if there is no `model`, and the detectors share 10,000 s or `ranking` is
    `learned`."""
    standard_years: float = Field(10.0, gt=0, le=1e6)
    """The background that keeps every event, and trains the ranking. Further lags count only for
    what is louder than two a year of these."""
    most_years: float = Field(1e6, gt=0, le=1e6)
    """This search takes no more background, whatever `background.years` asks for."""
    ranking: Literal["learned", "vetoes"] | None = None
    """`learned` is XGBoost's statistic, and `vetoes` is `eta1` after the standard vetoes. Unset, it
    is `learned` if there is a `model` or enough to train one."""
    model: FullPath | None = None
    """Another run's `burst/boosting.npz`, to rank with in place of training."""
    recipe: Literal["released", "paper"] = "released"
    """The cap on `eta0` and the weights in training: those of cWB's release, or of Mishra et al.
    (2021)."""
    boosting: BoostingSettings = BoostingSettings()
    known_events: dict[_EventName, float] = Field({}, max_length=1000)
    """GPS times by name. The run lists their false-alarm rates under each ranking."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.ranking == "learned" and self.folds == 1 and not self.model:
            raise ValueError("the learned ranking needs two folds, or a model")
        if self.configuration == "both" and self.model:
            raise ValueError("a model ranks one configuration, and not both")
        return self
