"""The vocabularies of the OMOP common data model, as Athena delivers them."""

from collections.abc import Mapping, Sequence

from clinlab.corpus.cells import is_missing
from clinlab.corpus.sources import SourceFile
from clinlab.terminology.concepts import Collector
from clinlab.terminology.releases import checked_id, read_fields

FILES = {"concept": "concepts", "concept_synonym": "synonyms"}
"""The role of each table that is read, by the name of its file."""


def read_omop(files: Mapping[str, Sequence[SourceFile]]) -> Collector:
    """The valid concepts by concept_id, standard or not, with their domain as the type."""
    collector = Collector()
    for source in files["concepts"]:
        fields = read_fields(source, ["concept_id", "concept_name", "domain_id", "invalid_reason"], optional=1)
        for line, (code, name, domain, reason) in fields:
            if is_missing(reason.strip()) or reason == "NA":
                collector.add(checked_id(code, source, line), [name], [domain], preferred=True)
            else:
                collector.left_out["retired_concepts"] += 1
    for source in files.get("synonyms", ()):
        for line, (written, name) in read_fields(source, ["concept_id", "concept_synonym_name"]):
            if (code := checked_id(written, source, line)) in collector:
                collector.add(code, [name])
            else:
                collector.left_out["synonyms_of_retired_or_absent_concepts"] += 1
    return collector
