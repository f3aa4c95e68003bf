import re
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from clinlab.corpus.document import Document, Span
from clinlab.linking.abbreviations.expansion import Abbreviations
from clinlab.linking.from_documents import extract_mentions
from clinlab.terminology.concepts import Concept, Terminology

LONG_LINE = "She came to the clinic last week with a long history of"


def queries(marked):
    """What is searched for each mention, of a text in which they are marked as <this>."""
    text, spans = "", []
    for place, piece in enumerate(re.split("[<>]", marked)):
        spans += [Span(len(text), len(text) + len(piece))] * (place % 2)
        text += piece
    terminology = Terminology([Concept("C1", "anything")])
    return [mention.query for mention in extract_mentions([Document("d", text, tuple(spans))], terminology)]


@pytest.mark.parametrize(
    "definition",
    [
        "Has mitral stenosis (MS).",
        "mitral stenosis[MS]",
        "mitral stenosis ( M.S. )",
        '"mitral stenosis" ("MS")',
        "mitral stenosis (MS; severe)",
        "mitral stenosis (severe; MS)",
        "valve disease (mitral stenosis, MS)",
        "mitral stenosis (hereafter referred to as MS)",
        "mitral stenosis, also known as MS is rare.",
        "mitral stenosis, or MS, is rare.",
        "mitral stenosis = MS",
        "mitral stenosis: MS",
        "mitral stenosis\r\n(MS)",
        f"{LONG_LINE} mitral\nstenosis (MS)",
        "Known MS (mitral stenosis).",
        "MS [= mitral stenosis]",
        "MS (i.e. mitral\nstenosis, severe)",
        "MS=mitral stenosis on echo",
        "MS: mitral stenosis",
        "MS - severe mitral stenosis",
        "MS stands for mitral stenosis in this note.",
        "Abbreviations: AF, atrial fibrillation; MS, mitral stenosis.",
        "Glossary: AF atrial fibrillation, MS mitral stenosis",
        "Key\nAF\tatrial fibrillation\nMS\tmitral stenosis",
        "MS refers to mitral stenosis here.",
        "MS is short for mitral stenosis.",
        "MS indicates mitral stenosis; AF, atrial fibrillation.",
        "mitral stenosis [12] (MS)",
        "mitral stenosis (MS - mild)",
        "mitral stenosis (MS since 2010)",
    ],
)
def test_each_way_to_define_a_short_form_is_read(definition):
    assert queries(f"{definition}\nThe <MS> is stable.") == ["mitral stenosis"]


@pytest.mark.parametrize(
    ("text", "query"),
    [
        ("She has cystic fibrosis (CF). <Classic CF> is rare.", "Classic cystic fibrosis"),
        ("Clinic for aplastic anaemia (AA). The <AA>.", "aplastic anaemia"),
        ("She had preeclampsia (PE). <PE>", "preeclampsia"),
        ("She has haemochromatosis (HC). <HC>", "haemochromatosis"),
        ("Two urinary tract infections (UTI), then more <UTIs>.", "urinary tract infections"),
        ("Two urinary tract infections (UTIs), then one <U.T.I.>", "urinary tract infections"),
        ("Ataxia-telangiectasia (A-T; rare). <Late AT>.", "Late Ataxia-telangiectasia"),
        ("An atrial\r\nfibrillation (AF). Then <AF>.", "atrial fibrillation"),
        ("Guillain-\nBarré syndrome (GBS). <GBS>", "Guillain-Barré syndrome"),
        ("Atrial fibrillation (AFib). <Afib>", "Atrial fibrillation"),
        ("in lower case: mitral stenosis (ms). <ms>", "mitral stenosis"),
        ("HAS MITRAL STENOSIS (MS). <SEVERE MS>", "SEVERE MITRAL STENOSIS"),
        ("Cystic fibrosis (CF) and mild CF (MCF). Then <MCF>.", "mild Cystic fibrosis"),
        ("With type II diabetes mellitus (T2DM). <T2DM>", "type II diabetes mellitus"),
        ("With type 2 diabetes mellitus (DM2). <DM-2>", "type 2 diabetes mellitus"),
        ("With nausea and vomiting (N&V). <N&V>", "nausea and vomiting"),
        ("Chronic kidney disease-mineral bone disorder (CKD-MBD). <MBD>", "mineral bone disorder"),
        ("A myocardial infarction (MI). <MI>", "myocardial infarction"),
        ("An aortic stenosis (AS). <AS>", "aortic stenosis"),
        ("The inferior vena cava (IVC). <IVC thrombosis>", "inferior vena cava thrombosis"),
        ("With osteogenesis imperfecta (OI). <OI>", "osteogenesis imperfecta"),
        ("Una fibrilación auricular (FA). La <FA> cedió.", "fibrilación auricular"),
        ("Un infarto agudo de miocardio (en adelante, IAM). <IAM>", "infarto agudo de miocardio"),
        ("Con hipertensión arterial (HTA). <HTA>", "hipertensión arterial"),
        ("Una úlcera gástrica (UG). <UG>", "úlcera gástrica"),
        ("El virus de la inmunodeficiencia humana (HIV). <HIV>", "virus de la inmunodeficiencia humana"),
    ],
)
def test_an_abbreviation_is_written_out_where_its_passage_defines_it(text, query):
    assert queries(text) == [query]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("<right bundle branch block> (<BBB>); <left BBB>", ["right bundle branch block", "left bundle branch block"]),
        ("<maternal phenylketonuria> (<PKU>); <PKU>", ["maternal phenylketonuria", "phenylketonuria"]),
        ("<kidney disease stage 3> (<KD>); <KD stage 5>", ["kidney disease stage 3", "kidney disease stage 5"]),
        ("<HF> (<acute heart failure>); <chronic HF>", ["acute heart failure", "chronic heart failure"]),
        ("<fallo cardiaco agudo> (<FC>); <FC crónico>", ["fallo cardiaco agudo", "fallo cardiaco crónico"]),
    ],
)
def test_a_qualifier_holds_where_the_short_form_is_defined_and_not_after(text, expected):
    assert queries(text) == [expected[0], *expected]


