"""Assertion from the command line to a saved extractor, as the docs describe it."""

import re

import pytest
from outside_packages import DOCS

from clinlab.core.files import write_jsonl
from clinlab.studies.extract.extractor import Extractor


@pytest.fixture
def extract(clinlab, tmp_path):
    (tmp_path / "terms.csv").write_text("id,name\nC1,fever\nC2,cough\n")

    def negations(note, *overrides):
        clinlab("extract", "kb.path=terms.csv", "finder=matcher", "output_dir=run", *overrides)
        (found,) = Extractor.load(tmp_path / "run/model").predict(note)
        return [span.assertion.negated for span in found.spans]

    return negations


def test_the_example_file_of_rules_is_saved_with_the_model(extract, tmp_path):
    (rules,) = re.findall(r"```yaml\n(.*?)```", (DOCS / "reference/assertion.md").read_text(), re.DOTALL)
    (tmp_path / "site.yaml").write_text(rules)

    assert extract("Nae fever. Has a cough.", "assertion=rules", "assertion.rules=site.yaml") == [True, False]


def test_the_example_classifier_runs_with_its_own_setting(extract, install_example):
    install_example("assertion.md")

    assert extract("Has @fever and cough. No cough.", "assertion=struck", "assertion.mark=@") == [True, False, True]


def test_a_model_learns_from_the_assertions_in_a_corpus(extract, tmp_path):
    def note(number, word, assertion):
        span = {"start": 4, "end": 9, "codes": ["C1"], "assertion": assertion}
        return {"id": f"{word}{number}", "text": f"{word} fever on day {number}.", "spans": [span]}

    labelled = [("Nae", {"negated": True}), ("Has", {})]
    write_jsonl(tmp_path / "train.jsonl", [note(number, *each) for number in range(12) for each in labelled])

    found = extract("Nae cough. Has fever.", "assertion=model", "data=files", "data.train=train.jsonl")

    assert found == [True, False]
