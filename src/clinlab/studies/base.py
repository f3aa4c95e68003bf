"""What a study gives to, and gets from, whatever runs it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import (
    TYPE_CHECKING,
    Annotated,
    Any,
    Literal,
    Protocol,
)

from pydantic import Field, NonNegativeInt

from clinlab.core.cache import StageCache
from clinlab.core.components import BY_KIND, default_kind
from clinlab.core.effects import NO_EFFECT
from clinlab.core.records import STATE, Outcome, Split
from clinlab.core.settings import Settings, UserPath, default_cache_dir, user_path
from clinlab.llm.settings import LlmSettings
from clinlab.modeling.settings import ModelSettings, OptimizerSettings, TrainerSettings

if TYPE_CHECKING:
    from lightning.pytorch.loggers import Logger

    from clinlab.llm.usage import UsageEstimate


class LoggerSettings(Settings):
    kind: Literal["wandb", "csv", "none"] = "wandb"
    offline: bool = True
    project: str = "clinlab"
    entity: str | None = None


class StudySettings(Settings):
    """The keys that both studies have."""

    seed: NonNegativeInt = 0
    evaluate: Literal["test", "validation"] = "test"
    backbone: ModelSettings = ModelSettings()
    optimizer: OptimizerSettings = OptimizerSettings()
    trainer: TrainerSettings = TrainerSettings()
    llm: Annotated[LlmSettings, BY_KIND] = default_kind()
    logger: Annotated[LoggerSettings, NO_EFFECT] = LoggerSettings()
    output_dir: Annotated[UserPath | None, NO_EFFECT] = None
    cache_dir: Annotated[UserPath, NO_EFFECT] = Field(default_factory=default_cache_dir)
    export: Annotated[bool | None, NO_EFFECT] = None
    """Whether to leave a model folder. By default a single run does, and a sweep's points do not."""
    dry_run: Annotated[bool, NO_EFFECT] = False
    """Check the models, files and keys that the run needs, count its LLM calls and tokens, and run nothing."""
    objective: Annotated[str | None, NO_EFFECT] = None
    """The validation measure that an adaptive search maximises, if not the study's own."""

    @property
    def splits(self) -> tuple[Split, ...]:
        """The splits that may be read."""
        return ("train", "validation", "test") if self.evaluate == "test" else ("train", "validation")

    @property
    def models(self) -> dict[str, ModelSettings]:
        """The encoders that the run loads, by their keys."""
        unread = self.unread()
        return {key: value for key, value in self if isinstance(value, ModelSettings) and key not in unread}

    @property
    def runs_a_network(self) -> bool:
        return bool(self.models) or (self.llm.kind == "local" and "llm" not in self.unread())

    def resolved(self) -> dict[str, Any]:
        """What the keys that are left to clinlab stand for, here and now. A run records them, to repeat them."""
        from clinlab.modeling.hub import locate

        values: dict[str, Any] = {
            f"{key}.revision": locate(model).key
            for key, model in self.models.items()
            if model.revision is None and not user_path(model.name).is_dir()
        }
        data: Any = getattr(self, "data", None)
        if data and data.kind == "files" and data.split_by is None and "split_by" not in data.unread():
            values["data.split_by"] = None  # A usual field, if the corpus has one.
        if self.runs_a_network and self.trainer.precision == "auto":
            from clinlab.modeling.hardware import choose_hardware

            values["trainer.precision"] = choose_hardware(self.trainer).precision
        return values


@dataclass(frozen=True)
class RunContext:
    """The place where one study runs."""

    folder: Path
    export: bool = False
    logger: Callable[[], "Logger | None"] = field(default=lambda: None)
    """Gives the run's tracker, starting it at the first call."""

    @property
    def state(self) -> Path:
        """A private folder for resuming. It outlives a kill, and goes when the run is finished or its inputs change."""
        folder = self.folder / STATE
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        return folder


class Study(Protocol):
    def __init__(self, settings: StudySettings, cache: StageCache) -> None: ...

    def inputs(self) -> dict[str, str]:
        """Fetch every file and model that the run reads, and hash each. Quick when they are here: imports no torch."""

    def estimate(self) -> "UsageEstimate":
        """What the run would ask of its LLM."""

    def run(self, run: RunContext) -> Outcome:
        """Do the work, and write the predictions, rounds and model into the run's folder."""
