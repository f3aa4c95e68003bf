import pytest

from clinlab.core.cache import StageCache
from clinlab.core.errors import ClinlabError
from clinlab.llm.answers import StoredAnswer
from clinlab.llm.chat import Chat
from clinlab.llm.protocol import Answer, Request
from clinlab.llm.recorded import AnswerSource, write_export
from clinlab.llm.settings import LlmSettings


def about(mention, instruction="Simplify."):
    return Request(instruction, (), mention, 8, mention=mention)


def look_up(path, *requests, model=None):
    chat = Chat(LlmSettings.of(kind="recorded", path=path, model=model), StageCache())
    return [answer and answer.text for answer in chat.ask(requests)], chat.describe()["llm"]


def test_a_table_is_looked_up_as_written_the_first_row_wins_and_a_miss_is_counted(tmp_path):
    path = tmp_path / "answers.tsv"
    path.write_text('mention\tanswer\nTos\tfirst\nTos\tsecond\n"a" sign\tquoted\\n\nblank\t\n', encoding="utf-8")

    found, counts = look_up(path, about("Tos"), about("tos"), about('"a" sign'), about("blank"))

    assert found == ["first", None, "quoted\n", None]
    assert (counts["not_recorded"], counts["sent"]) == (2, 0)


def test_a_spreadsheets_table_gives_the_same_answers(tmp_path):
    path = tmp_path / "answers.csv"
    path.write_bytes("Answer;Mention\r\n\r\nlesión;nódulo pequeño\r\n".encode("utf-8-sig"))

    assert look_up(path, about("nódulo pequeño"))[0] == ["lesión"]


@pytest.fixture
def export(tmp_path):
    path = tmp_path / "answers.jsonl"
    entries = [
        StoredAnswer("1", about("tos", "Other.").key, "tos", Answer("by mention")),
        StoredAnswer("1", about("tos").key, "tos", Answer("by prompt")),
        StoredAnswer("2", about("tos").key, "tos", Answer("of the large model")),
    ]
    sources = [
        AnswerSource(id="1", model="small", context_tokens=512),
        AnswerSource(id="2", model="large", context_tokens=512),
    ]
    write_export(path, sources, entries)
    return path


def test_an_export_answers_by_prompt_before_mention_for_the_model_named(export):
    assert look_up(export, about("tos"), about("tos", "New."), model="small")[0] == ["by prompt", "by mention"]
    assert look_up(export, about("tos"), model="large")[0] == ["of the large model"]
    with pytest.raises(ClinlabError, match="large, small"):
        look_up(export, about("tos"))


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda text: text[:-20], "line 4"),
        (lambda text: text.replace('"format":2', '"format":3'), "Upgrade"),
        (lambda text: "".join(text.splitlines(keepends=True)[:-1]), "damaged"),
        (lambda text: text.replace("by prompt", "by chance"), "damaged"),
        (lambda text: text.replace("by prompt", "\0" * 9), "line 3"),
        (lambda text: "", "holds no answers"),
    ],
)
def test_a_damaged_export_is_refused(export, damage, message):
    export.write_text(damage(export.read_text()))

    with pytest.raises(ClinlabError, match=message):
        look_up(export, about("tos"), model="small")


def test_mentions_that_share_a_prompt_each_get_their_own_row(tmp_path):
    (tmp_path / "answers.tsv").write_text("mention\tanswer\nHTN\thypertension\n")
    short, long = (Request("Simplify.", (), "high pressure", 8, mention=text) for text in ("HTN", "high pressure"))

    assert look_up(tmp_path / "answers.tsv", short, long)[0] == ["hypertension", None]


def test_an_export_that_windows_saved_again_is_whole(export):
    export.write_bytes(export.read_text().replace("\n", "\r\n").encode("utf-8-sig"))

    assert look_up(export, about("tos"), model="small")[0] == ["by prompt"]
