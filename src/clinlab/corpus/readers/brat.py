"""brat standoff: a .txt and an .ann file for each document, in folders or an archive."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace

from clinlab.core.errors import ClinlabError
from clinlab.corpus.alignment import RawDocument, RawSpan, enclose
from clinlab.corpus.assertion_names import Flags, as_assertion, flags_of
from clinlab.corpus.codes import split_codes
from clinlab.corpus.document import Assertion
from clinlab.corpus.input_files import InputFiles, accompanies_notes
from clinlab.corpus.readers.base import Reader, ReaderOutput
from clinlab.corpus.readers.notes import read_text_note
from clinlab.corpus.sources import SourceFile
from clinlab.corpus.text import split_lines

NO_RESOURCE = "code"
"""brat wants RESOURCE:ID, so a code without a prefix is written under this one."""
NO_LABEL = "_"
_SPAN = re.compile(r"(T\w+)\s+(\S+(?: \S+)*?)\s+(\d{1,15}\s\d{1,15}(?: ?; ?\d{1,15}\s\d{1,15})*)(?:\s|$)(.*)")
_NORMALISATION = re.compile(r"N\w+\s+\S+\s+(\w+)\s+([^\t]+)")
_COMMENT = re.compile(r"#\w*\s+AnnotatorNotes\s+(\w+)(.*)")
_ATTRIBUTE = re.compile(r"[AM]\w*\s+(\S+)\s+([TE]\w+)(?:\s+(\S+))?\s*$")
_EVENT = re.compile(r"(E\w+)\s+[^\s:]+:(T\w+)")
_OTHER_ENTRY = re.compile(r"[REAM#]\w*\t|\*\t|(?:[REAM#]\d+|\*) +\S+ +\S*T\d")


class BratReader(Reader):
    """Reads pairs of a .txt and an .ann file, with the codes of N lines, the assertion of attributes, and comments."""

    kind = "brat"
    suffixes = (".ann", ".txt")
    standoff = True

    def read(self, files: InputFiles) -> ReaderOutput:
        documents = list(self._read_pairs(files))
        # Where annotators mark what is negated, a span without a mark is not.
        if any(raw_span.span.assertion for raw in documents for raw_span in raw.spans):
            for raw in documents:
                raw.spans = [each if each.span.assertion else _asserted(each, Assertion()) for each in raw.spans]
        return documents

    def _read_pairs(self, files: InputFiles) -> Iterator[RawDocument]:
        all_pairs = _pair_up(files)
        annotated = [pair for pair in all_pairs if ".ann" in pair]
        # Texts without any .ann file are a blind test set.
        pairs = annotated or all_pairs
        stems = Counter(_either(pair).stem for pair in pairs)
        for pair in pairs:
            file = _either(pair)
            if ".txt" not in pair:
                raise ClinlabError(f"{file} has no {file.stem}.txt beside it. Put its text there.")
            raw = read_text_note(pair[".txt"])
            if stems[file.stem] == 1:
                raw.id = pair[".txt"].id.rpartition("/")[2]
            raw.annotated = ".ann" in pair
            if raw.annotated:
                raw.spans, raw.counts["other_annotations"] = _raw_spans(pair[".ann"])
            if annotated and pair is annotated[0]:
                raw.counts["texts_without_annotations"] = _count_unannotated(all_pairs)
            yield raw


def _count_unannotated(pairs: list[dict[str, SourceFile]]) -> int:
    """The texts that lack an .ann file. A README or a copy of an annotated text in another folder does not count."""
    annotations = [pair[".ann"] for pair in pairs if ".ann" in pair]
    folders, stems = set(map(_folder, annotations)), {file.stem for file in annotations}
    texts = [pair[".txt"] for pair in pairs if ".ann" not in pair]
    return sum(_folder(text) in folders or not (text.stem in stems or accompanies_notes(text.name)) for text in texts)


def _either(pair: dict[str, SourceFile]) -> SourceFile:
    return pair.get(".ann") or pair[".txt"]


def _folder(source: SourceFile) -> str:
    return source.relative.removesuffix(source.name)


def _pair_up(files: InputFiles) -> list[dict[str, SourceFile]]:
    """Each document's files, by suffix."""
    pairs: dict[str, dict[str, SourceFile]] = defaultdict(dict)
    for file in files:
        if file.is_named:
            raise ClinlabError(f"{file} is one file. For brat, name the folder or archive of the .txt and .ann files.")
        pairs[_folder(file) + file.stem][file.suffix] = file
    return [pairs[name] for name in sorted(pairs)]


