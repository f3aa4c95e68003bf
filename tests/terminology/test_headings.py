"""Tables whose headings alone would put a column in the wrong place."""

import pytest

from clinlab.core.errors import ClinlabError
from clinlab.terminology.reading import read_terminology


@pytest.fixture
def aliases(tmp_path):
    def read(*lines):
        (tmp_path / "terms.csv").write_text("\n".join(lines))
        return {concept.id: list(concept.aliases) for concept in read_terminology(tmp_path / "terms.csv").concepts}

    return read


def test_a_label_that_is_a_class_is_not_the_term(aliases):
    found = aliases("code,label,description", "A1,Sign,fever", "A2,Sign,cough", "A3,Drug,aspirin")

    assert found == {"A1": ["fever"], "A2": ["cough"], "A3": ["aspirin"]}


def test_a_label_that_is_a_name_stays_the_term(aliases):
    found = aliases("code,label,description", "A1,fever,A raised temperature", "A2,cough,A sudden breath out")

    assert found == {"A1": ["fever"], "A2": ["cough"]}


def test_every_column_of_other_names_is_read(aliases):
    header = "code,term,abbreviation,alternative_names,short_name"

    found = aliases(header, "A1,myocardial infarction,MI,heart attack,infarct", "A2,cough,NA,,", "A3,rash,NA,,")

    assert found == {"A1": ["myocardial infarction", "MI", "heart attack", "infarct"], "A2": ["cough"], "A3": ["rash"]}


@pytest.mark.parametrize("values", [("Headache", "Headache"), ("1", "0")])
def test_a_parents_name_or_a_flag_is_no_synonym(aliases, values):
    found = aliases("code,term,preferred_term", f"A1,head pain,{values[0]}", f"A2,sore head,{values[1]}")

    assert found == {"A1": ["head pain"], "A2": ["sore head"]}


def test_a_key_that_repeats_on_the_rows_of_synonyms_is_not_the_code(aliases):
    found = aliases("id,term,snomed_id", "1,fever,386661006", "1,pyrexia,386661006", "2,cough,49727002")

    assert found == {"386661006": ["fever", "pyrexia"], "49727002": ["cough"]}


@pytest.mark.parametrize("codes", [("780.6", "786.2"), ("8310-5", "2345-7")])
def test_row_numbers_beside_icd_9_or_loinc_codes_are_refused(aliases, codes):
    with pytest.raises(ClinlabError, match="seems to number the rows, and the codes may be in dx"):
        aliases("id,term,dx", f"1,fever,{codes[0]}", f"2,cough,{codes[1]}")


@pytest.mark.parametrize("heading", ["sinónimos", "AKA", "Also known as", "Synonyme"])
def test_synonyms_are_found_under_their_other_headings(tmp_path, heading):
    (tmp_path / "terms.csv").write_text(f"código;término;{heading}\nI10;Hipertensión;HTA\n", encoding="utf-8")

    assert read_terminology(tmp_path / "terms.csv").concepts[0].synonyms == ("HTA",)


def test_synonyms_that_commas_may_separate_get_a_message_with_the_key(tmp_path, caplog, monkeypatch):
    monkeypatch.setattr("clinlab.terminology.readers._rows.logger.handlers", [caplog.handler])
    (tmp_path / "terms.csv").write_text('code,term,synonyms\nR50,Fever,"pyrexia, febrile"\n')

    read_terminology(tmp_path / "terms.csv")

    assert 'kb.separator=","' in caplog.text
