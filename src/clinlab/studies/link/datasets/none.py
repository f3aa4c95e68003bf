"""`data=none`: no corpus."""

from pathlib import Path

from clinlab.corpus.document import Corpus
from clinlab.studies.link.data_settings import LinkDataSettings
from clinlab.studies.link.datasets.base import LinkDataset


class NoCorpus(LinkDataset):
    """The model is built from the terminology alone, and nothing is scored."""

    kind = "none"

    class Settings(LinkDataSettings):
        has_fields = False
        makes_test = False

    def find_files(self) -> dict[str, Path]:
        return {}

    def read(self) -> Corpus:
        return Corpus(self.kind, {})
