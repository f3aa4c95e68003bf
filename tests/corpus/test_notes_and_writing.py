import csv
import json
import tracemalloc
from collections import deque
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
from hypothesis import given
from hypothesis import strategies as st

from clinlab.core.errors import ClinlabError
from clinlab.corpus.alignment import enclose
from clinlab.corpus.document import Document, Span
from clinlab.corpus.notes import read_notes
from clinlab.corpus.reading import read_documents
from clinlab.corpus.text import MAX_NOTE_BYTES
from clinlab.corpus.writing import write_documents


@st.composite
def documents(draw):
    text = draw(st.text('ab T1\t\r\n"é😀\ufeff\u2028\u0301', min_size=1, max_size=30))
    cuts = st.lists(st.integers(0, len(text)), min_size=2, max_size=4, unique=True).map(sorted)
    codes = st.lists(st.sampled_from(["007", "MESH:D1", "code:1", "a|b", "NO_CODE"]), max_size=2).map(tuple)
    spans = [
        enclose(
            list(zip(edges[::2], edges[1::2], strict=False)), draw(st.sampled_from(["", "Sign", "É-1"])), draw(codes)
        )
        for edges in draw(st.lists(cuts, max_size=4))
    ]
    return Document("d1", text, tuple(sorted(spans, key=lambda span: (span.start, span.end))))


@pytest.mark.parametrize("name", ["out.jsonl", "brat"])
@given(document=documents())
def test_writing_then_reading_gives_the_same_document(name, document):
    with TemporaryDirectory() as folder:
        write_documents([document], Path(folder, name))

        assert read_documents(Path(folder, name)) == [document]


def test_no_id_leaves_the_brat_folder_hides_or_overwrites(tmp_path):
    ids = ["../up", "/etc/x", "a\\b", ".hidden", "~$lock", "", "CON", "same", "same", "x" * 400, "nul\0"]

    write_documents([Document(name, str(number)) for number, name in enumerate(ids)], tmp_path / "out")

    assert [path.name for path in tmp_path.iterdir()] == ["out"]
    assert sorted(int(document.text) for document in read_documents(tmp_path / "out")) == list(range(len(ids)))


@pytest.mark.parametrize(("name", "waits"), [("out.jsonl", 1), ("brat", 0)])
def test_writing_does_not_wait_for_the_disk_after_each_note(tmp_path, monkeypatch, name, waits):
    synced = []
    monkeypatch.setattr("os.fsync", synced.append)

    write_documents([Document(f"n{number}", "text") for number in range(3)], tmp_path / name)

    assert len(synced) == waits
    assert {path.stat().st_mode & 0o077 for path in tmp_path.rglob("*")} == {0}


def test_csv_cells_are_never_formulas(tmp_path):
    span = Span(0, 4, "@Sign", ("C1", "C2"), confidence=0.5, extra={"logmar": -0.1})

    write_documents([Document("+id", "=1+1", (span,))], tmp_path / "out.csv", fields=["confidence", "logmar", "name"])

    with (tmp_path / "out.csv").open(encoding="utf-8-sig") as file:
        assert (row := list(csv.reader(file))[1])[:9] == [
            "'+id",
            "0",
            "4",
            "'=1+1",
            "'@Sign",
            "C1|C2",
            "0.5",
            "-0.1",
            "",
        ]
        assert row[9:] == ["", "", "", "", "'=1+1"]


def test_a_tagger_s_fields_survive_on_the_way_to_a_linker(tmp_path):
    span = Span(3, 7, "VA", confidence=0.9, extra={"logmar": 0.48})
    write_documents([Document("n1", "VA 6/18", (span,), {"patient": "p1"})], tmp_path / "out.jsonl")

    (note,) = read_notes(tmp_path / "out.jsonl")

    assert (note.spans[0].confidence, note.spans[0].extra, note.meta) == (0.9, {"logmar": 0.48}, {"patient": "p1"})
    assert (tmp_path / "out.jsonl").stat().st_mode & 0o077 == 0


