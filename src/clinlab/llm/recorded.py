"""Answers in files: our own exports, and tables of mentions with their rewrites."""

import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from pydantic import BaseModel, TypeAdapter, ValidationError

from clinlab.corpus.tables import read_table
from clinlab.corpus.text import read_lines
from clinlab.llm.answers import Stored
from clinlab.llm.protocol import Answer, Request
from clinlab.llm.settings import LlmSettings
from clinlab.store.errors import ClinlabError, suggest
from clinlab.store.files import write_jsonl
from clinlab.store.records import check_format

FORMAT = 1


class Source(BaseModel, frozen=True):
    """The LLM that gave some answers."""

    id: str
    """The hash of the model and its decoding settings."""
    model: str
    context_tokens: int


class _Header(BaseModel):
    format: int
    sources: list[Source] = []


def write_export(path: Path, sources: Iterable[Source], entries: Iterable[Stored]) -> None:
    write_jsonl(path, [_Header(format=FORMAT, sources=list(sources)).model_dump(), *entries], private=True)


def read_export(path: Path) -> tuple[list[Source], list[Stored]]:
    header, entries, adapter = None, [], TypeAdapter(Stored)
    for number, line in read_lines(path):
        try:
            if header is None and line.strip():
                header = _Header.model_validate_json(line)
                check_format({"format": header.format}, path, FORMAT)
            elif line.strip():
                entries.append(adapter.validate_json(line))
        except ValidationError:
            raise ClinlabError(
                f"{path}, line {number}: this is not what `clinlab answers export` writes. Export the file again."
            ) from None
    if header is None or not header.sources:
        raise ClinlabError(f"{path} holds no answers. Make it with `clinlab answers export`.")
    return header.sources, entries


@dataclass
class Recording:
    source: Source
    by_prompt: dict[str, Answer] = field(default_factory=dict)
    by_mention: dict[str, Answer] = field(default_factory=dict)

    def find(self, request: Request) -> Answer | None:
        if self.by_prompt and request.key in self.by_prompt:
            return self.by_prompt[request.key]
        # Another machine's rounding can change which examples a prompt holds, and a table has no prompts at all.
        return None if request.mention is None else self.by_mention.get(_spelling(request.mention))

    def add(self, mention: str, answer: Answer) -> None:
        self.by_mention.setdefault(_spelling(mention), answer)


def read_recording(settings: LlmSettings) -> Recording:
    assert settings.path
    if settings.is_table:
        return _from_table(settings.path, Source(id="", model=settings.model or "recorded", context_tokens=0))
    sources, entries = read_export(settings.path)
    recording = Recording(_choose(sources, settings))
    for entry in entries:
        if entry.model == recording.source.id:
            recording.by_prompt.setdefault(entry.prompt, entry.answer)
            if entry.mention is not None:
                recording.add(entry.mention, entry.answer)
    return recording


def _from_table(path: Path, source: Source) -> Recording:
    recording = Recording(source)
    for row in read_table(path, columns={"mention": ["mention"], "answer": ["answer"]}, required=["mention", "answer"]):
        if row["mention"] and row["answer"]:
            # A table without quoting writes a line break as \n.
            recording.add(row["mention"], Answer(row["answer"].replace("\\n", "\n")))
    if not recording.by_mention:
        raise ClinlabError(f"{path} holds no answers. Give llm.path a table with a mention and an answer in each row.")
    return recording


def _choose(sources: list[Source], settings: LlmSettings) -> Source:
    chosen = [source for source in sources if settings.model in (None, source.model, source.id)]
    if len(chosen) == 1:
        return chosen[0]
    names = [source.model for source in sources]
    if len(set(names)) < len(names):
        raise ClinlabError(f"{settings.path} holds one model under several settings. Export each to a file of its own.")
    raise ClinlabError(f"Set llm.model to one of the models in {settings.path}. {suggest(settings.model or '', names)}")


def _spelling(mention: str) -> str:
    return unicodedata.normalize("NFC", " ".join(mention.split()))
