"""Simulated sentences in which a part of a mention, or a classification's wording, leads to the wrong concept."""

import logging

import pytest

from clinlab.core.cache import StageCache
from clinlab.extraction.matching.matcher import Matcher
from clinlab.extraction.matching.matches import to_spans
from clinlab.extraction.matching.qualifiers import qualifier_warning
from clinlab.extraction.matching.settings import MatcherSettings
from clinlab.studies.extract.finders.matcher import cached_matcher
from clinlab.terminology.concepts import Concept, Terminology
from clinlab.terminology.reading import read_terminology

# Names and inclusion terms from ICD-10-CM. A code lies below the one whose code it starts with.
CLASSES = """
A41.9|Sepsis, unspecified organism
B15.9|Hepatitis A without hepatic coma|Hepatitis A (acute)(viral) NOS
B16.9|Acute hepatitis B without delta-agent and without hepatic coma|Hepatitis B (acute) (viral) NOS
B17.1|Acute hepatitis C
B18.2|Chronic viral hepatitis C
B19.2|Unspecified viral hepatitis C
C50|Malignant neoplasm of breast
C80.1|Malignant (primary) neoplasm, unspecified|Cancer NOS
D49|Neoplasms of unspecified behavior|'growth' NOS
E10|Type 1 diabetes mellitus|brittle diabetes (mellitus)
E11|Type 2 diabetes mellitus|diabetes NOS
I48.91|Unspecified atrial fibrillation
J18|Pneumonia, unspecified organism
J18.9|Pneumonia, unspecified organism
K75.9|Inflammatory liver disease, unspecified|Hepatitis NOS
M25.551|Pain in right hip
M25.559|Pain in unspecified hip
M25.562|Pain in left knee
N18.9|Chronic kidney disease, unspecified|Chronic renal failure NOS|Renal (chronic) insufficiency
N39.0|Urinary tract infection, site not specified
O24.4|Gestational diabetes mellitus
R10.9|Unspecified abdominal pain
R52|Pain, unspecified
W19|Unspecified fall|Accidental fall NOS
W44.G1|Audio device entering into or through a natural orifice|Hearing aids
"""


def codes(matcher, text):
    return [code for span in to_spans(matcher.find(text), "Finding") for code in span.codes]


@pytest.fixture(scope="module")
def icd(tmp_path_factory):
    rows = [line.split("|") for line in CLASSES.strip().splitlines()]

    def element(code, name, *terms):
        notes = "".join(f"<note>{term}</note>" for term in terms)
        below = "".join(element(*row) for row in rows if row[0].startswith(f"{code}."))
        return f"<diag><name>{code}</name><desc>{name}</desc><inclusionTerm>{notes}</inclusionTerm>{below}</diag>"

    tops = "".join(element(*row) for row in rows if row[0] != "J18.9")
    path = tmp_path_factory.mktemp("icd") / "tabular.xml"
    path.write_text(
        "<ICD10CM.tabular><chapter><name>1</name><desc>All (A00-Z99)</desc>"
        f'<section id="A00-Z99"><desc>All</desc>{tops}</section></chapter></ICD10CM.tabular>',
        encoding="utf-8",
    )
    return Matcher.build(read_terminology(path))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Pneumonia. Sepsis. Atrial fibrillation.", "J18 A41.9 I48.91"),
        ("Urinary tract infection with abdominal pain", "N39.0 R10.9"),
        ("Hip pain", "M25.559"),
        ("Hepatitis C. Acute hepatitis C. Chronic hepatitis C.", "B19.2 B17.1 B18.2"),
        ("Renal failure", ""),
        ("Breast cancer", "C50"),
    ],
)
def test_a_plain_diagnosis_gets_the_unspecified_code(icd, text, expected):
    assert codes(icd, text) == expected.split()


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("She has type 1 diabetes.", "E10"),
        ("Diabetes, type 1", "E10"),
        ("Gestational diabetes", "O24.4"),
        ("Diabetes, type 3", ""),
        ("Has diabetes 2 years", "E11"),
        ("Type 1 diabetes, type 2 diabetes", "E10 E11"),
        ("Diabetes, type 1 respiratory failure", "E11"),
        ("Hepatitis B, hepatitis C", "B16.9 B19.2"),
    ],
)
def test_the_stated_subtype_wins_over_the_default(icd, text, expected):
    assert codes(icd, text) == expected.split()


