import gzip
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from outside_packages import install_package

from clinlab.core.errors import ClinlabError
from clinlab.corpus.alignment import RawDocument, RawSpan, align
from clinlab.corpus.document import Span
from clinlab.corpus.readers._tags import from_tags
from clinlab.corpus.reading import read_documents

TEXT = "Niño 😀 has high fever"
SPAN = {"start": 11, "end": 21, "label": "Sign"}
BIOC_ANNOTATION = {"infons": {"type": "Sign"}, "text": "high fever", "locations": [{"offset": 11, "length": 10}]}
SAMPLES = {
    "a.txt": "d1|t|Niño 😀\nd1|a|has high fever\nd1\t11\t21\thigh fever\tSign\tC1\textra\nd1\tCID\tC1\tC2\n\n",
    "padded.pubtator": "d1|t|Niño 😀  \nd1|a|has high fever \nd1\t11\t21\thigh fever\tSign\n",
    "a.conll": "Niño\tO\n😀\tO\nhas\tO\nhigh\tB-Sign\nfever\tI-Sign\n",
    "iob1.tsv": "-DOCSTART- -X- O\n\nNiño NN O\n😀 SYM O\nhas VB O\nhigh JJ I-Sign\nfever NN I-Sign\n\n",
    "numbered.conll": "# id = 1\n1\tNiño\tO\n2\t😀\tO\n3\thas\tO\n4\thigh\tB-Sign\n5\tfever\tE-Sign\n",
    "headed.tsv": "POS\tWord\tTag\nN\tNiño\tO\nS\t😀\tO\nV\thas\tO\nJ\thigh\tB-Sign\nN\tfever\tL-Sign\n",
    "ours.jsonl": json.dumps({"id": "d1", "text": TEXT, "spans": [SPAN]}) + "\n\n",
    "array.json": json.dumps([{"ID": 1, "Text": TEXT, "Spans": [SPAN]}], indent=1),
    "tags.jsonl": json.dumps({"tokens": TEXT.split(), "ner_tags": ["O", "O", "O", "B-Sign", "I-Sign"]}),
    "doccano.jsonl": json.dumps({"id": 1, "text": TEXT, "label": [[11, 21, "Sign"]], "Comments": []}),
    "related.jsonl": json.dumps({"text": TEXT, "entities": [{"label": "Sign", "start_offset": 11, "end_offset": 21}]}),
    "prodigy.jsonl": json.dumps({"text": "No", "answer": "reject"}) + "\n" + json.dumps({
        "text": TEXT, "answer": "accept", "tokens": [{"text": word} for word in TEXT.split()],
        "spans": [{"start": 12, "end": 22, "token_start": 3, "token_end": 4, "label": "Sign"}],
    }),
    "bigbio.jsonl": json.dumps({
        "id": "0", "document_id": "d1",
        "passages": [{"text": ["Niño 😀"], "offsets": [[0, 6]]}, {"text": ["has high fever"], "offsets": [[7, 21]]}],
        "entities": [{"type": "Sign", "text": ["high fever"], "offsets": [[11, 21]], "normalized": [{"db_id": "C1"}]}],
    }),
    "bioc.json": json.dumps(
        {"documents": [{"id": "d1", "passages": [{"offset": 0, "text": TEXT, "annotations": [BIOC_ANNOTATION]}]}]},
        indent=1,
    ),
    "bytes.xml": (
        '<?xml version="1.0" encoding="UTF-8"?>\n<!DOCTYPE collection SYSTEM "BioC.dtd">\n'
        '<collection><document><id>d1</id>'
        f'<passage><offset>0</offset><text>{TEXT}</text><annotation><infon key="type">Sign</infon>\n'
        '<location offset="15" length="10"/><text>high fever</text></annotation></passage></document></collection>'
    ),
    "context.csv": f"Mention,Label,Sentence\nhigh fever,Sign,{TEXT}\n",
    "offsets.csv": f"text;start;end;label\n{TEXT};11;21;Sign\n",
}  # fmt: skip
SAVED = {
    "as it is": str.encode,
    "on Windows": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "as Unicode text": lambda text: text.encode("utf-16"),
    "gzipped": lambda text: gzip.compress(text.encode()),
}


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder / next(iter(files))


def quotes(documents):
    return [(document.quote(span), span.label) for document in documents for span in document.spans]


