"""Settings for models, optimizers and Lightning's Trainer."""

import ast
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import ConfigDict, NonNegativeFloat, PositiveFloat, PositiveInt, model_validator

from clinlab.core.effects import NO_EFFECT
from clinlab.core.errors import suggest
from clinlab.core.settings import Settings

MINILM = "sentence-transformers/all-MiniLM-L6-v2"
_SET_BY_CLINLAB = {"logger", "callbacks", "default_root_dir", "enable_checkpointing", "plugins"}


class ModelSettings(Settings):
    name: str = MINILM
    """A name on the Hugging Face hub, or a folder."""
    revision: str | None = None


class OptimizerSettings(Settings):
    lr: PositiveFloat = 5e-5
    weight_decay: NonNegativeFloat = 0.01


class TrainerSettings(Settings):
    """Arguments of Lightning's Trainer, under its own names. Those not declared here are passed on as given."""

    model_config = ConfigDict(extra="allow")

    accelerator: Literal["auto", "cpu", "gpu", "cuda", "mps"] = "auto"
    devices: PositiveInt | list[int] = 1
    strategy: str = "auto"
    precision: Literal["auto", "32-true", "32", 32, "bf16-mixed", "16-mixed"] = "auto"
    """auto is bf16-mixed on hardware that has bf16 instructions, 16-mixed on older GPUs, and otherwise 32-true."""
    gradient_clip_val: NonNegativeFloat | None = 1.0
    max_epochs: PositiveInt | None = None
    """None leaves it to the stage that trains."""
    enable_progress_bar: Annotated[bool, NO_EFFECT] = True

    @model_validator(mode="after")
    def _names_are_lightnings(self) -> Self:
        for name in self.model_extra or {}:
            if name in _SET_BY_CLINLAB:
                raise ValueError(f"clinlab sets trainer.{name} itself. Remove it.")
            if name not in _trainer_arguments():
                raise ValueError(f"Lightning's Trainer has no argument {name}. {suggest(name, _trainer_arguments())}")
        return self

    @property
    def processes(self) -> int:
        return self.devices if isinstance(self.devices, int) else len(self.devices)


@cache
def _trainer_arguments() -> frozenset[str]:
    # Read from the source, since importing Lightning would hold up a typo's message by several seconds.
    package = find_spec("lightning")
    assert package and package.origin
    tree = ast.parse(Path(package.origin).with_name("pytorch").joinpath("trainer", "trainer.py").read_bytes())
    init = next(node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef) and node.name == "__init__")
    return frozenset(argument.arg for argument in init.args.kwonlyargs)
