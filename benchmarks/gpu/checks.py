"""The checks. Each does one job on a given device, and says how to compare two of its outputs."""

import _thread
import io
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import fmean
from threading import Event, Thread
from typing import Any

import numpy as np
import torch
from safetensors.torch import load_file

import clinlab
from benchmarks.gpu.inputs import SIMULATED_SITES, Inputs
from clinlab.cli.main import main
from clinlab.core.cache import StageCache
from clinlab.core.files import read_jsonl
from clinlab.linking.encoding.encoder import Encoder
from clinlab.linking.settings import EncoderSettings
from clinlab.llm.chat import Chat
from clinlab.llm.protocol import Request
from clinlab.llm.settings import LlmSettings
from clinlab.modeling.hardware import choose_hardware
from clinlab.modeling.settings import TrainerSettings

_INTERRUPTED = 130
_TAGGER = ["rounds=3", "steps_per_round=4", "evaluate_every=3", "tagger.dropout=0"]
_RERANKER = ["candidates=tfidf", "reranker.k=8", "reranker.batch_size=8", "reranker.dropout=false"]


@dataclass(frozen=True)
class Job:
    """One check on one device, in a folder of its own."""

    inputs: Inputs
    trainer: TrainerSettings
    folder: Path
    reference: Path
    """The folder that holds the CPU's jobs, each under the name of its check."""

    def run(self, study: str, *overrides: str, name: str = "run", status: int = 0) -> Path:
        data = [*self.inputs.linking, f"encoder.name={self.inputs.encoder}"] if study == "link" else SIMULATED_SITES
        hardware = [f"trainer.accelerator={self.trainer.accelerator}", f"trainer.precision={self.trainer.precision}"]
        places = [f"output_dir={self.folder / name}", f"cache_dir={self.folder / name}-cache"]
        arguments = [study, *data, f"backbone.name={self.inputs.encoder}", "logger=none", *hardware, *places]
        with redirect_stdout(io.StringIO()) as printed, redirect_stderr(printed):
            ended = main([*arguments, *overrides])
        if ended != status:
            details = "".join(file.read_text() for file in (self.folder / name).glob("state/failure.txt"))
            raise RuntimeError(f"The command ended with status {ended}, not {status}:\n{printed.getvalue()}{details}")
        return self.folder / name

    def change(self, model: Path) -> np.ndarray:
        """What training changed in the encoder's matrices, as one row."""
        before = load_file(self.inputs.encoder / "model.safetensors")
        after = load_file(model / "model.safetensors")
        after |= {name.partition(".")[2]: weight for name, weight in after.items()}
        # A reranker has more word embeddings than its backbone, and no pooler.
        names = [name for name, old in before.items() if old.ndim == 2 and name in after and "embeddings" not in name]
        return torch.cat([(after[name] - before[name]).flatten() for name in names]).numpy()[None]


@dataclass(frozen=True)
class Check:
    """A job, and how closely its output on a device must agree with its output on the CPU."""

    name: str
    work: Callable[[Job], Any]
    agreement: Callable[[Any, Any], float]
    """Compares the CPU's output in fp32 with another output, on a scale from 0 to 1."""
    least: float
    """The lowest agreement that passes."""


def cosine(first: np.ndarray, second: np.ndarray) -> float:
    """The lowest cosine between corresponding rows."""
    first, second = first.astype(float), second.astype(float)
    return float(((first * second).sum(1) / np.linalg.norm(first, axis=1) / np.linalg.norm(second, axis=1)).min())


def share_equal(first: Sequence[object], second: Sequence[object]) -> float:
    return fmean(one == other for one, other in zip(first, second, strict=True))


def share_in_common(first: set[object], second: set[object]) -> float:
    return 2 * len(first & second) / (len(first) + len(second))


def encode(job: Job) -> np.ndarray:
    encoder = Encoder(job.inputs.encoder, EncoderSettings(), choose_hardware(job.trainer).dtype)
    return encoder.encode(job.inputs.aliases, job.trainer)


def search(job: Job) -> list[str]:
    run = job.run("link", "candidates=dense", "encoder.int8=false")
    return [row["ranked"][0] for row in read_jsonl(run / "predictions.jsonl")]


def adapt(job: Job) -> np.ndarray:
    overrides = ["encoder.adapt=true", "encoder.adaptation.epochs=2", "encoder.adaptation.synonyms=400"]
    return job.change(job.run("link", "candidates=dense", "encoder.int8=false", *overrides) / "model" / "encoder")


