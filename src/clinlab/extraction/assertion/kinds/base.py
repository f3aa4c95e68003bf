"""What a classifier of assertion must do."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from clinlab.corpus.document import Assertion, Document


class AssertionClassifier(ABC):
    """Decides what a note asserts about each of its spans. Subclass this and write `classify`."""

    def __init__(self, settings: Any) -> None:
        self.settings = settings

    def fit(self, train: Sequence[Document], validation: Sequence[Document]) -> None:  # noqa: B027
        """Get ready to classify. Either split may be empty, and a span without a gold assertion has None."""

    @abstractmethod
    def classify(self, document: Document) -> Sequence[Assertion | None]:
        """The assertion of each of the document's spans, in order. None says that it cannot be told."""

    def without_triggers(self, document: Document, aliases: Sequence[Sequence[str]]) -> Document:
        """The document to classify when its spans were given, and may hold a trigger, as "no fever" does.

        `aliases` has those of each span's concepts. By default the spans stay as they are.
        """
        return document

    def save(self, folder: Path) -> None:  # noqa: B027
        """Write all that `load` needs into an empty folder, as JSON, YAML or safetensors."""

    def load(self, folder: Path) -> None:  # noqa: B027
        """Get ready to classify, from what `save` wrote and from no other file. It is called in place of `fit`."""
