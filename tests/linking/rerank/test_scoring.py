import math
from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from clinlab.corpus.document import Document, Span
from clinlab.linking.mentions import NO_CANDIDATE, Mention
from clinlab.linking.rerank.examples import NOT_READ, prepare
from clinlab.linking.rerank.kinds.shared import BLOCK, SharedContext
from clinlab.linking.rerank.learner import ranking_loss
from clinlab.linking.rerank.model import RerankerModel
from clinlab.linking.rerank.reranker import Reranker
from clinlab.linking.rerank.settings import RerankerSettings
from clinlab.linking.rerank.tokens import RerankerBatch
from clinlab.modeling.loading import load_model
from clinlab.modeling.packing import first_position
from clinlab.modeling.settings import TrainerSettings

EXACT = TrainerSettings(precision="32-true", accelerator="cpu")


@pytest.fixture(params=["tiny_bert", "tiny_roberta", "tiny_modernbert"], scope="module")
def backbone(request):
    return request.getfixturevalue(request.param)


def untrained(backbone, kind="shared", **changes):
    """With a random head and no part for retrieval scores, so that a score is the network's alone."""
    settings = RerankerSettings.of(**{"kind": kind, "retrieval_weight": 0, **changes})
    torch.manual_seed(0)
    return Reranker(settings, RerankerModel.from_backbone(backbone, settings).eval(), {}, EXACT)


def tokenise(reranker, toy, mentions, rows):
    examples, _, _ = prepare(mentions, toy.candidates(*rows), toy.terminology, reranker.settings)
    return reranker.scorer.tokenise(examples, toy.terminology)


def scores(reranker, toy, mentions, rows):
    return reranker.scorer(tokenise(reranker, toy, mentions, rows).batch(np.arange(len(rows))))[:, :-1]


@pytest.mark.parametrize("kind", ["shared", "pairwise"])
def test_a_candidate_scores_as_it_does_alone_whatever_the_order_and_the_batch(backbone, toy, kind):
    reranker, mention = untrained(backbone, kind), toy.mention("hot", before="a long history of feeling very " * 3)
    order = [4, 6, 0, 2, 5, 1, 3]

    alone = torch.cat([scores(reranker, toy, [mention], [[place]])[0] for place in range(7)])
    together = scores(reranker, toy, [mention], [list(range(7))])[0]
    shuffled = scores(reranker, toy, [toy.mention("sore"), mention], [[2, 1], order])[1]

    assert alone.std() > 1e-4
    torch.testing.assert_close(together, alone, atol=1e-6, rtol=0)
    torch.testing.assert_close(shuffled, alone[order], atol=1e-6, rtol=0)


def test_a_shared_score_depends_on_the_context(backbone, toy):
    mentions = [toy.mention("hot", before="zzz qqq "), toy.mention("hot", before="aaa bbb ")]

    first, second = scores(untrained(backbone), toy, mentions, [[0, 1]] * 2)

    assert (first - second).abs().min() > 1e-6


tokens = st.integers(5, 90)
contexts_with_candidates = st.tuples(
    st.lists(tokens, min_size=1, max_size=2 * BLOCK + 1),
    st.lists(st.lists(tokens, min_size=1, max_size=BLOCK), min_size=1, max_size=5),
)


@pytest.fixture(scope="module")
def encoders(backbone):
    return load_model(backbone), load_model(backbone)


@given(st.lists(contexts_with_candidates, min_size=1, max_size=3))
def test_attention_in_blocks_equals_transformers_own_under_a_dense_mask(encoders, mentions):
    encoder, reference = encoders
    expected = []
    for context, candidates in mentions:
        for candidate in candidates:
            second = torch.arange(len(context) + len(candidate)) >= len(context)
            places, config = torch.arange(len(second)), reference.config
            mask = (second[:, None] | ~second[None, :])[None, None]
            if config.model_type == "modernbert":
                near = (places[:, None] - places).abs() <= config.local_attention // 2
                given = {"attention_mask": {"full_attention": mask, "sliding_attention": mask & near}}
            else:
                given = {"attention_mask": mask, "token_type_ids": second[None].long() * (config.type_vocab_size - 1)}
            positions = places[None] + first_position(config)
            states = reference(torch.tensor([context + candidate]), position_ids=positions, **given).last_hidden_state
            expected.append(states[0, second].mean(dim=0))
    layout = SharedContext()

    found = layout.read(encoder, layout.collate(*zip(*mentions, strict=True)))

    torch.testing.assert_close(found, torch.stack(expected), atol=1e-5, rtol=1e-4)


