"""Telling a finding from the triggers that someone else's span holds too, as "no fever" does."""

from collections.abc import Sequence

from clinlab.extraction.assertion.lexicon import AssertionLexicon, Cue
from clinlab.extraction.assertion.rule_files import Phrase
from clinlab.extraction.assertion.words import END, Offsets, offsets_of_words, phrase_of, words_in


def without_triggers(text: str, span: Offsets, aliases: Sequence[str], lexicon: AssertionLexicon) -> Offsets:
    """The span without the triggers at its two ends, apart from those in its concept's aliases."""
    words, places = words_in(text, *span), offsets_of_words(text, *span)
    names = [phrase_of(alias) for alias in aliases]
    cues = [(place, cue) for place, cue in lexicon.cues([*words, END]) if _forward(cue) or cue.after or cue.just_after]
    openers = {phrase[0] for phrase in lexicon.named.get("opener", ())}
    first, last = 0, len(words)
    for place, cue in cues:
        end = min(place + cue.length, len(words))
        if any(set(name) == set(words[first:]) for name in names):
            break
        if _forward(cue) and end < last and openers.issuperset(words[first:place]):
            if _belongs_to_finding(tuple(words[place:end]), cue, tuple(words[end:]), names, lexicon):
                break
            first = end
        elif end == last and place > first and not any(words[end - 1] in name for name in names):
            last = place if cue.after or cue.just_after else last
    return places[first][0] if first else span[0], places[last - 1][1] if last < len(words) else span[1]


def _forward(cue: Cue) -> int:
    return cue.before | cue.near_before | cue.just_before | cue.headings


def _belongs_to_finding(
    trigger: Phrase, cue: Cue, rest: Phrase, names: Sequence[Phrase], lexicon: AssertionLexicon
) -> bool:
    if rest in names:
        return False
    # The "non" of "non-productive cough" is about the next word, and not about the cough.
    if _forward(cue) == cue.just_before and trigger[0].isalpha() and not any(rest[0] in name for name in names):
        return True
    for name in names:
        if name[:1] == trigger[:1]:
            return True
        # "Absence of speech" is "absent speech", but "no diabetes" is not "non-insulin-dependent diabetes".
        for place, own in lexicon.cues(list(name))[:1]:
            is_same = rest == name[own.length :] or (own.before and rest[-1] in name[own.length :])
            if place == 0 and _forward(own) == _forward(cue) and is_same:
                return True
    return False
