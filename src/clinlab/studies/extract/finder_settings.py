"""Settings for finding mentions."""

from clinlab.core.components import ComponentSettings
from clinlab.core.plugins import Registry

FINDERS = Registry("clinlab.finders", "clinlab.studies.extract.finders")


class FinderSettings(ComponentSettings):
    """The keys under `finder` that every kind has."""

    registry = FINDERS
    group = "finder"

    kind: str = "matcher"
    nested: bool = False
    """Also give the mentions that lie inside longer ones."""

    @property
    def uses_linker(self) -> bool:
        return bool(FINDERS.load(self.kind).uses_linker)

    @property
    def uses_tagger(self) -> bool:
        return bool(FINDERS.load(self.kind).uses_tagger)