@pytest.mark.parametrize(
    ("text", "query"),
    [
        ("<growth hormone (GH) deficiency>", "growth hormone deficiency"),
        ("<growth hormone [GH; low] deficiency>", "growth hormone deficiency"),
        ("<GH (growth hormone) deficiency>", "growth hormone deficiency"),
        ("<right bundle branch block (BBB)>", "right bundle branch block"),
        ("chronic kidney disease (CKD); <chronic CKD>", "chronic kidney disease"),
        ("von Hippel-Lindau disease (VHL); <VHL disease>", "von Hippel-Lindau disease"),
    ],
)
def test_no_word_is_said_twice(text, query):
    assert queries(text) == [query]


def test_a_definition_holds_until_the_next_and_the_first_also_before_it():
    text = "<MS>. Has mitral stenosis (MS). <MS>. Her son has <MS> (multiple sclerosis). <MS>."

    assert queries(text) == ["mitral stenosis"] * 2 + ["multiple sclerosis"] * 2


def test_a_mention_before_the_bracket_defines_letters_in_another_order():
    assert queries("With <myotonic dystrophy> (<DM>).")[1] == "myotonic dystrophy"


@pytest.mark.parametrize(
    "text",
    [
        "She has cystic fibrosis (CF). A <CFTR defect>.",
        "It was seen twice (MS). Then <MS>.",
        "Cystic fibrosis (CF)\f<CF>",
        "An aortic stenosis (AS). <As>",
        # Marks of side and numerals
        "Old retinal detachment (RE). <RE cataract>",
        "A lens extraction (LE). <LE cataract>",
        "A pale optic disc (O.D.). <glaucoma OD>",
        "Una opacidad inferior (OI). <catarata OI>",
        "A retinal tear (Rt). <Rt cataract>",
        "Given intravenous (IV) fluids. <type IV>",
        "An iron intake (II) was low. <type II diabetes>",
        "With interstitial cystitis (IC). <stage IC>",
        "A morning glucose (mg). <mg>",
        # Lists
        "Problems:\nmigraine\nstroke (MS)\n<MS>",
        "1. Migraine\r\n2. Stroke (MS)\r\n<MS>",
        f"{LONG_LINE} migraine\nStroke (MS)\n<MS>",
        f"- {LONG_LINE} migraine\n- stroke (MS)\n<MS>",
        f"{LONG_LINE} migraine\n\nstroke (MS). <MS>",
        "migraine\tstroke (MS). <MS>",
        "Has migraine, stroke (MS). <MS>",
        "Has migraine and seizures (MS). <MS>",
        "History: MS, mitral stenosis, asthma. <MS>",
        "History (mitral stenosis, MS, asthma). <MS>",
        "It is mitral stenosis or MS. <MS>",
        "Has MS mitral stenosis and asthma. <MS>",
        # Remarks, causes, tests and people
        "MS (mostly stable). <MS>",
        "MS (mild symptoms). <MS>",
        "MS (mother's side). <MS>",
        "DM: diet managed. <DM>",
        "AF (after flu). <AF>",
        "PE (peripheral). <PE>",
        "Has pleurisy (PE). <PE>",
        "Has migraine (MI). <MI>",
        "A sore mouth (MS). <MS>",
        "<pneumonia> (<COPD>)",
        "With cholecystitis (CT). <CT>",
        "Seen with Dr. Mary Smith (MS). <MS>",
        "Rash (rapidly spreading hives). <Rash>",
    ],
)
def test_other_brackets_and_signs_define_nothing(text):
    assert queries(text) == re.findall("<(.*?)>", text)


@given(st.text("abAB İ()[]=:.,-\n", max_size=60), st.text("cd e-(", max_size=20))
def test_a_mention_without_any_of_the_texts_short_forms_is_never_changed(text, mention):
    abbreviations = Abbreviations(text)

    assert abbreviations.expand(mention) == mention
    assert bool(abbreviations.expand(text)) == bool(text)


@pytest.mark.parametrize("piece", ["mitral stenosis (MS) <MS> ", "MS = (MS [<MS>", "M-" * 20, " \n" * 20 + "(MS)"])
def test_the_time_grows_in_step_with_the_note(piece):
    def seconds(repeats):
        start = time.process_time()
        queries(f"{piece * repeats} <MS>")
        return time.process_time() - start

    assert seconds(1600) < 30 * max(seconds(160), 0.01)
