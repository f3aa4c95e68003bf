import random
from math import log

import numpy as np
import pytest
from small_linking import write_task

from clinlab.core.cache import StageCache
from clinlab.core.files import read_jsonl
from clinlab.corpus.reading import read_documents
from clinlab.linking.aliases import Aliases
from clinlab.linking.index_store import IndexStore
from clinlab.linking.retrieve.base import NO_ALIAS, RetrieverContext
from clinlab.linking.retrieve.bm25 import Bm25
from clinlab.linking.settings import CandidateSettings, EncoderSettings
from clinlab.studies.link.linker import Linker
from clinlab.terminology.concepts import Concept, Terminology


def bm25(names, cache=None, **keys):
    store = IndexStore(cache or StageCache())
    aliases = Aliases(Terminology([Concept(f"C{n}", name) for n, name in enumerate(names)]), [], store)
    settings = CandidateSettings.of(kind="bm25", **keys)
    retriever = Bm25(RetrieverContext(aliases, settings, EncoderSettings(), None, store))
    retriever.prepare()
    return retriever


def found(retriever, query):
    (aliases,), (scores,) = retriever.search(retriever.represent([query]), 1000)
    strings = retriever.aliases.strings
    return {strings[alias]: float(score) for alias, score in zip(aliases, scores, strict=True) if alias != NO_ALIAS}


def textbook_score(query, alias, names, k1, b):
    documents, words = [name.split() for name in names], alias.split()
    mean_length = sum(map(len, documents)) / len(documents)
    score = 0
    for word in query.split():
        if count := words.count(word):
            having = sum(word in document for document in documents)
            idf = log(1 + (len(documents) - having + 0.5) / (having + 0.5))
            score += idf * count * (k1 + 1) / (count + k1 * (1 - b + b * len(words) / mean_length))
    return score


def test_scores_are_those_worked_out_by_hand():
    retriever = bm25(["fever", "hay fever", "cold in head"], k1=1, b=1)
    # The mean length is 2, so a word weighs its idf times 2 / (1 + length / 2): 4/3 alone, and 1 in a pair.
    fever, hay = log(1 + 1.5 / 2.5), log(1 + 2.5 / 1.5)

    assert found(retriever, "hay fever") == pytest.approx({"hay fever": 1, "fever": 4 / 3 * fever / (hay + fever)})
    assert found(retriever, "fever") == pytest.approx({"fever": 1, "hay fever": 3 / 4})


@pytest.mark.parametrize("seed", range(12))
def test_any_scores_follow_the_textbook_and_lie_from_0_to_1_where_exact_matches_are(seed):
    rng = random.Random(seed)
    vocabulary, k1, b = (
        ["pain", "left", "knee", "acute", "of", "rash"],
        rng.choice([0, 1.2, 5]),
        rng.choice([0, 0.75, 1]),
    )

    def phrase(words):
        return " ".join(rng.choices(words, weights=range(1, len(words) + 1), k=rng.randint(1, 6)))

    names = sorted({phrase(vocabulary) for _ in range(25)})
    retriever = bm25(names, k1=k1, b=b)

    for query in [*names, *(phrase(["new", "odd", *vocabulary]) for _ in range(10))]:
        own = textbook_score(query, query, names, k1, b)
        raw = [textbook_score(query, name, names, k1, b) for name in names]
        expected = [min(score, own) / max(score, own) for score in raw]
        searched = found(retriever, query)
        scored = retriever.score(retriever.represent([query]), np.zeros(len(names), int), np.arange(len(names)))

        assert [searched.get(name, 0) for name in names] == pytest.approx(expected, abs=1e-5)
        assert scored == pytest.approx(expected, abs=1e-5)
        assert all(0 <= score <= 1 for score in [*searched.values(), *scored])
        assert query not in names or searched[query] == pytest.approx(1)


def test_an_alias_that_raw_bm25_prefers_stays_below_the_exact_match():
    names = ["marfan", "marfan syndrome", *(f"{letter} syndrome" for letter in "abcdefgh")]
    assert textbook_score(names[1], names[0], names, 1.2, 0.75) > textbook_score(names[1], names[1], names, 1.2, 0.75)

    scores = found(bm25(names), "marfan syndrome")

    assert scores["marfan"] < 0.9 < scores["marfan syndrome"]


def test_unseen_words_lower_the_scores_and_an_empty_query_finds_nothing():
    retriever = bm25(["fever", "cough", "?"])

    assert found(retriever, "") == found(retriever, "unheard of") == {}
    assert 0 < found(retriever, "unheard of fever")["fever"] < found(retriever, "unheard fever")["fever"] < 1
    assert found(retriever, "?") == pytest.approx({"?": 1})


def test_a_sign_tells_two_aliases_apart():
    scores = found(bm25(["cd4+ cells", "cd4- cells"]), "cd4- cells")

    assert scores["cd4+ cells"] < 0.5 < scores["cd4- cells"]


def test_other_values_of_k1_and_b_reuse_the_index_but_not_the_results():
    first, cache = bm25(["fever", "hay fever"]), StageCache()

    second = bm25(["fever", "hay fever"], cache, k1=2, b=0)

    assert not cache.computed
    assert first.key != second.key


@pytest.mark.parametrize("choice", ["candidates=bm25", "candidates=ensemble candidates.members=[bm25,dense]"])
def test_a_saved_model_gives_its_runs_predictions(clinlab, tmp_path, tiny_bert, choice):
    task = [*write_task(tmp_path), *choice.split(), f"encoder.name={tiny_bert}", "candidates.train_aliases=false"]

    clinlab("link", *task, "candidates.b=0.5", "output_dir=run")

    rows = [row for row in read_jsonl(tmp_path / "run/predictions.jsonl") if row["split"] == "test"]
    links = Linker.load(tmp_path / "run/model").link(read_documents(tmp_path / "test.jsonl"))
    assert [(link.ranked, link.scores) for link in links] == [(row["ranked"], row["scores"]) for row in rows]
    assert "C2" in rows[1]["ranked"]
    assert (tmp_path / "run/model/index/bm25.safetensors").is_file()
