"""F1 over the rounds: the federated paper's Figure 2."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from statistics import fmean
from typing import TYPE_CHECKING, Any

from clinlab.report.budget import Budgets
from clinlab.report.comparison import Comparison
from clinlab.report.figures import Figure, add_legend, line_style, whole_ticks
from clinlab.report.system import ScoredSystem
from clinlab.report.table import plain, sentences
from clinlab.scoring.ner import SCHEMES, row_scores
from clinlab.studies.ner.report.methods import best_of_each_method, is_llm, method_name

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure as Canvas

_SITES_ACROSS = 4

Curve = dict[int, list[float]]
"""Each seed's F1 at each evaluated round."""
Curves = dict[ScoredSystem, dict[tuple[str, str], Curve]]


def read_curves(system: ScoredSystem) -> dict[tuple[str, str], Curve]:
    """A system's validation curve for each site and scheme."""
    found: dict[tuple[str, str], dict[int, dict[object, float]]] = defaultdict(lambda: defaultdict(dict))
    for run in system.configuration.runs:
        for record in run.rounds():
            if record["model"] == system.model and record["split"] == "validation":
                for scheme in SCHEMES:
                    if (f1 := row_scores(record["counts"][scheme]["micro"])["f1"]) is not None:
                        # Each site of a federation may send in the same records, so a seed counts only once.
                        found[record["site"], scheme][record["round"]][run.seeds] = f1
    return {key: {at: list(seeds.values()) for at, seeds in sorted(curve.items())} for key, curve in found.items()}


def plot(comparison: Comparison) -> Iterator[Figure]:
    systems, choices = best_of_each_method(comparison)
    llms = [system for system in systems if is_llm(system.first_run)]
    curves = {system: found for system in systems if system not in llms and (found := read_curves(system))}
    if not curves:
        return
    caption = sentences(
        "Micro F1 on each site's validation sample after each evaluated round.",
        "An LLM's level line is its score on the validation set, or on test where its name says so." if llms else None,
        "Lines are means over seeds, and bands their range." if comparison.seeds_note else None,
        choices,
        Budgets(systems).note,
        comparison.caveats,
    )
    runs = tuple(dict.fromkeys(run.name for system in [*curves, *llms] for run in system.configuration.runs))
    pages = [
        comparison.sites[start : start + _SITES_ACROSS] for start in range(0, len(comparison.sites), _SITES_ACROSS)
    ]
    for place, sites in enumerate(pages, 1):
        yield Figure(
            f"{comparison.slug}-figure2-rounds" + (f"-{place}" if len(pages) > 1 else ""),
            f"F1 over the rounds on {comparison.name} (NER Figure 2)",
            caption,
            (min(9.0, 2.2 + 2.4 * len(sites)), 4.9),
            partial(_draw, sites=sites, curves=curves, llms=llms),
            runs,
        )


def _draw(canvas: "Canvas", sites: Sequence[str], curves: Curves, llms: Sequence[ScoredSystem]) -> None:
    grid = canvas.subplots(len(SCHEMES), len(sites), sharex=True, sharey=True, squeeze=False)
    handles: dict[str, Any] = {}
    for scheme, row in zip(SCHEMES, grid, strict=True):
        for site, axes in zip(sites, row, strict=True):
            for system, found in curves.items():
                if curve := found.get((site, scheme)):
                    label = _legend_label(system, site)
                    handles[label] = _draw_curve(axes, curve, _position(handles, label))
            for system in llms:
                _draw_level(axes, system, site, scheme, handles)
        row[0].set(ylabel=f"{scheme.capitalize()} F1", ylim=(-0.02, 1.02))
    for site, top, bottom in zip(sites, grid[0], grid[-1], strict=True):
        top.set_title(plain(site))
        bottom.set_xlabel("Round")
        whole_ticks(bottom)
    if handles:
        add_legend(canvas, handles)


def _legend_label(system: ScoredSystem, site: str) -> str:
    if not system.trained_at:
        return method_name(system)
    return "Local, this site" if system.trained_at == site else "Local, another site"


def _position(handles: dict[str, Any], label: str) -> int:
    """The label's place in the legend, which decides its line's style in every panel."""
    return [*handles, label].index(label)


def _draw_curve(axes: "Axes", curve: Curve, position: int) -> Any:
    style = line_style(position, len(curve))
    rounds, seeds = list(curve), list(curve.values())
    if any(len(values) > 1 for values in seeds):
        axes.fill_between(rounds, list(map(min, seeds)), list(map(max, seeds)), color=style["color"], alpha=0.15, lw=0)
    return axes.plot(rounds, list(map(fmean, seeds)), **style)[0]


def _draw_level(axes: "Axes", system: ScoredSystem, site: str, scheme: str, handles: dict[str, Any]) -> None:
    """An LLM has no rounds, so its score is a horizontal line."""
    for split, suffix in {"validation": "", "test": " (test)"}.items():
        level = system.mean_at("metrics", split, system.model, site, scheme, "micro", "f1", site=site).value
        if level is not None:
            label = method_name(system) + suffix
            style = line_style(_position(handles, label))
            handles[label] = axes.axhline(level, color=style["color"], linestyle=style["linestyle"], linewidth=1.8)
            return
