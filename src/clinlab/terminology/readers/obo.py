"""Ontologies in the OBO flat file format."""

from collections import defaultdict
from pathlib import Path

from clinlab.terminology.concepts import ConceptCollector
from clinlab.terminology.obo import read_terms
from clinlab.terminology.readers.base import TerminologyReader
from clinlab.terminology.settings import TerminologySettings
from clinlab.terminology.status import find_replacements


class OboReader(TerminologyReader):
    """Reads an ontology's current terms, with their names and their synonyms of every scope."""

    kind = "obo"
    suffixes = (".obo",)
    default_for = ("hpo",)

    def read(self, path: Path, settings: TerminologySettings) -> ConceptCollector:
        """The current terms. The ids of an obsolete term that one other replaced become alternative ids of that one."""
        collector = ConceptCollector()
        terms = list(read_terms(path, collector.left_out))
        # The stanzas that share an id are one term.
        successors: dict[str, set[str]] = {term.id: set() for term in terms if term.obsolete}
        for term in terms:
            if term.id in successors:
                successors[term.id].update(term.all("replaced_by"))
            else:
                aliases = [*term.all("name"), *(synonym.text for synonym in term.synonyms)]
                collector.add(
                    term.id, aliases, term.all("namespace"), term.all("alt_id"), preferred="name" in term.values
                )
                collector.add_parents(term.id, term.all("is_a"))
        replacements = find_replacements(successors)
        retired_ids: dict[str, list[str]] = defaultdict(list)
        for term in terms:
            if term.id in replacements:
                retired_ids[replacements[term.id]] += [term.id, *term.all("alt_id")]
        collector.add_retired_ids(retired_ids)
        collector.left_out["obsolete_terms"] = len(successors)
        return collector
