"""A linking task that takes a moment, for tests of what surrounds a study."""

import json

CONCEPTS = {"C1": "headache", "C2": "heart attack", "C3": "heartburn", "C4": "fever", "C5": "hay fever"}
MENTIONS = [("headaches", "C1"), ("heart atack", "C2"), ("heart burn", "C3"), ("fevers", "C4"), ("hayfever", "C5")]


def write_task(folder, marker=""):
    """Write the files, and return the overrides that link them with TF-IDF."""
    folder.mkdir(parents=True, exist_ok=True)
    terms = "".join(f"{code}\t{name} {marker}\n" for code, name in CONCEPTS.items())
    (folder / "terms.tsv").write_text(f"code\tterm\n{terms}")
    for split in ("train", "validation", "test"):
        with (folder / f"{split}.jsonl").open("w") as file:
            for number, (name, code) in enumerate(MENTIONS):
                mention = f"{name} {marker}".strip()
                span = {"start": 0, "end": len(mention), "label": "Finding", "codes": [code]}
                note = {"id": f"{split}{number}", "text": f"{mention} in {split} note {number}", "spans": [span]}
                print(json.dumps(note), file=file)
    paths = [f"data.{split}={folder / split}.jsonl" for split in ("train", "validation", "test")]
    return [
        "data=files",
        *paths,
        f"kb.path={folder / 'terms.tsv'}",
        "kb.format=table",
        "candidates=tfidf",
        "logger=none",
    ]


def results_under(folder):
    """The result of each finished run, by its folder's name."""
    return {file.parent.name: json.loads(file.read_text()) for file in sorted(folder.glob("*/result.json"))}


def metrics_under(folder):
    return {name: result["metrics"] for name, result in results_under(folder).items()}
