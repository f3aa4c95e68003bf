"""The systems that the paper's Table 4 and Figure 2 set against each other."""

from collections import defaultdict
from collections.abc import Iterator

from clinlab.report.family import Family
from clinlab.report.runs import Run, short_name
from clinlab.report.system import System

_NAMES = {"fedavg": "FedAvg", "cwt": "CWT", "stwt": "STWT", "local": "Local", "pooled": "Pooled"}
_ORDER = ["llm", "fedavg", "cwt", "stwt", "local", "pooled"]


def method(run: Run) -> str:
    """The strategy as the paper writes it, or the LLM's name."""
    if run.strategy == "llm":
        return short_name(run.get("details", "answers", "model") or run.config.get("llm.model") or "LLM")
    return _NAMES.get(run.strategy, run.strategy)


def name(system: System) -> str:
    return f"Local: {system.trained_at}" if system.trained_at else method(system.first)


def contenders(family: Family) -> tuple[list[System], str | None]:
    """For each strategy and each LLM, its setting that is best on validation; and a sentence that says which."""
    by_method: dict[str, list[System]] = defaultdict(list)
    for system in family.systems:
        by_method[name(system)].append(system)
    chosen = [best for systems in by_method.values() for best in _cover(systems)]
    choices = [f"{name(best)} with {best.variant.label}" for best in chosen if len(by_method[name(best)]) > 1]
    chosen.sort(key=lambda system: _ORDER.index(kind) if (kind := system.first.strategy) in _ORDER else 3.5)
    return (
        chosen,
        f"Of several settings, the best on validation (or without it, the first) is shown: {'; '.join(choices)}."
        if choices
        else None,
    )


def _cover(systems: list[System]) -> Iterator[System]:
    """The best system, and then the best of those for other sites: each site may run its LLM in its own way."""
    while systems:
        best = _best(systems)
        yield best
        systems = [system for system in systems if system.runs.keys().isdisjoint(best.runs)]


def _best(systems: list[System]) -> System:
    # A local model is chosen at its own site, which is all that it would see.
    own = systems[0].trained_at
    sites = [own] if own else max((list(system.runs) for system in systems), key=len)
    return max(systems, key=lambda system: (len(system.runs), system.overall("validation", sites).value or 0))
