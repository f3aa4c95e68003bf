"""A table of mentions, with the documents' texts in a column, in files of their own, or nowhere."""

import io
import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from itertools import cycle

from clinlab.corpus.alignment import Draft, Mark
from clinlab.corpus.document import Span
from clinlab.corpus.notes import MAX_NOTE_BYTES, TEXT_SUFFIXES, read_drafts
from clinlab.corpus.sources import Readable, check_size, walk
from clinlab.corpus.tables import TABLE_SUFFIXES, Columns, Row, read_table
from clinlab.store.errors import ClinlabError

WITHOUT_TEXT = "documents_without_text"
# fmt: off
COLUMNS = {
    "document": ["filename", "document", "document_id", "doc_id", "doc", "note_id", "file", "pmid", "report_id"],
    "start": ["start", "start_span", "span_ini", "off0", "begin", "span_start", "start_offset", "start_char"],
    "end": ["end", "end_span", "span_end", "off1", "stop", "end_offset", "end_char"],
    "mention": ["mention", "mention_text", "span", "span_text", "entity_text", "text", "term", "entity", "phrase"],
    "code": ["code", "codes", "concept_id", "cui", "gold", "gold_code", "identifier", "sctid", "snomed", "concept"],
    "label": ["label", "type", "entity_type", "category"],
    "context": ["context", "sentence", "document_text", "note_text", "text"],
}
# fmt: on


def read_mentions(path: Readable, texts: Readable | None = None) -> Iterator[Draft]:
    rows = _rows(path, COLUMNS)
    if not rows:
        return
    if "context" not in rows[0] and _holds_whole_texts(rows):
        rows = _rows(path, {**COLUMNS, "mention": [], "context": COLUMNS["mention"]})
    _check_columns(rows[0], path, has_texts=texts is not None)
    if texts is not None:
        yield from _in_texts(_by_document(rows), texts)
    elif "context" in rows[0]:
        yield from _in_contexts(rows)
    elif "document" in rows[0]:
        yield from (_rebuilt(name, group) for name, group in _by_document(rows).items())
    else:
        yield from (_listed(None, [row]) for row in rows)


def _rows(path: Readable, columns: Columns) -> list[Row]:
    return [row for source in walk(path, TABLE_SUFFIXES) for row in read_table(source, columns)]


def _holds_whole_texts(rows: list[Row]) -> bool:
    """Whether the column that was taken for the mention is what the offsets point into."""
    if not all(column in rows[0] for column in ("start", "end", "mention")):
        return False
    inside = all(row.integer("end") <= len(row.raw("mention")) for row in rows)
    return inside and any(row.integer("start") for row in rows)


def _check_columns(row: Row, path: Readable, *, has_texts: bool) -> None:
    needed = ["document"] if has_texts else []
    if "start" in row or "end" in row:
        needed += ["start", "end"]
    if not ("start" in row and (has_texts or "context" in row)):
        needed.append("mention")
    if "label" not in row:
        needed.append("code")
    for column in needed:
        if column not in row:
            raise ClinlabError(f"{path} has no column for the {column}. Name one {' or '.join(COLUMNS[column])}.")


def _filled(row: Row, column: str) -> str:
    if not row[column]:
        raise ClinlabError(f"{row.where}: the {column} is empty. Fill it in, or delete the row.")
    return row[column]


def _mention(row: Row) -> str:
    # The apostrophe is what kept a spreadsheet from taking the cell for a formula.
    return re.sub(r"^'(?=[=+@-])", "", _filled(row, "mention"))


def _by_document(rows: list[Row]) -> dict[str, list[Row]]:
    groups = defaultdict(list)
    for row in rows:
        groups[_without_suffix(_filled(row, "document"))].append(row)
    return groups


def _without_suffix(name: str) -> str:
    return re.sub(r"\.(txt|ann)$", "", name, flags=re.IGNORECASE)


def _mark(row: Row, start: int, end: int) -> Mark:
    span = Span(start, end, row["label"], row.codes("code", "|+;"))
    return Mark(span, _mention(row) if "mention" in row else None, row.where)