@pytest.mark.parametrize("saved", SAVED)
@pytest.mark.parametrize("name", SAMPLES)
def test_every_format_gives_the_same_span(tmp_path, name, saved):
    path = write(tmp_path, {f"{name}.gz" if saved == "gzipped" else name: SAVED[saved](SAMPLES[name])})

    (document,) = read_documents(path)

    assert document.text.strip() == TEXT
    assert [(span.start, span.end, span.label) for span in document.spans] == [(11, 21, "Sign")]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.pubtator", "d1|t|Jane\nJane is ill\n", "line 2: this is not PubTator"),
        ("a.pubtator", "d1|t|Jane\nd2\t0\t4\tJane\tName\t\n", "line 2: no title line"),
        ("a.pubtator", "d1|t|Jane is ill\nd1\t1\t5\tJane\tName\t\n", r"offsets of 1 of 1 spans .* line 2"),
        ("a.conll", "ill\tO\nJane\n", "line 2: a CoNLL line"),
        ("a.jsonl", '{"text": "ok"}\n{"text": "Jane\n', "line 2: this is not valid JSON"),
        ("a.jsonl", '{"tokens": ["Jane"], "ner_tags": [1]}', "the tags are numbers"),
        ("a.jsonl", '{"tokens": ["Jane", "is"], "ner_tags": ["O"]}', "one tag for each of the 2 tokens"),
        ("a.jsonl", '{"tokens": ["is"], "ner_tags": ["Jane"]}', "the tag of token 1"),
        ("a.jsonl", '{"text": "Jane", "spans": [{"start": 0, "end": 9}]}', "offsets of 1 of 1"),
        ("a.jsonl", '{"text": "Jane", "spans": [{"start": 0}]}', "a start and an end"),
        ("a.jsonl", '{"text": "Jane", "spans": "Jane"}', "wrong shape"),
        ("a.jsonl", '{"text": "Jane", "spans": [{"start": 0, "end": 4, "codes": [1.23e17]}]}', "spreadsheet"),
        ("a.jsonl", "[" * 5000, "not valid JSON"),
        ("a.xml", "<collection><document>Jane</collection>", "line 1: this is not well-formed XML"),
        ("a.xml", "<a><document><id>Jane</id></document></a>", "document 1: this is not BioC"),
        ("a.csv", "text,code\nJane,1.23E+17\n", r"line 2: the code 1\.23E\+17"),
        ("a.csv", "text,start,code\nJane,0,C1\n", "no column for the end"),
        ("a.csv", "doc,text,start,end,code\nd1,Jane,0,3,C1\n", "offsets of 1 of 1"),
        ("a.txt", "Jane is ill\n", "does not settle its format"),
        ("a.conll", "\n", "holds no documents"),
    ],
)
def test_bad_input_is_named_and_never_quoted(tmp_path, name, content, message):
    with pytest.raises(ClinlabError, match=message) as refusal:
        read_documents(write(tmp_path, {name: content}))
    assert "Jane" not in str(refusal.value)


def test_bioc_never_reads_an_outside_entity(tmp_path):
    secret = write(tmp_path, {"secret.txt": "secret"})
    xml = f'<!DOCTYPE c [<!ENTITY e SYSTEM "{secret.as_uri()}">]><c><document><id>&e;</id></document></c>'

    with pytest.raises(ClinlabError, match="not well-formed"):
        read_documents(write(tmp_path, {"a.xml": xml}))


@pytest.mark.parametrize(("bad", "refused"), [(1, False), (2, True)])
def test_mismatches_are_counted_up_to_one_in_a_hundred(tmp_path, bad, refused):
    lines = ["d1|t|a fever", *["d1\t2\t7\tfever\tSign\tC1"] * (100 - bad), *["d1\t0\t5\tfever\tSign\tC1"] * bad]
    path = write(tmp_path, {"a.pubtator": "\n".join(lines)})

    if refused:
        with pytest.raises(ClinlabError, match="being misread"):
            read_documents(path)
    else:
        documents = read_documents(path)
        assert (len(documents[0].spans), documents.counts) == (99, {"offset_mismatches": 1})


def test_shifted_offsets_without_quotes_draw_a_warning(tmp_path, monkeypatch):
    warnings = []
    monkeypatch.setattr("clinlab.corpus.checks.logger.warning", lambda *parts: warnings.append(parts[0] % parts[1:]))

    read_documents(write(tmp_path, {"a.jsonl": json.dumps({"text": TEXT, "spans": [SPAN | {"end": 20}]})}))

    assert "inside a word, the first at" in warnings[0]


COUNTINGS = {
    "characters": len,
    "without CR": lambda text: len(text.replace("\r", "")),
    "with the mark": lambda text: len(text) + 1,
    "UTF-16": lambda text: len(text.encode("utf-16-le")) // 2,
    "bytes with the mark": lambda text: len(text.encode("utf-8-sig")),
}


@given(st.lists(st.sampled_from(["a", " ", "é", "😀", "\r\n"])).map("".join), st.sampled_from(list(COUNTINGS)))
def test_the_quote_decides_what_offsets_count(before, counting):
    start, end = COUNTINGS[counting](before), COUNTINGS[counting](f"{before}fièvre")

    (span,) = align(RawDocument("d", f"{before}fièvre\r\nfin", [RawSpan(Span(start, end), "fièvre")], bom=True))

    assert (span.start, span.end) == (len(before), len(before) + 6)


@given(
    st.lists(st.tuples(st.sampled_from(["", "A", "B-c"]), st.integers(1, 3))),
    st.sampled_from(["IOB1", "IOB2", "IOBES"]),
)
def test_every_tag_scheme_gives_the_same_entities(runs, scheme):
    tags, expected, previous = [], [], ""
    for label, length in runs:
        prefixes = ["I" if scheme == "IOB1" and label != previous else "B", *"I" * (length - 1)]
        if scheme == "IOBES":
            prefixes[-1] = "E" if length > 1 else "S"
        if label:
            expected.append(Span(2 * len(tags), 2 * (len(tags) + length) - 1, label))
        tags += [f"{prefix}-{label}" if label else "O" for prefix in prefixes]
        previous = label

    assert [mark.span for mark in from_tags(["x"] * len(tags), tags, "here").spans] == expected


