"""Run folders with chosen predictions, written and scored by the product's own code."""

import csv

from clinlab.core.files import write_json, write_jsonl
from clinlab.core.nested import with_values
from clinlab.core.records import FORMAT
from clinlab.corpus.document import Corpus, Document, Span
from clinlab.corpus.statistics import describe
from clinlab.scoring import linking, ner

MARKER = "zqxmarker"


def link(rank, *, split="test", document="d", answer_rank=None, **fields):
    """A mention whose gold code stands at `rank` among the candidates, and at `answer_rank` after reranking."""
    place = answer_rank or rank
    ranked = [f"X{n}" for n in range(place - 1)] + ["G"] if place else ["X0"]
    return {
        "split": split,
        "document": document,
        "start": 0,
        "end": len(MARKER),
        "text": MARKER,
        "gold": ["G"],
        "ranked": ranked,
        "scores": [1 / (n + 1) for n in range(len(ranked))],
        "candidate_rank": rank,
        "seen": False,
        "in_terminology": True,
    } | fields


def links(validation, test, size=20):
    """One mention in each document; so many of each split are right, and the others second."""
    return [
        link(1 if n < right else 2, split=split, document=f"{split}{n}")
        for split, right in {"validation": validation, "test": test}.items()
        if right is not None
        for n in range(size)
    ]


def corpus(name, *labels):
    document = Document("d", "low back pain", tuple(Span(0, 13, label, ("G",)) for label in labels))
    return describe(Corpus(name, {split: [document] for split in ("train", "validation", "test")}))


def write_run(folder, study, rows, result, config=(), choices=(), protocol=(), details=(), **rest):
    write_jsonl(folder / "predictions.jsonl", rows)
    record = {
        "format": FORMAT,
        "study": study,
        "metrics": result["metrics"],
        "seconds": {"total": 1.0},
        "config": with_values({}, {"seed": 0, "output_dir": str(folder)} | result["config"] | dict(config)),
        "choices": {"data": "toy"} | result["choices"] | dict(choices),
        "protocol": {"scoring": "strict", "test_data": "same"} | result["protocol"] | dict(protocol),
        "details": result["details"] | dict(details),
        "inputs": {},
    }
    write_json(folder / "result.json", record | rest)
    return folder


def link_run(folder, rows, **given):
    splits = {row["split"] for row in rows} - {"train"}
    metrics = {split: linking.score(row for row in rows if row["split"] == split) for split in splits}
    result = {"metrics": metrics, "config": {}, "choices": {}, "protocol": {}, "details": {"corpus": corpus("toy", "")}}
    return write_run(folder, "link", rows, result, **given)


def span(start, end, label="A"):
    return {"start": start, "end": end, "label": label, "text": MARKER}


def notes(right, size=10, label="A"):
    """Notes with one entity each: so many are found, and the others are found a character short."""
    return [([span(0, 9, label)], [span(0, 9 if n < right else 8, label)]) for n in range(size)]


def ner_run(folder, strategy, scored, *, counts_only=False, labels=("A",), **given):
    """`scored` gives (gold, predicted) for each document, by model and site. Both splits get the same."""
    rows, counts, metrics, rounds = [], {}, {}, []
    for split in ("validation", "test"):
        for (model, site), documents in scored.items():
            where = {"split": split, "model": model, "site": site}
            rows += [where | {"document": f"n{n}", "gold": g, "spans": p} for n, (g, p) in enumerate(documents)]
            found = ner.count(*zip(*documents, strict=True), labels)
            counts.setdefault(split, {}).setdefault(model, {})[site] = found
            metrics.setdefault(split, {}).setdefault(model, {})[site] = ner.measures(found)
            if split == "validation" and strategy != "llm":
                rounds += [where | {"round": n, "samples": 80 * n, "bytes": 0, "counts": found} for n in (1, 2)]
    sites = dict.fromkeys(site for _, site in scored)
    selected = {model: {site: {"round": 2, "samples": 160, "bytes": 4e6} for site in sites} for model, _ in scored}
    result = {
        "metrics": metrics,
        "config": {"strategy.kind": strategy, "prompting.shots": 5},
        "choices": {"strategy": strategy},
        "protocol": {"test_data": "+".join(sites), "site_data": {site: f"hash of {site}" for site in sites}},
        "details": {
            "sites": {site: corpus(site, *labels) for site in sites},
            "counts": counts,
            "selected": {} if strategy == "llm" else selected,
        },
    }
    write_run(folder, "ner", rows, result, **given)
    write_jsonl(folder / "rounds.jsonl", rounds)
    if counts_only:
        (folder / "predictions.jsonl").unlink()
    return folder


def table(report, name):
    (found,) = (table for table in report.tables if table.name.endswith(name))
    return found


def column(table, name, field="text"):
    place = [column.full_name for column in table.columns].index(name)
    return [getattr(row[place], field) for row in table.rows]


def read_csv(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.reader(file))