def _entries(source: SourceFile) -> list[tuple[str, str]]:
    """Each entry with its place. If its text holds a line break, it continues on lines that have no tab."""
    entries: list[tuple[str, list[str]]] = []
    for number, line in enumerate(split_lines(source.read_text()), 1):
        if (
            entries
            and "\t" not in line.strip()
            and not (_SPAN.match(line) or re.match(r"(?:[TNREAM#]\d+|\*) \S+ ", line))
        ):
            entries[-1][1].append(line)
        elif line.strip():
            entries.append((f"{source}, line {number}", [line.lstrip()]))
    return [(where, " ".join(lines)) for where, lines in entries]


def _raw_spans(source: SourceFile) -> tuple[list[RawSpan], int]:
    """The spans of a file, and how many other annotations it has."""
    raw_spans: dict[str, RawSpan] = {}
    triggers: dict[str, str] = {}
    codes: dict[str, list[tuple[str, str]]] = defaultdict(list)
    comments: dict[str, list[str]] = defaultdict(list)
    attributes: dict[str, list[Flags]] = defaultdict(list)
    others = 0
    for where, entry in _entries(source):
        if found := _SPAN.match(entry):
            name, label, offsets, quote = found.groups()
            numbers = [int(number) for number in re.findall(r"\d+", offsets)]
            span = enclose(list(zip(numbers[::2], numbers[1::2], strict=True)), "" if label == NO_LABEL else label)
            # Files that were merged may repeat an id. The later span is then kept under its place.
            raw_spans[where if name in raw_spans else name] = RawSpan(span, quote if quote.strip() else None, where)
        elif found := _NORMALISATION.match(entry):
            codes[found[1]].append((found[2], where))
        elif found := _COMMENT.match(entry):
            comments[found[1]].append(found[2].strip())
        elif (found := _ATTRIBUTE.match(entry)) and (flags := flags_of(found[1], found[3] or "true")) is not None:
            attributes[found[2]].append(flags)
        elif _OTHER_ENTRY.match(entry):
            others += 1
            if event := _EVENT.match(entry):
                triggers[event[1]] = event[2]
        else:
            raise ClinlabError(
                f"{where}: this is not a brat annotation, such as T1<tab>Disease 0 5<tab>fever. Correct it."
            )
    # brat attaches the code, the comment or the attributes of an event's span to the event.
    for event_name, trigger in triggers.items():
        codes[trigger] += codes.pop(event_name, [])
        comments[trigger] += comments.pop(event_name, [])
        attributes[trigger] += attributes.pop(event_name, [])
    for target, marks in attributes.items():
        if target not in raw_spans:
            others += len(marks)
        elif marks:
            raw_spans[target] = _asserted(raw_spans[target], as_assertion(marks))
    for target, references in codes.items():
        if references and target not in raw_spans and target.startswith("T"):
            raise ClinlabError(
                f"{references[0][1]}: the code is for {target}, and the file has no such span. Correct the line."
            )
    others += sum(len(said) for each in (codes, comments) for target, said in each.items() if target not in raw_spans)
    return [
        _described(raw_span, codes.get(name, []), comments.get(name, [])) for name, raw_span in raw_spans.items()
    ], others


def _asserted(raw_span: RawSpan, assertion: Assertion) -> RawSpan:
    return replace(raw_span, span=replace(raw_span.span, assertion=assertion))


def _described(raw_span: RawSpan, references: list[tuple[str, str]], comments: list[str]) -> RawSpan:
    """A span with its comments, and with the codes of its N lines, each of which is RESOURCE:ID with its place."""
    if not (references or comments):
        return raw_span
    codes: tuple[str, ...] = ()
    by_resource: dict[str, tuple[str, ...]] = defaultdict(tuple)
    for reference, where in references:
        code = split_codes(reference.removeprefix(f"{NO_RESOURCE}:"), where, separators="")
        codes += code
        by_resource[reference.partition(":")[0] if ":" in reference else NO_RESOURCE] += code
    vocabularies = tuple(by_resource.values()) if len(by_resource) > 1 and NO_RESOURCE not in by_resource else ()
    span = replace(raw_span.span, codes=codes, codes_by_vocabulary=vocabularies, comment="|".join(comments))
    return replace(raw_span, span=span)
