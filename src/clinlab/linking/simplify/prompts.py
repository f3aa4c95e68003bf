"""The prompt that asks for a rewrite, and the reading of its answer."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

from clinlab.core.hashing import digest
from clinlab.linking.mentions import NO_CANDIDATE, Candidates, Mention, gold_concepts
from clinlab.linking.simplify.settings import SimplifySettings
from clinlab.llm.examples import Neighbours
from clinlab.llm.protocol import Request
from clinlab.llm.thinking import split_thinking
from clinlab.terminology.concepts import Terminology

INSTRUCTION = (
    "Each message has a mention from a clinical text between triple backticks. Rewrite it as the short, standard term "
    "that a medical terminology would list for it, in the same language. Drop details that such a term would not have. "
    "If the mention is such a term already, repeat it. Reply with the term alone, between triple backticks."
)
_ON_CONTEXT = "The text around the mention is given only to make its meaning clear."
_ON_CONCEPTS = "Some similar terms of the terminology are given. Reply with one of them only if it means the same."

_NEIGHBOURS_SEARCHED = 64


@dataclass(frozen=True, slots=True)
class PromptExample:
    mention: str
    question: str
    rewrite: str
    group: str | None = None


@dataclass
class Prompter:
    settings: SimplifySettings
    examples: list[PromptExample] = field(default_factory=list)
    """Those of every prompt or, for examples=nearest, those to choose from."""

    def fit(self, terminology: Terminology, train: tuple[Sequence[Mention], Candidates] | None) -> None:
        settings = self.settings
        if settings.given_examples and settings.examples == "fixed":
            self.examples = [PromptExample(text, _fence(text), rewrite) for text, rewrite in settings.given_examples]
        elif train and settings.shots:
            mentions, candidates = train
            gold = gold_concepts(mentions, terminology)
            names = {row: terminology.concepts[gold[row]].name for row in range(len(mentions)) if gold[row] >= 0}
            fixed = settings.examples == "fixed"
            rows = self._draw(mentions, candidates.ranks(gold).tolist(), names) if fixed else list(names)
            questions = self._questions(
                terminology, [mentions[row] for row in rows], candidates.concepts[rows].tolist()
            )
            self.examples = [
                PromptExample(mentions[row].query, question, names[row], mentions[row].group)
                for row, question in zip(rows, questions, strict=True)
            ]

    def gives_away(self, mention: Mention) -> bool:
        """Whether the prompt for this training mention holds its own gold answer."""
        return self.settings.examples == "fixed" and any(mention.query == shown.mention for shown in self.examples)

    def requests(self, terminology: Terminology, mentions: Sequence[Mention], candidates: Candidates) -> list[Request]:
        settings = self.settings
        parts = [
            settings.instruction or INSTRUCTION,
            settings.context and _ON_CONTEXT,
            settings.concepts and _ON_CONCEPTS,
        ]
        instruction = " ".join(part for part in parts if part)
        questions = self._questions(terminology, mentions, candidates.concepts[:, : settings.concepts].tolist())
        return [
            Request(instruction, shots, question, settings.max_tokens, mention=mention.text)
            for mention, shots, question in zip(mentions, self._shots(mentions), questions, strict=True)
        ]

    def _draw(self, mentions: Sequence[Mention], ranks: list[int], names: dict[int, str]) -> list[int]:
        """As in the paper: mentions that the search fails on, at random, and a common one that needs no rewriting."""
        firsts = {mentions[row].query: row for row in reversed(names)}
        plain = {text for text, row in firsts.items() if text.lower() == names[row].lower()}
        counts = Counter(mentions[row].query for row in names if mentions[row].query in plain)
        unchanged = [firsts[text] for text, _ in counts.most_common(min(1, self.settings.shots - 1))]
        # Ordering by hash keeps the draw, and so every stored answer, when a few other mentions change their rank.
        hard = sorted(
            (row for text, row in firsts.items() if text not in plain),
            key=lambda row: (
                min(ranks[row], 1),
                ranks[row] == 1,
                digest(self.settings.example_seed, mentions[row].query),
            ),
        )
        return [*hard[: self.settings.shots - len(unchanged)], *unchanged]

    def _questions(self, terminology: Terminology, mentions: Sequence[Mention], found: list[list[int]]) -> list[str]:
        questions = []
        for mention, places in zip(mentions, found, strict=True):
            lines = [f"Text: {_surroundings(mention, self.settings.context)}"] if self.settings.context else []
            if self.settings.concepts:
                top = [place for place in places[: self.settings.concepts] if place != NO_CANDIDATE]
                lines.append("Similar terms: " + "; ".join(terminology.concepts[place].name for place in top))
            questions.append("\n".join([*map(_one_line, lines), _fence(mention.query)]))
        return questions

    def _shots(self, mentions: Sequence[Mention]) -> list[tuple[tuple[str, str], ...]]:
        if self.settings.examples == "fixed" or not self.examples:
            return [_turns(self.examples)] * len(mentions)
        shots = []
        nearest = self._neighbours.nearest([mention.query for mention in mentions], _NEIGHBOURS_SEARCHED)
        for mention, places in zip(mentions, nearest, strict=True):
            # A training mention must not be shown its own document, just as its candidates leave that out.
            others = (example for place in places for example in self._by_text[place] if _apart(example, mention))
            chosen: dict[str, PromptExample] = {}
            while len(chosen) < self.settings.shots and (example := next(others, None)):
                chosen.setdefault(example.mention.lower(), example)
            shots.append(_turns(list(chosen.values())[::-1]))
        return shots

    @cached_property
    def _by_text(self) -> list[list[PromptExample]]:
        groups: dict[str, list[PromptExample]] = {}
        for example in self.examples:
            groups.setdefault(example.mention.lower(), []).append(example)
        return list(groups.values())

    @cached_property
    def _neighbours(self) -> Neighbours:
        return Neighbours([group[0].mention for group in self._by_text])


def read_rewrite(answer: str) -> str:
    """The term in an answer, in lower case; empty if it has none."""
    answer = split_thinking(answer)[1]
    fenced = re.search(r"```(?:(?:text|plaintext)\n)?(.*?)(?:```|\Z)", answer, re.DOTALL)
    lines = (fenced[1] if fenced else answer).strip().splitlines()
    return " ".join(lines[0].strip("`").lower().split()) if lines else ""


def _apart(example: PromptExample, mention: Mention) -> bool:
    return mention.group is None or example.group != mention.group


def _turns(examples: list[PromptExample]) -> tuple[tuple[str, str], ...]:
    return tuple((example.question, _fence(example.rewrite)) for example in examples)


def _surroundings(mention: Mention, reach: int) -> str:
    text, span = mention.document.text, mention.span
    # A form feed parts texts that are no context for each other.
    before = text[max(0, span.start - reach) : span.start].rpartition("\f")[2]
    return before + text[span.start : span.end] + text[span.end : span.end + reach].partition("\f")[0]


def _one_line(text: str) -> str:
    return " ".join(text.replace("`", "'").split())


def _fence(text: str) -> str:
    return f"```{_one_line(text)}```"
