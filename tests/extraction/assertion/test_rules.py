import time
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from marked_notes import letters, marked_note, marked_notes_in

from clinlab.core.errors import ClinlabError
from clinlab.corpus.document import Document, Span
from clinlab.extraction.assertion.kinds.rules import RuleClassifier
from clinlab.extraction.assertion.settings import AssertionSettings

NOTES = marked_notes_in(Path(__file__).with_name("simulated_notes.txt"))


def rules(**keys):
    return RuleClassifier(AssertionSettings.of(kind="rules", **keys))


def flags(marked, classifier=None):
    return [each and letters(each) for each in (classifier or rules()).classify(marked_note(marked))]


def own_rules(tmp_path, text, encoding="utf-8", **keys):
    (tmp_path / "site.yaml").write_text(text, encoding=encoding)
    classifier = rules(rules=tmp_path / "site.yaml", **keys)
    classifier.fit([], [])
    return classifier


@pytest.mark.parametrize("marked", NOTES, ids=lambda marked: marked[:30])
def test_simulated_notes_get_their_labels_with_any_line_ends(marked):
    note = marked_note(marked)
    expected = [(note.quote(span), letters(span.assertion)) for span in note.spans]

    for line_end in ("\n", "\r\n"):
        found = flags(marked.replace("\n", line_end))
        assert [(note.quote(span), each) for span, each in zip(note.spans, found, strict=True)] == expected


def test_a_span_inside_another_is_read_with_the_words_of_the_outer_one():
    text = "Has diverticulosis without diverticulitis."
    spans = (Span(27, 41), Span(4, 41), Span(4, 18), Span(4, 41))

    assert [each.negated for each in rules().classify(Document("a", text, spans))] == [True, False, False, False]


def test_sections_and_lists_can_be_switched_off():
    note = "Family history:\n{gout}\n\nDenies:\n- {fever}"

    assert flags(note) == ["HO", "N"]
    assert flags(note, rules(sections=False)) == ["", "N"]
    assert flags(note, rules(lists=False)) == ["HO", ""]


FINDINGS_WITHOUT_COMMAS = """seizures ataxia hypotonia microcephaly nystagmus strabismus scoliosis spasticity dystonia
chorea tremor myoclonus dysarthria dysphagia ptosis cataract glaucoma retinopathy deafness cardiomyopathy hepatomegaly
splenomegaly anemia thrombocytopenia neutropenia eczema alopecia syndactyly polydactyly clinodactyly obesity"""
DRUGS_WITHOUT_COMMAS = """aspirin 81 mg daily metoprolol succinate 50 mg daily atorvastatin 40 mg nightly lisinopril
10 mg daily furosemide 20 mg twice metformin 500 mg bid insulin glargine units bedtime omeprazole capsule sertraline
tablet gabapentin tid albuterol inhaler puffs tiotropium warfarin levothyroxine prednisone taper allopurinol no rash"""
SWAHILI = """Mgonjwa alilazwa hospitalini kwa sababu ya maumivu ya kifua yaliyodumu siku tatu. Hana homa wala kikohozi.
Hapo awali alitibiwa ugonjwa wa kisukari na anatumia dawa kila siku bila kukosa. Wakati wa uchunguzi alikuwa macho na
mapigo ya moyo yalikuwa sawa kabisa huku tumbo likiwa laini."""


@pytest.mark.parametrize(
    ("language", "text"),
    [
        ("en", "Diabetes."),
        ("en", "ET tube, LE edema, DES x2"),
        ("en", "left av fistula occlusion"),
        ("es", "Niega tos."),
        ("es", "NO FIEBRE NI TOS"),
        ("es", "No vómitos, abdomen blando, exploración normal"),
        ("de", "Kein Fieber."),
        ("de", "Der Patient hat seit drei Tagen Husten, aber kein Fieber."),
        ("fr", "Le patient ne présente pas de fièvre et tousse depuis hier."),
        ("pt", "Paciente nega febre, sem tosse. Refere dor no peito há dois dias."),
        ("it", "Il paziente nega febbre e riferisce tosse da tre giorni."),
        ("unknown", "Лихорадки нет, кашель есть."),
        ("en", "Known Sjögren syndrome"),
        ("unknown", "患者无发热。"),
        ("en", "von Willebrand disease, van der Woude syndrome"),
        ("en", "Guillain-Barré, Sjögren, Behçet; no rash"),
        ("en", "la dilated, lv ef 55, no pe"),
        ("en", FINDINGS_WITHOUT_COMMAS),
        ("en", DRUGS_WITHOUT_COMMAS),
        ("es", "No cefalea, no mareo"),
        ("es", "anemia ferropenica, no melenas"),
        ("unknown", SWAHILI),
    ],
)
def test_the_language_of_a_note_is_recognised(language, text):
    assert rules().rulebook.language_of(text) == language


def test_a_note_in_a_language_without_rules_gets_no_assertion_and_a_warning(caplog):
    classifier = rules()

    assert [flags("Kein {Fieber} und kein {Husten}.", classifier) for _ in range(10)] == [[None, None]] * 10
    assert len(caplog.messages) == 2 and "(de)" in caplog.text and "10 such notes" in caplog.text
    assert "Fieber" not in caplog.text
    with pytest.raises(ClinlabError, match=r"Note note .* without assertion rules \(de\)"):
        flags("Kein {Fieber}.", rules(other_languages="stop"))


