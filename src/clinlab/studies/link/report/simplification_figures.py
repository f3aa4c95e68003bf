"""The linking paper's Figures 3 and 4."""

from typing import TYPE_CHECKING

import numpy as np

from clinlab.report.figures import DARK_BAR, LIGHT_BAR, Figure, add_legend, line_style
from clinlab.report.runs import Run
from clinlab.studies.link.report.rewrites import Mask, RewriteOutcomes

if TYPE_CHECKING:
    from matplotlib.figure import Figure as Canvas

_STEP = 0.05
_LONGEST = 10
"""There are too few longer mentions to give each length its own bar."""


def threshold_curves(rewrites: RewriteOutcomes) -> tuple[list[float], dict[str, list[float]]]:
    """Thresholds, and at each the percentage of mentions under it and the points of recall that they gain."""
    before, after = rewrites.before, rewrites.after
    grid = [round(step * _STEP, 2) for step in range(round(1 / _STEP) + 2)]
    thresholds = [t for t in grid if before.score.min() - _STEP < t <= rewrites.highest_known_threshold]
    changed = (before.score != after.score) | (before.rank != after.rank) | (before.tokens != after.tokens)
    effects = {
        "Under the threshold": np.ones(len(changed)),
        "Changed by the rewrite": changed,
        **{f"Recall@{k}": (after.rank <= k).astype(float) - (before.rank <= k) for k in (1, 64)},
    }
    return thresholds, {
        name: [100 * float(np.mean(effect * (before.score < t))) for t in thresholds]
        for name, effect in effects.items()
    }


def by_threshold(name: str, data: str, note: str, rewrites: RewriteOutcomes, chosen: float | None, run: Run) -> Figure:
    """Figure 3: how many mentions each threshold affects, and the recall that it gains."""
    thresholds, curves = threshold_curves(rewrites)

    def draw(canvas: "Canvas") -> None:
        shares, gains = canvas.subplots(1, 2, sharex=True)
        handles = {}
        for position, (curve, values) in enumerate(curves.items()):
            axes = gains if curve.startswith("Recall") else shares
            (handles[curve],) = axes.plot(thresholds, values, **line_style((2, 3, 1, 0)[position]))
        shares.set(ylabel="Mentions (%)", title="(a) Mentions affected")
        gains.set(ylabel="Change in recall (points)", title="(b) Gain over no simplification")
        gains.axhline(0, color="#444444", linewidth=0.7)
        for axes in (shares, gains):
            axes.set_xlabel("Threshold on the top similarity")
            if chosen is not None:
                handles[f"t = {chosen:g}"] = axes.axvline(chosen, color="#999999", linewidth=1, zorder=1)
        add_legend(canvas, handles)

    caption = f"A mention is simplified when its top similarity is under the threshold; above 1, all are. {note}"
    return Figure(name, f"Thresholds on {data} (linking Figure 3)", caption, (7.0, 3.1), draw, (run.name,))


def by_length(name: str, data: str, note: str, rewrites: RewriteOutcomes, run: Run) -> Figure:
    """Figure 4: the mentions that simplification helped and harmed, by their length."""
    lengths = rewrites.before.tokens.clip(1, _LONGEST)
    totals = np.bincount(lengths)[1:]
    before, after = rewrites.before.rank, rewrites.result.rank
    kept = (before <= 64) & (after <= 64)
    gained, lost = rewrites.changes_at(64)
    panels: dict[str, dict[str, Mask]] = {
        "(b) Among the 64 candidates": {"Gained": gained, "Lost": lost},
        "(c) Rank, where found both times": {"Better": kept & (after < before), "Worse": kept & (after > before)},
    }

    def draw(canvas: "Canvas") -> None:
        sizes, *effects = canvas.subplots(3, 1, sharex=True)
        places = np.arange(1, len(totals) + 1)
        sizes.bar_label(sizes.bar(places, totals, color="#8C8C8C"), fmt="{:,.0f}", fontsize=7, padding=1)
        sizes.set(ylabel="Mentions", title="(a) Mentions by length", ymargin=0.18)
        for axes, (title, sides) in zip(effects, panels.items(), strict=True):
            for (side, mask), shift, style in zip(sides.items(), (-0.2, 0.2), (DARK_BAR, LIGHT_BAR), strict=True):
                percent = 100 * np.bincount(lengths, mask)[1:] / totals.clip(1)
                axes.bar(places + shift, percent, 0.4, label=side, **style)
            axes.set(ylabel="Mentions (%)", title=title, ylim=(0, max(1, axes.get_ylim()[1])))
            axes.legend(loc="upper left", bbox_to_anchor=(1, 1), handlelength=1.6)
        for axes in canvas.axes:
            axes.grid(axis="x", visible=False)
        effects[-1].set_xticks(places, [f"{place}{'+' * int(place == _LONGEST)}" for place in places])
        effects[-1].set_xlabel("Mention length (tokens)")

    caption = f"What simplification did to the gold code, as a share of the mentions of each length. {note}"
    return Figure(name, f"Mention length on {data} (linking Figure 4)", caption, (6.0, 5.2), draw, (run.name,))
