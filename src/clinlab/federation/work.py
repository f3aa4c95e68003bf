"""Doing one task at a site."""

import torch

from clinlab.core.errors import ClinlabError
from clinlab.federation.progress import Task, TaskResult
from clinlab.federation.rounds import Federation
from clinlab.federation.site import Site, Weights
from clinlab.federation.weights import cast, is_finite


def perform(task: Task, site: Site, federation: Federation, initial: Weights) -> TaskResult:
    """Weights are read from the shelf and left on it. The first site's `initial` ones start every model."""
    if task.kind == "greet":
        first = federation.makes_weights(task)
        return TaskResult(size=site.size, weights=_shelve(task, initial, federation) if first else None)
    if task.kind == "close":
        return TaskResult()
    assert task.weights
    weights = cast(federation.shelf[task.weights], torch.float32)
    match task.kind:
        case "train":
            update = site.train(weights, task.round)
            return TaskResult(size=update.samples, weights=_shelve(task, update.weights, federation))
        case "score":
            return TaskResult(counts={"validation": site.evaluate(weights)})
        case "conclude":
            return TaskResult(counts=site.conclude(task.model, weights))


def _shelve(task: Task, weights: Weights, federation: Federation) -> str:
    kept = cast(weights, federation.dtype, copy=True)
    if not is_finite(kept):
        raise ClinlabError(
            f"The weights of site {task.site} are not finite after round {task.round}, so they were refused. "
            "Lower optimizer.lr, or set trainer.precision=32-true."
        )
    federation.shelf[task.key] = kept
    federation.shelf.device = next(iter(kept.values())).device
    return task.key
