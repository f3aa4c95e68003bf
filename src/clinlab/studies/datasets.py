"""What the datasets of every study have in common."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Self

from pydantic import NonNegativeInt, model_validator

from clinlab.core.components import ComponentSettings
from clinlab.core.effects import ActiveIf
from clinlab.core.errors import ClinlabError
from clinlab.core.records import SPLITS, Split
from clinlab.corpus.settings import Share, SplitSettings

if TYPE_CHECKING:
    from clinlab.corpus.document import Corpus, Document

_SPLITS_ARE_GIVEN = "the corpus comes with its splits"


class DatasetSettings(SplitSettings, ComponentSettings):
    """The keys under `data` that every dataset has.

    A dataset that comes with its splits says so with `makes_test = False`. The keys for splitting are then no part
    of a run's identity, and cannot be swept by mistake.
    """

    group = "data"
    has_fields: ClassVar[bool] = True
    """Whether its documents may have fields, such as a patient's id, that `split_by` can name."""
    simulated: ClassVar[bool] = False
    """Whether the notes are generated, so that every site may read all of them and reports must say so."""
    makes_test: ClassVar[Any] = True
    """Whether clinlab has to hold out test and validation. If that depends on other keys, make it a property."""
    makes_validation: ClassVar[Any] = False
    """Whether clinlab has to hold out validation even though the corpus has a test split."""

    split_seed: Annotated[NonNegativeInt, ActiveIf(lambda data: data.assigns_documents, _SPLITS_ARE_GIVEN)] = 0
    """Decides which documents go to which split. A split never depends on the run's `seed`."""
    split_by: Annotated[str | None, ActiveIf(lambda data: data.reads_split_by, _SPLITS_ARE_GIVEN)] = None
    """A field whose documents stay in one split. By default a usual one, such as patient_id; none for no field."""
    validation_share: Annotated[Share, ActiveIf(lambda data: data.holds_out_validation, _SPLITS_ARE_GIVEN)] = 0.1
    """The share of the documents that is held out for validation, where the corpus has no such split."""
    test_share: Annotated[Share, ActiveIf(lambda data: data.makes_test, _SPLITS_ARE_GIVEN)] = 0.2
    """The share of the documents that is held out for test, where the corpus has no such split."""

    @property
    def holds_out_validation(self) -> bool:
        return bool(self.makes_test or self.makes_validation)

    @property
    def assigns_documents(self) -> bool:
        """Whether clinlab assigns documents to splits or sites at random."""
        return self.holds_out_validation

    @property
    def reads_split_by(self) -> bool:
        # A field that is named is checked, even where nothing is split.
        return self.assigns_documents or self.named_field is not None

    @property
    def chooses_split_field(self) -> bool:
        """Whether it is left to clinlab to look for a patient's field and split by it."""
        return self.has_fields and self.split_by is None and self.assigns_documents

    @model_validator(mode="after")
    def _has_the_named_field(self) -> Self:
        if self.named_field and not self.has_fields:
            raise ValueError(f"data.split_by is for your own files, but the corpus is {self.kind}. Remove it.")
        return self


def corpus_of(
    name: str,
    parts: Mapping[Split, Sequence["Document"]],
    splits: Sequence[Split],
    settings: DatasetSettings,
    *,
    check_leaks: bool = True,
) -> "Corpus":
    """A corpus of the wanted `splits`, from documents that a dataset has read or made itself.

    Splits that share notes are refused. A dataset that has made its splits with `split_documents` need not check that.
    """
    from clinlab.corpus.assembly import assemble, refuse_leaks
    from clinlab.corpus.documents import as_documents

    if unknown := parts.keys() - set(SPLITS):
        raise ClinlabError(f"The dataset {settings.kind} gives a split named {min(unknown)}. Use {', '.join(SPLITS)}.")
    wanted = {split: as_documents(parts[split]) for split in splits if split in parts}
    if check_leaks:
        refuse_leaks(name, wanted)
    return assemble(name, wanted, settings)
