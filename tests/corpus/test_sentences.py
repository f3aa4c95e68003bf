import time

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from clinlab.corpus.sentences import Sentences, split_sentences

CASES = [
    ["No fever.", "Has a cough!", "Any pain?", "None."],
    ["Seen by Dr. Smith, e.g. for 2.5 mg. daily vs. weekly.", "She has MS.", "No rash."],
    ["Grew E. coli and hepatitis B.", "No. 5 was p.Arg12Cys."],
    ["no fever.", "has cough."],
    ["Takes it b.i.d. with food.", "? pneumonia (?) on the film."],
    ['He said "no pain."', "Then he left."],
    ["Sin fiebre.", "¿Tos?", "Lo vio la Dra. Ruiz."],
]
LINES = [
    ["Denies:", "- fever", "- cough", "Plan: rest"],
    ["1. Pneumonia", "2. Diabetes.", "a) Gout"],
    ["no fever", "cough", "FAMILY HISTORY", "Asthma"],
    ["Takes aspirin 81 mg.", "- no bleeding"],
    ["The patient was seen today and denies any chest\npain, fever or cough.", "She is well."],
    ["No history of\nCrohn disease."],
    ["She has had no fever at any time in the last two weeks", "Cough is worse"],
    ["Has shortness of breath when lying flat: no", "cough at night"],
]


def pieces(text):
    return [text[start:end] for start, end in split_sentences(text)]


@pytest.mark.parametrize("sentences", CASES)
def test_a_full_stop_ends_a_sentence_unless_it_belongs_to_a_word_or_number(sentences):
    assert pieces(" ".join(sentences)) == sentences


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r", " \n"])
@pytest.mark.parametrize("sentences", LINES)
def test_a_line_ends_a_sentence_unless_it_was_wrapped(sentences, line_end):
    assert pieces("\n".join(sentences).replace("\n", line_end)) == [each.replace("\n", line_end) for each in sentences]


def test_a_blank_line_and_a_full_stop_without_its_space_end_a_sentence():
    assert pieces("Pain in the\n\nleg with fever.No cough") == ["Pain in the", "leg with fever.", "No cough"]


def test_a_span_gets_the_sentences_that_hold_it():
    sentences = Sentences("No fever. Dry cough. Well.")

    assert sentences.around(14, 19) == (10, 20)
    assert sentences.around(3, 13) == (0, 20)
    assert sentences.around(14, 19, reach=2) == (12, 20)
    assert Sentences("  ").around(0, 1) == (0, 1)


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.lists(st.sampled_from([*".?!:,-()1aA \n\r\t。\x85😀", "Dr", "mg", "and", "word " * 8])).map("".join))
def test_sentences_are_in_order_and_hold_all_but_the_space(text):
    offsets = [offset for sentence in split_sentences(text) for offset in sentence]

    assert offsets == sorted(offsets)
    assert all(piece and piece == piece.strip() for piece in pieces(text))
    assert "".join("".join(pieces(text)).split()) == "".join(text.split())


@pytest.mark.parametrize("unit", ["word ", ".", " ", "a. ", "of\n", "x"])
def test_time_grows_with_the_length_of_an_odd_note(unit):
    started = time.process_time()
    split_sentences(unit * 50_000)

    assert time.process_time() - started < 2
