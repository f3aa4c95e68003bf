"""A fitted linker as a folder of JSON and safetensors that needs nothing else."""

from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from clinlab.core.cache import StageCache
from clinlab.core.checksums import checksums_of, refuse_damaged_model
from clinlab.core.errors import ClinlabError
from clinlab.core.files import atomic, read_json, read_jsonl, write_json, write_jsonl
from clinlab.core.records import DESCRIPTION, check_format
from clinlab.core.settings import user_path
from clinlab.linking.aliases import TrainingMention
from clinlab.linking.confidence import Calibration
from clinlab.linking.index_store import IndexStore
from clinlab.linking.search import CandidateSearch
from clinlab.llm.chat import Chat
from clinlab.modeling.hub import ModelFiles
from clinlab.studies.link.settings import LinkSettings
from clinlab.studies.link.stages import Stages
from clinlab.terminology.storage import restore_terminology, save_terminology

FORMAT = 2
_TERMINOLOGY, _EXAMPLES = "terminology.jsonl", "mentions.jsonl"
_INDEX, _ENCODER, _RERANKER = "index", "encoder", "reranker"
_PAPER = {"fusion": "max", "depth": 1000, "tfidf_depth": 100, "min_df": 10, "composites": False}


def write_folder(folder: Path, settings: LinkSettings, stages: Stages) -> None:
    if folder.is_file() or (folder.is_dir() and any(folder.iterdir()) and not (folder / DESCRIPTION).is_file()):
        raise ClinlabError(f"{folder} exists and is no model folder. Choose another name, or delete it.")
    search = stages.search
    record = {
        "format": FORMAT,
        "kind": "linker",
        "settings": _portable(settings),
        "weights": search.weights,
        "calibration": stages.calibration and asdict(stages.calibration),
        "split_threshold": stages.split_threshold,
        "simplifier": stages.simplifier and stages.simplifier.state(),
    }
    with atomic(folder, private=True) as draft:
        save_terminology(search.aliases.given, draft / _TERMINOLOGY)
        # Document ids matter only while fitting, and may name a patient.
        write_jsonl(draft / _EXAMPLES, ((text, code) for text, code, _ in search.examples))
        search.save(draft / _INDEX)
        if search.model:
            from clinlab.linking.retrieve.encoder import export

            export(search.model.folder, draft / _ENCODER, settings.encoder)
        if stages.reranker:
            stages.reranker.save(draft / _RERANKER)
        write_json(draft / DESCRIPTION, record | {"checksums": checksums_of(draft)})


def read_folder(folder: Path, llm: Mapping[str, Any], trainer: Mapping[str, Any]) -> tuple[LinkSettings, Stages]:
    for name in (DESCRIPTION, _TERMINOLOGY, _EXAMPLES):
        if not (folder / name).is_file():
            raise ClinlabError(f"{folder} has no {name}. Give the whole model folder of a linking run.")
    record = read_json(folder / DESCRIPTION)
    check_format(record, folder / DESCRIPTION, FORMAT)
    if record.get("kind") != "linker":
        raise ClinlabError(f"{folder} holds a {record.get('kind')}, not a linker. Give a linking run's model folder.")
    refuse_damaged_model(folder, record)
    if record["format"] == 1:
        record["settings"]["candidates"] = _with_spelling_keys(record["settings"]["candidates"])
    settings = _settings(record["settings"], llm, trainer, folder)
    examples = [TrainingMention(text, code, "") for text, code in read_jsonl(folder / _EXAMPLES)]
    model = ModelFiles(folder / _ENCODER, _ENCODER) if settings.encodes else None
    index_store = IndexStore(folder / _INDEX, settings.trainer, keeps_queries=False)
    terminology = restore_terminology(folder / _TERMINOLOGY)
    search = CandidateSearch(terminology, examples, settings.candidates, settings.encoder, model, index_store)
    search.weights = record["weights"]
    calibration = record["calibration"] and Calibration(**record["calibration"])
    stages = Stages(search, calibration=calibration, split_threshold=record["split_threshold"])
    if settings.simplify.active:
        from clinlab.linking.simplify.simplifier import Simplifier

        stages.simplifier = Simplifier(
            settings.simplify, Chat(settings.llm, StageCache(), settings.trainer, private=True)
        )
        stages.simplifier.restore(record["simplifier"])
    if settings.reranker.active:
        from clinlab.linking.rerank.reranker import Reranker

        stages.reranker = Reranker.load(folder / _RERANKER, settings.trainer)
    return settings, stages


def _with_spelling_keys(candidates: dict[str, Any]) -> dict[str, Any]:
    """A folder of format 1 has indexes of the aliases as they were written, which must not be respelt."""
    # The paper's method has no tier of exact matches. The recipe's name is not stored, and may have had overrides.
    is_the_papers = sum(candidates[key] == value for key, value in _PAPER.items()) > len(_PAPER) / 2
    return {"respell": False, "exact_first": not is_the_papers} | candidates


def _portable(settings: LinkSettings) -> dict[str, Any]:
    kept = settings.model_dump(mode="json", include={"candidates", "encoder", "simplify", "reranker"})
    kept["encoder"] |= {"name": _ENCODER, "revision": None}
    kept["simplify"]["analyse"] = False  # It asks about every mention, for a report that new notes do not get.
    kept["trainer"] = {"precision": settings.trainer.precision}
    if settings.simplify.active:
        kept["llm"] = settings.llm.portable()
        if settings.llm.kind == "local" and user_path(settings.llm.model or "").is_dir():
            kept["llm"]["model"] = None
    return kept


def _settings(kept: dict[str, Any], llm: Mapping[str, Any], trainer: Mapping[str, Any], folder: Path) -> LinkSettings:
    # Leave to send text away, and the key to send, come from the user alone, whatever the folder says.
    theirs = {
        key: value for key, value in kept.get("llm", {}).items() if key not in ("allow_remote", "api_key_env", "path")
    }
    given = {"llm": theirs | dict(llm), "trainer": {"precision": kept["trainer"]["precision"], **trainer}}
    try:
        return LinkSettings.model_validate(kept | given)
    except ValidationError as error:
        problem = error.errors()[0]
        key, message = ".".join(map(str, problem["loc"])), problem["msg"].removeprefix("Value error, ")
        raise ClinlabError(f"The linker in {folder} cannot be used as it is. {key}: {message}") from None
