"""Answers in files: what `clinlab answers export` writes, and tables of mentions with their rewrites."""

import unicodedata
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path

import orjson
from pydantic import BaseModel, TypeAdapter

from clinlab.core.errors import ClinlabError, suggest
from clinlab.core.files import write_jsonl
from clinlab.core.hashing import digest
from clinlab.core.records import check_format
from clinlab.corpus.tables import read_table
from clinlab.corpus.text import read_lines
from clinlab.llm.answers import StoredAnswer
from clinlab.llm.protocol import Answer, Request

FORMAT = 2


class AnswerSource(BaseModel, frozen=True):
    """The LLM that gave some answers."""

    id: str
    """The hash of the model and its decoding settings."""
    model: str
    context_tokens: int
    origin: str = ""
    """The server or plug-in that the answers are stored under."""

    def gave(self, entry: StoredAnswer) -> bool:
        """Whether an answer is from this LLM."""
        return (entry.model, entry.origin) == (self.id, self.origin)


class _Header(BaseModel):
    format: int
    sources: list[AnswerSource] = []
    checksum: str | None = None
    """The hash of the JSON values of all later lines. Format 1 has none."""


def write_export(path: Path, sources: Sequence[AnswerSource], entries: Sequence[StoredAnswer]) -> None:
    """Write answers as JSONL, after a first line that says which LLMs gave them."""
    rows = [asdict(entry) for entry in entries]
    header = _Header(format=FORMAT, sources=list(sources), checksum=digest(rows))
    write_jsonl(path, [header.model_dump(), *rows], private=True)


def read_export(path: Path) -> tuple[list[AnswerSource], list[StoredAnswer]]:
    """The LLMs and the answers in an export. A damaged file is refused."""
    header, rows, entries, adapter = None, [], [], TypeAdapter(StoredAnswer)
    for number, line in read_lines(path):
        try:
            if header is None and line.strip():
                header = _Header.model_validate_json(line)
                check_format({"format": header.format}, path, FORMAT)
            elif line.strip():
                rows.append(orjson.loads(line))
                entries.append(adapter.validate_python(rows[-1]))
        except ValueError:
            raise ClinlabError(
                f"{path}, line {number}: this is not what `clinlab answers export` writes. Export the file again."
            ) from None
    if header is None or not header.sources:
        raise ClinlabError(f"{path} holds no answers. Make it with `clinlab answers export`.")
    intact = header.format == 1 or header.checksum == digest(rows)
    if not (intact and entries and all(any(source.gave(entry) for source in header.sources) for entry in entries)):
        raise ClinlabError(
            f"{path} is damaged: answers are missing from it, or have changed since it was exported. "
            "Copy or export the file again."
        )
    return header.sources, entries


@dataclass
class Recording:
    """The answers in one file, found by their prompt or else by their mention."""

    path: Path
    source: AnswerSource
    by_prompt: dict[str, StoredAnswer] = field(default_factory=dict)
    by_mention: dict[str, StoredAnswer] = field(default_factory=dict)

    def find(self, request: Request) -> StoredAnswer | None:
        if self.by_prompt and request.key in self.by_prompt:
            return self.by_prompt[request.key]
        # Another machine's rounding can change which examples a prompt holds, and a table has no prompts at all.
        return None if request.mention is None else self.by_mention.get(_spelling(request.mention))

    def add(self, entry: StoredAnswer) -> None:
        if entry.prompt:
            self.by_prompt.setdefault(entry.prompt, entry)
        if entry.mention is not None:
            self.by_mention.setdefault(_spelling(entry.mention), entry)


def recording_of_export(path: Path, model: str | None) -> Recording:
    """One model's answers in a file that `clinlab answers export` wrote."""
    sources, entries = read_export(path)
    recording = Recording(path, _choose(sources, path, model))
    for entry in filter(recording.source.gave, entries):
        recording.add(entry)
    return recording


def recording_of_table(path: Path, model: str | None) -> Recording:
    """The answers in a table with the columns mention and answer."""
    source = AnswerSource(id="", model=model or "recorded", context_tokens=0)
    recording = Recording(path, source)
    for row in read_table(path, columns={"mention": ["mention"], "answer": ["answer"]}, required=["mention", "answer"]):
        if row["mention"] and row["answer"]:
            # A table without quoting writes a line break as \n.
            recording.add(StoredAnswer(source.id, "", row["mention"], Answer(row["answer"].replace("\\n", "\n"))))
    if not recording.by_mention:
        raise ClinlabError(f"{path} holds no answers. Give llm.path a table with a mention and an answer in each row.")
    return recording


def _choose(sources: list[AnswerSource], path: Path, model: str | None) -> AnswerSource:
    """The LLM that llm.model names, or the only one in the file."""
    chosen = [source for source in sources if model in (None, source.model, source.id)]
    if len(chosen) == 1:
        return chosen[0]
    names = [source.model for source in sources]
    if len(set(names)) < len(names):
        raise ClinlabError(
            f"{path} holds one model from several servers or under several settings. Export each to a file of its own."
        )
    raise ClinlabError(f"Set llm.model to one of the models in {path}. {suggest(model or '', names)}")


def _spelling(mention: str) -> str:
    return unicodedata.normalize("NFC", " ".join(mention.split()))
