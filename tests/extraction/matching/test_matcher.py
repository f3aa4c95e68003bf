"""The matcher, on small terminologies and simulated sentences."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from clinlab.core.errors import ClinlabError
from clinlab.corpus.document import Document, Span
from clinlab.extraction.matching.matcher import Matcher
from clinlab.extraction.matching.matches import to_spans
from clinlab.extraction.matching.settings import MatcherSettings
from clinlab.terminology.concepts import Concept, Terminology

TERMS = """
Seizure|Fit
Hypotonia
Cerebellar hypoplasia
Renal cyst|Kidney cyst
Renal failure|Kidney failure
Renal stone|Kidney stone
Renal agenesis
Breast cancer
Ovarian cancer
Long fingers
Long toes
Long face
Narrow face
Short stature
Short neck
Generalized hypotonia
Generalized seizure
Pain, Chest
Left to right shunt
Hodgkin lymphoma
Retinitis
Edema
Ménière's disease
Diabetes type 2
Prostate cancer 3
Acute lymphoblastic leukemia|ALL
Multiple sclerosis|MS|DMS
Mitral stenosis
Cystic fibrosis
Growth hormone deficiency
Clubfoot
Club hand
Foot drop
Inactivity
Activity in sleep
Synophrys
Cleft lip and palate
Essential (primary) hypertension
Anemia, unspecified
Aplasia/hypoplasia of the thumb
"""


def terminology(terms):
    rows = (line.split("|") for line in terms.strip().splitlines())
    return Terminology([Concept(name, name, tuple(synonyms)) for name, *synonyms in rows])


def codes(matcher, text, **options):
    return [match.code for match in matcher.find(text, **options)]


@pytest.fixture(scope="module")
def matcher():
    return Matcher.build(terminology(TERMS))


@pytest.mark.parametrize(
    ("text", "quote", "code", "kind"),
    [
        ("Two seizures today.", "seizures", "Seizure", "inflected"),
        ("He is hypotonic.", "hypotonic", "Hypotonia", "derived"),
        ("Hypoplasia of the cerebellum.", "Hypoplasia of the cerebellum", "Cerebellar hypoplasia", "reordered"),
        ("Her fingers are long.", "fingers are long", "Long fingers", "reordered"),
        ("Has kidney agenesis.", "kidney agenesis", "Renal agenesis", "synonym"),
        ("Cyst of the left kidney.", "Cyst of the left kidney", "Renal cyst", "skipped"),
        ("Growth hormone (GH) deficiency", "Growth hormone (GH) deficiency", "Growth hormone deficiency", "skipped"),
        ("A club foot", "club foot", "Clubfoot", "exact"),
        ("Has synofrys", "synofrys", "Synophrys", "derived"),
        ("Ankle oedema", "oedema", "Edema", "exact"),
        ("Meniere disease", "Meniere disease", "Ménière's disease", "exact"),
        ("Me\u0301nie\u0300re\u2019s disease", "Me\u0301nie\u0300re\u2019s disease", "Ménière's disease", "exact"),
        ("🙂 Type II diabetes", "Type II diabetes", "Diabetes type 2", "reordered"),
        ("ESSENTIAL HYPERTENSION", "ESSENTIAL HYPERTENSION", "Essential (primary) hypertension", "exact"),
        ("Mild anaemia", "anaemia", "Anemia, unspecified", "exact"),
        ("Thumb aplasia", "Thumb aplasia", "Aplasia/hypoplasia of the thumb", "reordered"),
        ("A cleft lip and palate", "cleft lip and palate", "Cleft lip and palate", "exact"),
        ("Problems:\nPain, chest\n", "Pain, chest", "Pain, Chest", "exact"),
        ("She had ALL in 2010", "ALL", "Acute lymphoblastic leukemia", "short_form"),
    ],
)
def test_it_finds_an_alias_in_another_form(matcher, text, quote, code, kind):
    [match] = matcher.find(text)

    assert (text[match.start : match.end], match.code, match.kind) == (quote, code, kind)


@pytest.mark.parametrize(
    "text",
    [
        "right to left shunt",
        "non-Hodgkin lymphoma",
        "Her fingers are not long.",
        "It is short. Neck is supple.",
        "abdominal pain, chest tightness",
        "- short\n- neck",
        "short\tneck",
        "pain and chest tightness",
        "retinal detachment",
        "the foot of a club",
        "normal activity",
        "3 prostate cancers",
        "all is well",
        "ALL QUESTIONS WERE ANSWERED",
        "DMS2 was sequenced",
        "She is fitting in well.",
        "",
    ],
)
def test_it_finds_nothing_where_the_words_mean_something_else(matcher, text):
    assert matcher.find(text) == []


@pytest.mark.parametrize("line_break", ["\n", "\r\n"])
def test_a_mention_continues_on_the_next_line_only_after_a_full_one(matcher, line_break):
    wrapped = f"The boy was sent to our clinic because of short{line_break}stature and nothing else."

    assert codes(matcher, wrapped) == ["Short stature"]
    assert codes(matcher, f"Neck: short{line_break}stature: normal") == []


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("breast and ovarian cancer", ["Breast cancer", "Ovarian cancer"]),
        ("long fingers and toes were seen", ["Long toes", "Long fingers"]),
        ("a long narrow face", ["Long face", "Narrow face"]),
        ("breast but not ovarian cancer", ["Ovarian cancer"]),
        ("short stature and neck webbing", ["Short stature"]),
        ("generalized hypotonia and seizures", ["Generalized hypotonia", "Seizure"]),
    ],
)
def test_the_items_of_a_list_share_words(matcher, text, expected):
    assert codes(matcher, text) == expected


def test_a_coordination_is_one_span_unless_spans_may_nest(matcher):
    text = "generalized seizures, breast and ovarian cancer"

    longest = to_spans(matcher.find(text), "Finding")
    nested = to_spans(matcher.find(text, nested=True), "Finding", nested=True)

    assert [(text[span.start : span.end], span.codes) for span in longest] == [
        ("generalized seizures", ("Generalized seizure",)),
        ("breast and ovarian cancer", ("Breast cancer", "Ovarian cancer")),
    ]
    assert [text[span.start : span.end] for span in nested] == [
        "generalized seizures",
        "seizures",
        "breast and ovarian cancer",
        "ovarian cancer",
    ]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Cystic fibrosis (CF). Her CF is mild; CFTR was read.", ["Cystic fibrosis"] * 3),
        ("CF (cystic fibrosis). Her CF is mild.", ["Cystic fibrosis"] * 3),
        ("Mitral stenosis (MS). The MS is mild.", ["Mitral stenosis"] * 3),
        ("A daily mood score (DMS) was kept. DMS rose.", []),
    ],
)
def test_a_short_form_means_what_the_note_says(matcher, text, expected):
    assert codes(matcher, text) == expected


def test_a_short_form_that_other_notes_define_needs_no_definition(matcher):
    notes = ["Cystic fibrosis (CF) clinic.", "A daily mood score (DMS) was kept."] * 2

    learnt = Matcher.build(terminology(TERMS), notes=notes)

    assert codes(matcher, "Has CF. DMS rose.") == ["Multiple sclerosis"]
    assert codes(learnt, "Has CF. DMS rose.") == ["Cystic fibrosis"]


def test_annotations_add_aliases_and_silence_those_that_annotators_pass_over():
    notes = [Document(str(n), "floppy, with edema", (Span(0, 6, codes=("Hypotonia",)),)) for n in range(4)]

    learnt = Matcher.build(terminology(TERMS), annotated=notes)

    assert codes(learnt, "Edema and a seizure in a floppy child") == ["Seizure", "Hypotonia"]


def test_a_shared_alias_goes_to_the_concept_that_it_names_or_else_to_the_more_general_one():
    concepts = [
        Concept("narrow", "Benign tremor", ("Tremor", "Trembling", "Shakes"), parents=("wide",)),
        Concept("wide", "Tremor", ("Trembling",)),
    ]

    named, shared, alone = Matcher.build(Terminology(concepts)).find("tremor; trembling; benign tremor")

    assert named.tied == shared.tied == ("wide", "narrow")
    assert alone.confidence > named.confidence > shared.confidence


def test_a_word_that_most_aliases_have_is_no_mention():
    diseases = terminology("Disease\n" + "\n".join(f"Type {n} storage disease" for n in range(120)))

    assert codes(Matcher.build(diseases), "The disease is a type 7 storage disease.") == ["Type 7 storage disease"]


@pytest.mark.parametrize(
    ("switch", "text"),
    [
        ("stemming", "ovarian cancers"),
        ("word_families", "hypotonic"),
        ("word_synonyms", "kidney agenesis"),
        ("any_order", "cancer of the breast"),
        ("skip_modifiers", "cyst of the left kidney"),
        ("coordination", "long fingers and toes"),
        ("definitions", "cystic fibrosis (CF)"),
    ],
)
def test_each_part_can_be_switched_off(matcher, switch, text):
    without = Matcher.build(terminology(TERMS), MatcherSettings(**{switch: False}))

    assert len(without.find(text)) == len(matcher.find(text)) - 1


def test_everyday_words_and_two_letters_are_matched_in_a_short_list_or_on_request():
    terms, text = "Fall|Down\nMyocardial infarction|MI\n", "She went down after an MI."
    large = terminology(terms + "\n".join(f"Item {n}" for n in range(2000)))

    assert codes(Matcher.build(large), text) == []
    assert len(Matcher.build(large, MatcherSettings(drop_everyday=False)).find(text)) == 2
    assert len(Matcher.build(terminology(terms)).find(text)) == 2


def test_an_inner_word_may_be_missing_if_it_says_little():
    terms = terminology("Dysmorphic facial features|Odd hip anomaly\n" + "\n".join(f"Facial {x}" for x in "bcdef"))

    assert len(Matcher.build(terms).find("dysmorphic features; odd anomaly")) == 1
    assert Matcher.build(terms, MatcherSettings(omit_words=False)).find("dysmorphic features") == []


def test_the_language_is_that_of_the_terminology():
    terms = "Dolor de cabeza\nPérdida de peso\nFalta de vitamina e\nHinchazón de la pierna\nSangre en la orina"
    spanish = Matcher.build(terminology(terms))

    assert spanish.describe()["language"] == "spanish"
    assert codes(spanish, "Dolores de cabeza, perdida del peso y falta de vitamina D.") == terms.split("\n")[:2]


def test_a_language_is_given_by_name_or_code():
    assert MatcherSettings(language="fi").language == "finnish"
    with pytest.raises(ValueError, match="no stemmer for 'klingon'"):
        MatcherSettings(language="klingon")


def test_a_saved_matcher_finds_the_same_and_a_damaged_one_is_refused(matcher, tmp_path):
    text = "Hypotonic, with kidney agenesis and long fingers and toes."
    matcher.save(tmp_path)

    assert Matcher.load(tmp_path).find(text) == matcher.find(text) != []
    (tmp_path / "matcher.safetensors").write_bytes(b"cut short")
    with pytest.raises(ClinlabError, match=r"matcher\.safetensors is missing or damaged"):
        Matcher.load(tmp_path)


_PIECES = [*TERMS.replace("|", "\n").split("\n"), *TERMS.split(), *",.()/-'\ud800\xad", "and", "left", "CF"]
_TEXTS = st.lists(st.sampled_from([*_PIECES, "\r\n"]) | st.text(max_size=3), max_size=14).map(" ".join)


@settings(max_examples=150, derandomize=True, deadline=None)
@given(st.lists(_TEXTS, max_size=4))
def test_spans_lie_in_order_within_their_text_whatever_else_is_in_the_batch(matcher, texts):
    for text, matches in zip(texts, matcher.find_all(texts), strict=True):
        spans = to_spans(matches, "Finding")
        edges = [0, *(edge for span in spans for edge in (span.start, span.end)), len(text)]

        assert matches == matcher.find(text) and edges == sorted(edges)
        assert all(0 < span.confidence <= 1 and span.start < span.end for span in spans)
        assert all(not (text[span.start].isspace() or text[span.end - 1].isspace()) for span in spans)


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.lists(st.lists(_TEXTS.filter(str.strip), min_size=1, max_size=3), max_size=4))
def test_any_terminology_can_be_built_and_gives_only_its_own_codes(aliases):
    concepts = [Concept(str(n), name, tuple(others)) for n, (name, *others) in enumerate(aliases)]

    built = Matcher.build(Terminology(concepts), MatcherSettings(language="en"))

    assert set(codes(built, ". ".join(each.name for each in concepts))) <= {each.id for each in concepts}
