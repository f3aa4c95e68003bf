"""Opening an extractor's folder."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from clinlab.studies.extract.extractor import Extractor


class ExtractorLoader:
    """Opens the model folders that an extraction run leaves."""

    kind = "extractor"

    def load(self, folder: Path, trainer: Mapping[str, Any], llm: Mapping[str, Any]) -> Extractor:
        return Extractor.load(folder, trainer=trainer)
