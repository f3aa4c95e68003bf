import csv
import gzip
import io
import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st
from openpyxl import Workbook

from clinlab.store.cache import StageCache
from clinlab.store.errors import ClinlabError
from clinlab.terminology.concepts import Concept
from clinlab.terminology.reading import load_terminology, read_terminology
from clinlab.terminology.settings import TerminologySettings

FEVER = Concept("X:1", "Fever", ("Pyrexia", "Fièvre 🤒"))
COUGH = Concept("X:2", "Cough")
FILES = {
    "terms.obo": '[Term]\nid: X:1\nname: Fever\nsynonym: "Pyrexia" EXACT []\nsynonym: "Fièvre 🤒" RELATED []\n\n'
    "[Term]\nid: X:2\nname: Cough\n",
    "medic.txt": "X:1||Fever|Pyrexia|Fièvre 🤒\nX:2||Cough\n",
    "CTD_diseases.tsv": "# CTD\n# DiseaseName\tDiseaseID\tSynonyms\n#\nFever\tX:1\tPyrexia|Fièvre 🤒\nCough\tX:2\t\n",
    "gazetteer.tsv": "code\tterm\tmainterm\nX:1\tPyrexia\t0\nX:2\tCough\t1\nX:1\tFever\t1\nX:1\tFièvre 🤒\t0\n",
    "terms.jsonl": '{"concept_id": "X:1", "canonical_name": "Fever", "aliases": ["Fever", "Pyrexia", "Fièvre 🤒"]}\n'
    '{"concept_id": "X:2", "canonical_name": "Cough", "aliases": [], "types": [], "definition": null}\n',
    "terms.csv": "Code,Term,Synonyms\nX:1,Fever,Pyrexia | Fièvre 🤒\nX:2,Cough,\n",
}
SAVED = {
    "clean": lambda text: text.encode(),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "bom": lambda text: text.encode("utf-8-sig"),
    "utf16": lambda text: text.encode("utf-16"),
    "empty lines": lambda text: f"\n{text}".replace("\n", "\n\n").encode(),
    "no last line end": lambda text: text.rstrip("\n").encode(),
    "accents apart": lambda text: unicodedata.normalize("NFD", text).encode(),
}


