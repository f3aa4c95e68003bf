"""`clinlab extract` from files to a report and a model, with the matcher."""

import csv
import json
import shutil
from pathlib import Path

import pytest
from small_linking import write_task

import clinlab as api

TERMS = """code,term,synonyms,parent
R,Symptom,,
L,Respiratory symptom,,R
R05,Cough,,L
R06,Dyspnoea,Shortness of breath,L
R50,Fever,Pyrexia,R
"""
FLAGS = {"negated": False, "historical": False, "hypothetical": False, "other_person": False}


def note(name, text, **mentions):
    """Each mention is given as code=text, or as code=(text, flag)."""
    spans = []
    for code, given in mentions.items():
        quote, *flags = [given] if isinstance(given, str) else given
        start = text.index(quote)
        spans.append({"start": start, "end": start + len(quote), "codes": [code], "label": "Finding"})
        spans[-1]["assertion"] = FLAGS | dict.fromkeys(flags, True)
    return json.dumps({"id": name, "text": text, "spans": spans}) + "\n"


@pytest.fixture
def files(tmp_path):
    (tmp_path / "terms.csv").write_text(TERMS)
    (tmp_path / "test.jsonl").write_text(
        note("a", "Mr Quimby denies cough. He has pyrexia.", R05=("cough", "negated"), R50="pyrexia")
        + note("b", "She is winded, with a cough.", R06="winded", R05="cough")
        + note("c", "Routine review.")
    )
    return ["data=files", "data.test=test.jsonl", "kb.path=terms.csv", "finder=matcher", "logger=none"]


def result(folder):
    return json.loads(Path(folder, "result.json").read_text())


def test_a_run_scores_mentions_documents_the_hierarchy_and_assertion(clinlab, files):
    said = clinlab("extract", *files, "output_dir=run").stdout

    found = result("run")
    scores = found["metrics"]["test"]
    assert found["study"] == "extract" and "document F1" in said
    # Three of the four mentions are found, and nothing else.
    assert (scores["mention"]["precision"], scores["mention"]["recall"]) == (1, 0.75)
    assert scores["document"]["f1"] == pytest.approx(6 / 7)
    # Each note's codes gain L, but not the root that is above everything.
    assert (scores["hierarchy"]["correct"], scores["hierarchy"]["gold"]) == (5, 6)
    assert (scores["document_affirmed"]["f1"], scores["negated"]["f1"]) == (0.8, 1)
    clinlab("report", "run", "--check")


def test_no_note_is_quoted_outside_the_predictions_unless_examples_are_asked_for(clinlab, files, tmp_path):
    done = clinlab("extract", *files, "output_dir=run")
    clinlab("report", "run", "--out", "examples", "--examples")

    def quoting(folder):
        texts = {file.name: file.read_bytes() for file in (tmp_path / folder).rglob("*") if file.is_file()}
        return {name for name, text in texts.items() if b"winded" in text or b"Quimby" in text}

    assert quoting("run") == {"predictions.jsonl"} and "winded" not in done.stdout + done.stderr
    assert "index.html" in quoting("examples")


def test_a_changed_figure_fails_the_check(clinlab, files, tmp_path):
    clinlab("extract", *files, "output_dir=run")
    changed = result("run")
    changed["metrics"]["test"]["negated"]["f1"] = 0.5
    (tmp_path / "run/result.json").write_text(json.dumps(changed))

    done = clinlab("report", "run", "--check", ok=False)

    assert "negated.f1" in done.stdout + done.stderr


def test_a_sweep_shows_what_assertion_is_worth(clinlab, files, tmp_path):
    clinlab("extract", "-m", *files, "assertion=rules,none", "output_dir=sweep")

    [file] = tmp_path.glob("sweep/report/tables/*further.csv")
    rows = csv.DictReader(file.read_text(encoding="utf-8-sig").splitlines())
    affirmed = {row["assertion"]: float(row["document, affirmed"]) for row in rows}
    assert affirmed == pytest.approx({"rules": 4 / 5, "none": 4 / 6})


