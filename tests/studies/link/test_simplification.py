from collections import Counter
from pathlib import Path

import pytest
from llm_fixtures import FILTERED, completion

from clinlab.core.files import read_json, read_jsonl, write_jsonl
from clinlab.studies.link.linker import Linker

NAMES = ["fever", "cough", "nausea", "vertigo", "pruritus", "insomnia", "myalgia", "tinnitus"]
LAY = ["hot", "hacking", "queasy", "dizzy", "itchy", "wakeful", "sore", "buzzy"]
MEANING = dict(zip(LAY, NAMES, strict=True))


def document(name, mention, code):
    span = {"start": 4, "end": 4 + len(mention), "label": "SYMPTOM", "codes": [code]}
    return {"id": name, "text": f"Has {mention} since {name}.", "spans": [span]}


def mention_of(question):
    return question.split("```")[-2]


def expert(question):
    word = mention_of(question).split()[0]
    return f"```{MEANING.get(word, word).upper()}```"


@pytest.fixture
def study(tmp_path):
    (tmp_path / "kb.tsv").write_text("code\tterm\n" + "".join(f"C{n}\t{name}\n" for n, name in enumerate(NAMES)))
    overrides = ["link", "data=files", f"kb.path={tmp_path / 'kb.tsv'}", "candidates=tfidf", "logger=none"]
    for split, endings in (("train", ["", " 1", " 2"]), ("validation", [" 3"]), ("test", [" 4", " 4"])):
        mentions = [(word + ending, n) for ending in endings for n, word in enumerate(LAY)] + [("fever", 0)]
        rows = [document(f"{split}{place}", text, f"C{n}") for place, (text, n) in enumerate(mentions)]
        write_jsonl(tmp_path / f"{split}.jsonl", rows)
        overrides.append(f"data.{split}={tmp_path / split}.jsonl")
    return [*overrides, "candidates.train_aliases=false", "candidates.prior=0", "simplify=llm"]


def result(folder="run"):
    return read_json(Path(folder, "result.json"))


def test_only_mentions_under_the_threshold_are_asked_about_with_four_examples_from_train(clinlab, study, chat_server):
    chat_server.reply = expert
    clinlab(*study, *chat_server.overrides, "simplify.threshold=0.9", "simplify.combine=replace", "output_dir=run")

    assert result()["metrics"]["test"]["accuracy"] == 1
    assert sorted(map(mention_of, chat_server.questions)) == sorted(f"{word} {n}" for word in LAY for n in (3, 4))
    (shown,) = {tuple(mention_of(turn["content"]) for turn in body["messages"][:-1]) for body in chat_server.received}
    assert [MEANING[mention.split()[0]] for mention in shown[:6:2]] == list(shown[1:6:2])
    assert shown[6:] == ("fever", "fever")


def test_auto_turns_simplification_on_where_it_helps_on_train(clinlab, study, chat_server):
    chat_server.reply = expert
    clinlab(*study, *chat_server.overrides, "output_dir=run")

    assert result()["details"]["simplification"]["threshold"] > 0
    assert result()["metrics"]["test"]["accuracy"] > 0.8


def test_auto_turns_it_off_where_it_does_not_and_then_asks_nothing_about_test(clinlab, study, chat_server):
    chat_server.reply = lambda question: "```zzz```"
    clinlab(*study, *chat_server.overrides, "output_dir=run")

    assert result()["details"]["simplification"]["threshold"] is None
    assert not any(mention_of(question).endswith(("3", "4")) for question in chat_server.questions)


def test_a_cut_off_or_blank_rewrite_keeps_the_mention_and_is_counted(clinlab, study, chat_server):
    replies = {"hot 4": completion("```cou", "length"), "sore 4": "``````"}
    chat_server.reply = lambda question: replies.get(mention_of(question)) or expert(question)
    clinlab(*study, *chat_server.overrides, "simplify.threshold=0.9", "output_dir=run")

    assert result()["details"]["llm"].items() >= {"cut_off": 1, "malformed": 1}.items()
    kept = [row["simplification"] for row in read_jsonl(Path("run/predictions.jsonl")) if row["text"] in replies]
    assert [record["after"] == record["before"] for record in kept] == [True] * 4


def test_the_threshold_sweep_asks_for_each_mention_once_and_its_export_reproduces_it(clinlab, study, chat_server):
    chat_server.reply = expert
    clinlab(*study, *chat_server.overrides, "experiment=thresholds", "output_dir=sweep")
    clinlab("answers", "export", "sweep")
    recorded = ["llm=recorded", "llm.path=answers.jsonl", "cache_dir=there"]
    clinlab(*study, *recorded, "simplify.threshold=0.85", "output_dir=run")

    points = {
        result(file.parent)["config"]["simplify"]["threshold"]: file for file in Path("sweep").rglob("result.json")
    }
    assert len(points) == 22
    assert set(Counter(map(mention_of, chat_server.questions)).values()) == {1}
    assert read_json(points[0.85])["metrics"] == result()["metrics"] != read_json(points[0])["metrics"]
    rows = list(read_jsonl(points[1.01].with_name("predictions.jsonl")))
    assert {(row["split"], row["simplification"]["applied"]) for row in rows} == {
        (split, True) for split in ("train", "validation", "test")
    }


