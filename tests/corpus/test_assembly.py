from collections import Counter
from dataclasses import replace

import pytest

from clinlab.core.errors import ClinlabError
from clinlab.core.records import SPLITS
from clinlab.corpus.assembly import assemble, load_corpus
from clinlab.corpus.dealing import deal
from clinlab.corpus.document import Document, Span
from clinlab.corpus.documents import Documents
from clinlab.corpus.settings import DealSettings, SplitSettings
from clinlab.corpus.splitting import split_documents
from clinlab.corpus.statistics import describe
from clinlab.corpus.writing import write_documents

PLAIN = SplitSettings(split_by="none")


def notes(count, first=0):
    return [
        Document(f"n{number}", f"fever {number}", (Span(0, 5, "AB"[number % 2]),), {"Patient ID": f"p{number // 4}"})
        for number in range(first, first + count)
    ]


def ids(parts):
    return {split: {document.id for document in documents} for split, documents in parts.items()}


def test_a_split_depends_on_its_seed_and_not_on_the_order_of_the_file():
    parts = split_documents(notes(100), PLAIN)

    assert [len(parts[split]) for split in SPLITS] == [70, 10, 20]
    assert ids(parts) == ids(split_documents(notes(100)[::-1], PLAIN))
    assert ids(parts) != ids(split_documents(notes(100), SplitSettings(split_by="none", split_seed=1)))


def test_a_patient_stays_in_one_split():
    parts = split_documents(notes(100), SplitSettings(split_by="patient_id"))

    assert sum(len({document.meta["Patient ID"] for document in documents}) for documents in parts.values()) == 25
    with pytest.raises(ClinlabError, match="Did you mean Patient ID"):
        split_documents(notes(100), SplitSettings(split_by="Patent ID"))


def test_copies_of_a_note_stay_in_one_split():
    copies = [replace(document, id=f"copy-{document.id}") for document in notes(50)]

    parts = split_documents(notes(50) + copies, PLAIN)

    assert sum(len({document.text for document in documents}) for documents in parts.values()) == 50


def test_sentences_of_a_conll_document_stay_in_one_split(tmp_path):
    papers = (f"-DOCSTART- O\n\n{paper} B-X\nfirst O\n\n{paper} B-X\nsecond O\n\n" for paper in "abcdefghij")
    (tmp_path / "all.conll").write_text("".join(papers))

    corpus = load_corpus("papers", SPLITS, PLAIN, path=tmp_path / "all.conll")

    assert [len({sentence.text[0] for sentence in corpus.splits[split]}) for split in SPLITS] == [7, 1, 2]


def test_too_few_documents_or_an_empty_split_is_an_error(tmp_path):
    write_documents([Document("n1", "no spans")], tmp_path / "bare.jsonl")

    with pytest.raises(ClinlabError, match="a split would be empty"):
        split_documents(notes(2), PLAIN)
    for key in ("train", "validation", "path"):
        with pytest.raises(ClinlabError, match=r"mine is empty: .* has no annotated span"):
            load_corpus("mine", SPLITS, PLAIN, **{key: tmp_path / "bare.jsonl"})


def test_the_same_document_in_train_and_test_is_refused_even_past_the_limit(tmp_path):
    write_documents(notes(10), tmp_path / "train.jsonl")
    write_documents(notes(5, first=9), tmp_path / "test.jsonl")

    with pytest.raises(ClinlabError, match="share 1 documents with the same id and text, such as n9"):
        load_corpus(
            "mine", SPLITS, SplitSettings(limit=2), train=tmp_path / "train.jsonl", test=tmp_path / "test.jsonl"
        )


def test_other_overlap_is_counted():
    unnamed = {"train": Documents(notes(10), named=False), "test": Documents(notes(5, first=8), named=False)}

    assert assemble("mine", unnamed, PLAIN).counts == {"test_texts_in_train": 2}


def test_a_repeat_is_dropped_and_a_reused_id_is_numbered():
    first = notes(1)[0]

    corpus = assemble("mine", {"train": [first, first, replace(first, text="fever again")]}, PLAIN)

    assert [document.id for document in corpus.splits["train"]] == ["n0", "n0#2"]
    assert corpus.counts == {"duplicate_documents": 1, "repeated_ids": 1}
    with pytest.raises(ClinlabError, match="n0 twice, with different spans"):
        assemble("mine", {"train": [first, replace(first, spans=())]}, PLAIN)


def test_a_label_typed_in_two_ways_takes_the_spelling_of_train():
    def labelled(*labels):
        return [Document(f"{label}{len(labels)}", "fever", (Span(0, 5, label),) * 2) for label in labels]

    corpus = assemble("mine", {"test": labelled("SIGN."), "train": labelled("Sign", "CD4+", "CD4-")}, PLAIN)

    assert describe(corpus)["all"]["labels"] == {"CD4+": 2, "CD4-": 2, "Sign": 4}


def test_describe_gives_the_figures_of_a_corpus_table():
    spans = (Span(0, 1, "A"), Span(0, 3, "A"), Span(0, 11, "B"), Span(0, 11, "B", ("C1", "C2")))
    corpus = assemble("mine", {"test": [Document("n1", "a b c d e f", spans), *notes(3, 2)]}, SplitSettings(limit=1))

    assert describe(corpus)["splits"]["test"] == {
        "documents": 1,
        "spans": 4,
        "composite": 1,
        "labels": {"A": 2, "B": 2},
        "mention_length": {"mean": 3, "median": 2, "max": 6},
    }


def dealt(splits=SPLITS, **settings):
    parts = {"train": notes(140), "validation": notes(14, 200), "test": notes(28, 300)}
    return deal(assemble("mine", {split: parts[split] for split in splits}, PLAIN), DealSettings(**settings), PLAIN)


def test_a_deal_is_even_or_follows_the_size_ratio():
    assert [len(site.splits["train"]) for site in dealt(sites=4)] == [35] * 4
    assert [[len(site.splits[split]) for split in SPLITS] for site in dealt(sites=3, size_ratio=4)] == [
        [80, 8, 16],
        [40, 4, 8],
        [20, 2, 4],
    ]


def test_a_skewed_deal_loses_nothing_leaves_no_site_empty_and_ignores_test():
    sites = dealt(sites=7, label_alpha=0.1)
    labels = [Counter(document.spans[0].label for document in site.splits["train"]) for site in sites]

    assert sum(labels, Counter()) == {"A": 70, "B": 70}
    assert max(abs(count["A"] - count["B"]) for count in labels) > 20
    assert all(site.splits[split] for site in sites for split in SPLITS)
    assert [site.splits["train"] for site in dealt(SPLITS[:2], sites=7, label_alpha=0.1)] == [
        site.splits["train"] for site in sites
    ]


def test_more_sites_than_documents_is_refused():
    with pytest.raises(ClinlabError, match="validation split has only 14"):
        dealt(sites=15)
