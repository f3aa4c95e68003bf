"""Train and apply rerankers on the same NCBI Disease mentions and 64 candidates, against xMEN's cross-encoder."""

import os
from collections.abc import Iterator

from benchmarks.harness import PEERS, Bench, Row
from benchmarks.rerankers import KINDS, draw_sample, link_settings, measure
from clinlab.modeling.hub import locate

MENTIONS = 8
"""Few: the peer needs tens of seconds for each on a CPU. Our start-up costs then weigh more than in a real run."""


def run(bench: Bench) -> Iterator[Row]:
    if bench.data:
        os.environ["CLINLAB_TEST_DATA"] = str(bench.data)
    sample = draw_sample(MENTIONS)
    mentions = []
    for mention, places, scores in zip(
        sample.mentions, sample.candidates.concepts, sample.candidates.scores, strict=True
    ):
        concepts = [sample.terminology.concepts[place] for place in places]
        mentions.append(
            {
                "context_left": mention.document.text[: mention.span.start],
                "mention": mention.text,
                "context_right": mention.document.text[mention.span.end :],
                "label": mention.gold,
                "candidates": [concept.id for concept in concepts],
                "synonyms": [concept.aliases for concept in concepts],
                "types": [concept.types for concept in concepts],
                "scores": scores.tolist(),
            }
        )
    task = {"model": str(locate(link_settings().backbone).folder), "mentions": mentions}
    peer = bench.script(PEERS / "xmen_rerank.py", task, peer="xmen")
    speeds = {kind: measure(kind, sample, [f"trainer.precision={bench.precision}"]) for kind in KINDS}
    for stage, seconds in peer.output.items():
        job = f"{stage.title()} a reranker, {MENTIONS} mentions"
        yield Row(job, "xMEN", seconds, peer.peak_mib)
        for kind in KINDS:
            yield Row(job, f"clinlab {kind}", MENTIONS / speeds[kind][stage], None, peer_seconds=seconds)
