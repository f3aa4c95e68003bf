import pytest
from hypothesis import given
from hypothesis import strategies as st

from clinlab.corpus.document import Span
from clinlab.llm.usage import count_tokens
from clinlab.ner.prompting.alignment import Quote, align
from clinlab.ner.prompting.pieces import NotePiece, join_spans, split_note
from clinlab.ner.prompting.prompts import read_quotes
from clinlab.ner.rows import InvalidSpan


def marked(note, *quotes):
    """The note with each quote's number put in front of its place."""
    places = align(note, [Quote(*quote) for quote in quotes])
    for (start, _), number in sorted(((place, n) for n, place in enumerate(places, 1) if place), reverse=True):
        note = f"{note[:start]}<{number}>{note[start:]}"
    return note


@pytest.mark.parametrize(
    ("note", "quotes", "expected"),
    [
        ("RE 6/6 LE 6/6", [("6/6", "LE"), ("6/6", "RE")], "RE <2>6/6 LE <1>6/6"),
        ("RE 6/6 LE 6/6", [("6/6",), ("6/6",)], "RE <1>6/6 LE <2>6/6"),
        ("RE 6/6 LE 6/6", [("6/6",), ("6/6", "RE")], "RE <2>6/6 LE <1>6/6"),
        ("Review in 6/12. VA 6/12", [("6/12", "VA")], "Review in 6/12. VA <1>6/12"),
        ("In 6/12 VA 6/9, 6/12", [("6/9",), ("6/12",)], "In 6/12 VA <1>6/9, <2>6/12"),
        ("cc 20/20 20/20", [("20/20", "cc 20/20"), ("20/20", "cc")], "cc <2>20/20 <1>20/20"),
        ("6/60 16/6 RE6/6", [("6/6",)], "6/60 16/6 RE<1>6/6"),
        ("On 6/9/21 6/9", [("6/9",)], "On 6/9/21 <1>6/9"),
        ("20/40-2 20/40", [("20/40",), ("20/40-2",)], "<2>20/40-2 <1>20/40"),
        ("clinic: NI", [("ni",)], "clinic: <1>NI"),
        ("CF  at\n3'", [("CF at 3'",)], "<1>CF  at\n3'"),
        ("VA 6/12, see in 6/12", [("6/12", "VA"), ("6/12", "VA")], "VA <1>6/12, see in 6/12"),
        ("VA 6/12, 6/12", [("6/12", "VA"), ("6/12", "VA", "left")], "VA <1>6/12, <2>6/12"),
        ("VA 6/6", [("6/9",), ("",), ("6/6",), ("6/6",)], "VA <3>6/6"),
    ],
)
def test_a_quote_lands_on_the_occurrence_that_was_meant(note, quotes, expected):
    assert marked(note, *quotes) == expected


@given(st.lists(st.tuples(st.sampled_from(["6/6", "6/60", "CF"]), st.booleans()), max_size=12), st.randoms())
def test_quotes_with_their_own_words_before_them_are_placed_exactly_in_any_order(values, random):
    note, wanted = "", []
    for number, (value, quoted) in enumerate(values):
        note += f" line{number} "
        if quoted:
            wanted.append((Quote(value, f"line{number}"), (len(note), len(note) + len(value))))
        note += value
    random.shuffle(wanted)

    assert align(note, [quote for quote, _ in wanted]) == [place for _, place in wanted]


@given(st.text("ab 1.\né", max_size=600) | st.just("word " * 300) | st.just("x" * 900), st.integers(1, 60))
def test_pieces_fit_the_limit_and_each_character_belongs_to_one(text, limit):
    pieces = split_note(text, limit)

    assert [place for piece in pieces for place in piece.owns] == list(range(len(text)))
    for piece in pieces:
        assert piece.start <= piece.owns.start <= piece.owns.stop <= piece.end
        assert count_tokens(text[piece.start : piece.end]) <= limit + 1


def test_what_two_pieces_report_of_their_overlap_counts_once():
    twice, once = (InvalidSpan(0, 0, "A", fault="invented", text=text) for text in "xy")
    first = NotePiece(0, 20, range(15)), [Span(12, 14, "A"), twice]
    second = NotePiece(10, 30, range(15, 30)), [Span(2, 4, "A"), Span(12, 14, "A"), twice, once]

    assert join_spans([first, second]) == [Span(12, 14, "A"), Span(22, 24, "A"), twice, once]


@pytest.mark.parametrize(
    ("answer", "found", "well_formed"),
    [
        ('Sure:\n```json\n{"entities": [{"text": "6/6"}]}\n``` Done.', ["6/6"], True),
        ('[{"text": "6/6"}]', ["6/6"], True),
        ('<think>{"a": 1}</think>{"entities": []}', [], True),
        ('{"entities": [{"text": "6/6"}, {"text": "6/', ["6/6"], False),
        ('{"entities": [7, {"text": "6/6"}]}', ["7", "6/6"], False),
        ('{"entities": null}', [], False),
        ("I cannot help.", [], False),
        ('{"a":' * 5000, [], False),
    ],
    ids=range(8),
)
def test_an_answer_is_read_as_far_as_it_is_whole(answer, found, well_formed):
    quotes, was_well_formed = read_quotes(answer)

    assert ([quote.text for quote in quotes], was_well_formed) == (found, well_formed)
