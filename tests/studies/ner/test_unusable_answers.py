"""Few-shot NER when the LLM's answers are filtered, cut off or empty."""

import json
from pathlib import Path

import pytest
from llm_fixtures import FILTERED, completion

from clinlab.core.files import read_json, write_jsonl

RIGHT = json.dumps({"entities": [{"before": "RE", "text": "6/12", "type": "VA"}]})


def write_notes(path, count):
    texts = [f"RE 6/12 for Mary, at {path.stem} {number}." for number in range(count)]
    span = {"start": 3, "end": 7, "label": "VA"}
    write_jsonl(path, [{"id": f"{path.stem}-{n}", "text": text, "spans": [span]} for n, text in enumerate(texts)])


@pytest.fixture
def study(tmp_path, chat_server):
    overrides = ["ner", "strategy=llm", "data=files", "logger=none", *chat_server.overrides, "llm.retries=0"]
    for site in ("north", "south"):
        for split, count in (("train", 2), ("validation", 1), ("test", 4)):
            write_notes(tmp_path / f"{site}-{split}.jsonl", count)
            overrides.append(f"data.sites.{site}.{split}={tmp_path / site}-{split}.jsonl")
    return overrides


def result(folder="run"):
    return read_json(Path(folder, "result.json"))


def recall(folder="run"):
    return result(folder)["metrics"]["test"]["llm"]["north"]["strict"]["micro"]["recall"]


def test_a_filtered_note_is_counted_named_and_scored_as_missed(clinlab, study, chat_server):
    rejected = {"north-test 2.": FILTERED["azure prompt"], "south-validation 0.": FILTERED["refusal"]}
    chat_server.reply = lambda question: rejected.get(question.partition(" at ")[2], RIGHT)
    done = clinlab(*study, "prompting.timed_notes=2", "output_dir=run")

    details = result()["details"]
    assert details["filtered_documents"] == {"north": ["north-test-2"], "south": ["south-validation-0"]}
    assert details["llm"].items() >= {"filtered": 2, "malformed": 0, "sent": 10}.items()
    assert recall() == 3 / 4
    assert "'north-test-2'" in done.stderr
    assert "Mary" not in done.stderr + Path("run/result.json").read_text()

    clinlab("answers", "export", "run")
    clinlab(*study, "llm=recorded", "llm.path=answers.jsonl", "output_dir=recorded")
    assert result("recorded")["details"]["filtered_documents"] == details["filtered_documents"]


def test_retry_has_a_finished_runs_filtered_note_asked_again_and_leaves_its_export(clinlab, study, chat_server):
    chat_server.reply = lambda question: FILTERED["answer"] if "north-test 2" in question else RIGHT
    clinlab(*study, "output_dir=run")
    clinlab("answers", "export", "run", "--out", "before.jsonl")
    chat_server.reply = lambda question: RIGHT

    assert clinlab("answers", "retry", "run").stdout.startswith("1 prompts")
    clinlab(*study, "output_dir=again")
    clinlab("answers", "export", "run", "--out", "after.jsonl")

    assert (recall("again"), result("again")["details"]["llm"]["sent"]) == (1, 1)
    assert Path("before.jsonl").read_text() == Path("after.jsonl").read_text()


@pytest.mark.parametrize(
    ("reply", "cause", "fix"),
    [
        (completion(RIGHT[:30], "length"), "4 cut off", "Raise prompting.max_tokens"),
        (completion("", "length", reasoning="Hm"), "4 cut off while thinking", "llm.context_tokens"),
        (FILTERED["azure prompt"], "4 filtered", "another seed"),
        ("", "4 empty", "chat template"),
        ("I would rather not.", "4 in another form", "llm.structured=schema"),
        ("There is 6/12 [VA].", "4 in another form", "llm.structured=schema"),
        ('{"VA": ["6/12"]}', "4 in another form", "llm.structured=schema"),
        ('{"entities": [{"entity": "6/12", "label": "VA"}]}', "4 in another form", "llm.structured=schema"),
    ],
)
def test_a_site_of_mostly_unusable_answers_fails_and_is_asked_again_after_the_fix(
    clinlab, study, chat_server, reply, cause, fix
):
    command = [*study, "llm.accept_empty=true", "output_dir=run"]
    chat_server.reply = lambda question: reply if "south-test" in question else RIGHT
    failure = clinlab(*command, ok=False).stderr
    assert f"answers at south are unusable: {cause}." in failure and fix in failure
    assert not Path("run/result.json").exists()

    chat_server.reply = lambda question: RIGHT
    clinlab(*command)
    assert result()["details"]["llm"].items() >= {"sent": 4, "cut_off": 0, "filtered": 0, "malformed": 0}.items()


def test_a_server_that_gives_nothing_usable_is_not_asked_to_the_end(clinlab, study, chat_server, tmp_path):
    write_notes(tmp_path / "north-validation.jsonl", 400)
    chat_server.reply = lambda question: completion("{", "length")

    assert "unusable" in clinlab(*study, "llm.concurrency=2", "output_dir=run", ok=False).stderr
    assert 50 <= len(chat_server.received) < 100


def test_well_formed_wrong_answers_are_a_result_and_so_are_cut_off_ones_if_accepted(clinlab, study, chat_server):
    chat_server.reply = lambda question: RIGHT.replace("6/12", "6/60")
    clinlab(*study, "output_dir=run")
    chat_server.reply = lambda question: completion(RIGHT[:-2], "length")
    clinlab(*study, "llm.model=other", "llm.accept_unusable=true", "output_dir=accepted")

    assert (recall(), recall("accepted"), result("accepted")["details"]["llm"]["cut_off"]) == (0, 1, 10)


def test_entries_of_another_form_count_against_precision(clinlab, study, chat_server):
    entities = [*json.loads(RIGHT)["entities"], "6/60", "6/5", {"entity": "6/4"}, ["6/3", "VA"]]
    chat_server.reply = lambda question: json.dumps({"entities": entities})
    clinlab(*study, "output_dir=run")

    assert result()["metrics"]["test"]["llm"]["north"]["strict"]["micro"]["precision"] == 0.2


def test_the_analysis_channel_of_gpt_oss_is_not_its_answer(clinlab, study, chat_server):
    thought = '<|channel|>analysis<|message|>The form is {"entities": []}.<|end|><|start|>assistant'
    chat_server.reply = lambda question: f"{thought}<|channel|>final<|message|>{RIGHT}"
    clinlab(*study, "output_dir=run")

    assert recall() == 1
