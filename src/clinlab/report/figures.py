"""Figures, and the style that keeps them legible in grey: lines differ in dashes and markers, bars in hatching."""

import io
from collections.abc import Callable
from dataclasses import dataclass
from textwrap import fill
from typing import TYPE_CHECKING, Any

from clinlab.report.table import make_plain, plain

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure as Canvas

_LINES = (
    ("#0072B2", "-", "o"),
    ("#D55E00", (0, (5, 2)), "s"),
    ("#000000", (0, (1, 1.2)), "^"),
    ("#009E73", (0, (5, 1.5, 1, 1.5)), "D"),
    ("#7A3E9D", (0, (9, 2)), "v"),
    ("#B8860B", (0, (3, 1, 1, 1, 1, 1)), "P"),
    ("#8C8C8C", "-", "X"),
    ("#C2478F", (0, (2, 2.5)), "<"),
    ("#2B9AD1", (0, (8, 1.5, 3, 1.5)), ">"),
)
_HANDLE_INCHES, _LETTER_INCHES = 0.75, 0.068
DARK_BAR: dict[str, Any] = {"color": "#0072B2", "edgecolor": "#003A5C", "linewidth": 0.5}
LIGHT_BAR: dict[str, Any] = {"color": "#FBE3D0", "edgecolor": "#A34700", "linewidth": 0.5, "hatch": "////"}

_STYLE: Any = {
    "font.size": 8.5,
    "axes.titlesize": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": "#E4E4E4",
    "legend.frameon": False,
    "legend.handlelength": 3.4,
    "lines.linewidth": 1.3,
    "lines.markersize": 3.6,
    "pdf.fonttype": 42,  # Publishers refuse Type 3 fonts.
    "text.parse_math": False,  # A label with dollar signs stays text.
}


@dataclass(frozen=True)
class Figure:
    """A plot with its caption. It is drawn only when the report is written."""

    name: str
    """The stem of its files."""
    title: str
    caption: str
    inches: tuple[float, float]
    draw: Callable[["Canvas"], None]
    runs: tuple[str, ...]

    def __post_init__(self) -> None:
        make_plain(self, "title", "caption")

    def render(self) -> dict[str, bytes]:
        """The bytes of its PNG and PDF files, which are the same each time."""
        from matplotlib import style
        from matplotlib.figure import Figure as Canvas

        files = {}
        with style.context(["default", _STYLE]):
            canvas = Canvas(figsize=self.inches, layout="constrained")
            self.draw(canvas)
            for kind, metadata in {"png": {}, "pdf": {"CreationDate": None}}.items():
                file = io.BytesIO()
                canvas.savefig(file, format=kind, dpi=200, metadata=metadata)
                canvas.set_layout_engine("none")
                files[kind] = file.getvalue()
        return files


def line_style(position: int, points: int = 0) -> dict[str, Any]:
    """The style of a plot's nth line. If it has many points, only a few get a marker, which differ for each line."""
    colour, dashes, marker = _LINES[position % len(_LINES)]
    step = max(1, points // 8) if points > 24 else 1
    return {"color": colour, "linestyle": dashes, "marker": marker, "markevery": (position % step, step)}


def add_legend(canvas: "Canvas", handles: dict[str, Any]) -> None:
    """One legend under all panels, in as many columns as fit."""
    room = int((canvas.get_figwidth() - _HANDLE_INCHES) / _LETTER_INCHES)
    names = [fill(plain(name), room) for name in handles]
    fitting = int(canvas.get_figwidth() / (_HANDLE_INCHES + _LETTER_INCHES * max(map(len, handles))))
    canvas.legend(list(handles.values()), names, loc="outside lower center", ncols=max(1, min(len(names), fitting)))


def whole_ticks(axes: "Axes") -> None:
    """Put the ticks of the x axis at whole numbers."""
    axes.xaxis.get_major_locator().set_params(integer=True, nbins=6)  # type: ignore[call-arg]