def test_a_terminology_alone_gives_a_model_that_needs_no_other_file(clinlab, files, tmp_path):
    said = clinlab("extract", "kb.path=terms.csv", "finder=matcher", "logger=none", "output_dir=run").stdout
    shutil.move("run/model", "moved")
    (tmp_path / "terms.csv").unlink()

    [found] = api.load("moved").predict("No fevers. Her father had shortness of breath.")

    assert "nothing to score" in said and str(tmp_path) not in Path("moved/clinlab.json").read_text()
    assert [(span.codes, span.extra["name"]) for span in found.spans] == [(("R50",), "Fever"), (("R06",), "Dyspnoea")]
    assert [(span.assertion.negated, span.assertion.other_person) for span in found.spans] == [(1, 0), (0, 1)]
    assert "None of these runs has scored" in clinlab("report", "run", ok=False).stderr


@pytest.mark.parametrize("study", ["link", "extract"])
@pytest.mark.parametrize("data", [["data=none"], ["data=files", "data.train=task/train.jsonl"]])
def test_a_model_is_built_without_a_test_set(clinlab, tmp_path, study, data):
    write_task(tmp_path / "task")
    method = "candidates=tfidf" if study == "link" else "finder=matcher"
    (tmp_path / "new.jsonl").write_text(note("a", "Bad heartburn.", X="heartburn"))

    clinlab(study, *data, "kb.path=task/terms.tsv", method, "logger=none", "output_dir=run")

    assert json.loads(clinlab("predict", "run", "new.jsonl").stdout)["spans"][0]["codes"] == ["C3"]


def test_a_scored_note_is_not_learnt_from_as_an_unlabelled_one(clinlab, files, tmp_path):
    (tmp_path / "notes.csv").write_text("id,text\n1,ROUTINE  review.\n2,A new cough.\n")

    said = clinlab("extract", *files, "data.notes=notes.csv", "output_dir=run").stderr

    assert (
        "1 of data.notes are also in validation or test" in said and result("run")["details"]["unlabelled_notes"] == 1
    )


def test_an_extractor_works_in_python_and_keeps_given_spans():
    terminology = api.Terminology([api.Concept("R05", "Cough"), api.Concept("R50", "Fever")])
    extractor = api.Extractor(api.compose_settings("extract", ["finder=matcher"])).fit(terminology)
    given = api.Document("a", "No dry cough, but a fever and a limp.", (api.Span(3, 12), api.Span(32, 36)))

    [kept] = extractor.predict([given], keep_spans=True)

    assert [(kept.quote(span), span.codes, span.assertion.negated) for span in kept.spans] == [
        ("dry cough", ("R05",), True),
        ("limp", (), False),
    ]


def test_the_docs_finder_is_swept_beside_the_matcher_and_its_model_predicts(install_example, clinlab, files):
    install_example("finder.md")

    clinlab("extract", "-m", *files, "finder=names,matcher", "export=true", "output_dir=sweep")

    runs = {
        result(file.parent)["config"]["finder"]["kind"]: file.parent for file in Path("sweep").glob("*/result.json")
    }
    assert {kind: result(run)["metrics"]["test"]["mention"]["correct"] for kind, run in runs.items()} == {
        "names": 2,
        "matcher": 3,
    }
    assert [span.codes for note in api.load(runs["names"]).predict("A FEVER.") for span in note.spans] == [("R50",)]


def test_an_empty_cell_of_a_data_frame_is_a_note_without_findings():
    extractor = api.Extractor(api.compose_settings("extract", ["finder=matcher"]))
    extractor.fit(api.Terminology([api.Concept("R05", "Cough")]))

    found = api.predict(["A cough.", None, float("nan")], extractor=extractor)

    assert [len(note.spans) for note in found] == [1, 0, 0]
    with pytest.raises(api.ClinlabError, match="Note 0 is a int"):
        list(api.predict([3], extractor=extractor))
