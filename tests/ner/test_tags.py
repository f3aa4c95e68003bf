import re
import string
from collections import Counter
from dataclasses import astuple
from itertools import pairwise, product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from transformers import AutoConfig, AutoTokenizer, XLMRobertaConfig, XLMRobertaTokenizer

from clinlab.corpus.document import Document, Span
from clinlab.ner.settings import TaggingSettings
from clinlab.ner.tags import decode, encode
from clinlab.ner.tokenizer import TaggerTokenizer
from clinlab.ner.tokens import Tokens

LABELS = ["A", "B"]


@pytest.fixture(scope="module")
def sentencepiece(tmp_path_factory):
    pieces = ["<s>", "<pad>", "</s>", "<unk>", "▁", "▁6", "▁va", "18", *string.ascii_letters, *string.digits, *"/-,é"]
    folder = tmp_path_factory.mktemp("sentencepiece")
    XLMRobertaTokenizer(vocab=[(piece, -1.0) for piece in pieces]).save_pretrained(folder)
    XLMRobertaConfig().save_pretrained(folder)
    return folder


@pytest.fixture(scope="module", params=["tiny_bert", "tiny_roberta", "sentencepiece"])
def reader(request):
    return TaggerTokenizer(request.getfixturevalue(request.param), LABELS, TaggingSettings())


def through_tags(reader, text, spans, constrained=True):
    counts = Counter()
    [tokens] = reader.tokenize([Document("n", text)])
    logits = np.eye(5, dtype=np.float32)[encode(tokens, spans, LABELS, counts)]
    return decode(tokens, logits, LABELS, constrained=constrained), +counts


@given(
    parts=st.lists(
        st.tuples(
            st.sampled_from(["6/18", "va", "20/40-2", "x", "CF at 3", "café", "cafe\u0301", "😀", "视力", "[SEP]"]),
            st.sampled_from([None, *LABELS]),
            st.sampled_from([" ", "  ", "\r\n", "\t", " , ", "\u00a0"]),
        ),
        max_size=8,
    ),
    constrained=st.booleans(),
)
def test_spans_survive_the_trip_through_tags(reader, parts, constrained):
    text, spans = "", []
    for word, label, gap in parts:
        if label:
            spans.append(Span(len(text), len(text) + len(word), label))
        text += word + gap

    assert through_tags(reader, text, spans, constrained)[0] == spans


@given(text=st.text(st.characters(), max_size=30))
def test_words_of_any_text_are_in_order_and_inside_it(reader, text):
    [tokens] = reader.tokenize([Document("n", text)])

    bounds = np.column_stack([tokens.starts, tokens.ends]).ravel().tolist()

    assert bounds == sorted(bounds)
    assert (tokens.starts < tokens.ends).all() and (tokens.ends <= len(text)).all()


def test_a_long_note_tokenised_in_pieces_gives_the_same_tokens(reader, monkeypatch):
    notes = [Document("short", "va"), Document("long", "va 6/18,  café\n 6/9 x " * 20)]
    whole = reader.tokenize(notes)
    monkeypatch.setattr("clinlab.ner.tokens.PIECE_CHARACTERS", 7)

    np.testing.assert_equal(list(map(astuple, reader.tokenize(notes))), list(map(astuple, whole)))


def test_adjacent_and_one_character_spans_stay_apart(reader):
    spans = [Span(0, 1, "A"), Span(1, 2, "A"), Span(2, 3, "B")]

    assert through_tags(reader, "6/9", spans)[0] == spans


def test_a_value_typed_against_its_eye_is_still_exact(reader):
    assert through_tags(reader, "va6/18re", [Span(2, 6, "A")]) == ([Span(2, 6, "A")], {"spans": 1})


def test_gold_that_ends_inside_a_word_takes_the_word_and_is_counted(reader):
    assert through_tags(reader, "a diabetic", [Span(2, 8, "A")]) == ([Span(2, 10, "A")], {"spans": 1, "inside_word": 1})


def test_the_outer_of_nested_spans_is_learnt_in_any_order(reader):
    outer, inner = Span(0, 13, "A"), Span(7, 13, "B")

    for spans in ([outer, inner], [inner, outer]):
        assert through_tags(reader, "breast cancer", spans) == ([outer], {"spans": 2, "nested": 1})


def test_a_discontinuous_span_takes_its_extent_unless_a_continuous_one_is_there(reader):
    text, whole = "breast and ovarian cancer", Span(11, 25, "A")
    pieces = Span(0, 25, "A", fragments=((0, 6), (19, 25)))

    assert through_tags(reader, text, [pieces])[0] == [Span(0, 25, "A")]
    assert through_tags(reader, text, [pieces, whole]) == ([whole], {"spans": 2, "discontinuous": 1, "nested": 1})


def test_a_span_of_white_space_is_counted_and_left_out(reader):
    assert through_tags(reader, "a   b", [Span(1, 3, "A")]) == ([], {"spans": 1, "no_token": 1})


def test_a_literal_special_token_is_ordinary_text(tiny_bert):
    reader = TaggerTokenizer(tiny_bert, LABELS, TaggingSettings())

    [tokens] = reader.tokenize([Document("n", "[SEP]")])

    assert reader.tokenizer.sep_token_id not in tokens.ids


def one_token_words(count):
    places = np.arange(count)
    return Tokens(places, places, places + 1, places, places + 1)


def test_only_greedy_decoding_lets_a_span_change_its_type_halfway():
    logits = np.array([[0, 5, 0, 0, 0], [0, 0, 2, 0, 3]], dtype=np.float32)

    assert decode(one_token_words(2), logits, LABELS, constrained=False) == [Span(0, 1, "A"), Span(1, 2, "B")]
    assert decode(one_token_words(2), logits, LABELS, constrained=True) == [Span(0, 2, "A")]


@given(seed=st.integers(0, 10_000), words=st.integers(1, 5))
def test_constrained_decoding_finds_the_best_valid_sequence(seed, words):
    logits = np.random.default_rng(seed).normal(size=(words, 5)).astype(np.float32)
    valid = [
        tags
        for tags in product(range(5), repeat=words)
        if all(tag not in (2, 4) or before in (tag - 1, tag) for before, tag in pairwise((0, *tags)))
    ]
    best = "".join(map(str, max(valid, key=lambda tags: logits[range(words), tags].sum())))

    expected = [Span(*found.span(), "A" if found[0][0] == "1" else "B") for found in re.finditer("12*|34*", best)]
    assert decode(one_token_words(words), logits, LABELS, constrained=True) == expected


def test_a_word_after_an_added_token_keeps_its_first_letter(tiny_roberta, tmp_path):
    tokenizer = AutoTokenizer.from_pretrained(tiny_roberta, add_prefix_space=True)
    merged = type(tokenizer)(
        vocab=tokenizer.get_vocab() | {"ĠA": len(tokenizer)}, merges=[("Ġ", "A")], add_prefix_space=True
    )
    merged.add_tokens(["[DATE]"])
    merged.save_pretrained(tmp_path)
    AutoConfig.from_pretrained(tiny_roberta).save_pretrained(tmp_path)
    text = "[DATE]Asthma, [DATE]A and Anaemia"

    [tokens] = TaggerTokenizer(tmp_path, LABELS, TaggingSettings()).tokenize([Document("n", text)])

    words = [text[start:end] for start, end in zip(tokens.starts, tokens.ends, strict=True)]
    assert words == ["[DATE]", "Asthma", ",", "[DATE]", "A", "and", "Anaemia"]
