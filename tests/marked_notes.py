"""Notes whose findings are marked in the text, as {text} or {text|FLAGS}."""

import re

from clinlab.corpus.document import Assertion, Document, Span

LETTERS = dict(zip("NHYO", Assertion.FLAGS, strict=True))


def marked_note(marked, name="note"):
    text, spans = "", []
    for plain, finding, letters in re.findall(r"([^{]*)(?:\{([^|}]*)\|?(\w*)\}|\Z)", marked):
        text += plain + finding
        if finding:
            assertion = Assertion(**{LETTERS[letter]: True for letter in letters})
            spans.append(Span(len(text) - len(finding), len(text), "Finding", assertion=assertion))
    return Document(name, text, tuple(spans))


def marked_notes_in(file):
    return [each.strip().replace("¶", "") for each in file.read_text().split("\n\n") if not each.startswith("#")]


def letters(assertion):
    return "".join(letter for letter, flag in LETTERS.items() if getattr(assertion, flag))