@pytest.fixture
def read(tmp_path):
    def run(name, content, **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return list(read_terminology(tmp_path / name, **options).concepts)

    return run


@pytest.mark.parametrize("saved", SAVED)
@pytest.mark.parametrize("name", FILES)
def test_every_format_gives_the_same_concepts_however_it_was_saved(read, name, saved):
    assert read(name, SAVED[saved](FILES[name])) == [FEVER, COUGH]


@pytest.mark.parametrize("name", FILES)
def test_every_format_may_be_gzipped(read, name):
    assert read(f"{name}.gz", gzip.compress(FILES[name].encode())) == [FEVER, COUGH]


def test_obo_comments_escapes_and_other_stanzas_stay_out_of_names(read):
    text = (
        'default-namespace: x\n[Term]\nid: X:1 ! fever\nname: Fever\\, high {source="a"} ! why\nnamespace: sign\n'
        'alt_id: X:7\nsynonym: "The \\"shakes\\"! Bad" EXACT layperson [a:b]\nexact_synonym: "Pyrexia" []\n'
        "[Typedef]\nid: part_of\nname: part of\n"
    )

    assert read("x.obo", text) == [Concept("X:1", "Fever, high", ('The "shakes"! Bad', "Pyrexia"), ("sign",), ("X:7",))]


def test_an_obsolete_term_leads_to_the_one_term_that_replaced_it(read):
    obsolete = {"X:2": ["X:3"], "X:3": ["X:1"], "X:4": [], "X:5": ["X:1", "X:9"], "X:6": ["X:6"], "X:7": ["Y:1"]}
    text = "[Term]\nid: X:1\nname: Fever\n" + "".join(
        f"[Term]\nid: {code}\nname: old\nis_obsolete: true\n" + "".join(f"replaced_by: {heir}\n" for heir in heirs)
        for code, heirs in obsolete.items()
    )

    assert read("x.obo", text) == [Concept("X:1", "Fever", alternative_ids=("X:2", "X:3"))]


def test_medic_with_one_alias_on_each_line_makes_one_concept(read):
    concepts = read("dictionary.txt", "D1|100||fever\nD1|100||pyrexia\n", format="medic")

    assert concepts == [Concept("D1", "fever", ("pyrexia",), (), ("100",))]


@pytest.mark.parametrize("yes", ["1", "1,0", "1.00E+00", "TRUE", "Yes"])
def test_the_main_term_is_the_name_however_a_spreadsheet_shows_yes(read, yes):
    assert read("x.tsv", f"code\tterm\tmainterm\n1\ta\t0\n1\tb\0\t{yes}\n") == [Concept("1", "b", ("a",))]


def test_a_gazetteers_quote_marks_are_part_of_its_terms(read):
    text = 'code\tterm\tsemantic_tag\n1\t"moscas" volantes\thallazgo\n2\tsigno de "la ola\thallazgo\n3\ttos\thallazgo\n'

    assert [concept.name for concept in read("gazetteer.tsv", text)] == ['"moscas" volantes', 'signo de "la ola', "tos"]


def test_an_xmen_dictionary_keeps_long_numeric_ids_whole(read):
    line = '{"concept_id": 900000000000207008, "canonical_name": "core", "types": ["T1"], "aliases": null}'

    assert read("kb.jsonl", line) == [Concept("900000000000207008", "core", types=("T1",))]


def test_a_workbook_with_a_title_and_its_own_headings_is_read_by_kb_columns(read):
    book, content = Workbook(), io.BytesIO()
    for row in [["Our list"], [], ["Name", "Schlüssel", "Wort", "Auch"], ["x", "A17.0†", "Meningitis", "a; b\nc"]]:
        book.active.append(row)
    book.save(content)
    columns = {"code": "schlüssel", "term": "Wort", "synonyms": "Auch"}

    assert read("x.xlsx", content.getvalue(), columns=columns, separator=";") == [
        Concept("A17.0", "Meningitis", ("a", "b", "c"))
    ]


def test_a_heading_that_is_assigned_is_not_taken_for_another_column(read):
    assert read("x.csv", "id,code\n7,fever\n", columns={"term": "code"}) == [Concept("7", "fever")]


def test_codes_keep_their_zeros_and_lose_icd10_marks(read):
    concepts = read("x.csv", "code;term\n401.10;a\n0042;b\nG01*;c\nG01;d\nE11.-;e\n")

    assert [(concept.id, *concept.aliases) for concept in concepts] == [
        ("401.10", "a"),
        ("0042", "b"),
        ("G01", "c", "d"),
        ("E11", "e"),
    ]


_TERMS = st.text(st.characters(categories=["L", "N", "P", "S"]), min_size=1).filter(
    lambda term: unicodedata.is_normalized("NFC", term)
)


@given(st.lists(st.tuples(st.integers(1, 5), _TERMS), min_size=1), st.sampled_from(",;"))
def test_a_table_loses_no_term_and_gives_none_to_another_code(tmp_path_factory, rows, separator):
    path = tmp_path_factory.getbasetemp() / "terms.csv"
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, delimiter=separator).writerows([("code", "term"), *rows])

    concepts = read_terminology(path).concepts

    assert {(int(concept.id), alias) for concept in concepts for alias in concept.aliases} == set(rows)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("x.csv", "code,term\n1,a\n1.23E+17,b\n", r"line 3: the code 1.23E\+17 was changed by a spreadsheet"),
        ("x.csv", "code,term\n1,a\n,b\n", "line 3: the code is empty"),
        ("x.csv", "code,term\n1,\n", "line 2: the term is empty"),
        ("x.csv", "a,b\n1,fever\n", "kb.columns.code"),
        ("x.csv", "code,term\n", "holds no concepts"),
        ("x.dat", "1 fever\n", "Set kb.format"),
        ("x.obo", "code,term\n1,a\n", "holds no concepts"),
        ("x.obo", "[Term]\nname: a\n", "line 1: a .Term. needs exactly one"),
        ("x.obo", "[Term]\nid: X:1\nsynonym: a EXACT\n", "line 3: expected"),
        ("medic.txt", "D1||a\nD2\tb\n", "line 2: expected ids and names"),
        ("x.jsonl", '{"concept_id": "1", "canonical_name": "a"}\n{"concept_id"\n', "line 2: this is not valid JSON"),
        ("x.jsonl", '{"id": "1", "text": "a"}\n', "line 1: a concept needs one concept_id"),
        ("x.jsonl", '{"concept_id": 401.10, "canonical_name": "a"}\n', "concept_id must be text"),
        ("x.jsonl", "[1]\n", "line 1: expected one concept"),
    ],
)
def test_a_bad_file_is_refused_with_its_line_and_the_cause(read, name, content, message):
    with pytest.raises(ClinlabError, match=message):
        read(name, content)


def test_a_file_is_parsed_again_only_when_its_bytes_or_its_columns_change(tmp_path):
    cache = StageCache(tmp_path / "cache")

    def load(name, text, **options):
        (tmp_path / name).write_text(text)
        return load_terminology(TerminologySettings(path=tmp_path / name, **options), cache)

    first, moved = load("a.csv", "code,term,x\n1,fever,y\n"), load("b.csv", "code,term,x\n1,fever,y\n")
    assert (moved.key, moved.name, cache.computed) == (first.key, "b.csv", ["terminology"])
    assert load("a.csv", "code,term,x\n1,fevor,y\n").key != first.key
    assert load("a.csv", "code,term,x\n1,fever,y\n", columns={"term": "x"}).concepts[0].name == "y"


@pytest.mark.parametrize(
    ("file", "concepts"),
    [
        ("medic/medic_06Jul2012.txt", 11_915),
        ("medic/CTD_diseases.tsv.gz", 11_865),
        ("symp/symp.obo", 1_020 - 125),
        ("symptemist/standin_gazetteer.tsv", 7_073),
    ],
)
def test_public_terminologies_load_with_their_known_counts(real_data, file, concepts):
    assert len(read_terminology(real_data / "linking" / file).concepts) == concepts
