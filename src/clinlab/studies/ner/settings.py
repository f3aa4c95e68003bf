"""The config of `clinlab ner`."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, PositiveFloat, PositiveInt, model_validator

from clinlab.core.effects import Neutral
from clinlab.federation.settings import RoundSettings
from clinlab.modeling.settings import OptimizerSettings
from clinlab.ner.prompting.settings import PromptingSettings
from clinlab.ner.settings import LoraSettings, Rates, TaggerSettings
from clinlab.studies.base import StudySettings
from clinlab.studies.ner.data_settings import NerDataSettings

_TRAINING_KEYS = (
    *("backbone", "optimizer", "tagger", "lora", "federation"),
    *("rounds", "steps_per_round", "batch_size", "evaluate_every", "select"),
)
_LENGTH_KEYS = ("max_steps", "min_steps", "min_epochs", "max_time")
_MINILM_RATE, _MINILM_HEAD_RATE, _MINILM_WIDTH = 2e-4, 1e-2, 384


class TaggerOptimizerSettings(OptimizerSettings):
    lr: PositiveFloat | Literal["auto"] = "auto"  # type: ignore[assignment]
    """auto falls with the backbone's width, since a rate that suits MiniLM makes a larger model diverge."""
    head_lr: Annotated[PositiveFloat | Literal["auto"] | None, Neutral(None)] = "auto"
    """For the tagging head, which starts from nothing and at `lr` holds the rest back. None is `lr`."""

    def for_width(self, width: int) -> Rates:
        narrowing = min(1.0, _MINILM_WIDTH / width)
        lr = _MINILM_RATE * narrowing**2 if self.lr == "auto" else self.lr
        head_lr = _MINILM_HEAD_RATE * narrowing if self.head_lr == "auto" else self.head_lr
        return Rates(lr, head_lr or lr, self.weight_decay)


class NerSettings(StudySettings, RoundSettings):
    data: NerDataSettings = NerDataSettings()
    labels: Annotated[list[str], Field(min_length=1)] | None = None
    """The entity types to tag and score; others are left out. By default, all that the sites' train splits have."""
    rounds: PositiveInt = 50
    steps_per_round: PositiveInt = 10
    """At each site."""
    batch_size: PositiveInt = 8
    """In windows."""
    optimizer: TaggerOptimizerSettings = TaggerOptimizerSettings()
    tagger: TaggerSettings = TaggerSettings()
    lora: LoraSettings = LoraSettings()
    prompting: PromptingSettings = PromptingSettings()

    @property
    def federated(self) -> bool:
        return self.strategy.kind not in ("local", "pooled", "llm")

    @model_validator(mode="after")
    def _can_run(self) -> Self:
        if not self.strategy.trains and self.llm.kind == "none":
            raise ValueError("strategy=llm needs a model. Set llm=openai, llm=local or llm=recorded.")
        if self.trainer.processes > 1 or self.trainer.strategy != "auto":
            raise ValueError(
                "A site trains on one device. Set trainer.devices=1 and trainer.strategy=auto; "
                "to use more GPUs, run a sweep's points side by side with hydra/launcher=joblib."
            )
        for key in _LENGTH_KEYS:
            if key in (self.trainer.model_extra or {}):
                raise ValueError(f"trainer.{key} does not apply to rounds. Set rounds and steps_per_round instead.")
        return self

    def resolved(self) -> dict[str, Any]:
        automatic = [name for name in ("lr", "head_lr") if getattr(self.optimizer, name) == "auto"]
        if not (self.strategy.trains and automatic):
            return super().resolved()
        from clinlab.modeling.hub import locate
        from clinlab.modeling.loading import load_config

        rates = self.optimizer.for_width(load_config(locate(self.backbone).folder).hidden_size)
        return super().resolved() | {f"optimizer.{name}": getattr(rates, name) for name in automatic}

    def unread(self) -> dict[str, str]:
        strategy = f"strategy={self.strategy.kind}"
        unread = {
            "trainer.max_epochs": "rounds sets the length of training",
            **dict.fromkeys(("federation.skip_after", "federation.min_sites"), "a simulated site always answers"),
        }
        if not self.strategy.trains:
            return unread | dict.fromkeys(_TRAINING_KEYS, strategy)
        unread |= dict.fromkeys(("llm", "prompting"), strategy)
        if not self.federated:
            unread |= dict.fromkeys(("federation", "tagger.finetune_rounds", "tagger.proximal"), strategy)
        if self.lora.rank:
            unread["tagger.train_embeddings"] = f"lora.rank={self.lora.rank}"
        return unread