def test_a_shorter_alias_does_not_match_beside_words_of_another_concept(tmp_path):
    concepts = [
        Concept("2", "Type 2 diabetes mellitus", ("diabetes", "DM", "adult diabetes")),
        Concept("N", "Transient neonatal diabetes"),
        Concept("B", "Hepatitis B", ("hepatitis", "HBV")),
        Concept("V", "COVID-19", ("COVID",)),
    ]
    Matcher.build(Terminology(concepts)).save(tmp_path)
    matcher = Matcher.load(tmp_path)

    for text in ("type 1 diabetes", "Type I DM", "DM (type 1)", "neonatal diabetes", "hepatitis C"):
        assert matcher.find(text, nested=True) == [], text
    for text in ("type 2 DM", "DM, type II", "uncontrolled diabetes", "neonatal: diabetes", "HBV, hepatitis C"):
        assert len(matcher.find(text)) == 1, text
    assert codes(matcher, "COVID 2 weeks ago; COVID 2021; COVID 3/2021; hepatitis s/p therapy") == [*"VVVB"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Had hepatitis a year ago", "K75.9"),
        ("HAD HEPATITIS A YEAR AGO", "K75.9"),
        ("Hepatitis is a concern", "K75.9"),
        ("Had hepatitis A last year", "B15.9"),
        ("had hepatitis a in 2010", "B15.9"),
        ("hepatitis a with jaundice", "B15.9"),
        ("HEPATITIS A INFECTION", "B15.9"),
    ],
)
def test_the_article_is_not_a_letter(icd, text, expected):
    assert codes(icd, text) == [expected]


def test_an_inclusion_term_that_names_a_thing_is_no_mention(icd):
    assert codes(icd, "He wears hearing aids. Normal growth. An accidental fall.") == ["W19"]


def test_the_codes_of_a_coordination_are_in_the_order_of_the_text(icd):
    assert codes(icd, "Pain in left knee and right hip") == ["M25.562", "M25.551"]


def test_a_weak_word_synonym_does_not_hide_the_concept_that_the_text_names():
    concepts = [Concept(part, f"{part} edema", (f"{part} cellulitis",)) for part in ("Orbital", "Eyelid", "Scalp")]
    concepts.append(Concept("leg", "Leg edema"))

    assert codes(Matcher.build(Terminology(concepts)), "leg cellulitis") == ["leg"]
    assert codes(Matcher.build(Terminology([*concepts, Concept("C", "Cellulitis")])), "leg cellulitis") == ["C"]


def test_qualifiers_bring_a_warning_that_names_the_branch_of_findings(tmp_path, caplog):
    findings = [
        Concept("1", "Abnormality", parents=("0",)),
        *(Concept(name, name, parents=("1",)) for name in ("Cough", "Fever")),
    ]
    whole = Terminology([Concept("0", "All"), *findings, Concept("2", "Mild", parents=("0",))])

    with caplog.at_level(logging.WARNING):
        cached_matcher(whole, MatcherSettings(), StageCache(tmp_path))

    assert "such as Mild" in caplog.text and "'kb.roots=[1]' for Abnormality" in caplog.text
    assert qualifier_warning(Terminology(findings), "english") is None


def test_the_units_of_omop_bring_a_warning_that_names_the_domain():
    concepts = [Concept("1", "Cough", types=("Condition",)), Concept("2", "of normal", types=("Unit",))]

    assert "kb.where.domain_id=[Condition]" in qualifier_warning(Terminology(concepts, has_omop_ids=True), "english")
