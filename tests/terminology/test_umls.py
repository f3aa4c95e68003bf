import pytest

from clinlab.core.cache import StageCache
from clinlab.core.errors import ClinlabError
from clinlab.terminology.concepts import Concept
from clinlab.terminology.reading import load_terminology, read_terminology
from clinlab.terminology.settings import TerminologySettings


def row(cui, language, source, code, text, *, preferred=False, suppress="N"):
    status = "P" if preferred else "S"
    return f"{cui}|{language}|{status}|L1|PF|S1|Y|A1||{code}||{source}|PT|{code}|{text}|0|{suppress}||\n"


@pytest.fixture
def meta(tmp_path):
    folder = tmp_path / "META"
    folder.mkdir()
    rows = [
        row("C0000001", "ENG", "MSH", "D000001", "Pyrexia"),
        row("C0000001", "ENG", "SNOMEDCT_US", "386661", "Fever", preferred=True),
        row("C0000001", "ENG", "ICD10CM", "R50.9", "Fever NOS", suppress="O"),
        row("C0000001", "FRE", "MSHFRE", "D000001", "Fièvre", preferred=True),
        row("C0000001", "SPA", "MSHSPA", "D000001", "Calentura", preferred=True),
        row("C0000002", "ENG", "OMIM", "386661", "Another disease with the same number"),
        row("C0000003", "SPA", "SCTSPA", "497270", "Tos seca"),
    ]
    (folder / "MRCONSO.RRF").write_text("".join(rows), encoding="utf-8")
    (folder / "MRSTY.RRF").write_text("C0000001|T184|A2|Sign or Symptom|AT1||\nC0000002|T047|B2|Disease|AT2||\n")
    return folder


def extended(meta, name, rows, **umls):
    (meta.parent / name).write_text(f"code\tterm\n{rows}", encoding="utf-8")
    return read_terminology(meta.parent / name, umls={"path": meta, **umls})


def test_a_gazetteer_gains_the_aliases_of_every_source_in_the_chosen_languages(meta):
    terminology = extended(meta, "gazetteer.tsv", "386661\tfiebre\n497270\ttos\n1\totro\n", languages=["es", "en"])

    assert [concept.aliases for concept in terminology.concepts] == [
        ("fiebre", "Pyrexia", "Fever", "Fever NOS", "Calentura"),
        ("tos", "Tos seca"),
        ("otro",),
    ]
    assert terminology.describe()["umls_aliases"] == 5


def test_suppressed_strings_can_be_left_out(meta):
    (fever,) = extended(meta, "gazetteer.tsv", "386661\tfiebre\n", suppressed=False).concepts

    assert fever.synonyms == ("Pyrexia", "Fever")


@pytest.mark.parametrize("code", ["C0000001", "R509", "r50.9", "MESH:D000001"])
def test_a_table_is_matched_through_the_vocabulary_that_knows_its_codes(meta, code):
    assert extended(meta, "own.tsv", f"{code}\thot\n", languages="FRE").concepts[0].synonyms == ("Fièvre",)


def test_a_number_that_two_vocabularies_use_needs_kb_umls_sources(meta):
    with pytest.raises(ClinlabError, match=r"kb.umls.sources.*OMIM \(1\)"):
        extended(meta, "own.tsv", "386661\tx\n")
    (concept,) = extended(meta, "own.tsv", "386661\tx\n", sources=["OMIM"]).concepts
    assert concept.synonyms == ("Another disease with the same number",)


def test_a_merged_cui_leads_to_its_successor_and_concepts_may_be_chosen_by_type(meta):
    history = "C0000007|2001AA|SY|||C0000008|N|\nC0000008|2010AA|SY|||C0000001|Y|\nC0000009|2010AA|RB|||C0000001|Y|\n"
    (meta / "MRCUI.RRF").write_text(f"{history}C0000006|2010AA|DEL|||||\n")

    (concept,) = read_terminology(meta, where={"type": "Sign or Symptom"}).concepts

    assert (concept.id, concept.alternative_ids) == ("C0000001", ("C0000007", "C0000008"))


def test_the_metathesaurus_is_a_terminology_named_in_the_first_language(meta):
    concepts = read_terminology(meta, umls={"languages": ["SPA", "ENG"], "types": ["T184"]}).concepts

    assert concepts == [Concept("C0000001", "Calentura", ("Pyrexia", "Fever", "Fever NOS"), ("Sign or Symptom",))]


def test_a_source_chooses_concepts_and_they_keep_the_strings_of_other_sources(meta):
    (fever,) = read_terminology(meta / "MRCONSO.RRF", umls={"sources": ["MSH"]}).concepts

    assert fever.aliases == ("Fever", "Pyrexia", "Fever NOS")


@pytest.mark.parametrize(
    ("umls", "message"),
    [
        ({"languages": ["GER"]}, "no strings in GER, only in ENG, FRE, SPA"),
        ({"sources": ["SNOMEDCT"]}, "Did you mean SNOMEDCT_US"),
        ({"types": ["T999"]}, "kb.umls.types names T999"),
    ],
)
def test_a_filter_that_the_release_cannot_meet_is_refused(meta, umls, message):
    with pytest.raises(ClinlabError, match=message):
        read_terminology(meta, umls=umls)


def test_a_file_that_was_cut_short_is_refused_with_its_line(meta):
    with (meta / "MRCONSO.RRF").open("a") as file:
        file.write("C0000004|ENG|P|L1")

    with pytest.raises(ClinlabError, match="line 8: expected 18 fields"):
        read_terminology(meta)


def test_other_languages_read_umls_again_but_not_the_terminology(meta, tmp_path):
    cache = StageCache(tmp_path / "cache")
    (tmp_path / "gazetteer.tsv").write_text("code\tterm\n386661\tfiebre\n")

    def load(language):
        settings = TerminologySettings(path=tmp_path / "gazetteer.tsv", umls={"path": meta, "languages": [language]})
        return load_terminology(settings, cache).describe()["umls_aliases"]

    assert [load("ENG"), load("ENG"), load("SPA")] == [3, 3, 1]
    assert cache.computed == ["terminology", "umls_aliases", "umls_aliases"]
