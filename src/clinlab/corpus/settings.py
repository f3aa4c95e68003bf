"""The keys that say how any corpus is read and split."""

from typing import Annotated, Self

from pydantic import AfterValidator, Field, NonNegativeInt, PositiveInt, model_validator

from clinlab.store.errors import ClinlabError
from clinlab.store.plugins import Registry
from clinlab.store.settings import Settings

READERS = Registry(
    "clinlab.readers",
    {
        "bioc": "clinlab.corpus.readers.bioc:read_bioc",
        "brat": "clinlab.corpus.readers.brat:read_brat",
        "conll": "clinlab.corpus.readers.conll:read_conll",
        "jsonl": "clinlab.corpus.readers.jsonl:read_jsonl",
        "pubtator": "clinlab.corpus.readers.pubtator:read_pubtator",
        "table": "clinlab.corpus.readers.mentions:read_mentions",
    },
)


def _known_format(name: str) -> str:
    try:
        READERS.locate(name)
    except ClinlabError as error:
        raise ValueError(str(error)) from None
    return name


CorpusFormat = Annotated[str, AfterValidator(_known_format)]
Share = Annotated[float, Field(gt=0, lt=1)]


class SplitSettings(Settings):
    limit: PositiveInt | None = None
    """Keep only the first documents of each split."""
    split_seed: NonNegativeInt = 0
    split_by: str | None = None
    """A field or column, such as patient_id, whose documents stay in one split."""
    validation_share: Share = 0.1
    test_share: Share = 0.2

    @model_validator(mode="after")
    def _leaves_train(self) -> Self:
        if self.validation_share + self.test_share >= 1:
            raise ValueError("data.validation_share and data.test_share leave nothing for train. Lower one of them.")
        return self
