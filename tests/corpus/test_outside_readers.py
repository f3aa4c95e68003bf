import gzip
import re
import subprocess
import tomllib
import zipfile
from pathlib import Path
from textwrap import dedent, indent

import pytest
from outside_packages import install_package

from clinlab.core.errors import ClinlabError
from clinlab.corpus import checks, formats
from clinlab.corpus.assembly import without_repeats
from clinlab.corpus.notes import read_notes
from clinlab.corpus.reading import read_documents
from clinlab.studies.inputs import read_input
from clinlab.terminology.reading import read_terminology

PAGE = Path(__file__).parents[2] / "docs/extending/reader.md"
IMPORTS = """
from clinlab.core.errors import ClinlabError
from clinlab.corpus.alignment import RawDocument, RawSpan
from clinlab.corpus.document import Document, Span
from clinlab.corpus.readers.base import Match, Reader
"""
QUOTES = {"n1": ["high fever"], "n2": ["cough", "rash"]}


@pytest.fixture
def example(tmp_path, monkeypatch):
    """The package and the files that the page of the docs writes."""
    script = "".join(re.findall(r"^```bash\n(.*?)^```$", PAGE.read_text(), re.MULTILINE | re.DOTALL))
    subprocess.run(["bash", "-eu", "-c", script], cwd=tmp_path, check=True)
    project = tomllib.loads((tmp_path / "bracketlab/pyproject.toml").read_text())["project"]
    install_package(tmp_path / "bracketlab", monkeypatch, project["entry-points"])
    return tmp_path / "ward"


@pytest.fixture
def add_reader(tmp_path, monkeypatch):
    """Installs the format `mine`, from the body of its class. Returns an empty folder for its files."""

    def add(body):
        for name in ("package", "data"):
            (tmp_path / name).mkdir()
        code = f"{IMPORTS}\nclass Mine(Reader):\n    suffixes = ('.mine',)\n{indent(dedent(body), '    ')}"
        (tmp_path / "package/outside_reader.py").write_text(code)
        install_package(tmp_path / "package", monkeypatch, {"clinlab.readers": {"mine": "outside_reader:Mine"}})
        return tmp_path / "data"

    return add


def quotes(documents):
    return {document.id: list(map(document.quote, document.spans)) for document in documents}


@pytest.mark.parametrize("form", ["file", "folder", "zip", "gzipped UTF-16"])
def test_the_docs_reader_is_recognised_wherever_documents_are_read(example, form):
    file = example / "monday.brk"
    path = {"file": file, "folder": example, "zip": example / "a.zip", "gzipped UTF-16": example / "a.BRK.gz"}[form]
    if form == "zip":
        with zipfile.ZipFile(path, "w") as archive:
            archive.write(file, "inner/monday.brk")
    elif form == "gzipped UTF-16":
        path.write_bytes(gzip.compress(file.read_text().replace("\n", "\r\n").encode("utf-16")))

    assert quotes(read_documents(path)) == QUOTES
    assert quotes(read_notes(path)) == QUOTES
    assert quotes(read_input(path)) == QUOTES
    assert quotes(read_input(path, needs_spans=True)) == QUOTES


def test_the_audit_reads_the_docs_corpus_and_terminology(example, clinlab):
    assert re.search(r"in the terminology +2 \(100.0%\)", clinlab("audit", "ward", "--kb", "codes.eq").stdout)
    assert read_terminology("codes.eq", "equals").concepts[0].aliases == ("fever", "pyrexia")


def test_a_folder_may_mix_an_outside_format_with_plain_notes(example):
    (example / "a.txt").write_text("Well.")
    (example / "bad.brk").write_text("Jane is ill")
    errors = []

    assert quotes(read_input(example, on_error=errors.append)) == {"a": [], **QUOTES}
    assert [str(error).removeprefix(f"{example}/")[:15] for error in errors] == ["bad.brk, line 1"]


def test_the_files_that_an_outside_reader_does_not_open_are_counted(example):
    (example / "a.txt").write_text("Well.")
    (example / "README.md").write_text("")

    assert read_documents(example).counts == {"unread_files": 1}


@pytest.mark.parametrize("suffix", [".txt", ".csv", ".xml"])
def test_content_wins_over_a_shared_suffix_and_over_a_refusal_by_name(add_reader, suffix):
    folder = add_reader("""
        suffixes = (".txt", ".csv", ".xml")
        def recognise(self, file):
            return Match.CERTAIN if file.head().startswith("<GateDocument>") else Match.NO
        def read_file(self, file):
            yield Document(file.id, file.read_text()[14:], (Span(0, 5, "Sign"),))
    """)
    (folder / f"a{suffix}").write_text("<GateDocument>fever")
    (folder.parent / "other.csv").write_text("mention,code\ncough,R05\n")

    assert quotes(read_documents(folder)) == quotes(read_input(folder)) == {"a": ["fever"]}
    assert quotes(read_documents(folder.parent / "other.csv")) == {"other-1": ["cough"]}


