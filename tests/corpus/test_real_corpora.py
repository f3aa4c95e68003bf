import pytest

from clinlab.corpus.checks import spans_in_file
from clinlab.corpus.labels import count_labels
from clinlab.corpus.reading import read_documents
from clinlab.corpus.writing import write_documents

SENTENCES = {"train": (5424, 5134), "devel": (923, 787), "test": (940, 960)}
# A path, its documents, a label (or None for all) and its spans.
PUBLISHED = [
    ("linking/ncbi_disease/NCBItrainset_corpus.txt", 593, None, 5145),
    ("linking/ncbi_disease/NCBIdevelopset_corpus.txt", 100, None, 787),
    ("linking/ncbi_disease/NCBItestset_corpus.txt", 100, None, 960),
    ("linking/symptemist/linking_train.tsv", 744, None, 8276),
    ("linking/symptemist/linking_test.tsv", 246, None, 2848),
    ("linking/symptemist/texts.tar.gz", 750, None, 9092),
    *(
        (f"ner/ncbi-disease/{scheme}/{split}.tsv", sentences, "Disease", spans)
        for scheme in ("iob", "iobes")
        for split, (sentences, spans) in SENTENCES.items()
    ),
    ("ner/bc5cdr-disease/iob/train.tsv", 4560, "Disease", 4182),
    ("ner/bc5cdr-disease/iob/devel.tsv", 4581, "Disease", 4246),
    ("ner/bc5cdr-disease/iob/test.tsv", 4797, "Disease", 4424),
    ("ner/chia/chia_without_scope.tar.gz", 2000, None, 44616),
    ("ner/neurotrialner/train.jsonl", 787, "COND", 3548),
    ("ner/neurotrialner/dev.jsonl", 153, "COND", 729),
    ("ner/neurotrialner/test.jsonl", 153, "COND", 683),
    ("ner/neurotrialner/prodigy_sample.jsonl", 54, None, 261),
    *((f"ner/biored/Dev.BioC.{kind}", 100, None, 3533) for kind in ("XML", "JSON")),
    *((f"ner/biored/Test.BioC.{kind}", 100, None, 3535) for kind in ("XML", "JSON")),
    ("ner/ct-ebm-sp/train.jsonl", 13460, "DISO", 7645),
    ("ner/ct-ebm-sp/dev.jsonl", 4496, "DISO", 2646),
    ("ner/ct-ebm-sp/test.jsonl", 4402, "DISO", 2492),
    ("ner/ct-ebm-sp/100_new_eudract.tar.gz", 100, None, 9944),
]


@pytest.mark.parametrize(("path", "size", "label", "spans"), PUBLISHED)
def test_a_public_corpus_has_its_published_counts_and_survives_writing(real_data, tmp_path, path, size, label, spans):
    texts = real_data / "linking/symptemist/texts.tar.gz" if "linking_" in path else None

    documents = read_documents(real_data / path, texts=texts)

    assert (len(documents), count_labels(documents)[label] if label else spans_in_file(documents)) == (size, spans)
    assert len(documents.mismatches) == (3 if "chia" in path else 0)
    write_documents(documents, tmp_path / "all.jsonl")
    assert read_documents(tmp_path / "all.jsonl") == documents
    sample = {document.id: document for document in documents[:: len(documents) // 50]}
    write_documents(sample.values(), tmp_path / "brat")
    assert {document.id: document for document in read_documents(tmp_path / "brat")} == sample


@pytest.mark.parametrize(
    ("first", "second"),
    [("biored/Dev.BioC.XML", "biored/Dev.BioC.JSON"), ("ncbi-disease/iob/test.tsv", "ncbi-disease/iobes/test.tsv")],
)
def test_two_formats_of_one_corpus_agree(real_data, first, second):
    assert read_documents(real_data / "ner" / first) == read_documents(real_data / "ner" / second)