def test_nothing_of_the_user_s_is_lost_to_a_write(tmp_path):
    def failing():
        yield Document("n1", "new")
        raise ClinlabError("stopped")

    (tmp_path / "out.jsonl").write_text("old")

    with pytest.raises(ClinlabError, match="stopped"):
        write_documents(failing(), tmp_path / "out.jsonl")
    with pytest.raises(ClinlabError, match="in use"):
        write_documents([], tmp_path, "brat")
    assert (tmp_path / "out.jsonl").read_text() == "old"


@pytest.mark.parametrize("exists", [False, True])
def test_files_that_reach_the_brat_folder_during_a_write_are_kept(tmp_path, exists):
    out = tmp_path / "out"
    if exists:
        out.mkdir()

    def notes():
        yield Document("n1", "ours")
        out.mkdir(exist_ok=True)
        (out / "n1.ann").write_text("theirs")
        (out / "thesis.docx").write_text("theirs")
        yield Document("n2", "ours")

    write_documents(notes(), out)

    assert {path.name: path.read_text() for path in out.iterdir()} == {
        **dict.fromkeys(["n1.ann", "thesis.docx"], "theirs"),
        **dict.fromkeys(["n1#2.txt", "n2.txt"], "ours"),
        **dict.fromkeys(["n1#2.ann", "n2.ann"], ""),
    }


def test_an_empty_brat_folder_stays_the_same_folder_and_loses_a_killed_write_s_leftovers(tmp_path):
    for folder in (tmp_path, tmp_path / "out"):
        (folder / ".unfinished-killed").mkdir(parents=True)
        (folder / ".unfinished-killed/n0.txt").write_text("a note")
    inode = (tmp_path / "out").stat().st_ino

    write_documents([Document("n1", "text")], tmp_path / "out")

    assert sorted(path.name for path in tmp_path.rglob("*")) == ["n1.ann", "n1.txt", "out"]
    assert (tmp_path / "out").stat().st_ino == inode


def test_a_bad_file_is_reported_and_the_rest_go_on(tmp_path):
    (tmp_path / "ward").mkdir()
    files = {
        "a.txt": b"\xef\xbb\xbfone\r\n",
        "b.txt": b"\x81\x8d\xff",
        "c.pdf": b"%PDF",
        "ward/a.txt": b"",
        "d.txt": b"",
    }
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)
    with (tmp_path / "d.txt").open("wb") as file:
        file.truncate(MAX_NOTE_BYTES + 1)
    errors = []

    notes = list(read_notes(tmp_path, errors.append))

    assert notes == [Document("a", "one\r\n"), Document("ward/a", "")]
    assert [str(error).removeprefix(f"{tmp_path}/")[:15] for error in errors] == [
        "b.txt is not te",
        "c.pdf is not pl",
        "d.txt is larger",
    ]


def test_a_bad_line_is_reported_and_changes_no_other(tmp_path):
    lines = [
        '{"id": "a", "text": "niño"}'.encode(),
        b'{"text": "\x81"}',
        b"{broken",
        b"",
        b'{"id": 1}',
        '{"text": "é"}'.encode(),
    ]
    (tmp_path / "notes.jsonl").write_bytes(b"\r\n".join(lines))
    errors = []

    notes = list(read_notes(tmp_path / "notes.jsonl", errors.append))

    assert [note.text for note in notes] == ["niño", "é"]
    assert [str(error).partition("line ")[2][0] for error in errors] == ["2", "3", "5"]
    with pytest.raises(ClinlabError, match="line 2"):
        list(read_notes(tmp_path / "notes.jsonl"))


def test_notes_stream_in_less_memory_than_their_file(tmp_path):
    (tmp_path / "notes.jsonl").write_text((json.dumps({"text": "word " * 1000}) + "\n") * 1000)

    tracemalloc.start()
    deque(read_notes(tmp_path / "notes.jsonl"), maxlen=0)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()

    assert peak < (tmp_path / "notes.jsonl").stat().st_size / 10