def test_the_shared_reranker_starts_from_the_order_of_the_candidates(tiny_bert, toy):
    reranker, candidates = untrained(tiny_bert, retrieval_weight=20), toy.candidates([3, 1, 6, 0])

    reranked = reranker.rerank([toy.mention("hot")], candidates, toy.terminology)

    assert reranked.candidates.concepts.tolist() == [[3, 1, 6, 0]]


def test_only_the_first_k_move_and_short_lists_stay_short(tiny_bert, toy):
    mentions = [toy.mention("hot"), toy.mention("sore", before="", after=""), toy.mention("odd")]
    candidates = toy.candidates([0, 1, 2, 3, 4, 5], [2, 1], [])

    reranked = untrained(tiny_bert, k=4).rerank(mentions, candidates, toy.terminology)

    concepts, probabilities = reranked.candidates.concepts, reranked.candidates.scores
    assert sorted(concepts[0, :4]) == [0, 1, 2, 3]
    assert concepts[0, 4:].tolist() == [4, 5]
    assert ((concepts == NO_CANDIDATE) == (candidates.concepts == NO_CANDIDATE)).all()
    assert (probabilities[:, :-1] >= probabilities[:, 1:]).all()
    assert probabilities[1].tolist() == pytest.approx([0.5, 0.5, *[-np.inf] * 4], abs=0.1)
    assert reranked.candidates.aliases[0].tolist() == [f"bad {toy.terminology.concepts[c].name}" for c in concepts[0]]
    assert [reranked.counts[name] for name in ("fewer_candidates", "no_candidates", "no_context")] == [2, 1, 1]


def test_a_documents_repeated_mention_is_read_once_and_counts_each_time(toy):
    document = Document("d", "hot and hot")
    mentions = [Mention(document, Span(start, start + 3), "hot", ("C1",)) for start in (0, 8)]
    mentions += [toy.mention("hot", "C6"), toy.mention("hot, sore", "C0", "C1"), toy.mention("odd", "NO_CODE")]
    candidates = toy.candidates(*[[0, 1]] * 4, [])

    examples, rows, counts = prepare(mentions, candidates, toy.terminology, RerankerSettings())
    every, _, _ = prepare(mentions, candidates, toy.terminology, RerankerSettings(deduplicate=False))

    assert rows.tolist() == [0, 0, 1, 2, NOT_READ]
    assert examples.right.tolist() == [[0, 2, 0], [0, 0, 1], [0, 0, 0]]
    assert (counts["repeated"], counts["composite"], counts["no_right_candidate"]) == (1, 1, 2)
    assert len(every) == 4


def test_the_context_stops_at_a_form_feed_and_gives_an_abbreviations_long_form(toy):
    mention = replace(toy.mention("MI", before="heart attack\fold ", after=" x\fcoronary"), query="infarction")

    examples, _, _ = prepare([mention], toy.candidates([0]), toy.terminology, RerankerSettings())

    assert examples.contexts == [("old ", "MI (infarction)", " x")]


@pytest.mark.parametrize("kind", ["shared", "pairwise"])
@pytest.mark.parametrize("length", [3, 900])
def test_long_texts_are_cut_to_the_limit_with_both_markers_kept(backbone, toy, kind, length):
    reranker = untrained(backbone, kind, max_tokens=40, context=5000)
    mention = toy.mention("h " * length, before="[START] [SEP] </s> " * 99, after=" [END]" * 99)

    rows = tokenise(reranker, toy, [mention], [[6, 5]])

    (context,), tokeniser = rows.contexts, reranker.scorer.tokenise
    assert max(len(context) + len(candidate) for candidate in rows.candidates[0]) == 40
    assert [token - tokeniser.first_marker for token in context if token >= tokeniser.first_marker] == [0, 1]
    assert context.count(tokeniser.tokenizer.sep_token_id) == 1


def test_the_loss_is_cross_entropy_plus_the_distance_from_the_retrieval_scores():
    batch = RerankerBatch(None, torch.tensor([[True, True, False]]), torch.zeros(1, 3), torch.tensor([[0.0, 2.0, 0.0]]))
    model, retrieval = torch.tensor([[4.0, 4.0, -math.inf]]), torch.tensor([[1.0, 0.0, 0.0]])

    assert ranking_loss(model, retrieval, batch, regularization=1.0).item() == pytest.approx(math.log(2) + 5)