def test_a_language_can_be_set_if_it_has_rules():
    assert flags("{Tos} sin {fiebre}", rules(language="EN")) == ["", ""]
    with pytest.raises(ClinlabError, match="Choose from: auto, en, es"):
        rules(language="de").fit([], [])


OWN = """\
en:
  words:
    relative: [nana]
  negated:
    before: [nae, no hint (at all|) of]
  ignore: [no entry]
  remove: [possible]
de:
  negated:
    before: [kein, keine]
  until: [aber]
"""


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_users_file_adds_and_removes_rules_and_travels_with_the_model(tmp_path, encoding):
    built = own_rules(tmp_path, OWN, encoding)
    (tmp_path / "model").mkdir()
    built.save(tmp_path / "model")
    (tmp_path / "site.yaml").unlink()
    loaded = RuleClassifier(built.settings)
    loaded.load(tmp_path / "model")

    for classifier in (built, loaded):
        assert flags("Nae {cough}. Nana had {gout}. No entry {wound}. Possible {flu}.", classifier) == [
            "N",
            "O",
            "",
            "",
        ]
        assert flags("Kein {Fieber}, aber {Husten}.", classifier) == ["N", ""]
    assert flags("Nae {cough}. Possible {flu}.") == ["", "Y"]


def test_the_content_of_a_users_file_is_an_input_of_the_run(tmp_path):
    file = tmp_path / "site.yaml"
    hashes = []
    for text in (OWN, OWN + "  ignore: [kein zweifel]\n"):
        file.write_text(text)
        hashes.append(rules(rules=file).settings.input_hashes())

    assert hashes[0] != hashes[1] and rules().settings.input_hashes() == {}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "site.yaml holds no rules"),
        ("negated:\n  before: [nae]", "line 1: 'negated' is not a language code"),
        ("de:\n  negate:\n    before: [nae]", "line 2: there is no key 'negate' here. Did you mean negated"),
        ("de:\n  negated: [nae]", "line 2: this must hold some of the keys before"),
        ("de:\n  ignore: nae", "line 2: this must be a list"),
        ("de:\n  ignore:\n    - nae\n    - fever: no", "line 4: this must be a list of phrases"),
        ("de:\n  ignore: [a]\n  ignore: [b]", "line 3: ignore is given twice"),
        ("de:\n\tignore: [a]", "line 2: this is not YAML"),
        ("de:\n  ignore: [(a|b]", "line 2: the brackets"),
        ("de:\n  ignore: [a)]", "line 2: the brackets"),
        ("de:\n  ignore: [(a|)]", "line 2: .* no words at all"),
        ("de:\n  ignore: [<findng>]", "line 2: there is no list <findng>.*<finding>"),
        ("de:\n  words:\n    a: [x <a>]", "line 3: the list <a> is defined by itself"),
        ("de:\n  ignore: [" + "(a|b|c)" * 20 + "]", "line 2: this stands for over"),
        ("es:\n  remove: [nunca jamas de los jamases]", "line 2: no rule has the phrase"),
    ],
)
def test_a_mistake_in_a_users_file_is_reported_with_its_line(tmp_path, text, message):
    with pytest.raises(ClinlabError, match=message) as error:
        own_rules(tmp_path, text)

    assert str(tmp_path / "site.yaml") in str(error.value)


def test_a_missing_file_is_reported(tmp_path):
    with pytest.raises(ClinlabError, match=r"assertion\.rules is .* not a file"):
        rules(rules=tmp_path / "none.yaml").fit([], [])


PIECES = [
    *".,:?()-\n 😀\u0301",
    "no ",
    "x",
    " or ",
    "(-)",
    "Family history",
    "Denies:\n",
    " absent",
    "mother ",
    "- ",
    "if ",
    *"\t☐☑+0",
    " No",
]


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.lists(st.sampled_from(PIECES), max_size=15).map("".join), st.data(), st.sampled_from(["en", "es"]))
def test_any_spans_get_one_assertion_each_whatever_their_order(text, data, language):
    offsets = st.lists(st.integers(0, len(text)), min_size=2, max_size=2).map(sorted)
    note = Document("a", text, tuple(Span(*each) for each in data.draw(st.lists(offsets, max_size=5))))
    classifier = rules(language=language)

    found = classifier.classify(note)

    assert len(found) == len(note.spans) and None not in found
    assert classifier.classify(replace(note, spans=note.spans[::-1])) == found[::-1]


@pytest.mark.parametrize(
    "unit",
    [
        *("no {fever} ", "{fever} and was absent ", "( {fever}, mild ", "- {fever}\n", "man with {gout} presents "),
        *("{fever} no ", "☐ {fever}, ", "-{fever}, "),
    ],
)
def test_a_long_note_without_full_stops_takes_little_time(unit):
    note, classifier = marked_note(unit * 10_000), rules(language="en")
    started = time.process_time()

    assert len(classifier.classify(note)) == 10_000
    assert time.process_time() - started < 3
