"""Which weights go to which site, and what a whole federation will therefore send."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import torch

from clinlab.federation.participant import FederationSpec
from clinlab.federation.progress import Task, TaskResult
from clinlab.federation.rounds import Federation
from clinlab.federation.weights import WeightStore

Held = Mapping[str, Sequence[str]]


def can_relay(federation: Federation) -> bool:
    """Whether one site trains at a time, so that the whole federation can travel in one parcel."""
    return federation.strategy.shares_weights and not federation.strategy.parallel


def due_at(federation: Federation, site: str) -> list[Task]:
    return [task for task in federation.due() if task.site == site]


def next_turn(federation: Federation, held: Held) -> tuple[str, list[str]]:
    """The site that a relay goes to next, and the weights that it lacks. Sites score as the relay passes to train."""
    site = min(federation.due(), key=lambda task: task.kind != "train").site
    return site, sorted(federation.progress.live() - set(held.get(site, ())))


def next_requests(federation: Federation, held: Held) -> dict[str, list[str]]:
    """The sites that have tasks due, each with the weights that it lacks for them."""
    needed: dict[str, set[str]] = {}
    for task in federation.due():
        needed.setdefault(task.site, set()).update(filter(None, [task.weights]))
    return {site: sorted(names - set(held.get(site, ()))) for site, names in needed.items()}


@dataclass(frozen=True)
class TransferPlan:
    transfers: int
    copies: int
    """Of the model's trainable weights, in all transfers together."""
    bytes_per_weight: int

    def describe(self, parameters: int | None) -> str:
        said = f"The plan needs {self.transfers:,} transfers, which carry {self.copies:,} copies of the weights"
        if parameters is None:
            return f"{said}."
        each = parameters * self.bytes_per_weight
        return f"{said} at {each / 1e6:,.2f} MB each: {each * self.copies:,} bytes in all."


def make_plan(spec: FederationSpec, coordinator: str | None) -> TransferPlan:
    """Play every round through with one weight and no data. With no coordinator, it is a relay.

    Stopping early needs fewer transfers, and a site that rejoins needs a few more copies.
    """
    strategy = spec.settings.strategy
    unreachable = {"patience": strategy.patience and spec.settings.rounds + 1, "target": strategy.target and 1}
    settings = spec.settings.model_copy(update={"strategy": strategy.model_copy(update=unreachable)})
    federation = Federation(settings, spec.sites, spec.seed, lambda counts: 0, WeightStore())
    cargoes = list(_relay(federation) if coordinator is None else _hub(federation, coordinator))
    return TransferPlan(len(cargoes), sum(cargoes), federation.dtype.itemsize)


def _relay(federation: Federation) -> Iterator[int]:
    site, held = federation.sites[0], {}
    while True:
        while tasks := due_at(federation, site):
            _pretend(federation, tasks[0])
        if not federation.due():
            return
        held[site] = sorted(federation.progress.live())
        site, cargo = next_turn(federation, held)
        yield len(cargo)


def _hub(federation: Federation, coordinator: str) -> Iterator[int]:
    held: dict[str, list[str]] = {site: [] for site in federation.sites}
    while requests := next_requests(federation, held):
        live = federation.progress.live()
        made = [(task.site, _pretend(federation, task)) for task in federation.due()]
        for site, cargo in requests.items():
            returned = [name for maker, name in made if name and maker == site]
            held[site] = [*(live & {*held[site], *cargo}), *returned]
            if site != coordinator:
                yield from (len(cargo), len(returned))


def _pretend(federation: Federation, task: Task) -> str | None:
    name = task.key if federation.makes_weights(task) else None
    if name:
        federation.shelf[name] = {"weight": torch.zeros(1, dtype=federation.dtype)}
    federation.accept(task, TaskResult(size=1, weights=name, counts={"validation": {}}))
    return name
