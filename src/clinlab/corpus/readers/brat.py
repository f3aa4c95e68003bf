"""brat standoff: a .txt and an .ann file for each document, in folders or an archive."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from clinlab.corpus.alignment import Draft, Mark, enclose
from clinlab.corpus.codes import split_codes
from clinlab.corpus.notes import read_text_note
from clinlab.corpus.sources import Readable, Source, as_source, walk
from clinlab.corpus.text import read_text, split_lines
from clinlab.store.errors import ClinlabError

NO_RESOURCE = "code"
"""brat wants RESOURCE:ID, so a code without a prefix is written under this one."""
NO_LABEL = "_"
_ENTRY = re.compile(r"(?:[TN]\d\w*|[REAM#]\d*\w*\t|\*\t|(?:[REAM#]\d+|\*) +\S+ +\S*T\d)")
_SPAN = re.compile(r"(T\w+)\s+(\S+(?: \S+)*?) +(\d{1,15} +\d{1,15}(?: *; *\d{1,15} +\d{1,15})*)(?:\t| |$)(.*)")
_NORMALISATION = re.compile(r"N\w+\s+\S+ +(\w+) +([^\t]+)")


def read_brat(path: Readable) -> Iterator[Draft]:
    pairs = _pairs(path)
    stems = Counter(annotations.stem for annotations, _ in pairs)
    for annotations, text in pairs:
        draft = read_text_note(text)
        if stems[text.stem] == 1:
            draft.id = text.stem
        draft.marks = _marks(annotations)
        yield draft


def _pairs(path: Readable) -> list[tuple[Source, Source]]:
    """Each .ann file with its text. A text without one was never opened by an annotator, and is left out."""
    sources = list(walk(path, (".ann", ".txt")))
    if isinstance(path, Path) and len(sources) == 1 and path.suffix.lower() in (".ann", ".txt"):
        sources = [as_source(path.with_suffix(suffix)) for suffix in (".ann", ".txt")]
    files: dict[str, dict[str, Source]] = defaultdict(dict)
    for source in sources:
        files[source.relative.removesuffix(source.name) + source.stem][source.suffix] = source
    pairs = []
    for _, pair in sorted(files.items()):
        if ".ann" in pair and ".txt" not in pair:
            raise ClinlabError(f"{pair['.ann']} has no {pair['.ann'].stem}.txt beside it. Put its text there.")
        if ".ann" in pair:
            pairs.append((pair[".ann"], pair[".txt"]))
    return pairs


def _marks(source: Source) -> list[Mark]:
    marks: dict[str, Mark] = {}
    codes: list[tuple[str, str, str]] = []
    open_quote = None
    for number, line in enumerate(split_lines(read_text(source)), 1):
        where = f"{source}, line {number}"
        if open_quote and _runs_on(marks[open_quote], line):
            marks[open_quote] = replace(marks[open_quote], quote=f"{marks[open_quote].quote}\n{line}")
        elif found := _SPAN.match(line):
            # Merged files repeat ids; no span may be lost to that.
            open_quote = found[1] if found[1] not in marks else where
            numbers = [int(number) for number in re.findall(r"\d+", found[3])]
            span = enclose(
                list(zip(numbers[::2], numbers[1::2], strict=True)), found[2].removeprefix(NO_LABEL) and found[2]
            )
            marks[open_quote] = Mark(span, found[4] if found[4].strip() else None, where)
        elif found := _NORMALISATION.match(line):
            codes.append((found[1], found[2].removeprefix(f"{NO_RESOURCE}:"), where))
            open_quote = None
        elif _ENTRY.match(line) and line[0] not in "TN":
            open_quote = None
        elif line.strip() and (open_quote or _ENTRY.match(line) or not marks):
            raise ClinlabError(
                f"{where}: this is not a brat annotation, such as T1<tab>Disease 0 5<tab>fever. Correct the line."
            )
    for target, code, where in codes:
        if target in marks:
            span = marks[target].span
            marks[target] = replace(
                marks[target], span=replace(span, codes=span.codes + split_codes(code, where, "\0"))
            )
        elif target.startswith("T"):
            raise ClinlabError(f"{where}: the code is for {target}, and the file has no such span. Correct the line.")
    return list(marks.values())


def _runs_on(mark: Mark, line: str) -> bool:
    """Whether a line continues a quote that holds a line break."""
    length = sum(end - start + 1 for start, end in mark.span.fragments or [(mark.span.start, mark.span.end)])
    is_entry = re.match(r"(?:[TNREAM#]\w*|\*)\t", line) or _SPAN.match(line)
    return len(mark.quote or "") + 1 < length and not is_entry
