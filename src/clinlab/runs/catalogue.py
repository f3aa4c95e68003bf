"""The YAML files of the studies: where they are, and which options they offer.

It imports no study and nothing heavy, because `--help` reads it.
"""

import re
from dataclasses import dataclass
from functools import cached_property
from itertools import takewhile
from pathlib import Path

from clinlab.core.errors import ClinlabError
from clinlab.core.plugins import installed_plugins, package_folders

_PACKAGE = Path(__file__).parents[1]
# A wheel carries conf/ inside the package; a checkout has it at the top.
CONF = _PACKAGE / "conf" if (_PACKAGE / "conf").is_dir() else _PACKAGE.parents[1] / "conf"
_GROUP_IN_DEFAULTS = re.compile(r"^\s*- (\w+):", re.MULTILINE)


@dataclass(frozen=True)
class Catalogue:
    """The config files of one study: clinlab's own, those of installed plug-ins, and those of the user."""

    study: str
    config_dir: Path | None = None

    @cached_property
    def folders(self) -> list[Path]:
        """Where Hydra looks for a group's folder, in order."""
        roots = [CONF, *_plugin_roots(), *([self.config_dir.resolve()] if self.config_dir else [])]
        return list(dict.fromkeys(folder for root in roots for folder in (root, root / self.study) if folder.is_dir()))

    @cached_property
    def description(self) -> str:
        """The comment at the top of the study's own file. Its first line says what the study does."""
        comment = takewhile(lambda line: line.startswith("#"), self._primary_text.splitlines())
        return "\n".join(line.removeprefix("#").removeprefix(" ") for line in comment)

    @property
    def summary(self) -> str:
        return self.description.partition("\n")[0]

    @cached_property
    def options(self) -> dict[str, dict[str, Path]]:
        """For each group in the study's defaults list, the file of each option."""
        options: dict[str, dict[str, Path]] = {group: {} for group in _GROUP_IN_DEFAULTS.findall(self._primary_text)}
        for folder in self.folders:
            for group, files in options.items():
                for file in sorted((folder / group).glob("*.yaml")):
                    if files.setdefault(file.stem, file) != file:
                        raise ClinlabError(
                            f"{file} has the same name as {files[file.stem]}, so Hydra would ignore it. Rename it."
                        )
        return options

    def check(self) -> None:
        if not self._primary_text:
            raise ClinlabError(
                f"The study {self.study} has no config file. Put {self.study}.yaml in the folder conf inside its "
                "package, or name the folder that holds it with --config-dir."
            )

    @cached_property
    def primary(self) -> Path | None:
        """The study's own file."""
        return next((file for folder in self.folders if (file := folder / f"{self.study}.yaml").is_file()), None)

    @cached_property
    def _primary_text(self) -> str:
        return self.primary.read_text(encoding="utf-8") if self.primary else ""


def _plugin_roots() -> list[Path]:
    """The folder `conf` inside each installed package that has a plug-in. No package is imported to find it."""
    packages = sorted({point.module.partition(".")[0] for point in installed_plugins()})
    return [Path(folder, "conf").resolve() for package in packages for folder in package_folders(package)]
