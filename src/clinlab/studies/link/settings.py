"""The config of a linking run."""

from typing import Self

from pydantic import model_validator

from clinlab.linking.rerank.settings import RerankerSettings
from clinlab.linking.settings import CandidateSettings, EncoderSettings
from clinlab.linking.simplify.settings import SimplifySettings
from clinlab.studies.base import StudySettings
from clinlab.studies.link.data_settings import LinkDataSettings
from clinlab.terminology.settings import TerminologySettings


class LinkSettings(StudySettings):
    data: LinkDataSettings = LinkDataSettings()
    kb: TerminologySettings = TerminologySettings()
    candidates: CandidateSettings = CandidateSettings()
    encoder: EncoderSettings = EncoderSettings()
    simplify: SimplifySettings = SimplifySettings()
    reranker: RerankerSettings = RerankerSettings()

    @property
    def encodes(self) -> bool:
        return "dense" in self.candidates.retrievers

    @property
    def adapts(self) -> bool:
        return self.encodes and self.encoder.adapt

    @model_validator(mode="after")
    def _simplifying_has_an_llm(self) -> Self:
        if self.simplify.active and self.llm.kind == "none":
            raise ValueError("simplify=llm needs a model. Add llm=openai, llm=local or llm=recorded.")
        return self

    def unread(self) -> dict[str, str]:
        unread = self.simplify.unread_with(self.llm)
        if not self.encodes:
            unread["encoder"] = f"candidates={self.candidates.kind}"
        if not self.reranker.active:
            unread |= dict.fromkeys(("backbone", "optimizer", "trainer.max_epochs"), "reranker=none")
            if not self.adapts:
                unread["seed"] = "nothing is trained: reranker=none and encoder.adapt=false"
        return unread
