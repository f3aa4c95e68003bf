"""Every table and figure that some runs support."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import orjson
from rich.console import Console

from clinlab.core.settings import user_path
from clinlab.report import errors, latex, protocol, published, sweep
from clinlab.report.evidence import Evidence
from clinlab.report.family import STUDIES, find_families
from clinlab.report.figures import Figure
from clinlab.report.formats import escape_markdown, print_table, to_csv, to_markdown
from clinlab.report.link import coverage, rerankers, simplification
from clinlab.report.link import tables as link_tables
from clinlab.report.ner import curves
from clinlab.report.ner import tables as ner_tables
from clinlab.report.output import FORMAT, write_files
from clinlab.report.page import Item, Section, to_html
from clinlab.report.runs import Run, find_runs
from clinlab.report.table import Table, plain

PAGE = "index.html"
MOST_FAMILIES = 12
"""With more test sets than this in a study, a section for each would bury the reader: there is only the overview."""


@dataclass(frozen=True)
class Report:
    tables: list[Table]
    figures: list[Path]
    """The PNG files; each has a PDF beside it."""
    page: Path


def print_report(report: Report) -> None:
    """Print the main tables, and where the rest is."""
    console = Console(highlight=False)
    for table in report.tables:
        if table.main:
            print_table(table, console)
    print(f"\nAll tables and figures are in {plain(str(report.page))}")


def write_report(folders: Iterable[Path], out: Path, *, examples: bool = False) -> Report:
    """Write the report of every finished run in or under the folders.

    With `examples` it quotes mentions from the corpus, and its files are readable by their owner alone.
    """
    out = user_path(out)
    sections = list(_sections(find_runs(folders), examples))
    items = [item for section in sections for item in section.items]
    tables = [item for item in items if isinstance(item, Table)]
    figures = [item for item in items if isinstance(item, Figure)]
    drawn = {f"figures/{f.name}.{kind}": content for f in figures for kind, content in f.render().items()}
    texts = {
        f"tables/{table.name}.{kind}": render(table)
        for table in tables
        for kind, render in {"md": to_markdown, "tex": latex.to_latex, "csv": to_csv}.items()
    }
    texts |= {PAGE: to_html(sections, drawn), "report.md": _markdown(sections, texts), "report.tex": _latex(sections)}
    files = {name: text.encode() for name, text in texts.items()} | drawn | {"trace.json": _trace(tables, figures)}
    write_files(out, files, private=examples)
    return Report(tables, [out / "figures" / f"{figure.name}.png" for figure in figures], out / PAGE)


def _sections(runs: Sequence[Run], examples: bool) -> Iterator[Section]:
    found = find_families(runs)
    for study, title in STUDIES.items():
        families = [family for family in found if family.study == study]
        detailed = families if len(families) <= MOST_FAMILIES else []
        for earlier in (False, True):
            alike = [family for family in families if family.runs[0].earlier_scoring == earlier]
            if len(alike) > 1 or (alike and not detailed):
                one_row_each = all(len(family.variants) == 1 for family in alike)
                yield Section(title, [sweep.overview(alike, main=one_row_each or not detailed)])
        for family in detailed:
            heading = f"{title}, {family.name}"
            yield Section(f"{heading}: results", list(_results(Evidence(family))))
            if analysis := [*errors.breakdown(family), *(errors.examples(family) if examples else ())]:
                yield Section(f"{heading}: error analysis", analysis)
            yield Section(f"{heading}: protocol", list(protocol.describe(family)))
        if study == "link" and (corpora := list(link_tables.corpora(families))):
            yield Section("Linking corpora", [*corpora])


def _results(evidence: Evidence) -> Iterator[Item]:
    family = evidence.family
    yield sweep.results(evidence)
    yield from sweep.ablation(evidence)
    yield from sweep.differences(evidence)
    if family.study == "link":
        yield from rerankers.compare(evidence)
        yield from simplification.analyse(family)
        yield from link_tables.subsets(family)
        yield from coverage.plot(family)
    else:
        yield from ner_tables.by_type(family)
        yield from curves.plot(family)
        yield from ner_tables.cost(family)
        yield from ner_tables.training(family)
        yield from ner_tables.participation(family)
        yield from ner_tables.entities(family)
    yield from published.beside(family)


def _markdown(sections: Sequence[Section], texts: dict[str, str]) -> str:
    blocks = ["# clinlab report\n"]
    for section in sections:
        blocks.append(f"## {escape_markdown(section.heading)}\n")
        for item in section.items:
            title, caption = escape_markdown(item.title), escape_markdown(item.caption)
            shown = f"### {title}\n\n![{title}](figures/{item.name}.png)\n\n{caption}\n"
            blocks.append(texts[f"tables/{item.name}.md"] if isinstance(item, Table) else shown)
    return "\n".join(blocks)


def _latex(sections: Sequence[Section]) -> str:
    def place(item: Item) -> str:
        if isinstance(item, Table):
            return rf"\input{{tables/{item.name}.tex}}"
        return latex.figure_float(item.name, item.title, item.caption)

    return latex.document({section.heading: list(map(place, section.items)) for section in sections})


def _trace(tables: Sequence[Table], figures: Sequence[Figure]) -> bytes:
    """The runs behind each cell, by table, row and column, and behind each figure."""
    trace = {
        "format": FORMAT,
        "tables": {
            table.name: {
                "columns": [column.full_name for column in table.columns],
                "rows": [[{"text": cell.text, "runs": cell.runs} for cell in row] for row in table.rows],
            }
            for table in tables
        },
        "figures": {figure.name: figure.runs for figure in figures},
    }
    return orjson.dumps(trace)
