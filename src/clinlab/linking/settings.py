"""Settings for finding candidates."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, NonNegativeFloat, PositiveInt, model_validator

from clinlab.core.effects import Neutral
from clinlab.core.plugins import ListedRegistry
from clinlab.core.settings import Settings
from clinlab.linking.adapt.settings import AdaptationSettings
from clinlab.modeling.settings import ModelSettings

RETRIEVERS = ListedRegistry(
    "clinlab.retrievers",
    {"tfidf": "clinlab.linking.retrieve.tfidf:Tfidf", "dense": "clinlab.linking.retrieve.dense:Dense"},
)
_OF_TRAIN_ALIASES = ("validation_aliases", "train_discount", "whiten", "usage")

Weight = Literal["auto"] | NonNegativeFloat
"""0 is off, and auto is fitted on validation."""
Share = Literal["auto"] | Annotated[float, Field(ge=0, le=1)]


class CandidateSettings(Settings):
    kind: str = "ensemble"
    """ensemble, or one retriever: tfidf, dense or an installed one."""
    members: tuple[str, ...] = Field(default=("tfidf", "dense"), min_length=1)
    """The retrievers of the ensemble."""
    options: dict[str, Any] = Field(default_factory=dict)
    """Arguments for retrievers of your own."""
    k: int = Field(default=64, ge=1, le=4096)
    fusion: Literal["mean", "max"] = "mean"
    dense_share: Share = "auto"
    """The dense retriever's share of the mean."""
    depth: PositiveInt = 256
    """The nearest aliases that a retriever returns. It grows in step with k above 64."""
    tfidf_depth: PositiveInt = 256
    """The same for TF-IDF."""
    min_df: PositiveInt = 1
    """TF-IDF ignores the 3-grams that fewer aliases have."""
    index: Literal["exact", "compressed", "approximate"] = "exact"
    """How the terminology's vectors are searched."""
    respell: Annotated[bool, Neutral(False)] = True
    """Retrievers see one spelling of hyphens, accents, Greek letters, Roman numerals and possessives."""
    exact_first: Annotated[bool, Neutral(False)] = True
    """An alias that equals the mention, up to spelling, comes before every other candidate."""
    abbreviations: bool = True
    """Search for the long form of an abbreviation that the document defines."""
    train_aliases: bool = True
    """Training mentions become aliases of their concepts."""
    validation_aliases: bool = False
    """Once validation has made its choices and been scored, its mentions join train's."""
    train_discount: Weight = "auto"
    """What is taken off the similarity to a training mention."""
    whiten: bool = True
    """Shrink the directions in which training mentions' vectors differ from their concepts'."""
    new_concepts: bool = False
    """Training codes that the terminology lacks join it."""
    prior: Weight = "auto"
    """The weight of log(1 + a concept's count in train)."""
    usage: Weight = "auto"
    """The weight of how often train gives a concept to this very wording."""
    homonyms: Share = "auto"
    """The weight of a concept's aliases as a whole, which tells apart concepts that share one."""
    document: Weight = "auto"
    """The weight of agreeing with the document's other mentions."""
    composites: bool = True
    """Split mentions such as "breast and ovarian cancer", and give a code for each part."""
    confidence: bool = True
    """Give each link the probability that it is right, calibrated on validation."""

    @property
    def retrievers(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(self.members)) if self.kind == "ensemble" else (self.kind,)

    @property
    def learns_from_validation(self) -> bool:
        return self.train_aliases and self.validation_aliases

    @model_validator(mode="after")
    def _retrievers_are_known(self) -> Self:
        if self.kind != "ensemble" and self.kind not in RETRIEVERS.built_in:
            ListedRegistry(RETRIEVERS.group, {**RETRIEVERS.built_in, "ensemble": ""}).locate(self.kind)
        plugged_in = [kind for kind in self.retrievers if kind not in RETRIEVERS.built_in]
        if self.options and not plugged_in:
            raise ValueError("candidates.options is for a retriever of your own, and none is chosen. Remove it.")
        for kind in plugged_in:
            RETRIEVERS.check(kind, self.options)
        return self

    def unread(self) -> dict[str, str]:
        chosen, dense = f"candidates={self.kind}", "dense" in self.retrievers
        cases = [
            (self.kind != "ensemble", chosen, ("members", "fusion")),
            ("tfidf" not in self.retrievers, chosen, ("tfidf_depth", "min_df")),
            (self.retrievers == ("tfidf",), chosen, ("depth",)),
            (not dense, chosen, ("index", "whiten", "homonyms")),
            (not dense or len(self.retrievers) == 1, chosen, ("dense_share",)),
            (self.fusion == "max", "candidates.fusion=max", ("dense_share",)),
            (not self.train_aliases, "candidates.train_aliases=false", _OF_TRAIN_ALIASES),
        ]
        return {key: reason for holds, reason, keys in cases if holds for key in keys}


class EncoderSettings(ModelSettings):
    pooling: Literal["auto", "mean", "first"] = "auto"
    """auto is the model's own pooling and dense layers. mean and first take the bare transformer's token states."""
    prompt: str | None = None
    """The name of one of the model's prompts, or a text to put before every string. None is the model's default."""
    max_tokens: int = Field(default=64, ge=3)
    lowercase: bool = True
    int8: bool = True
    """On an x86 CPU, multiply in 8-bit integers."""
    skip_inverted: bool = True
    """Encode only one of a concept's aliases that have the same words, such as "Cancer, Breast" and "Breast Cancer"."""
    adapt: bool = False
    """Fine-tune the encoder on the terminology's synonyms and the training mentions first."""
    adaptation: AdaptationSettings = AdaptationSettings()

    def unread(self) -> dict[str, str]:
        return {} if self.adapt else {"adaptation": "encoder.adapt=false"}
