"""The folder format_1 has a store and an export of release de414f0, from these two commands and a stand-in server."""

import shutil
from pathlib import Path

import pytest
from llm_fixtures import chat_with, texts

from clinlab.core.cache import StageCache
from clinlab.core.files import read_json
from clinlab.llm.answers import AnswerStore
from clinlab.llm.protocol import Request

OLD = Path(__file__).with_name("format_1")
NER = ["ner", "strategy=llm", "data=files", "logger=none"]
NER += [f"data.sites.a.{split}={OLD / split}.jsonl" for split in ("train", "test")]
LINK = ["link", "data=files", f"data.test={OLD / 'test.jsonl'}", f"kb.path={OLD / 'terms.tsv'}", "candidates=tfidf"]
LINK += ["simplify=llm_symptemist", "simplify.threshold=0.85", "logger=none"]
MODEL_ID, RECEIPT = "27c05b7caa7eb2591a464043a14d3dd0", "2602522b5725966af4cfdf0c0b264fc9"


@pytest.fixture
def old_store():
    return Path(shutil.copy(OLD / "answers.sqlite", StageCache().area("answers")))


def details(folder):
    return read_json(Path(folder, "result.json"))["details"]


def f1(folder):
    return read_json(Path(folder, "result.json"))["metrics"]["test"]["llm"]["a"]["strict"]["micro"]["f1"]


@pytest.mark.parametrize("brought", ["in the store", "by an export"])
def test_an_old_run_asks_nothing_and_a_second_server_is_asked_anew(clinlab, start_server, request, brought):
    if brought == "in the store":
        request.getfixturevalue("old_store")
    else:
        assert "Added 7 answers" in clinlab("answers", "import", OLD / "answers.jsonl").stdout
    first, second = start_server(), start_server()
    second.reply = lambda question: '{"entities": []}'
    assert " 0 LLM calls" in clinlab(*NER, *second.overrides, "dry_run=true").stdout

    again = clinlab(*NER, *first.overrides, "output_dir=again")
    assert (f1("again"), first.received) == (1, [])
    assert details("again")["answers"]["answered_by"] == {"not recorded": 4}
    assert first.url not in str(details("again"))
    assert f"clinlab answers assign {MODEL_ID}" in again.stderr

    other = clinlab(*NER, *second.overrides, "output_dir=other")
    assert (f1("other"), len(second.received)) == (0, 4)
    assert f"llm.same_model_as={first.url}" in other.stderr


def test_answers_that_went_to_the_wrong_server_can_be_assigned(clinlab, old_store, start_server):
    wrong, right = start_server(), start_server()
    clinlab(*NER, *wrong.overrides, "output_dir=wrong")
    clinlab("answers", "assign", MODEL_ID, right.url)
    clinlab(*NER, *right.overrides, "output_dir=right")

    assert (f1("right"), right.received) == (1, [])
    assert " 4 LLM calls" in clinlab(*NER, *wrong.overrides, "dry_run=true").stdout
    assert "no answers under the id" in clinlab("answers", "assign", "typo", right.url, ok=False).stderr


def test_old_answers_travel_on_in_a_new_export(clinlab, old_store, chat_server):
    clinlab(*NER, *chat_server.overrides, "output_dir=run")
    clinlab("answers", "export", "run")
    clinlab("answers", "import", "answers.jsonl", "--cache-dir", "there")

    assert " 0 LLM calls" in clinlab(*NER, *chat_server.overrides, "cache_dir=there", "dry_run=true").stdout


def test_an_old_runs_receipt_still_finds_its_answers(old_store):
    rows = AnswerStore(old_store.parent).answers_of_receipt(RECEIPT)

    assert [row.entry.answer.text.split('"')[9] for row in rows] == ["feverish", "hot", "queasy", "dizzy"]


def test_gpt4_is_a_model_that_is_served_and_the_old_ones_answers_stay_usable(clinlab, old_store, chat_server):
    server = ["llm=gpt4", f"llm.base_url={chat_server.url}", "llm.tokens_per_minute=null"]
    old_model = "llm.model=gpt-4-0125-preview"
    clinlab(*LINK, *server, old_model, "output_dir=stored")
    clinlab(*LINK, "llm=recorded", f"llm.path={OLD / 'answers.jsonl'}", old_model, "output_dir=recorded")
    for run in ("stored", "recorded"):
        assert read_json(Path(run, "result.json"))["metrics"]["test"]["accuracy"] == 1
    assert not chat_server.received

    clinlab(*LINK, *server, "output_dir=new")
    sent = {(body["model"], body["reasoning_effort"], body["temperature"]) for body in chat_server.received}
    assert sent == {("gpt-6-luna", "none", 0)}


def test_old_answers_to_a_truncated_prompt_or_in_mid_thought_are_asked_again(old_store, chat_server):
    asked = [Request("Echo.", (), question, 8) for question in ("thought", "long words. " * 1000, "rambling")]
    for _ in range(2):
        assert texts(chat_with(chat_server, model="faulty").ask(asked)) == ["re thought", "re words.", "on and on"]

    assert len(chat_server.received) == 2


@pytest.mark.parametrize("damage", [b"queasy", b"27c05b7c", b"CREATE TABLE answers"])
def test_a_damaged_old_store_is_refused_and_left_as_it_is(clinlab, old_store, damage):
    damaged = old_store.read_bytes().replace(damage, bytes(len(damage)), 1)
    old_store.write_bytes(damaged)

    assert "damaged" in clinlab("answers", "import", OLD / "answers.jsonl", ok=False).stderr
    assert old_store.read_bytes() == damaged