def test_a_dry_run_counts_a_sweeps_distinct_calls_and_sends_none(clinlab, study, chat_server):
    done = clinlab(*study, *chat_server.overrides, "-m", "simplify.threshold=0.9,1.01", "dry_run=true")

    assert "17 " in done.stdout
    assert not chat_server.received


def test_prompts_can_show_context_candidates_and_the_nearest_other_documents(clinlab, study, chat_server):
    chat_server.reply = expert
    options = ["simplify.examples=nearest", "simplify.context=40", "simplify.concepts=2", "simplify.analyse=true"]
    clinlab(*study, *chat_server.overrides, *options, "simplify.shots=2", "simplify.threshold=0.9", "output_dir=run")

    prompts = {body["messages"][-1]["content"].split("\n")[0]: body["messages"] for body in chat_server.received}
    assert "Similar terms: fever" in prompts["Text: Has fever since test16."][-1]["content"]
    shown = [mention_of(turn["content"]) for turn in prompts["Text: Has hot 1 since train8."]]
    assert shown == ["hot 2", "fever", "hot", "fever", "hot 1"]


def test_a_saved_linker_simplifies_with_the_same_prompts_and_brings_no_leave_to_send(clinlab, study, chat_server):
    chat_server.reply = expert
    clinlab(*study, *chat_server.overrides, "llm.allow_remote=true", "simplify.threshold=0.9", "output_dir=run")
    examples = chat_server.received[-1]["messages"][:-1]

    (link,) = Linker.load(Path("run/model")).link(["itchy 5"])
    assert link.ranked[0] == "C4"
    assert chat_server.received[-1]["messages"][:-1] == examples
    assert "allow_remote" not in Path("run/model/clinlab.json").read_text()


def test_a_mention_without_a_recorded_answer_stays_and_is_counted(clinlab, study, tmp_path):
    (tmp_path / "other.tsv").write_text("mention\tanswer\nitchy 4\tpruritus\n")

    clinlab(*study, "llm=recorded", "llm.path=other.tsv", "simplify.threshold=0.9", "output_dir=run")

    details = result()["details"]
    assert (details["llm"]["not_recorded"], details["simplification"]["rewritten"]) == (15, 2)


def test_a_saved_linker_asks_only_about_mentions_under_its_threshold(clinlab, study, chat_server):
    chat_server.reply = expert
    clinlab(*study, *chat_server.overrides, "simplify.threshold=0.9", "simplify.analyse=true", "output_dir=run")
    before = len(chat_server.questions)

    Linker.load("run/model").link(["cough", "queasy today"])

    assert [mention_of(question) for question in chat_server.questions[before:]] == ["queasy today"]


def test_a_filtered_mention_stays_and_its_documents_are_named(clinlab, study, chat_server):
    chat_server.reply = lambda question: FILTERED["azure prompt"] if "sore 4" in question else expert(question)
    done = clinlab(*study, *chat_server.overrides, "simplify.threshold=0.9", "output_dir=run")

    details = result()["details"]
    assert details["llm"].items() >= {"filtered": 1, "malformed": 0}.items()
    assert details["filtered_documents"] == ["test14", "test6"]
    assert "'test14', 'test6'" in done.stderr
    assert details["simplification"]["rewritten"] == 24 - 2


@pytest.mark.parametrize("threshold", ["auto", "0.9"])
def test_endless_thinking_fails_the_run_and_is_asked_again_after_the_fix(clinlab, study, chat_server, threshold):
    command = [*study, *chat_server.overrides, f"simplify.threshold={threshold}", "output_dir=run"]
    chat_server.reply = lambda question: completion("<think>Let me see", "length")
    failure = clinlab(*command, ok=False).stderr
    assert "cut off while thinking" in failure and "llm.context_tokens" in failure
    assert "did not help" not in failure and not Path("run/result.json").exists()

    chat_server.reply = expert
    clinlab(*command)
    assert result()["metrics"]["test"]["accuracy"] > 0.8


def test_unusable_answers_on_test_fail_the_run_though_trains_were_sound(clinlab, study, chat_server):
    chat_server.reply = lambda question: completion("```fe", "length") if " 4" in question else expert(question)

    assert "Raise simplify.max_tokens" in clinlab(*study, *chat_server.overrides, "output_dir=run", ok=False).stderr


def test_one_cut_off_answer_fails_no_run_that_asks_about_little_else(clinlab, study, chat_server, tmp_path):
    mentions = [*NAMES * 3, "zzz"]
    write_jsonl(tmp_path / "test.jsonl", [document(f"n{place}", text, "C0") for place, text in enumerate(mentions)])
    write_jsonl(tmp_path / "validation.jsonl", [document("v", "fever", "C0")])
    chat_server.reply = lambda question: completion("```fe", "length")
    clinlab(*study, *chat_server.overrides, "simplify.threshold=0.5", "output_dir=run")

    assert result()["details"]["llm"].items() >= {"prompts": 1, "cut_off": 1}.items()
