"""FedAvg in Flower's simulation. As in its transformers example, a client loads the model for every message."""

import json
import os
import sys
from functools import cache
from itertools import islice
from pathlib import Path
from typing import Any

import torch
from flwr.app import ArrayRecord, Context, Message, MetricRecord, RecordDict
from flwr.clientapp import ClientApp
from flwr.serverapp import Grid, ServerApp
from flwr.serverapp.strategy import FedAvg
from flwr.simulation import run_simulation
from ray._private.node import Node
from torch.utils.data import DataLoader
from transformers import AutoModelForTokenClassification, AutoTokenizer, DataCollatorForTokenClassification

OUTSIDE, BEGIN, INSIDE, UNSCORED = 0, 1, 2, -100
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
client, server = ClientApp(), ServerApp()


def load_model(folder: str, weights: ArrayRecord | None = None) -> Any:
    model = AutoModelForTokenClassification.from_pretrained(folder, num_labels=3)
    if weights is not None:
        model.load_state_dict(weights.to_torch_state_dict())
    return model.to(DEVICE)


@cache
def load_task() -> Any:
    return json.loads(Path(os.environ["FEDAVG_TASK"]).read_text())


@cache
def load_split(site: int, split: str) -> tuple[list[Any], list[Any], Any]:
    """Tokenised once for each worker: the examples, each token's word offsets, and the collator."""
    tokenizer = AutoTokenizer.from_pretrained(load_task()["model"])
    examples, words = [], []
    for note in load_task()["sites"][site][split]:
        encoded = tokenizer(note["text"], truncation=True)
        ids = encoded.word_ids()
        firsts = [word is not None and word != before for before, word in zip([None, *ids], ids, strict=False)]
        words.append([encoded.word_to_chars(word) if first else None for word, first in zip(ids, firsts, strict=True)])
        examples.append({**encoded, "labels": [tag(word, note["spans"]) for word in words[-1]]})
    return examples, words, DataCollatorForTokenClassification(tokenizer)


def tag(word: Any, spans: list[dict[str, int]]) -> int:
    if word is None:
        return UNSCORED
    start = next((span["start"] for span in spans if span["start"] <= word.start < span["end"]), None)
    return OUTSIDE if start is None else BEGIN if start == word.start else INSIDE


@torch.no_grad()
def find_spans(model: Any, site: int, split: str) -> list[list[list[int]]]:
    examples, words, collate = load_split(site, split)
    model.eval()
    batches = DataLoader(examples, batch_size=32, collate_fn=collate)
    tags = [row for batch in batches for row in model(**batch.to(DEVICE)).logits.argmax(-1).tolist()]
    found = []
    for note_words, note_tags in zip(words, tags, strict=True):
        spans, previous = [], OUTSIDE
        for word, current in zip(note_words, note_tags, strict=False):
            if word is not None:
                if current == INSIDE and previous != OUTSIDE:
                    spans[-1][1] = word.end
                elif current != OUTSIDE:
                    spans.append([word.start, word.end])
                previous = current
        found.append(spans)
    return found


@client.train()
def train(message: Message, context: Context) -> Message:
    task = load_task()
    model = load_model(task["model"], message.content["arrays"]).train()
    examples, _, collate = load_split(context.node_config["partition-id"], "train")
    optimizer = torch.optim.AdamW(model.parameters(), lr=task["lr"])
    for batch in islice(DataLoader(examples, task["batch"], shuffle=True, collate_fn=collate), task["steps"]):
        model(**batch.to(DEVICE)).loss.backward()
        optimizer.step()
        optimizer.zero_grad()
    reply = {"arrays": ArrayRecord(model.state_dict()), "metrics": MetricRecord({"num-examples": 1})}
    return Message(RecordDict(reply), reply_to=message)


@client.evaluate()
def evaluate(message: Message, context: Context) -> Message:
    task, site = load_task(), context.node_config["partition-id"]
    found = find_spans(load_model(task["model"], message.content["arrays"]), site, "validation")
    notes = task["sites"][site]["validation"]
    gold = {(n, span["start"], span["end"]) for n, note in enumerate(notes) for span in note["spans"]}
    predicted = {(n, *span) for n, spans in enumerate(found) for span in spans}
    metrics = MetricRecord({"f1": 2 * len(gold & predicted) / (len(gold) + len(predicted)), "num-examples": 1})
    return Message(RecordDict({"metrics": metrics}), reply_to=message)


@server.main()
def federate(grid: Grid, _context: Context) -> None:
    task = load_task()
    result = FedAvg().start(grid, ArrayRecord(load_model(task["model"]).state_dict()), num_rounds=task["rounds"])
    model = load_model(task["model"], result.arrays)
    Path(sys.argv[2]).write_text(json.dumps([find_spans(model, site, "test") for site in range(len(task["sites"]))]))


if __name__ == "__main__":
    from flower_fedavg import client, server  # By name, so that Ray's workers import them and keep their caches.

    os.environ |= {"FEDAVG_TASK": sys.argv[1], "PYTHONPATH": str(Path(__file__).parent)}
    # Ray's API server asks cloud metadata addresses where it is, even with usage statistics off. Nothing here needs it.
    Node.start_api_server = lambda *_, **__: None
    sites = len(load_task()["sites"])
    resources = {"num_cpus": max(1, (os.cpu_count() or 1) // sites), "num_gpus": (DEVICE == "cuda") / sites}
    local = {"include_dashboard": False, "_node_ip_address": "127.0.0.1"}
    run_simulation(server, client, sites, backend_config={"client_resources": resources, "init_args": local})
