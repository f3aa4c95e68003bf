"""The keys that say how any corpus is read and split."""

from typing import Annotated, Self

from pydantic import AfterValidator, Field, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from clinlab.core.components import EXCLUSIVE
from clinlab.core.errors import ClinlabError
from clinlab.core.settings import Settings, UserPath
from clinlab.corpus.readers.base import READERS

BY_DOCUMENT = "none"
"""The value of `split_by` that splits by document, even if the documents have a patient key."""


def _known_format(name: str) -> str:
    try:
        READERS.load(name)
    except ClinlabError as error:
        raise ValueError(str(error)) from None
    return name


CorpusFormat = Annotated[str, AfterValidator(_known_format)]
Share = Annotated[float, Field(gt=0, lt=1)]


class FileSettings(Settings):
    """Where a user's own corpus is."""

    train: Annotated[UserPath | None, EXCLUSIVE] = None
    """The file, folder or archive of the training split."""
    validation: Annotated[UserPath | None, EXCLUSIVE] = None
    """The file, folder or archive of the validation split."""
    test: Annotated[UserPath | None, EXCLUSIVE] = None
    """The file, folder or archive of the test split."""
    path: Annotated[UserPath | None, EXCLUSIVE] = None
    """A corpus without splits, to be split by document or by `data.split_by`."""
    format: Annotated[CorpusFormat | None, EXCLUSIVE] = None
    """Such as brat, conll or jsonl. By default it is recognised from the files."""
    texts: Annotated[UserPath | None, EXCLUSIVE] = None
    """The notes that a table of mentions points into."""


class SplitSettings(Settings):
    """How a corpus is split, and how much of it is used."""

    limit: PositiveInt | None = None
    """Keep only the first documents of each split."""
    split_seed: NonNegativeInt = 0
    """The seed that decides which documents go into which split. It is independent of the run's seed."""
    split_by: str | None = None
    """A field or column whose documents stay in one split, or none. By default, a usual one such as patient_id."""
    validation_share: Share = 0.1
    """The share of the documents, or of the patients, that is held out for validation."""
    test_share: Share = 0.2
    """The share of the documents, or of the patients, that is held out for the test."""

    @property
    def named_field(self) -> str | None:
        """The field that `split_by` names, if it names one."""
        return self.split_by if self.split_by and self.split_by.lower() != BY_DOCUMENT else None

    @model_validator(mode="after")
    def _leaves_train(self) -> Self:
        if self.validation_share + self.test_share >= 1:
            raise ValueError("data.validation_share and data.test_share leave nothing for train. Lower one of them.")
        return self


class DealSettings(Settings):
    """How one corpus is divided among simulated sites."""

    sites: Annotated[int, Field(ge=2, le=1000)] | None = None
    """Divide the corpus among this many sites."""
    label_alpha: PositiveFloat | None = None
    """Skew labels by a Dirichlet draw of this concentration: 0.1 is strong, 10 is mild. By default, no skew."""
    size_ratio: Annotated[float, Field(ge=1)] = 1.0
    """How many times larger the first site is than the last."""

    @property
    def names(self) -> list[str]:
        return [f"site{number}" for number in range(1, (self.sites or 0) + 1)]

    @model_validator(mode="after")
    def _skew_needs_sites(self) -> Self:
        if self.sites is None and (self.label_alpha is not None or self.size_ratio != 1):
            raise ValueError("data.deal.label_alpha and data.deal.size_ratio skew a deal. Set data.deal.sites too.")
        return self
