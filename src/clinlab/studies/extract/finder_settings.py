"""Settings for finding mentions."""

from clinlab.core.components import ComponentSettings
from clinlab.core.plugins import Registry

FINDERS = Registry("clinlab.finders", "clinlab.studies.extract.finders")


class FinderSettings(ComponentSettings):
    """The keys under `finder` that every kind has."""

    registry = FINDERS
    group = "finder"

    kind: str = "auto"
    nested: bool = False
    """Also give the mentions that lie inside longer ones."""
