"""Settings for assertion."""

from clinlab.core.components import ComponentSettings
from clinlab.core.plugins import Registry

ASSERTION_CLASSIFIERS = Registry("clinlab.assertion", "clinlab.extraction.assertion.kinds")


class AssertionSettings(ComponentSettings):
    """The keys under `assertion` that every kind has."""

    registry = ASSERTION_CLASSIFIERS
    group = "assertion"
    plain_kinds = ("none",)

    kind: str = "rules"

    @property
    def active(self) -> bool:
        return self.kind != "none"

    def input_hashes(self) -> dict[str, str]:
        """A hash of each file that it reads, such as a user's own rules."""
        return {}
