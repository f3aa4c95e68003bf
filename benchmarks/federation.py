"""Time twenty rounds of FedAvg between NCBI and BC5CDR, scored after each, against Flower's simulation."""

from collections.abc import Iterator
from dataclasses import asdict
from random import Random

from benchmarks.harness import PEERS, Bench, Row
from benchmarks.quality import disease_f1
from clinlab.corpus.writing import write_documents
from clinlab.modeling.hub import locate
from clinlab.modeling.settings import ModelSettings

ROUNDS, STEPS, BATCH, RATE = 20, 10, 8, 5e-5
SAMPLES = {"validation": 200, "test": 900}


def run(bench: Bench) -> Iterator[Row]:
    sites = {
        site.name: site.splits | {split: Random(0).sample(site.splits[split], n) for split, n in SAMPLES.items()}
        for site in bench.disease_sites()
    }
    files = []
    for name, splits in sites.items():
        for split, notes in splits.items():
            write_documents(notes, bench.work / f"{name}-{split}.jsonl")
            files.append(f"data.sites.{name}.{split}={name}-{split}.jsonl")
    # Flower's clients start a new optimizer in each round and keep the last model, so ours do too.
    same = [f"rounds={ROUNDS}", f"steps_per_round={STEPS}", f"batch_size={BATCH}", f"optimizer.lr={RATE}"]
    same += ["recipe=paper", "backbone=minilm", "strategy=fedavg", "evaluate_every=1", "tagger.keep_optimizer=false"]
    ours = bench.study("ner", "fedavg", "data=files", *files, *same, "export=false")

    task = {"model": str(locate(ModelSettings()).folder), "rounds": ROUNDS, "steps": STEPS, "batch": BATCH, "lr": RATE}
    notes = [{split: list(map(asdict, notes)) for split, notes in splits.items()} for splits in sites.values()]
    peer = bench.script(PEERS / "flower_fedavg.py", task | {"sites": notes}, peer="flower")

    theirs = [disease_f1(splits["test"], spans) for splits, spans in zip(sites.values(), peer.output, strict=True)]
    our = [ours.output["metrics"]["test"]["fedavg"][name]["strict"]["micro"]["f1"] for name in sites]
    job = f"{ROUNDS} rounds of FedAvg, whole process"
    yield Row(job, "Flower", peer.seconds, peer.peak_mib, "F1 {:.3f} / {:.3f}".format(*theirs))
    yield Row(job, "clinlab", ours.seconds, ours.peak_mib, "F1 {:.3f} / {:.3f}".format(*our), peer.seconds)
