import pytest
from hypothesis import given
from hypothesis import strategies as st

from clinlab.corpus.document import Document, Span
from clinlab.linking.abbreviations import Abbreviations
from clinlab.linking.extraction import extract_mentions
from clinlab.terminology.concepts import Concept, Terminology


def queries(text, *mentions):
    spans = tuple(Span(text.rindex(mention), text.rindex(mention) + len(mention)) for mention in mentions)
    terminology = Terminology([Concept("C1", "anything")])
    return [mention.query for mention in extract_mentions([Document("d", text, spans)], terminology)]


@pytest.mark.parametrize(
    ("text", "mention", "query"),
    [
        ("She has cystic fibrosis (CF). Classic CF is rare.", "Classic CF", "Classic cystic fibrosis"),
        ("Two urinary tract infections (UTI), then more UTIs.", "UTIs", "urinary tract infections"),
        ("Ataxia-telangiectasia (A-T; rare). Late A-T.", "Late A-T", "Late Ataxia-telangiectasia"),
        ("An atrial\r\nfibrillation (AF). Then AF.", "AF", "atrial fibrillation"),
        ("With growth hormone (GH) deficiency.", "growth hormone (GH) deficiency", "growth hormone deficiency"),
        ("Una fibrilación auricular (FA). La FA cedió.", "FA", "fibrilación auricular"),
        ("Cystic fibrosis (CF) and mild CF (MCF). Then MCF.", "MCF", "mild Cystic fibrosis"),
        ("She has cystic fibrosis (CF). A CFTR defect.", "CFTR defect", "CFTR defect"),
        ("It was seen twice (MS). Then MS.", "MS", "MS"),
        ("Cystic fibrosis (CF)\fCF", "CF", "CF"),
    ],
)
def test_an_abbreviation_is_written_out_where_its_passage_defines_it(text, mention, query):
    assert queries(text, mention) == [query]


def test_a_mention_before_the_bracket_defines_letters_in_another_order():
    assert queries("With myotonic dystrophy (DM).", "myotonic dystrophy", "DM")[1] == "myotonic dystrophy"


@given(st.text("abAB İ()[].,-\n", max_size=60), st.text("abc d-(", max_size=20))
def test_text_without_capitals_is_never_changed(text, mention):
    abbreviations = Abbreviations(text, {})

    assert abbreviations.expand(mention) == mention
    assert bool(abbreviations.expand(text)) == bool(text)
