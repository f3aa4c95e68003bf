"""The dictionaries of xMEN and scispaCy: one concept on each line, as JSON."""

from pathlib import Path
from typing import Any

from clinlab.core.errors import ClinlabError
from clinlab.corpus.codes import check_code
from clinlab.corpus.json_records import parse_json
from clinlab.corpus.text import read_lines
from clinlab.terminology.codes import without_marks
from clinlab.terminology.concepts import ConceptCollector
from clinlab.terminology.readers.base import TerminologyReader
from clinlab.terminology.settings import TerminologySettings
from clinlab.terminology.status import StatusColumn, says_if_in_use

_FIELDS = {"concept_id", "canonical_name", "aliases", "types", "alternative_ids", "definition"}
_EXAMPLE = '{"concept_id": "C1", "canonical_name": "fever", "aliases": ["pyrexia"], "types": []}'


class JsonlTerminologyReader(TerminologyReader):
    """Reads concept_id, canonical_name, aliases and types from each line, and leaves out retired concepts."""

    kind = "jsonl"
    suffixes = (".jsonl", ".ndjson")

    def read(self, path: Path, settings: TerminologySettings) -> ConceptCollector:
        collector = ConceptCollector()
        statuses: dict[str, StatusColumn] = {}
        for number, line in read_lines(path):
            if not line.strip():
                continue
            where = f"{path}, line {number}"
            if not line.lstrip().startswith("{"):
                raise ClinlabError(f"{where}: expected one concept on each line and nothing else, as in {_EXAMPLE}")
            record = parse_json(line, where)
            if record.keys() >= {"format", "concepts"}:  # The heading of a model folder's terminology.
                continue
            ids, names = _strings(record, "concept_id", where), _strings(record, "canonical_name", where)
            aliases = [*names, *_strings(record, "aliases", where)]
            if len(ids) != 1 or not ids[0].strip() or not record.keys() & {"canonical_name", "aliases"}:
                raise ClinlabError(f"{where}: a concept needs one concept_id and a canonical_name, as in {_EXAMPLE}")
            code = check_code(ids[0], where)
            for key in filter(says_if_in_use, record.keys() - _FIELDS - statuses.keys()):
                statuses[key] = StatusColumn(key)
            if statuses and any(
                status.is_retired(str(record[key]), where) for key, status in statuses.items() if key in record
            ):
                collector.left_out["retired_rows"] += 1
                continue
            types, others = _strings(record, "types", where), _strings(record, "alternative_ids", where)
            collector.add(without_marks(code), aliases, types, others, preferred=bool(names))
        for status in statuses.values():
            status.check()
        return collector


def _strings(record: dict[str, Any], key: str, where: str) -> list[str]:
    value = record.get(key)
    values = [item for item in (value if isinstance(value, list) else [value]) if item is not None]
    if not {type(item) for item in values} <= {str, int}:
        raise ClinlabError(
            f"{where}: {key} must be text in quotes. A code written as a decimal number may have lost digits."
        )
    return [str(item) for item in values]
