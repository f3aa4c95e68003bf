"""Any table of codes and terms."""

from pathlib import Path

from clinlab.corpus.tables import OTHER_SPREADSHEETS, TABLE_SUFFIXES
from clinlab.terminology.concepts import ConceptCollector
from clinlab.terminology.readers._headings import is_omop, open_terms_table
from clinlab.terminology.readers._rows import collect_rows, comment_test, synonym_reader
from clinlab.terminology.readers.base import TerminologyReader
from clinlab.terminology.settings import TerminologySettings


class TermTableReader(TerminologyReader):
    """Reads a table with a row for each concept or for each term. Rows with the same code make one concept."""

    kind = "table"
    suffixes = (*TABLE_SUFFIXES, *OTHER_SPREADSHEETS)
    reads_columns = reads_where = True

    def read(self, path: Path, settings: TerminologySettings) -> ConceptCollector:
        table, sample = open_terms_table(path, settings.columns)
        separator = settings.separator
        # Only a bar separates several names in the term's cell. Any other separator, such as a comma, is part of many
        # names, and so is the bar in the names that OMOP takes from LOINC.
        name_separator = "|" if separator == "|" and not is_omop(table) else None
        synonyms_of = synonym_reader(table, sample, separator)
        return collect_rows(table, comment_test(sample), synonyms_of, separator, name_separator, settings.where)
