"""The report as one HTML page that loads nothing and runs no script."""

from base64 import b64encode
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from jinja2 import Environment, PackageLoader, StrictUndefined

from clinlab.report.figures import Figure
from clinlab.report.table import Table, make_plain

Item = Table | Figure


@dataclass(frozen=True)
class Section:
    """Tables and figures under one heading. A section without any is left out."""

    heading: str
    items: list[Item]

    def __post_init__(self) -> None:
        make_plain(self, "heading")


def to_html(sections: Sequence[Section], files: Mapping[str, bytes]) -> str:
    environment = Environment(
        loader=PackageLoader("clinlab.report", ""),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.tests["table"] = lambda item: isinstance(item, Table)
    environment.filters["png"] = lambda figure: b64encode(files[f"figures/{figure.name}.png"]).decode()
    return environment.get_template("page.html").render(sections=sections)
