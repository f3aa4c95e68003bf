import pytest
from hypothesis import given
from hypothesis import strategies as st

from clinlab.core.errors import ClinlabError
from clinlab.terminology.concepts import Concept, Terminology
from clinlab.terminology.storage import restore_terminology, save_terminology


def terminology(*ids):
    """Each argument is a main id and its alternative ids, joined by bars."""
    rows = [entry.split("|") for entry in ids]
    return Terminology([Concept(main, "name", alternative_ids=tuple(others)) for main, *others in rows])


@pytest.mark.parametrize("written", ["D003920", " D003920 ", "MESH:D003920", "MeSH: D003920", "222100", "OMIM:222100 "])
@pytest.mark.parametrize("stored", ["D003920|222100", "MESH:D003920|OMIM:222100"])
def test_prefixes_spaces_and_alternative_ids_lead_to_the_main_id(written, stored):
    assert terminology(stored, "D000001").resolve(written) == stored.split("|")[0]


@pytest.mark.parametrize("written", ["HP_0001945", "hp:0001945", "http://purl.obolibrary.org/obo/HP_0001945"])
def test_an_obo_id_may_be_written_as_in_owl(written):
    assert terminology("HP:0001945").resolve(written) == "HP:0001945"


def test_a_number_of_another_vocabulary_is_not_resolved():
    assert terminology("DOID:222100").resolve("OMIM:222100") is None
    assert terminology("222100").resolve("NCBIGene:222100") is None
    assert terminology("DOID:222100", "OMIM:222100").resolve("222100") is None


def test_a_main_id_outranks_the_same_alternative_id():
    concepts = terminology("D010190|260350", "260350")

    assert concepts.resolve("260350") == concepts.resolve("OMIM:260350") == "260350"


@given(st.permutations(["D3|100", "D1|100", "D2|100"]))
def test_an_alternative_id_of_several_concepts_resolves_alike_in_any_order(rows):
    concepts = terminology(*rows)

    assert concepts.claimants("OMIM:100") == {"D1", "D2", "D3"}
    assert concepts.resolve("OMIM:100") == "D1"


@pytest.mark.parametrize("written", ["A17.0", "a17.0", "A170", "A17.0†", "A17.0+", "A17.0*", "A17.0!", "ICD10:A17.0"])
@pytest.mark.parametrize("stored", ["A17.0", "A170"])
def test_icd10_codes_match_whatever_their_dot_case_and_marks(written, stored):
    assert terminology("A17", stored).resolve(written) == stored


def test_an_icd10_code_is_never_cut_to_its_parent():
    concepts = terminology("E11", "E11.9")

    assert concepts.resolve("E11.-") == "E11"
    assert concepts.resolve("E11.90") is None


def test_the_dots_and_zeros_of_numeric_codes_and_the_case_of_others_count():
    concepts = terminology("401.1", "XaBLn")

    assert [concepts.resolve(code) for code in ("401.10", "4011", "XaBLN", "", "NO_CODE")] == [None] * 5


_TEXTS = st.lists(st.text(), max_size=3).map(tuple)


@given(st.lists(st.builds(Concept, st.text(), st.text(), _TEXTS, _TEXTS, _TEXTS), max_size=4))
def test_a_saved_terminology_comes_back_the_same(tmp_path_factory, concepts):
    path = tmp_path_factory.getbasetemp() / "saved.jsonl"
    saved = Terminology(concepts, "name", umls_aliases=2, stand_in=True)

    save_terminology(saved, path)
    restored = restore_terminology(path)

    assert (restored, restored.key, restored.describe()) == (saved, saved.key, saved.describe())


def test_a_saved_terminology_that_was_cut_short_is_refused(tmp_path):
    path = tmp_path / "saved.jsonl"
    save_terminology(terminology("A", "B"), path)
    path.write_text("".join(path.read_text().splitlines(keepends=True)[:-1]))

    with pytest.raises(ClinlabError, match="1 of its 2 concepts"):
        restore_terminology(path)


def test_the_terminology_in_a_model_folder_of_version_0_1_opens_unchanged(tmp_path):
    (tmp_path / "saved.jsonl").write_text(
        '{"format":1,"name":"x.csv","concepts":2,"aliases":2,"umls_aliases":0,"stand_in":false}\n'
        '{"concept_id":"G30z","canonical_name":"MI|Infarct","aliases":[],"types":[],"alternative_ids":[]}\n'
        '{"concept_id":"3-Mär","canonical_name":"b","aliases":[],"types":[],"alternative_ids":[]}\n',
        encoding="utf-8",
    )

    restored = restore_terminology(tmp_path / "saved.jsonl")

    assert restored.concepts == [Concept("G30z", "MI|Infarct"), Concept("3-Mär", "b")]
    assert restored.resolve("G30z.") == "G30z"