def rerank(kind: str, job: Job) -> np.ndarray:
    return job.change(job.run("link", f"reranker={kind}", *_RERANKER, "reranker.epochs=2") / "model" / "reranker")


def tag(overrides: Sequence[str], job: Job) -> np.ndarray:
    model = job.run("ner", *_TAGGER, *overrides) / "model"
    return job.change(model / "us" if (model / "us").exists() else model)


def resume_rounds(job: Job) -> np.ndarray:
    overrides = [*_TAGGER, "rounds=6", "checkpoint_every=1"]
    with _interrupt_once_saved(job.folder, "federation.json"):
        job.run("ner", *overrides, status=_INTERRUPTED)
    return job.change(job.run("ner", *overrides) / "model")


def resume_epochs(job: Job) -> np.ndarray:
    overrides = ["reranker=shared", *_RERANKER, "reranker.epochs=4"]
    with _interrupt_once_saved(job.folder, "last.ckpt"):
        job.run("link", *overrides, status=_INTERRUPTED)
    return job.change(job.run("link", *overrides) / "model" / "reranker")


def ask(job: Job) -> list[str]:
    """The first tokens of free answers. Random weights make the later ones differ at any change of precision."""
    chat = Chat(LlmSettings.of(kind="local", model=str(job.inputs.chat_model)), StageCache(job.folder), job.trainer)
    questions = job.inputs.aliases[:64]
    schema = {"type": "object", "properties": {"name": {"type": "string"}}, "required": ["name"]}
    for answer in chat.ask([Request("Name it.", (), question, 24, schema) for question in questions[:16]]):
        if not (answer and answer.text.startswith('{"name": "')):
            raise RuntimeError("An answer does not follow its schema.")
    return [answer.text for answer in chat.ask([Request("Name it.", (), each, 1) for each in questions]) if answer]


def predict_spans(job: Job) -> set[object]:
    """Every device tags with the model that the CPU trained. The margin makes a barely trained model find spans."""
    model = job.reference / job.folder.name / "run"
    if not model.exists():
        job.run("ner", *_TAGGER, "tagger.margin=-4")
    tagger = clinlab.load(model, trainer=job.trainer.model_dump())
    tagged = clinlab.predict(job.inputs.notes[::4], tagger=tagger)
    return {(note.id, span.start, span.end, span.label) for note in tagged for span in note.spans}


def predict_codes(job: Job) -> list[tuple[str, ...]]:
    model = job.reference / job.folder.name / "run"
    if not model.exists():
        job.run("link", "reranker=shared", *_RERANKER[1:], "encoder.int8=false")
    linker = clinlab.load(model, trainer=job.trainer.model_dump())
    return [link.codes for link in linker.link(alias.rpartition(" ")[0] for alias in job.inputs.aliases[:400:2])]


@contextmanager
def _interrupt_once_saved(folder: Path, name: str) -> Iterator[None]:
    """Press Ctrl-C as soon as a checkpoint of this name has been written completely."""
    ended = Event()

    def watch() -> None:
        while not ended.wait(0.002):
            if any(name in files and ".unfinished" not in parent for parent, _, files in os.walk(folder)):
                _thread.interrupt_main()
                return

    Thread(target=watch).start()
    try:
        yield
    finally:
        ended.set()


_STRATEGIES = ("local", "pooled", "cwt", "stwt", "fedavg")
_TAGGERS = {
    **{f"strategy={name}": [f"strategy={name}"] for name in _STRATEGIES},
    "FedAdam with FedProx": ["strategy=fedavg", "strategy.server_optimizer=adam", "tagger.proximal=0.01"],
    "adversarial training": ["tagger.adversarial=0.065"],
}
CHECKS = [
    Check("encoding", encode, cosine, 0.999),
    Check("search", search, share_equal, 0.95),
    Check("adaptation", adapt, cosine, 0.9),
    *(Check(f"reranker={kind}", partial(rerank, kind), cosine, 0.9) for kind in ("shared", "pairwise")),
    *(Check(name, partial(tag, overrides), cosine, 0.9) for name, overrides in _TAGGERS.items()),
    Check("resuming rounds", resume_rounds, cosine, 0.9),
    Check("resuming epochs", resume_epochs, cosine, 0.9),
    Check("llm=local", ask, share_equal, 0.85),
    Check("predict with a tagger", predict_spans, share_in_common, 0.9),
    Check("predict with a linker", predict_codes, share_equal, 0.95),
]
