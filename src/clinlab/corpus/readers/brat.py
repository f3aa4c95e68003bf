"""brat standoff: a .txt and an .ann file for each document, in folders or an archive."""

import logging
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace

from clinlab.corpus.alignment import Draft, Mark, enclose
from clinlab.corpus.codes import split_codes
from clinlab.corpus.notes import read_text_note
from clinlab.corpus.sources import Readable, Source, walk
from clinlab.corpus.text import read_text, split_lines
from clinlab.store.errors import ClinlabError

NO_RESOURCE = "code"
"""brat wants RESOURCE:ID, so a code without a prefix is written under this one."""
NO_LABEL = "_"
_SPAN = re.compile(r"(T\w+)\s+(\S+(?: \S+)*?)\s+(\d{1,15}\s\d{1,15}(?: ?; ?\d{1,15}\s\d{1,15})*)(?:\s|$)(.*)")
_NORMALISATION = re.compile(r"N\w+\s+\S+\s+(\w+)\s+([^\t]+)")
_OTHER_ENTRY = re.compile(r"[REAM#]\w*\t|\*\t|(?:[REAM#]\d+|\*) +\S+ +\S*T\d")

logger = logging.getLogger(__name__)


def read_brat(path: Readable) -> Iterator[Draft]:
    files = _files(path)
    pairs = [pair for pair in files if ".ann" in pair]
    folders = {_folder(pair[".ann"]) for pair in pairs}
    # As notes without entities, texts that no annotator has opened would teach a model to find nothing.
    unopened = [pair[".txt"] for pair in files if ".ann" not in pair and _folder(pair[".txt"]) in folders]
    if unopened:
        logger.warning("Texts without an .ann file are left out: %d, such as %s.", len(unopened), unopened[0])
    stems = Counter(pair[".ann"].stem for pair in pairs)
    for pair in pairs:
        annotations = pair[".ann"]
        if ".txt" not in pair:
            raise ClinlabError(f"{annotations} has no {annotations.stem}.txt beside it. Put its text there.")
        draft = read_text_note(pair[".txt"])
        if stems[annotations.stem] == 1:
            draft.id = (draft.id or "").rpartition("/")[2]
        draft.marks = _marks(annotations)
        draft.counts["texts_without_annotations"] = len(unopened) if pair is pairs[0] else 0
        yield draft


def _folder(source: Source) -> str:
    return source.relative.removesuffix(source.name)


def _files(path: Readable) -> list[dict[str, Source]]:
    """Each document's files, by suffix."""
    files: dict[str, dict[str, Source]] = defaultdict(dict)
    for source in walk(path, (".ann", ".txt")):
        if source.location == str(path):
            raise ClinlabError(f"{path} is one file. For brat, name the folder or archive of the .txt and .ann files.")
        files[_folder(source) + source.stem][source.suffix] = source
    return [files[name] for name in sorted(files)]


def _entries(source: Source) -> list[tuple[str, str]]:
    """Each entry with its place. One whose text holds a line break runs on over lines that have no tab."""
    entries: list[tuple[str, list[str]]] = []
    for number, line in enumerate(split_lines(read_text(source)), 1):
        if (
            entries
            and "\t" not in line.strip()
            and not (_SPAN.match(line) or re.match(r"(?:[TNREAM#]\d+|\*) \S+ ", line))
        ):
            entries[-1][1].append(line)
        elif line.strip():
            entries.append((f"{source}, line {number}", [line.lstrip()]))
    return [(where, " ".join(lines)) for where, lines in entries]


def _marks(source: Source) -> list[Mark]:
    marks: dict[str, Mark] = {}
    codes: list[tuple[str, str, str]] = []
    for where, entry in _entries(source):
        if found := _SPAN.match(entry):
            name, label, offsets, quote = found.groups()
            numbers = [int(number) for number in re.findall(r"\d+", offsets)]
            span = enclose(list(zip(numbers[::2], numbers[1::2], strict=True)), "" if label == NO_LABEL else label)
            # Merged files repeat ids, and no span may be lost to that.
            marks[where if name in marks else name] = Mark(span, quote if quote.strip() else None, where)
        elif found := _NORMALISATION.match(entry):
            codes.append((found[1], found[2].removeprefix(f"{NO_RESOURCE}:"), where))
        elif not _OTHER_ENTRY.match(entry):
            raise ClinlabError(
                f"{where}: this is not a brat annotation, such as T1<tab>Disease 0 5<tab>fever. Correct it."
            )
    for target, code, where in codes:
        if mark := marks.get(target):
            span = replace(mark.span, codes=mark.span.codes + split_codes(code, where, separators=""))
            marks[target] = replace(mark, span=span)
        elif target.startswith("T"):
            raise ClinlabError(f"{where}: the code is for {target}, and the file has no such span. Correct the line.")
    return list(marks.values())