def test_two_readers_that_claim_a_file_equally_are_both_named(add_reader):
    folder = add_reader("suffixes = ('.csv',)\ndef read_file(self, file): return []")
    (folder / "a.csv").write_text("mention,code\ncough,R05\n")

    with pytest.raises(ClinlabError, match="table or mine"):
        read_documents(folder)
    assert len(read_documents(folder, "table")) == 1


def test_a_standoff_format_gives_a_tagger_its_texts_and_a_linker_its_spans(add_reader):
    folder = add_reader("""
        suffixes, standoff = (".mine", ".txt"), True
        def read(self, files):
            found = {file.suffix: file.read_text() for file in files}
            yield RawDocument("a", found[".txt"], [RawSpan(Span(6, 11, "Sign"), found[".mine"])])
    """)
    (folder / "a.txt").write_text("Niño fever", encoding="utf-8")
    (folder / "a.mine").write_text("fever")

    assert quotes(read_input(folder)) == {"a": []}
    # The offsets count bytes, and the quote shows it.
    assert quotes(read_input(folder, needs_spans=True)) == {"a": ["fever"]}


def test_a_streaming_reader_goes_on_after_a_bad_record(add_reader):
    folder = add_reader("""
        streams = True
        def read_file(self, file):
            yield ClinlabError("first record")
            yield Document("a", "fever", (Span(0, 9),))
            while True:
                yield Document("b", "cough")
    """)
    (folder / "a.mine").write_text("")
    errors = []

    assert next(read_input(folder, on_error=errors.append)).id == "b"
    assert len(errors) == 2 and "document 2: a span's offsets" in str(errors[1])


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("yield int(text)", r"ValueError at .*outside_reader.py, line 11"),
        ("import json; yield json.loads(text)", r"JSONDecodeError at .*outside_reader.py, line 11"),
        ("return None", "returned NoneType"),
        ("return Document('a', text)", "returned Document"),
        ("yield {'text': text}", "document 1: it is a dict"),
        ("yield Document('a', text.encode())", "its text has the type bytes"),
        ("yield Document('a', text, [(0, 4, text)])", "one of its spans has the type tuple"),
        ("yield Document('a', text, [Span('0', '4')])", "offset has the type str"),
        ("yield Document('a', text, [Span(0, 4, None)])", "label has the type NoneType"),
        ("yield Document('a', text, [Span(0, 4, 'Name', 'R50')])", "codes are not a tuple"),
        ("yield Document(text, text, [Span(0, 99, 'Name')])", "offsets of 1 of 1 spans"),
        ("yield Document('a', text, [Span(0, len(text), text)])", "labels look like text"),
        ("yield from (Document('a', text, [Span(0, end, 'Name')]) for end in (4, 8))", "twice, with different spans"),
    ],
)
def test_a_readers_mistake_is_named_and_no_note_is_quoted(add_reader, code, message):
    folder = add_reader(f"def read_file(self, file):\n    text = file.read_text()\n    {code}")
    (folder / "a.mine").write_text("Jane Doe has had a fever")

    with pytest.raises(ClinlabError, match=message) as raised:
        without_repeats(read_documents(folder))

    assert "Jane" not in str(raised.value)
    assert raised.value.__context__ is None or raised.value.__suppress_context__


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("pass", "no method read_file"),
        ("suffixes = '.mine'\ndef read_file(self, file): ...", "must be a tuple"),
        ("import absent_library", "cannot be loaded"),
    ],
)
def test_a_reader_that_does_not_load_stops_no_other_format(add_reader, monkeypatch, body, message):
    folder, warnings = add_reader(body), []
    (folder / "a.conll").write_text("fever B-Sign\n")
    monkeypatch.setattr(formats.logger, "warning", lambda _, text: warnings.append(text))

    assert len(read_documents(folder)) == 1
    assert message in warnings[0]
    with pytest.raises(ClinlabError, match=message):
        read_documents(folder, "mine")


def test_a_span_that_is_left_out_of_a_file_among_notes_gets_a_warning(add_reader, monkeypatch):
    folder = add_reader("def read_file(self, file): yield Document('a', 'x', [Span(0, 1)] * 200 + [Span(0, 2)])")
    (folder / "a.mine").write_text("")
    warnings = []
    monkeypatch.setattr(checks.logger, "warning", lambda _, text: warnings.append(text))

    assert len(next(read_notes(folder)).spans) == 200
    assert "1 of 201 spans" in warnings[0]
