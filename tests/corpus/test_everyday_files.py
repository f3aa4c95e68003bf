import pytest

from clinlab.corpus.notes import read_notes
from clinlab.corpus.reading import read_documents
from clinlab.corpus.splitting import group_keys
from clinlab.studies.inputs import read_input


@pytest.mark.parametrize("text", ["VA 6/9 R, 6/12 L", "Known chronic hepatitis B", "VA 6/9 L\nIOP 14 L\nReview soon"])
def test_a_note_whose_lines_end_like_tags_is_still_a_note(tmp_path, text):
    (tmp_path / "note.txt").write_text(text)

    notes = read_input(tmp_path / "note.txt", needs_spans=False, on_error=pytest.fail)

    assert [note.text for note in notes] == [text]


def test_a_row_with_too_many_cells_is_reported_and_later_notes_are_read(tmp_path):
    (tmp_path / "notes.csv").write_text("id,text\na,fever\nb,cough, rash\nc,pain\nd,itch\n")
    errors = []

    notes = list(read_notes(tmp_path / "notes.csv", on_error=errors.append))

    assert [note.id for note in notes] == ["a", "c", "d"]
    assert len(errors) == 1 and "line 3" in str(errors[0])


def test_a_lone_docstart_does_not_tie_all_sentences_together(tmp_path):
    sentences = "".join(f"word{number}\tB-X\n\n" for number in range(5))
    (tmp_path / "all.conll").write_text(f"-DOCSTART-\tO\n\n{sentences}")

    assert len(set(group_keys(read_documents(tmp_path / "all.conll")))) == 5