def test_brat_keeps_pieces_codes_and_quotes_that_run_on(tmp_path):
    annotations = (
        "T1\tSign 0 4;15 19\tleft pain\nN1\tReference T1 SCT:22253000\tpain\nN2\tReference T1 SCT:7771000\tleft\n"
        "T2\tSign 20 30\tand\r\nfever\nR1\tWith Arg1:T1 Arg2:T2\n*\tOR T1 T2\n"
        "#1\tAnnotatorNotes T2\ta note\nof two lines\n"
    )
    files = {"b/a.txt": "left and right pain and\r\nfever", "b/a.ann": annotations, "b/new.txt": "Not opened yet"}
    write(tmp_path, files)

    documents = read_documents(tmp_path)

    assert [document.id for document in documents] == ["a"]
    assert documents[0].spans == (
        Span(0, 19, "Sign", ("SCT:22253000", "SCT:7771000"), ((0, 4), (15, 19))),
        Span(20, 30, "Sign"),
    )
    assert documents.counts == {"texts_without_annotations": 1, "other_annotations": 2}


def test_brat_names_an_annotation_file_without_its_text(tmp_path):
    with pytest.raises(ClinlabError, match=r"a\.ann has no a\.txt"):
        read_documents(write(tmp_path, {"a.ann": "T1\tSign 0 5\tfever\n"}).parent)


@pytest.mark.parametrize("offsets", ["start_span\tend_span", "span_ini\tspan_end", "off0\toff1"])
@pytest.mark.parametrize("texts", ["texts", "notes.jsonl", "notes.csv"])
def test_a_table_points_into_texts(tmp_path, offsets, texts):
    table = f"filename\tlabel\t{offsets}\ttext\tcode\tpatient\nd1.txt\tSign\t11\t21\thigh fever\t007+8\tp1\n"
    notes = {"notes.jsonl": json.dumps({"id": "d1", "text": TEXT}), "notes.csv": f"id,text\nd1,{TEXT}\n"}
    path = write(tmp_path, {"a.tsv": table, "texts/d1.txt": TEXT, "texts/unread.txt": b"\x81", **notes})

    (document,) = read_documents(path, texts=tmp_path / texts)

    assert (document.id, document.text, document.meta) == ("d1", TEXT, {"patient": "p1"})
    assert document.spans == (Span(11, 21, "Sign", ("007", "8")),)


def test_a_table_without_texts_keeps_its_documents_and_offsets(tmp_path):
    path = write(tmp_path, {"a.csv": "document,start,end,text,code\nd1,4,14,high fever,C1\nd1,9,14,fever,C2\n"})

    (document,) = read_documents(path)

    assert [(span.start, document.quote(span)) for span in document.spans] == [(4, "high fever"), (9, "fever")]


def test_rows_without_offsets_take_whole_words_in_turn(tmp_path):
    path = write(
        tmp_path,
        {"a.csv": "doc,mention,code\nd1,pain,C1\nd1,pain,C2\nd1,'-2 D,C3\n", "t/d1.txt": "painful pain, pain, -2 D"},
    )

    (document,) = read_documents(path, texts=tmp_path / "t")

    assert [(span.start, span.codes) for span in document.spans] == [(8, ("C1",)), (14, ("C2",)), (20, ("C3",))]


def test_a_bare_list_of_mentions_is_a_corpus(tmp_path):
    documents = read_documents(write(tmp_path, {"a.csv": "mention,code\nfever,C1\ntos,C2\n"}))

    assert (documents.unit, quotes(documents)) == ("mentions", [("fever", ""), ("tos", "")])


def test_labels_are_mapped_in_any_case_and_the_rest_counted(tmp_path):
    path = write(tmp_path, {"a.conll": "fever\tB-COND\ntos\tB-cond\naspirin\tB-DRUG\n"})

    documents = read_documents(path, labels={"Cond": "Disease"})

    assert quotes(documents) == [("fever", "Disease"), ("tos", "Disease")]
    assert documents.counts == {"spans_of_other_labels": 1}
    with pytest.raises(ClinlabError, match="Did you mean DRUG"):
        read_documents(path, labels=["DRUGS"])


def test_an_installed_package_adds_a_format(tmp_path, monkeypatch):
    code = (
        "from clinlab.corpus.document import Document, Span\n"
        "def read(path):\n    yield Document('d1', path.read_text(), (Span(0, 5, 'Sign'),))\n"
    )
    path = write(tmp_path, {"a.mine": "fever", "my_reader.py": code})
    install_package(tmp_path, monkeypatch, {"clinlab.readers": {"mine": "my_reader:read"}})

    assert quotes(read_documents(path, "mine")) == [("fever", "Sign")]
