"""The config of `clinlab extract`."""

from clinlab.core.components import default_kind
from clinlab.extraction.assertion.settings import AssertionSettings
from clinlab.studies.base import StudySettings
from clinlab.studies.extract.data_settings import ExtractDataSettings
from clinlab.studies.extract.finder_settings import FinderSettings
from clinlab.studies.link.data_settings import KnownTerminology
from clinlab.terminology.settings import TerminologySettings


class ExtractSettings(StudySettings):
    """The settings of `clinlab extract`."""

    data: ExtractDataSettings = default_kind()
    """The annotated corpus, if there is one, and any notes without annotations."""
    kb: KnownTerminology = TerminologySettings()
    """The terminology whose concepts are looked for."""
    finder: FinderSettings = default_kind()
    """How mentions are found and coded."""
    assertion: AssertionSettings = default_kind()
    """How it is decided whether a finding is negated, historical, hypothetical or about another person."""
