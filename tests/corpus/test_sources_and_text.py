import gzip
import io
import tarfile
import zipfile

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from clinlab.core.errors import ClinlabError
from clinlab.corpus.decoding import decode
from clinlab.corpus.sources import as_source, digest_input, walk
from clinlab.corpus.text import read_lines

FILES = {"a/one.txt": b"1", "a/two.ann": b"2", "b/three.txt": b"3", "__MACOSX/a/._one.txt": b"x", ".hidden.txt": b"x"}


def read_text(path, **options):
    return as_source(path).read_text(**options)


def pack(path, files):
    if path.suffix == ".zip":
        with zipfile.ZipFile(path, "w") as archive:
            for name, content in files.items():
                archive.writestr(name, content)
    elif path.suffix == ".gz":
        with tarfile.open(path, "w:gz") as archive:
            for name, content in files.items():
                member = tarfile.TarInfo(f"./{name}")
                member.size = len(content)
                archive.addfile(member, io.BytesIO(content))
    else:
        for name, content in files.items():
            (path / name).parent.mkdir(parents=True, exist_ok=True)
            (path / name).write_bytes(content)
    return path


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("name", ["note.txt", "note.TXT.gz"])
def test_what_windows_and_excel_write_reads_the_same(tmp_path, encoding, name):
    text = "Niño con «fiebre» de 39 °C\r\ny tos\fseca\n"
    content = text.encode(encoding)
    (tmp_path / name).write_bytes(gzip.compress(content) if name.endswith(".gz") else content)

    assert read_text(tmp_path / name) == text
    assert list(read_lines(tmp_path / name)) == [(1, "Niño con «fiebre» de 39 °C"), (2, "y tos\fseca")]


@given(st.text().filter(lambda text: not text.startswith("\ufeff")))
@example("ii»")
@example("|№|")
def test_valid_utf8_is_never_taken_for_another_encoding(text):
    assert decode(text.encode(), "note") == text


@pytest.mark.parametrize(
    "text", ["RÉSUMÉ: ÉTAT FÉBRILE", "39°C", "é", "FIÈVRE", "ÄÖÜ", "AÇÃO", "“tos”", "½ cp à 8h", "päänsärkyä ja yskää"]
)
def test_a_short_western_text_in_windows_1252_is_read(text):
    assert decode(text.encode("cp1252"), "note") == text


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("Больной жалуется на головную боль", "cp1251"),
        ("R50.9,Fever unspecified\n" * 5 + "R05,Кашель\n", "cp1251"),
        ("Πυρετός και βήχας", "cp1253"),
        ("患者は発熱と咳がある", "shift_jis"),
    ],
)
def test_another_code_page_is_refused_and_not_garbled(text, encoding):
    with pytest.raises(ClinlabError, match="Save it as UTF-8"):
        decode(text.encode(encoding), "note")


@pytest.mark.parametrize("damage", [lambda data: data[:-1], lambda data: data[:9] + b"\xe9" + data[9:]])
def test_damaged_utf8_is_refused_and_not_read_as_windows_1252(damage):
    with pytest.raises(ClinlabError, match="or it is damaged"):
        decode(damage("Niño con fiebre y náuseas. Mejoró".encode()), "note")


def test_windows_1252_that_holds_a_utf8_sequence_by_chance_is_read():
    text = "«\xa0en bonne santé\xa0»"

    assert decode(text.encode("cp1252"), "note") == text


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
@pytest.mark.parametrize("before", [2**14 - 1, 2**14, 2**15 - 1])
def test_the_encoding_does_not_depend_on_where_the_sample_is_cut(encoding, before):
    text = "a" * before + "é" + "aé" * 2**14

    assert decode(text.encode(encoding), "note") == text


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_lines_stream_past_the_part_that_settles_the_encoding(tmp_path, encoding):
    (tmp_path / "big.txt").write_bytes((("€" * 999 + "\n") * 600).encode(encoding))

    assert [line for _, line in read_lines(tmp_path / "big.txt")] == ["€" * 999] * 600


def test_a_late_accent_still_settles_the_encoding(tmp_path):
    (tmp_path / "late.csv").write_bytes(("plain\n" * 100_000 + "Ménière\n").encode("cp1252"))

    assert list(read_lines(tmp_path / "late.csv"))[-1] == (100_001, "Ménière")


@pytest.mark.parametrize("name", ["corpus", "corpus.zip", "corpus.tar.gz"])
def test_an_archive_reads_like_a_folder(tmp_path, name):
    path = pack(tmp_path / name, FILES)

    assert [(file.relative, file.read()) for file in walk(path, [".txt"])] == [
        ("a/one.txt", b"1"),
        ("b/three.txt", b"3"),
    ]
    assert [file.relative for file in walk(path / "a")] == ["one.txt", "two.ann"]
    assert read_text(path / "b" / "three.txt") == "3"
    with pytest.raises(ClinlabError, match="Check the path"):
        read_text(path / "b" / "four.txt")


def test_a_path_into_an_archive_is_hashed_by_its_own_members(tmp_path):
    first = pack(tmp_path / "first.zip", FILES)
    second = pack(tmp_path / "second.zip", FILES | {"b/three.txt": b"changed"})

    assert digest_input(first / "a") == digest_input(second / "a")
    assert digest_input(first / "b") != digest_input(second / "b")


@pytest.mark.parametrize("name", ["cut.txt.gz", "cut.zip", "cut.tar.gz"])
def test_a_damaged_download_is_named(tmp_path, name):
    (tmp_path / name).write_bytes(gzip.compress(b"text" * 500)[:20])

    with pytest.raises(ClinlabError, match=f"{name} cannot be read"):
        read_text(tmp_path / name)


def test_the_size_limit_counts_unpacked_bytes(tmp_path):
    (tmp_path / "note.txt.gz").write_bytes(gzip.compress(b" " * 3 * 2**20))

    with pytest.raises(ClinlabError, match="limit of 2 MB"):
        read_text(tmp_path / "note.txt.gz", limit=2 * 2**20)


def test_a_link_back_to_a_parent_folder_is_not_followed(tmp_path):
    folder = pack(tmp_path / "notes", {"inner/one.txt": b"1"})
    (folder / "inner" / "up").symlink_to(folder)

    assert [file.relative for file in walk(folder)] == ["inner/one.txt"]
