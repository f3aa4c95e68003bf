"""What a study gives to, and gets from, whatever runs it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Literal, Protocol

from pydantic import Field, NonNegativeInt

from clinlab.llm.settings import LlmSettings
from clinlab.modeling.settings import ModelSettings, OptimizerSettings, TrainerSettings
from clinlab.store.cache import StageCache
from clinlab.store.records import STATE, Outcome, Split
from clinlab.store.settings import Settings, UserPath, default_cache_dir

if TYPE_CHECKING:
    from lightning.pytorch.loggers import Logger

    from clinlab.llm.usage import Estimate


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
    llm: LlmSettings = LlmSettings()
    logger: LoggerSettings = LoggerSettings()
    output_dir: UserPath | None = None
    cache_dir: UserPath = Field(default_factory=default_cache_dir)
    export: bool | None = None
    """Whether to leave a model folder. By default a single run does, and a sweep's points do not."""
    dry_run: bool = False
    """Say how many LLM calls and tokens the run needs, and make none."""
    objective: str | None = None
    """The validation measure that an adaptive search maximises, if not the study's own."""

    @property
    def splits(self) -> tuple[Split, ...]:
        """The splits that may be read."""
        return ("train", "validation", "test") if self.evaluate == "test" else ("train", "validation")


@dataclass(frozen=True)
class Run:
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

    def estimate(self) -> "Estimate":
        """What the run would ask of its LLM."""

    def run(self, run: Run) -> Outcome:
        """Do the work, and write the predictions, rounds and model into the run's folder."""
