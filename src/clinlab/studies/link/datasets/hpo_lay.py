"""`data=hpo_lay`: what patients call a phenotype, linked to an ontology from which those words have been taken out."""

from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from clinlab.core.errors import ClinlabError
from clinlab.studies.link.datasets.base import LinkDataset, PublishedCorpusSettings

if TYPE_CHECKING:
    from clinlab.corpus.document import Corpus
    from clinlab.studies.link.datasets._lay_terms import LayTerms
    from clinlab.terminology.concepts import Terminology


class HpoLay(LinkDataset):
    """The layperson synonyms of the Human Phenotype Ontology (HPO), split by concept."""

    kind = "hpo_lay"

    class Settings(PublishedCorpusSettings):
        makes_test = True

    def find_files(self) -> dict[str, Path]:
        from clinlab.studies.link.finding import find
        from clinlab.studies.link.terminologies.hpo import installed_ontology

        root = self.settings.root
        if found := installed_ontology() if root is None else find(root, "hp.obo", "*.obo"):
            return {"ontology": found}
        raise ClinlabError(f"data.root: {root} holds no hp.obo. Leave data.root out to use the installed ontology.")

    def read(self) -> "Corpus":
        from clinlab.corpus.labels import relabel
        from clinlab.corpus.splitting import split_documents

        documents, labels = self._lay_terms.documents(), self.settings.labels
        documents = documents if labels is None else relabel(documents, labels)
        parts = split_documents(documents, self.settings, key=lambda document: document.id)
        return self.corpus_of(parts, check_leaks=False)

    def terminology_file(self, kind: str) -> Path | None:
        return self.files["ontology"] if kind == "hpo" else None

    def adjust(self, terminology: "Terminology") -> "Terminology":
        return self._lay_terms.removed_from(terminology)

    @cached_property
    def _lay_terms(self) -> "LayTerms":
        from clinlab.corpus.sources import digest_input
        from clinlab.studies.link.datasets._lay_terms import load_lay_terms

        return load_lay_terms(self.files["ontology"], digest_input(self.files["ontology"]), self.cache)
