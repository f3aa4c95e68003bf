"""Spans that hold their own trigger. The mentions are simulated, and labelled by a model."""

import pytest
from marked_notes import letters

from clinlab.corpus.document import Document, Span
from clinlab.extraction.assertion.kinds.rules import RuleClassifier
from clinlab.extraction.assertion.settings import AssertionSettings
from clinlab.studies.extract.extractor import Extractor


def mention(text):
    return Document("a", text, (Span(0, len(text)),))


@pytest.mark.parametrize(
    ("text", "alias", "expected"),
    [
        ("no fever", "Fever", "N"),
        ("No temp", "Fever", "N"),
        ("no fever", "", "N"),
        ("patient denies chest pain", "Chest pain", "N"),
        ("family history of asthma", "Asthma", "HO"),
        ("Family history: asthma", "Asthma", "HO"),
        ("no family history of asthma", "Asthma", "NHO"),
        ("possible pneumonia", "Pneumonia", "Y"),
        ("?pneumonia", "Pneumonia", "Y"),
        ("pneumonia was ruled out", "Pneumonia", "N"),
        ("no diabetes", "Diabetes without complications", "N"),
        ("no diabetes", "Non-insulin-dependent diabetes", "N"),
        ("no non-Hodgkin lymphoma", "Non-Hodgkin lymphoma", "N"),
        ("no family history of diabetes", "Family history of diabetes mellitus", "N"),
        ("absent speech", "Absent speech", ""),
        ("absence of speech", "Absent speech", ""),
        ("speech is absent", "Absent speech", ""),
        ("no social interaction", "No social interaction", ""),
        ("FH of diabetes", "Family history of diabetes mellitus", ""),
        ("family history of diabetes", "Family history of diabetes mellitus", ""),
        ("non-productive cough", "Cough", ""),
        ("migraine without aura", "Migraine", ""),
        ("no", "", ""),
        ("sin fiebre", "Fiebre", "N"),
        ("antecedentes familiares de asma", "Asma", "HO"),
        ("sospecha de neumonía", "Neumonía", "Y"),
        ("ausencia de habla", "Ausencia del habla", ""),
    ],
)
def test_a_trigger_in_a_span_counts_unless_it_is_in_the_concepts_name(text, alias, expected):
    rules = RuleClassifier(AssertionSettings.of(kind="rules"))

    [found] = rules.classify(rules.without_triggers(mention(text), [[alias] if alias else []]))

    assert letters(found) == expected


def test_kept_spans_get_the_flag_and_keep_their_offsets(clinlab, tmp_path):
    (tmp_path / "terms.csv").write_text("id,name\nC1,fever\nC2,absent speech\n")
    clinlab("extract", "kb.path=terms.csv", "finder=matcher", "output_dir=run")

    notes = Extractor.load(tmp_path / "run/model").predict(map(mention, ["no fever", "absent speech"]), keep_spans=True)

    found = [(span.start, span.codes, letters(span.assertion)) for note in notes for span in note.spans]
    assert found == [(0, ("C1",), "N"), (0, ("C2",), "")]