def _marks(rows: list[Row], text: str) -> list[Mark]:
    if "start" in rows[0]:
        return [_mark(row, row.integer("start"), row.integer("end")) for row in rows]
    # Without offsets, a mention's rows take its occurrences in turn.
    turns = {mention: cycle(_occurrences(mention, text) or [(0, 0)]) for mention in set(map(_mention, rows))}
    return [_mark(row, *next(turns[_mention(row)])) for row in rows]


def _occurrences(mention: str, text: str) -> list[tuple[int, int]]:
    """Those that are whole words, if there are any."""
    words = r"\s+".join(map(re.escape, mention.split()))
    return [found.span() for found in list(re.finditer(rf"(?<!\w){words}(?!\w)", text)) or re.finditer(words, text)]


def _meta(rows: list[Row]) -> dict[str, str]:
    """The other columns, where they say the same of the whole document."""
    first, *rest = (row.others for row in rows)
    return {name: value for name, value in first.items() if all(other.get(name) == value for other in rest)}


def _in_texts(groups: dict[str, list[Row]], texts: Readable) -> Iterator[Draft]:
    found = _find_texts(texts, {name.casefold() for name in groups})
    for name, rows in groups.items():
        text = found.get(name.casefold())
        if text is None:
            raise ClinlabError(
                f"{rows[0].where}: {texts} has no text for the document {name}. Add {name}.txt, or correct the row."
            )
        yield Draft(name, text.text, _marks(rows, text.text), text.meta | _meta(rows), text.bom)


def _find_texts(texts: Readable, names: Collection[str]) -> dict[str, Draft]:
    """The texts with these names, which may leave out folders. Other text files are not opened."""

    def spellings(name: str) -> list[str]:
        whole = _without_suffix(name).casefold()
        return [spelling for spelling in (whole, whole.rpartition("/")[2]) if spelling in names]

    sources = list(walk(texts, TEXT_SUFFIXES)) or list(walk(texts, [".jsonl", *TABLE_SUFFIXES]))
    found: dict[str, Draft] = {}
    for source in sources:
        if source.suffix in TEXT_SUFFIXES and not spellings(source.relative.removesuffix(".gz")):
            continue
        for draft in read_drafts(source):
            if isinstance(draft, ClinlabError):
                raise draft
            for name in spellings(draft.id or "")[:1]:
                if found.setdefault(name, draft).text != draft.text:
                    raise ClinlabError(f"{texts} has two different texts named {name}. Name a folder that holds one.")
    return found


def _in_contexts(rows: list[Row]) -> Iterator[Draft]:
    groups = defaultdict(list)
    for row in rows:
        _filled(row, "context")
        groups[row["document"], row.raw("context")].append(row)
    for (name, text), group in groups.items():
        yield Draft(name or None, text, _marks(group, text), _meta(group))


def _rebuilt(name: str, rows: list[Row]) -> Draft:
    """A document without its text: its mentions at their offsets, so that predictions can be joined to the table."""
    if "start" not in rows[0]:
        return _listed(name, rows)
    marks = _marks(rows, "")
    canvas = io.StringIO(newline="")
    for mark, row in zip(marks, rows, strict=True):
        check_size(mark.span.end, MAX_NOTE_BYTES, f"{row.where}: the end")
        length = mark.span.end - mark.span.start
        canvas.seek(mark.span.start)
        canvas.write(next((cell for cell in (_mention(row), row.raw("mention")) if len(cell) == length), ""))
    text = canvas.getvalue().replace("\0", " ")
    return Draft(name, text, marks, _meta(rows), counts={WITHOUT_TEXT: 1})


def _listed(name: str | None, rows: list[Row]) -> Draft:
    """A document that is its mentions, one a line."""
    marks, start = [], 0
    for row in rows:
        marks.append(_mark(row, start, start + len(_mention(row))))
        start = marks[-1].span.end + 1
    text = "\n".join(map(_mention, rows))
    return Draft(name, text, marks, _meta(rows), unit="documents" if name else "mentions", counts={WITHOUT_TEXT: 1})
